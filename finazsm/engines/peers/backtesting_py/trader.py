"""The backtesting.py strategies: they send and move orders, and the broker fills them."""

from typing import Any

import backtesting

from finazsm.engines.peers.order_manager import CREDIT, Levels, budget, too_large
from finazsm.trading.contract import Sizing

ENGINE = "backtesting.py"


class Follower(backtesting.Strategy):
    """Trades a fixed size, with one market order for each change of side."""

    program: Any = None
    plan: Any = None
    quantity = 0

    def init(self) -> None:
        self.upcoming: Any = iter(self.plan.sides)
        self.side = 0

    def next(self) -> None:
        side = next(self.upcoming)[self.side]
        if side != self.side:
            (self.buy if side > self.side else self.sell)(size=abs(side - self.side) * self.quantity)
            self.side = side


class Trader(Follower):
    """Adds exits and shares. It leaves by `close`, as an opposite order would queue behind the stop."""

    def init(self) -> None:
        self.upcoming, self.side = enumerate(self.plan.sides), 0
        self.by_cash, self.trails = self.program.sizing is Sizing.CASH_SHARE, self.program.trail is not None
        if self.trails:
            self.high, self.low = self.data.High[1:].tolist(), self.data.Low[1:].tolist()
        # The properties `trades` and `closed_trades` would copy these lists at each call.
        self.open, self.closed = self._broker.trades, self._broker.closed_trades
        self.accounted = 0  # closed trades

    def next(self) -> None:
        bar, sides = next(self.upcoming)
        if self.side and not self.open:
            self.side = 0
            if len(self.closed) > self.accounted:  # by a level
                self.accounted += 1
                return
            if not self.by_cash:  # else the broker sized the entry at 0
                raise too_large(ENGINE)
        side = sides[self.side]
        if side != self.side:
            if self.side:
                self.position.close()
                self.accounted += 1
            self.side = side if side and self._enter(side, bar) else 0
        elif self.trails and side and self.levels.survived(self.high[bar], self.low[bar]):
            self.open[0].sl = self.levels.stop or None

    def _enter(self, side: int, bar: int) -> bool:
        program, close, size = self.program, self.data.Close[-1], self.quantity
        if program.share is not None:
            ticks = budget(program.share, self.equity - CREDIT, ENGINE)
            # The broker sizes a fraction at the fill price. Half a tick more absorbs the float's error.
            size = (ticks + 0.5) / self.equity if self.by_cash else ticks // int(close)
        if size:
            stop, target = self.plan.distances(bar)
            self.levels = levels = Levels(side, close, stop, target, program.trail)
            (self.buy if side > 0 else self.sell)(size=size, sl=levels.stop or None, tp=levels.target or None)
        return bool(size)
