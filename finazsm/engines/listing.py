"""Every adapter that this environment knows of."""

from dataclasses import dataclass, field
from importlib.metadata import version

from finazsm.engines import environment, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.protocol import CacheMode
from finazsm.errors import BadInput


@dataclass(frozen=True)
class Listed:
    name: str
    about: str
    installed: bool
    version: str | None = None
    kinds: list[str] = field(default_factory=list)
    cache_modes: list[str] = field(default_factory=list)
    remedy: str | None = None


def listing() -> list[Listed]:
    known = {name: (builtin.about, builtin.package) for name, builtin in BUILTINS.items()}
    plugins = {
        name: (point.value, point.dist.name)
        for name, point in registry.plugins().items()
        if name not in known
    }
    rows = []
    for name, (about, package) in (known | plugins).items():
        name += f"@{environment.AVX2}" * (name == "VTA_AVX2")
        try:
            can = environment.abilities(name)
        except BadInput as error:
            rows.append(Listed(name, about, installed=False, remedy=str(error)))
        else:
            release = f"{package} {version(package)}" if package else None
            modes = [mode.value for mode in CacheMode if mode in can.modes]
            rows.append(Listed(name, about, True, release, sorted(can.kinds), modes))
    return rows
