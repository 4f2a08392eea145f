"""Compiles one function at a time for this processor, and keeps the machine code on disk.

A function is named by a recipe: the module and function that write it, and their arguments, which
are only operators, places and flags. No name or number from a strategy's file is among them.
"""

import hashlib
import os
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

import llvmlite
from llvmlite import binding

from finazsm.files import atomic

Recipe = tuple[Any, ...]
DIGEST_BYTES = 32
_addresses: dict[Recipe, int] = {}
_one_at_a_time = Lock()


def folder() -> Path:
    """Raises RuntimeError for a user who has no home."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "finazsm", "kernels")


def _machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(*_processor(), opt=2, jit=True)


@cache
def _processor() -> tuple[str, str]:
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


@cache
def _engine() -> Any:
    machine = _machine()  # the engine takes it over
    return binding.create_mcjit_compiler(binding.parse_assembly(""), machine)


@cache
def _maker() -> bytes:
    """All that the machine code depends on, other than its recipe."""
    digest = hashlib.sha256(repr((llvmlite.__version__, binding.get_process_triple(), _processor())).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.digest()


def build(name: str, recipe: Recipe) -> bytes:
    from finazsm.engines.fused.llvm_code import Code  # a run that finds its code on disk never imports it

    module_name, writer, *arguments = recipe
    code, machine = Code(name, _processor()[1].split(",")), _machine()
    getattr(import_module(f"{__package__}.{module_name}"), writer)(code, *arguments)
    module = binding.parse_assembly(code.text())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=1)
    options.loop_vectorization = options.loop_unrolling = False  # the loops are written as they should run
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def _digest(name: str, code: bytes) -> bytes:
    """It covers the name, so that one kernel's file does not pass for another's."""
    return hashlib.sha256(name.encode() + code).digest()


def _stored(name: str) -> bytes | None:
    """The code in a file, unless it is missing, damaged, another kernel's or another user's."""
    with suppress(OSError, RuntimeError), (folder() / name).open("rb") as file:
        digest, code = file.read(DIGEST_BYTES), file.read()
        if os.fstat(file.fileno()).st_uid == os.geteuid() and _digest(name, code) == digest:
            return code
    return None


def address(recipe: Recipe) -> int:
    """Where the function is in memory. Processes that compile it at once each write the same file whole."""
    with _one_at_a_time:
        if recipe not in _addresses:
            name = f"{recipe[1]}_{hashlib.sha256(_maker() + repr(recipe).encode()).hexdigest()[:32]}"
            if (code := _stored(name)) is None:
                code = build(name, recipe)
                with suppress(OSError, RuntimeError), atomic(folder() / name) as aside:  # or again next time
                    aside.write_bytes(_digest(name, code) + code)
            _engine().add_object_file(binding.ObjectFileRef.from_data(code))
            _engine().finalize_object()
            _addresses[recipe] = _engine().get_function_address(name)
        return _addresses[recipe]
