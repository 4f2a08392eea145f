"""pyproject.toml, and the files that must agree with it."""

import re
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT

from finazsm.engines import registry
from finazsm.engines.builtin import BUILTINS

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
PEERS = Requirement(*EXTRAS["peers"]).extras
every_python = pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])


def ranges(lines, python):
    """Each distribution's allowed versions, from the requirements that apply on that Python."""
    environment = {"python_version": python, "python_full_version": f"{python}.0"}
    return {
        canonicalize_name(one.name): one.specifier
        for one in map(Requirement, lines)
        if not one.marker or one.marker.evaluate(environment)
    }


@every_python
def test_every_engine_has_a_floor_and_a_ceiling(python):
    base = ranges(PROJECT["dependencies"], python)
    engines = ranges([line for extra in PEERS for line in EXTRAS[extra]], python)
    engines.pop("plotly", None)
    engines |= {name: base[name] for name in ("llvmlite", "nautilus-trader", "vector-ta")}
    assert [name for name, allowed in engines.items() if "0.0.1" in allowed or "999" in allowed] == []


@every_python
def test_a_missing_engine_names_a_later_python_where_its_extra_installs_nothing(python, monkeypatch):
    with_extra = {name: row.extra for name, row in BUILTINS.items() if row.extra}
    messages = {}
    with monkeypatch.context() as patch:
        patch.setattr(registry, "find_spec", lambda module: None)
        patch.setattr(sys, "version_info", (*map(int, python.split(".")), 0))
        for name in with_extra:
            with pytest.raises(registry.Unavailable) as caught:
                registry.check_installed(name)
            messages[name] = str(caught.value)
    empty = [name for name, extra in with_extra.items() if not ranges(EXTRAS[extra], python)]
    assert [name for name, message in messages.items() if "It needs Python" in message] == empty


@every_python
def test_vectorbt_gets_the_rust_engine_of_its_own_minor_version(python):
    allowed = ranges(EXTRAS["vectorbt"], python)
    assert allowed["vectorbt"] == allowed["vectorbt-rust"]
    assert re.fullmatch(r"==\d+\.\d+\.\*", str(allowed["vectorbt"]))


@every_python
def test_every_dependency_is_pinned_within_its_range(python):
    pins = ranges((ROOT / "envs/constraints.txt").read_text().splitlines()[1:], python)
    wanted = ranges(
        [*PROJECT["dependencies"], *(line for extra in EXTRAS.values() for line in extra)], python
    )
    del wanted["finazsm"]
    for name, allowed in wanted.items():
        assert str(pins[name]).removeprefix("==") in allowed, name


@pytest.mark.parametrize(
    ("file", "pattern"),
    [
        ("docker/Dockerfile", r"ARG EXTRAS=(.+)"),
        ("compose.yaml", r"BENCH_EXTRAS:-(.+)}"),
        (".env.example", r"BENCH_EXTRAS=(.+)"),
        ("envs/environment.yml", r"\.\.\[(.+)]"),
    ],
)
def test_only_extras_that_exist_are_installed(file, pattern):
    assert set(re.search(pattern, (ROOT / file).read_text())[1].split(",")) <= set(EXTRAS)


def test_nothing_advises_installing_finazsm_from_pypi():
    files = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("finazsm/**/*.py")]
    by_name = re.compile(r"pip install (-\S+ )*['\"]?finazsm(?!\S* @ git)")
    assert [file.name for file in files if by_name.search(file.read_text())] == []


WITHOUT_NUMBA = """
import sys
sys.modules["numba"] = None
from generated import check, rough_bars
from finazsm.language.model import Strategy
assert check("FUSED", rough_bars(1, 300), Strategy.of("sma-cross", fast=3, slow=7))
"""


def test_fused_runs_without_numba():
    subprocess.run([sys.executable, "-c", WITHOUT_NUMBA], cwd=ROOT / "tests", check=True)
