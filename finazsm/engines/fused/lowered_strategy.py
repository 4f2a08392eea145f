"""Lowers a whole strategy: its lines, the signals that say which bars matter, and its broker."""

from functools import lru_cache
from typing import NamedTuple

from finazsm.engines.fused import conditions
from finazsm.engines.fused.ir_builder import Instruction, Split
from finazsm.engines.fused.lowering import Lines, WholeLine
from finazsm.engines.fused.stages import Stage
from finazsm.language.definition import Definition
from finazsm.language.primitives import STATE
from finazsm.language.tree import Formulas, Node, Rules
from finazsm.trading.contract import Execution, Sizing

#: What the broker for fixed units can do.
FIXED_SIZE = frozenset({"short", "lot"})
RULES = Rules._fields[:4]


class Orders(NamedTuple):
    """All that the general broker's code depends on."""

    next_open: bool
    sizing: str
    features: tuple[str, ...]
    #: The formulas that it works out at a close. A value has the places of a whole number and of a rest.
    #: The rules are not among them where the signals are exact.
    instructions: tuple[Instruction, ...]
    results: tuple[tuple[str, tuple[int, ...]], ...]


class Lowered(Lines):
    def __init__(self, definition: Definition, execution: Execution) -> None:
        next_open, features = execution is Execution.NEXT_OPEN, definition.features
        signals = conditions.signals(definition)
        super().__init__([*definition.roots, *signals], ["close", *["open"] * next_open], definition.lot)
        self.definition, self.words = definition, self.signals(*signals)
        self.fixed_size = features <= FIXED_SIZE
        has_levels = not features.isdisjoint(("stop", "target", "trail", "stop_price", "target_price"))
        self.highs, self.lows = (self.source(name) if has_levels else None for name in ("high", "low"))
        #: The broker, with the operands of its formulas.
        self.broker = (
            Stage(("fixed_size_broker", "broker", next_open, "short" in features))
            if self.fixed_size
            else self._order_broker(next_open)
        )
        self.finish(self.words, self.highs, self.lows, *self.broker.reads)
        #: Where the ranks are needed, if not at every bar.
        self.rank_gate = None
        if "rank" in definition.ops and isinstance(gate := conditions.needs_ranks(definition), Node):
            self.rank_gate = WholeLine(gate, "mark")
        #: Whether several candidates can share a run.
        self.sweeps = not (self.circles or self.starts_late)

    def _order_broker(self, next_open: bool) -> Stage:
        definition, ir = self.definition, self.ir
        roots = dict(zip((*Rules._fields, *Formulas._fields), definition.roots, strict=True))
        given = {name: self[root] for name, root in roots.items() if root}
        has_state = any(conditions.reads(rule, STATE) for rule in definition.rules[:4] if rule)
        if not (has_state or any(definition.formulas[:6]) or definition.formulas.resize):
            given = {name: x for name, x in given.items() if name not in RULES}
        if "size" in given:
            given["size"] = self._lots(given["size"])
        parts = {
            name: [*map(ir.present, x[:2])] if isinstance(x, Split) else [x] for name, x in given.items()
        }
        code = ir.excerpt([place for places in parts.values() for place in places])
        renumbered = iter(code.results)
        results = tuple((name, tuple(next(renumbered) for _ in places)) for name, places in parts.items())
        features = tuple(sorted(definition.features - FIXED_SIZE))
        orders = Orders(next_open, str(definition.sizing), features, code.instructions, results)
        return Stage(("order_broker", "broker", orders), code.rows, code.numbers)

    def _lots(self, size: Split) -> Split:
        ir, lot = self.ir, self.definition.lot
        if self.definition.sizing is Sizing.UNITS:
            return size if lot == 1 else ir.times(size, ir.constant(conditions.number(1 / lot)))
        return ir.over(ir.times(self.counted("equity"), ir.best(size, Split(), "gt")), self.counted("close"))


lower = lru_cache(64)(Lowered)
