"""The protocol's lines: what a program says that it is, and the requests that it is sent."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

from finazsm.engines.capabilities import EVERY_FEATURE
from finazsm.engines.programs.connection import PROTOCOL, Connection, shown
from finazsm.errors import suggestion
from finazsm.language import lookup
from finazsm.language.model import Strategy
from finazsm.language.tree import Formulas, Node, Period, Rules, walk
from finazsm.market.bars import Bars
from finazsm.trading.contract import Terms

VERSION = 1
GREETING_S = 20


def line(message: dict[str, Any]) -> bytes:
    """With no spaces and in ASCII, so that a program with no parser can search it."""
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


@dataclass(frozen=True)
class Greeting:
    """A program's first line. Each field's default shows its type."""

    name: str = ""
    version: str = ""
    runs: Sequence[str] = ()
    strategies: Sequence[str] = ()
    one_thread: bool = False
    files: Sequence[str] = ()
    settings: Sequence[str] = ()

    @classmethod
    def read(cls, program: Connection) -> Self:
        said = program.ask(b"", "before its greeting", GREETING_S)
        if "protocol" not in said:
            program.fail(f"began with {shown(line(said))}, which has no `protocol`", PROTOCOL)
        if type(version := said.pop("protocol")) is not int or version != VERSION:
            cause = f"speaks version {json.dumps(version)[:40]} of the protocol"
            program.fail(
                cause, f"This finazsm speaks version {VERSION}, which docs/reference/programs.md states."
            )
        defaults = vars(cls())
        for key, value in said.items():
            if key not in defaults:
                hint = suggestion(key, defaults) or f"Use {', '.join(defaults)}."
                program.fail(f"has the unknown key {key[:40]!r} in its greeting", hint)
            kind = {str: "a string", bool: "true or false", tuple: "a list of strings"}[type(defaults[key])]
            texts = isinstance(value, list) and all(isinstance(one, str) for one in value)
            if not (texts if defaults[key] == () else type(value) is type(defaults[key])):
                program.fail(f"greets with {shown(line({key: value}))}", f"Make `{key}` {kind}.")
        for key in ("name", "runs"):
            if not said.get(key):
                program.fail(f"has no `{key}` in its greeting", PROTOCOL)
        for feature in sorted(set(said["runs"]) - EVERY_FEATURE):
            program.fail(
                f"says that it runs {feature[:40]!r}", suggestion(feature, EVERY_FEATURE) or PROTOCOL
            )
        return cls(**said)


def name_of(strategy: Strategy) -> str:
    """A built-in strategy's plain name, a file's stem, or a name of the user's own."""
    return lookup.ids()[strategy.id] if strategy.built_in else strategy.id


def load_request(bars: Bars, bars_file: str, fills_file: str, room: int) -> bytes:
    assets = zip(bars.symbols, bars.assets, strict=False)
    return line(
        {
            "type": "load",
            "count": len(bars),
            "decimals": bars.decimals,
            "bars": bars_file,
            "fills": fills_file,
            "room": room,
            "columns": list(bars.assets[0].columns),
            "assets": [{"symbol": symbol, "count": len(own)} for symbol, own in assets] or None,
        }
    )


def _pair(number: int | Fraction | None) -> list[int] | None:
    return None if number is None else list(Fraction(number).as_integer_ratio())


def _period(period: Period) -> dict[str, Any]:
    return {"period": period.name, "zone": period.zone}


def _record(node: Node, places: dict[Node, int]) -> dict[str, Any]:
    op, args, value = node
    record: dict[str, Any] = {"op": op, "args": [places[argument] for argument in args]}
    if op == "previous":
        return record | {"line": places[value.tree]}
    if op == "calendar":
        return record | value._asdict()
    if op in ("first_of", "last_of"):
        return record | _period(value)
    if op in ("on", "of"):
        nodes, (result,) = _flattened([value.tree])
        where = _period(value.where) if op == "on" else {"symbol": value.where}
        return record | where | {"nodes": nodes, "result": result}
    return record if value is None else record | {"value": value}


def _flattened(roots: Sequence[Node | None]) -> tuple[list[dict[str, Any]], list[int | None]]:
    """The distinct nodes, each after its arguments; and the place of each root among them."""
    places = {node: place for place, node in enumerate(walk(roots))}
    return [_record(node, places) for node in places], [places[root] if root else None for root in roots]


def _definition(strategy: Strategy, decimals: int) -> dict[str, Any]:
    program = strategy.program(decimals)
    nodes, roots = _flattened(program.roots)
    named = zip((*Rules._fields, *Formulas._fields), roots, strict=True)
    return {
        "nodes": nodes,
        "rules": {key: place for key, place in named if place is not None},
        "start": program.start,
        "both_levels": program.both_levels,
        "sizing": program.sizing,
        "cash": program.cash,
        "max_positions": program.max_positions,
    } | {key: _pair(getattr(program, key)) for key in ("share", "trail", "lot", "fee_per_lot", "fee_minimum")}


def run_request(strategy: Strategy, terms: Terms, decimals: int) -> bytes:
    return line(
        {
            "type": "run",
            "execution": terms.execution,
            "quantity": terms.quantity,
            "fee_bps": _pair(terms.fee_bps),
            "strategy": name_of(strategy),
            "params": dict(strategy.params),
            "definition": _definition(strategy, decimals) if strategy.definition else None,
        }
    )
