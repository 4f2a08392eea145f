"""PYBROKER: signals worked out beforehand, then PyBroker's event loop, order scheduling and portfolio."""

from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from finazsm.engines.peers import conversions
from finazsm.engines.peers.precomputed import PANDAS, Converted, Precomputed
from finazsm.engines.peers.pybroker.driver import CashShareDriver, PyBrokerDriver
from finazsm.engines.peers.pybroker.engine import pybroker
from finazsm.errors import BadInput
from finazsm.language.model import Program, Strategy
from finazsm.language.primitives import SERIES
from finazsm.market.bars import Bars, Floats
from finazsm.runtime.arrays import Library
from finazsm.runtime.closes import Closes
from finazsm.runtime.market_arrays import MarketArrays
from finazsm.runtime.order_manager import sized_at_open
from finazsm.trading.ledger import Fills

AMPLE_CASH = 1e27  # it divides its cash by a price, and a Decimal's whole quotient has at most 28 digits


def _rolling(x: Floats, period: int, how: str) -> Floats:
    if how == "mean":
        return pybroker.sumv(x, period) / period
    if how == "std":
        return PANDAS.rolling(x, period, how)
    return (pybroker.highv if how == "max" else pybroker.lowv)(x, period)


def _fees(program: Program, fee_bps: int | Fraction) -> tuple[Any, Decimal]:
    """Its fee mode and amount. Its percentage serves where a Decimal holds every fee exactly."""
    if program.fee_per_lot or program.fee_minimum or 10_000 % fee_bps.denominator:
        return lambda order: program.fee(int(order.shares), int(order.fill_price), fee_bps), Decimal(0)
    return pybroker.FeeMode.ORDER_PERCENT, Decimal(fee_bps.numerator) / (100 * fee_bps.denominator)


class PyBroker(Precomputed):
    distributions = ("lib-pybroker", "numba", "pandas")
    settings = (
        "Indicators are computed beforehand: sma, highest and lowest by its sumv, highv and lowv, and the "
        "others with pandas.",
        "Orders fill at PriceType.OPEN, in place of the bar's midpoint.",
        "One function, given to set_before_exec, handles all the assets of a bar.",
        "Logging, the progress bar and the rounding of prices and results to cents are off. Its caches and "
        "bootstrap metrics are off, as by default.",
        "Strategy.backtest always computes its statistics, and that time counts.",
        "It cuts down an order that it cannot pay for, so its account holds 10^27 ticks, which no size "
        "depends on.",
        "It charges the fees itself, and each is then rounded half-even to a tick.",
        conversions.CENTRED,
    )

    def remarks(self, strategy: Strategy) -> list[str]:
        sized = "A share of cash is sized as it fills, by a slippage model that leaves the price as it is."
        return super().remarks(strategy) + [sized] * ("cash_share" in strategy.features)

    def convert(self, bars: Bars) -> Converted:
        assets = bars.assets
        times = conversions.distinct(bars.times // 1000).astype("datetime64[us]")  # as its datetimes are
        columns = {
            "date": times[np.concatenate(bars.bar_numbers)].astype("datetime64[ns]"),
            "symbol": np.arange(len(assets)).astype(str).repeat([len(one) for one in assets]),
        }
        for name in SERIES:
            columns[name] = np.concatenate([getattr(one, name) for one in assets], dtype=np.float64)
        engine = pd.DataFrame(columns), times[0].item(), times[-1].item()
        return Converted(engine, MarketArrays(bars, Library(_rolling, PANDAS.ewm)), bars)

    def simulate(self, data: Converted, targets: tuple[Program, list[Closes]]) -> Any:
        (program, closes), terms = targets, self.terms
        config = pybroker.StrategyConfig(AMPLE_CASH, round_fill_price=False, round_test_result=False)
        engine = pybroker.Strategy(*data.engine, config)
        portfolio = pybroker.portfolio.Portfolio(AMPLE_CASH, *_fees(program, terms.fee_bps))
        if sized_at_open(program, terms):
            driver: PyBrokerDriver = CashShareDriver(program, terms, closes, portfolio)
            engine.set_slippage_model(driver)
        else:
            driver = PyBrokerDriver(program, terms, closes, portfolio)
        engine.add_execution(None, [position.asset for position in driver.manager.positions])
        engine.set_before_exec(driver.on_closes)
        engine.backtest(portfolio=portfolio)
        self.applied = conversions.applied(program, terms, data.bars.decimals, on_close=not config.buy_delay)
        return driver.rows

    def extract(self, data: Converted, result: Any) -> Fills:
        try:
            bar, asset, units, price, fee = np.array(sorted(result), np.int64).reshape(-1, 5).T
        except OverflowError:
            raise BadInput("A fee of PyBroker's is past 2^63 ticks. Trade fewer units.") from None
        fills = {"bar": bar, "side": np.sign(units), "quantity": np.abs(units), "price": price, "fee": fee}
        return fills | {"symbol": asset} if data.bars.symbols else fills
