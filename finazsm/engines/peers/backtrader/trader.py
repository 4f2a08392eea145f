"""The backtrader strategy: it sends, moves and cancels orders, and the broker fills them."""

from typing import Any

import backtrader as bt

from finazsm.engines.peers.backtrader.lines import Signals
from finazsm.engines.peers.order_manager import CREDIT, SIDES, Levels, budget, too_large
from finazsm.language.model import Program
from finazsm.trading.contract import Sizing

ENGINE = "backtrader"


class _Asset:
    def __init__(self, number: int, data: Any, program: Program) -> None:
        signals = Signals(data, program=program)  # type: ignore[call-arg]  # its metaclass takes these
        self.number, self.data, self.signals, self.signal = number, data, signals, signals.line
        self.side = self.units = 0
        self.levels: Levels
        self.leg: Any = None  # its stop or target; cancelling either cancels both
        self.stopped = False


class Trader(bt.Strategy):
    params = (("program", None), ("quantity", 0))

    def __init__(self) -> None:
        self.program = program = self.p.program
        self.guarded, self.trails = program.has_exits, program.trail is not None
        self.by_cash = program.sizing is Sizing.CASH_SHARE
        self.at_open = self.env.p.cheat_on_open
        self.assets = [_Asset(i, data, program) for i, data in enumerate(self.datas)]
        self.by_data = {id(asset.data): asset for asset in self.assets}
        self.decided: list[_Asset] = []
        self.executed: list[tuple[float, int, float, float]] = []

    def notify_order(self, order: Any) -> None:
        if order.status == order.Completed:
            # Its one execution, since the order's own price is an average, with a rounding error.
            asset, (done,) = self.by_data[id(order.data)], order.executed.exbits
            self.executed.append((done.dt, asset.number, done.size, done.price))
            if order.exectype != order.Market:
                asset.side, asset.units, asset.leg, asset.stopped = 0, 0, None, True
        elif order.status == order.Margin:  # the credit has run out
            raise too_large(ENGINE)

    def next(self) -> None:
        for asset in self.assets:
            side = SIDES[asset.signal[0]][asset.side]
            if asset.stopped:
                asset.stopped = False
            elif side != asset.side:
                self._decide(asset, side)
            elif self.trails and side and asset.levels.survived(asset.data.high[0], asset.data.low[0]):
                self._unguard(asset)
                self._guard(asset)
        if self.decided and not self.at_open:
            self._send("close")

    def next_open(self) -> None:
        if self.decided:
            self._send("open")

    def _decide(self, asset: _Asset, side: int) -> None:
        asset.side = side
        self.decided.append(asset)
        if self.guarded:
            self._unguard(asset)
            asset.levels = Levels(side, asset.data.close[0], *asset.signals.distances(), self.program.trail)

    def _send(self, field: str) -> None:
        """The broker fills these only after the call, so the cash that each will find is counted ahead."""
        decided, self.decided, share = self.decided, [], self.program.share
        money = (self.broker.getcash() if self.by_cash else self.broker.getvalue()) - CREDIT
        for asset in sorted(decided, key=lambda asset: asset.side != 0):
            price, size = int(getattr(asset.data, field)[0]), self.p.quantity
            if share is not None and asset.side:
                size = budget(share, money, ENGINE) // price
            change = asset.side * size - asset.units
            asset.units += change
            if change:
                (self.buy if change > 0 else self.sell)(asset.data, size=abs(change))
            if self.by_cash:
                money -= change * price
            if not asset.units:
                asset.side = 0
            elif self.guarded:
                self._guard(asset)

    def _guard(self, asset: _Asset) -> None:
        """The stop goes first, so it wins a bar that reaches both. `buy_bracket` would skip the entry bar."""
        close, levels = self.sell if asset.side > 0 else self.buy, asset.levels
        for price, kind in ((levels.stop, bt.Order.Stop), (levels.target, bt.Order.Limit)):
            if price:
                asset.leg = close(asset.data, abs(asset.units), float(price), exectype=kind, oco=asset.leg)

    def _unguard(self, asset: _Asset) -> None:
        if asset.leg is not None:
            self.cancel(asset.leg)
            asset.leg = None
