"""Positions that are resized, or limited in number, as target sizes for vectorbt's simulator of orders.

Its signals can do neither, and its own target percentage rounds the order where the rules round the position.
So the sizes are worked out here, at the few closes with a signal, and vectorbt trades up or down to each.
"""

from heapq import heappop, heappush

import numpy as np
from vectorbt.portfolio.enums import SizeType

from finazsm.engines.peers.vectorbt.orders import RESIZE, Orders
from finazsm.engines.peers.vectorbt.shares import sizer
from finazsm.engines.peers.vectorbt.tables import Arguments, PriceTables
from finazsm.language.orders import WEIGHTS, next_side
from finazsm.runtime.market_arrays import ascending
from finazsm.trading.contract import Sizing

ENTERING = WEIGHTS["long"] | WEIGHTS["short"]
NEXT_SIDE = {side: [next_side(signal, side) for signal in range(2 * RESIZE)] for side in (-1, 0, 1)}


class Account:
    """The cash and the positions, on which later sizes depend."""

    def __init__(self, market: PriceTables, orders: Orders, quantity: int) -> None:
        self.market, self.orders, self.lots = market, orders, sizer(orders, quantity)
        self.cash = orders.program.cash
        self.held: dict[int, int] = {}  # by asset
        self.sides: dict[int, int] = {}  # of the positions that there will be once the waiting orders fill
        self.waiting: list[tuple[int, bool, int, int, int | None]] = []  # a heap, in the order of execution
        self.targets = np.full(market.shape, np.nan)

    def fill_until(self, bar: int) -> None:
        while self.waiting and self.waiting[0][0] <= bar:
            *_, asset, row, target = heappop(self.waiting)
            price = int(self.market.price.item(row, asset))
            if target is None:
                target = self.lots(row, asset, self.cash, price)
                if not target:
                    del self.sides[asset]
            self.cash -= (target - self.held.pop(asset, 0)) * price
            self.targets[row, asset] = target
            if target:
                self.held[asset] = target

    def decide(self, row: int, signals: bytes, entering: list[int]) -> None:
        program, sides = self.orders.program, self.sides
        changes = [
            (asset, wanted)
            for asset, side in sides.items()
            if (wanted := NEXT_SIDE[side][signals[asset]]) != side or signals[asset] & RESIZE
        ]
        if not changes and len(sides) == program.max_positions:
            return
        entries = [(asset, NEXT_SIDE[0][signals[asset]]) for asset in entering if asset not in sides]
        if not changes and not entries:
            return
        if program.sizing is Sizing.CASH_SHARE:  # a purchase has no target until it fills
            sized = [(asset, side, None if side else 0) for asset, side in changes + entries]
        else:
            equity, closes = self.cash, self.market.marks[row].data
            equity += sum([units * closes[asset] for asset, units in self.held.items()])
            sized = [
                (asset, side, side and side * self.lots(row, asset, equity, closes[asset]))
                for asset, side in changes + entries
            ]
        for order in sized[: len(changes)]:
            self._send(row, *order)
        opening = [order for order in sized[len(changes) :] if order[2] != 0]
        if program.max_positions and len(opening) > (free := program.max_positions - len(sides)):
            if self.orders.priority is not None:
                priorities = self.orders.priority[row, [asset for asset, *_ in opening]]
                opening = [opening[place] for place in ascending(-priorities[None])[0, :free]]
            opening = opening[:free]
        for order in opening:
            self._send(row, *order)

    def _send(self, row: int, asset: int, side: int, target: int | None) -> None:
        if target == 0:
            del self.sides[asset]
        else:
            self.sides[asset] = side
        if target != self.held.get(asset, 0):
            heappush(self.waiting, (int(self.market.fill_bar(row, asset)), target != 0, asset, row, target))


def arguments(market: PriceTables, orders: Orders, quantity: int) -> Arguments:
    signals, account = orders.arguments["signals"], Account(market, orders, quantity)
    rows = np.flatnonzero(signals.any(axis=1))
    signals = np.ascontiguousarray(signals[rows])
    places, assets = np.divmod(np.flatnonzero((signals & ENTERING) > 0), market.shape[1])
    ends, entering, begin = places.searchsorted(np.arange(len(rows)), "right").tolist(), assets.tolist(), 0
    for row, at_close, end in zip(rows.tolist(), signals, ends, strict=True):
        account.fill_until(row)
        account.decide(row, at_close.tobytes(), entering[begin:end])
        begin = end
    account.fill_until(market.shape[0] - 1)
    return {"size": account.targets, "size_type": np.array([[SizeType.TargetAmount]]), "price": market.price}
