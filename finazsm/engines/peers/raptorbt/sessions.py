"""Stops, targets and shares, on raptorbt's sessions, which take one bar at a time.

A session runs one side of one asset, and wants a bar's decision together with the bar, before its
stop has been tested. So each market order goes with a bar of its own, whose one price is the open or
the close. Its typed orders would do without, but every step then scans all the orders ever placed.

When a bar opens beyond a target, a newly placed one fills at the open, as the rules ask, and an older
one at its level. So the target is sent anew at every close.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from finazsm.engines.peers.raptorbt import engine
from finazsm.errors import BadInput
from finazsm.language.model import Program
from finazsm.runtime.arrays import Signals
from finazsm.trading.contract import Execution, Sizing, Terms

Columns = tuple[Any, ...]  # timestamp, open, high, low, close and volume
OPEN, HIGH, LOW, CLOSE = 1, 2, 3, 4
Record = tuple[int, int, float, float]  # bar, asset, signed units, price


class Asset:
    def __init__(self, place: int, columns: Columns, signals: Signals) -> None:
        self.place, self.columns, self.signals = place, columns, signals
        self.sessions = {
            side: engine.raptorbt.KernelSession(direction=side, **engine.configured("same_bar_close"))
            for side in (1, -1)
        }
        self.session = self.sessions[1]  # the one that holds the position, or last did
        self.units = self.side = 0
        self.best = 0.0  # for a trailing stop
        self.target: float | None = None  # the level of the latest position

    def rows(self) -> Iterator[tuple[tuple[Any, ...], bool]]:
        """Each bar, and whether any rule holds at its close."""
        any_rule = np.logical_or.reduce([holds for holds in self.signals[:4] if holds is not None])
        return zip(zip(*(column.data for column in self.columns), strict=True), any_rule.data, strict=True)

    def wanted(self, bar: int) -> int:
        long, short, exit_long, exit_short = [holds is not None and holds[bar] for holds in self.signals[:4]]
        if long or short:
            return 1 if long else -1
        return 0 if (exit_long if self.side > 0 else exit_short) else self.side


class Run:
    """The strategy: it places orders, moves a trailing stop, and keeps the balance that sizes come from."""

    def __init__(self, program: Program, terms: Terms, assets: Sequence[Asset]) -> None:
        self.program, self.terms, self.assets, self.cash = program, terms, assets, program.cash
        self.records: list[Record] = []

    def run(self) -> list[Record]:
        assets, trail, at_close = (
            self.assets,
            self.program.trail,
            self.terms.execution is Execution.SAME_CLOSE,
        )
        orders: list[tuple[Asset, int]] = []
        for bar, rows in enumerate(zip(*[asset.rows() for asset in assets], strict=True)):
            if orders:
                self._place(orders, bar - 1, bar, OPEN)
            for asset, (row, ruled) in zip(assets, rows, strict=True):
                if events := asset.session.step(bar, *row):
                    self._record(asset, events)
                    continue
                if asset.target is not None and asset.side:
                    asset.session.set_target_price(asset.target)
                if (
                    trail
                    and (side := asset.side)
                    and side * (best := row[HIGH if side > 0 else LOW]) > side * asset.best
                ):
                    asset.session.set_stop_price(self._trailed(asset, side, best))
                if ruled and (side := asset.wanted(bar)) != asset.side:
                    orders.append((asset, side))
            if orders and at_close:
                self._place(orders, bar, bar, CLOSE)
        return sorted(self.records, key=lambda record: record[:2])

    def _place(self, orders: list[tuple[Asset, int]], decided: int, bar: int, moment: int) -> None:
        equity = self.cash
        if self.program.sizing is Sizing.EQUITY_SHARE:
            equity += sum(asset.units * int(asset.columns[CLOSE][decided]) for asset in self.assets)
        for asset, side in sorted(orders, key=lambda order: order[1] != 0):
            price, close = asset.columns[moment].item(bar), asset.columns[CLOSE].item(decided)
            row, events = (bar, asset.columns[0].item(bar), price, price, price, price, 0.0), []
            units = side and self._size(equity, int(close), int(price))
            if asset.side:
                asset.session.set_stop_price(None)
                if asset.target is not None:
                    asset.session.set_target_price(None)
                events += asset.session.step(*row, exit=True)
            if units:
                asset.session, size = asset.sessions[side], engine.fraction(units, price)
                stop = self._stop(asset, side, decided, close)
                if asset.signals.target is not None:
                    asset.target = close + side * asset.signals.target.item(decided)
                events += asset.session.step(
                    *row, entry=True, size_mult=size, stop_price=stop, target_price=asset.target
                )
            if events:
                self._record(asset, events)
        orders.clear()

    def _size(self, equity: int, close: int, price: int) -> int:
        if (share := self.program.share) is None:
            return self.terms.quantity
        money, price = (self.cash, price) if self.program.sizing is Sizing.CASH_SHARE else (equity, close)
        if (units := max(0, share.numerator * money // (share.denominator * price))) > engine.MOST_UNITS:
            raise BadInput(f"raptorbt cannot size an order of {units:,} units exactly. Start with less cash.")
        return units

    def _stop(self, asset: Asset, side: int, decided: int, close: float) -> float | None:
        if self.program.trail:
            return self._trailed(asset, side, close)
        return None if asset.signals.stop is None else close - side * asset.signals.stop.item(decided)

    def _trailed(self, asset: Asset, side: int, best: float) -> float:
        """Its own trailing stop starts from the fill, and is not rounded to a tick."""
        asset.best, trail = best, self.program.trail or 0
        return side * math.floor(int(best) * (side - trail))

    def _record(self, asset: Asset, events: list[Any]) -> None:
        """A flip is an exit and an entry at one price, and one fill."""
        units = 0
        for event in events:
            if event.kind not in ("entered", "exited"):
                raise RuntimeError(f"raptorbt answered {event.kind}: {event.reject_reason}")
            units += int(event.size) * event.direction * (1 if event.kind == "entered" else -1)
        asset.units += units
        asset.side = (asset.units > 0) - (asset.units < 0)
        self.cash -= units * int(event.price)
        self.records.append((event.idx, asset.place, units, event.price))
