"""BT: signals worked out beforehand with pandas, then bt's loop over the dates and its books."""

import warnings
from collections.abc import Sequence
from typing import Any

import bt
import numpy as np
import pandas as pd

from finazsm.engines.peers import conversions
from finazsm.engines.peers.precomputed import Converted, Precomputed
from finazsm.language.model import Program
from finazsm.language.orders import MarketOrder
from finazsm.market.bars import Bars
from finazsm.runtime.closes import Closes, ReadsCloses
from finazsm.runtime.order_manager import Entries, Exits, OrderManager, Position
from finazsm.trading.contract import Execution, Terms
from finazsm.trading.ledger import Fills


class BtDriver(bt.Algo, ReadsCloses):
    """The strategy's one algo. A security's name is its asset's number.

    bt trades at once, at its price for the date. Under next_open that is the open, so a close's orders
    are held until the asset's next bar.
    """

    def __init__(self, program: Program, terms: Terms, closes: Sequence[Closes]) -> None:
        super().__init__()
        holds_orders = terms.execution is Execution.NEXT_OPEN
        self.manager = OrderManager(program, terms, self, map(str, range(len(closes))), holds_orders)
        self.closes, self.bar = closes, -1
        self.watched = [(held, own.signals) for held, own in zip(self.manager.positions, closes, strict=True)]
        self.executed: list[tuple[int, int, int, float]] = []  # bar, asset, units and price

    def __deepcopy__(self, memo: Any) -> "BtDriver":
        """A Backtest copies its strategy so that another can use it. This one serves a single run."""
        return self

    def __call__(self, target: Any) -> bool:
        manager, self.target, self.bar = self.manager, target, (bar := self.bar + 1)
        if manager.waiting:
            manager.send(self.has_bar)
        if closes := [(held, signals[bar]) for held, signals in self.watched if signals[bar] in held.acts_on]:
            manager.decide(closes)
        return True

    def place(self, position: Position, order: MarketOrder) -> None:
        conversions.exact_size(position.units + order.units, "bt")
        self.target.transact(conversions.exact_size(order.units, "bt"), position.asset)
        security = self.target[position.asset]
        units, price = int(security.position) - position.units, security.price
        self.executed.append((self.bar, position.number, units, price))
        self.manager.filled(position, units, int(price))

    def set_exits(self, position: Position, exits: Exits | Entries) -> None:
        raise NotImplementedError("bt has no order that waits for a level")

    def set_entries(self, position: Position, entries: Entries) -> None:
        self.set_exits(position, entries)


class Bt(Precomputed):
    distributions = ("bt", "ffn", "pandas")
    settings = (
        "Indicators and signals are computed beforehand with pandas, and read by position, not by date.",
        "It trades at the one price that it has for a date. Under next_open it is given the opens, and each "
        "order is sent a bar after its close. Where an asset has no bar, its last price is repeated.",
        "One algo sends each order with Strategy.transact. Rebalance would round the order, not the "
        "position, and size it at the price of the fill.",
        "Its capital is raised, so that it never declares bankruptcy.",
        "Backtest.run is called directly, with no progress bar and no Result. It always computes its "
        "statistics, and that time counts.",
        conversions.CENTRED,
        "Its commission function charges the contract's fee. It keeps only a total for each date, so each "
        "fill's is worked out again afterwards.",
    )

    def convert(self, bars: Bars) -> Converted:
        prices = np.full((len(bars.assets), len(bars)), np.nan)
        for row, numbers, own in zip(prices, bars.bar_numbers, bars.assets, strict=True):
            row[numbers] = own.open if self.terms.execution is Execution.NEXT_OPEN else own.close
        dates = pd.DatetimeIndex(bars.times.view("datetime64[ns]"))
        frame = pd.DataFrame(prices.T, dates, list(map(str, range(len(prices)))))
        return Converted.of(frame.ffill(), bars)  # it raises at a missing price of something that it holds

    def simulate(self, data: Converted, targets: tuple[Program, list[Closes]]) -> Any:
        (program, closes), terms = targets, self.terms
        driver = BtDriver(program, terms, closes)
        backtest = bt.Backtest(
            bt.Strategy("finazsm", [driver]),
            data.engine,
            initial_capital=conversions.AMPLE_CASH,
            commissions=lambda units, price: program.fee(int(units), int(price), terms.fee_bps),
        )
        with warnings.catch_warnings(action="ignore"):  # NumPy and pandas warn in its statistics
            backtest.run()
        self.applied = conversions.applied(
            program, terms, data.bars.decimals, on_close=not driver.manager.holds_orders
        )
        return driver, program

    def extract(self, data: Converted, result: Any) -> Fills:
        driver, program = result
        return conversions.fills_of(driver.executed, data.bars, self.terms, program)
