"""The ml4t-backtest strategy: it sends orders and names the levels, and the broker fills them."""

from collections.abc import Sequence
from typing import Any

from ml4t.backtest import Strategy
from ml4t.backtest.risk import PositionAction, StopLoss, TakeProfit
from ml4t.backtest.types import StopLevelBasis

from finazsm.engines.peers.order_manager import Levels, budget
from finazsm.engines.peers.precomputed import Plan
from finazsm.language.model import Program
from finazsm.trading.contract import Sizing

ENGINE = "ml4t-backtest"


class _Exits:
    """A position rule that hands each level to the engine's own, which trigger and price the exit.

    Those take a fraction of a base price, which no float makes exact. So the level is the base, at 0 %.
    """

    stop, target = StopLoss(0.0), TakeProfit(0.0)

    def __init__(self) -> None:
        self.levels: dict[str, Levels] = {}
        self.waiting = False  # for the orders that fill at this bar's open

    def evaluate(self, state: Any) -> Any:
        if not self.waiting:
            levels = self.levels[state.asset]
            for rule, level in ((self.stop, levels.stop), (self.target, levels.target)):
                if level:
                    state.context = {"stop_level_basis": StopLevelBasis.SIGNAL_PRICE, "signal_price": level}
                    if (action := rule.evaluate(state)).fill_price is not None:
                        return action
        return PositionAction.hold()


class _Asset:
    def __init__(self, name: str, plan: Plan) -> None:
        self.name, self.plan, self.sides = name, plan, plan.sides
        self.side = self.units = self.size = 0


class Trader(Strategy):
    """With `at_open`, a close's orders are held back and sent first thing in the next bar."""

    def __init__(
        self, program: Program, names: Sequence[str], plans: Sequence[Plan], quantity: int, at_open: bool
    ) -> None:
        self.program, self.quantity, self.at_open = program, quantity, at_open
        self.guarded, self.trails = program.has_exits, program.trail is not None
        self.assets = [_Asset(*pair) for pair in zip(names, plans, strict=True)]
        self.exits = _Exits()
        self.decided: list[_Asset] = []
        self.bar = -1

    def on_start(self, broker: Any) -> None:
        if self.guarded:
            broker.set_position_rules(self.exits)

    def on_data(self, timestamp: Any, data: Any, context: Any, broker: Any) -> None:
        self.bar += 1
        if self.decided:
            self._send(broker, data, "open")
            if self.guarded:
                self.exits.waiting = False
                broker.evaluate_position_rules()
        for asset in self.assets:
            side = asset.sides[self.bar][asset.side]
            if self.guarded and asset.side and broker.get_position(asset.name) is None:  # closed by a level
                asset.side = asset.units = 0
            elif side != asset.side:
                self._decide(broker, asset, side, data[asset.name]["close"])
            elif self.trails and side:
                self.exits.levels[asset.name].survived(data[asset.name]["high"], data[asset.name]["low"])
        if self.decided and self.at_open:
            self.exits.waiting = True
        elif self.decided:
            self._send(broker, data, "close")

    def _decide(self, broker: Any, asset: _Asset, side: int, close: float) -> None:
        program, asset.side, asset.size = self.program, side, self.quantity
        self.decided.append(asset)
        if side and program.share and program.sizing is Sizing.EQUITY_SHARE:
            asset.size = budget(program.share, broker.get_account_value(), ENGINE) // int(close)
        if side and self.guarded:
            self.exits.levels[asset.name] = Levels(
                side, close, *asset.plan.distances(self.bar), program.trail
            )

    def _send(self, broker: Any, data: Any, field: str) -> None:
        decided, self.decided, program = self.decided, [], self.program
        for asset in sorted(decided, key=lambda asset: asset.side != 0):
            if asset.side and program.share and program.sizing is Sizing.CASH_SHARE:
                asset.size = budget(program.share, broker.get_cash(), ENGINE) // int(data[asset.name][field])
            if change := asset.side * asset.size - asset.units:
                broker.submit_order(asset.name, change)
                asset.units += change
            if not asset.units:
                asset.side = 0
