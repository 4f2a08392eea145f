"""`finazsm.OrderManager`: the shared order manager, for an entrant whose engine goes bar by bar."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from finazsm.engines.function_adapter import Workload
from finazsm.engines.in_process import unpacked
from finazsm.engines.peers.conversions import fills_of
from finazsm.engines.protocol import WrongShape
from finazsm.errors import BadInput
from finazsm.language.orders import EntryOrder, ExitType, MarketOrder
from finazsm.runtime import order_manager, shared_code
from finazsm.runtime.arrays import Library
from finazsm.runtime.closes import Closes, ReadsCloses, closes_of
from finazsm.runtime.market_arrays import MarketArrays
from finazsm.runtime.order_manager import Entries, Exits, Position, sized_at_open
from finazsm.trading.ledger import Fills


class Orders(NamedTuple):
    """All of one asset's orders. They take the place of any that still rest at the engine."""

    asset: int  # its place among the symbols, or 0
    units: int  # of a market order: lots to buy, or if negative to sell. 0 for none
    stop: int  # this and `target` are levels that close the position which that order leaves. 0 for none
    target: int
    entries: tuple[EntryOrder, ...]


class _Collector(ReadsCloses):
    """A driver that keeps the orders until they are asked for."""

    def __init__(self, closes: Sequence[Closes]) -> None:
        self.closes, self.bar = closes, 0
        self.changed: dict[Position, int] = {}  # with the units of its market order

    def place(self, position: Position, order: MarketOrder) -> None:
        self.changed[position] = order.units

    def set_exits(self, position: Position, exits: Exits) -> None:
        self.changed.setdefault(position, 0)

    def set_entries(self, position: Position, entries: Entries) -> None:
        self.changed.setdefault(position, 0)

    def take(self) -> list[Orders]:
        changed, self.changed, found = self.changed, {}, []
        for position, units in changed.items():
            levels = dict(position.exits)
            stop, target = levels.get(ExitType.STOP, 0), levels.get(ExitType.TARGET, 0)
            found.append(Orders(position.number, units, stop, target, position.entries))
        return found


class OrderManager:
    """Makes one run's orders. The engine triggers and prices them, and `filled` is told of each fill.

    Making one works out the strategy's lines afresh. A `bar` is counted over the stamps of all assets.
    """

    def __init__(self, workload: Workload) -> None:
        self._bars, strategy, self._terms = unpacked(workload, "finazsm.OrderManager")
        shared_code.check_not_barred("finazsm.OrderManager")
        program, market = strategy.program(self._bars.decimals), MarketArrays(self._bars, Library())
        closes = closes_of(market, program, market.indicators(program))
        self._driver = _Collector(closes)
        self._manager = order_manager.OrderManager(
            program, self._terms, self._driver, closes, sized_at_open(program, self._terms)
        )
        self._watched = [(held, held.asset.signals) for held in self._manager.positions]
        self._rows: list[tuple[int, int, int, int]] = []

    def at_open(self, bar: int) -> list[Orders]:
        """Market orders for this open. Only a `cash_share` under next_open has any: it is sized here."""
        if not self._manager.waiting:
            return []
        self._driver.bar = bar
        self._manager.send(self._driver.has_bar)
        return self._driver.take()

    def filled(self, bar: int, asset: int, units: Any, price: Any) -> None:
        """Take in a fill, in the order of execution. `units` is negative for a sale. A flip is one fill."""
        lots, ticks, positions = int(units), int(price), self._manager.positions
        if lots != units or ticks != price:
            raise WrongShape(f"a fill of {units} at {price} is not in whole lots and ticks")
        if asset not in range(len(positions)):
            raise WrongShape(f"a fill's asset is {asset!r}; give the number that its order had")
        self._manager.filled(positions[asset], lots, ticks)
        self._rows.append((bar, asset, lots, ticks))

    def at_close(self, bar: int) -> list[Orders]:
        """Call it at every close, after that bar's fills. It lists only the assets whose orders change."""
        manager, driver = self._manager, self._driver
        driver.bar = bar
        if manager.waiting and any(driver.has_bar(position) for position, _, _ in manager.waiting):
            raise BadInput(
                "A cash_share is sized at the next open. Call the manager's at_open(bar) there, or take "
                '"shares" out of the capabilities.'
            )
        closes = [(held, signals[bar]) for held, signals in self._watched if signals[bar] in held.acts_on]
        if not closes:
            return []
        manager.decide(closes)
        return driver.take()

    def fills(self) -> Fills:
        """Those that `filled` was given, with the rules' fees: what an adapter returns."""
        return fills_of(self._rows, self._bars, self._terms, self._manager.program)
