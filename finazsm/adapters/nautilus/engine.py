"""Nautilus's usual backtest engine, the Cython one, with one venue, one instrument and one strategy."""

import weakref
from typing import Any

import numpy as np
from nautilus_trader.backtest.config import BacktestEngineConfig
from nautilus_trader.backtest.engine import BacktestEngine
from nautilus_trader.backtest.models import FeeModel, LatencyModel
from nautilus_trader.cache.config import CacheConfig
from nautilus_trader.common.config import LoggingConfig
from nautilus_trader.model.data import Bar, BarType, QuoteTick
from nautilus_trader.model.enums import AccountType, CurrencyType, OmsType, OrderSide
from nautilus_trader.model.identifiers import InstrumentId
from nautilus_trader.model.instruments import Equity
from nautilus_trader.model.objects import Currency, Money, Price, Quantity
from nautilus_trader.portfolio.config import PortfolioConfig
from nautilus_trader.risk.config import RiskEngineConfig
from nautilus_trader.trading.config import StrategyConfig
from nautilus_trader.trading.strategy import Strategy

from finazsm.adapters.nautilus import venue
from finazsm.adapters.nautilus.simulation import Following, Simulation
from finazsm.market.bars import Bars
from finazsm.trading.contract import Execution, Terms

INSTRUMENT = InstrumentId.from_str(venue.INSTRUMENT)
BAR_TYPE = BarType.from_str(venue.BAR_TYPE)
TICK = Currency(venue.CURRENCY, 0, 0, "tick", CurrencyType.CRYPTO)
Currency.register(TICK)


class WholeTickFees(FeeModel):
    def __init__(self, fee_bps: int) -> None:
        super().__init__()
        self.fee_bps = fee_bps

    def get_commission(self, order: Any, fill_qty: Any, fill_px: Any, instrument: Any) -> Any:
        return Money(venue.fee(fill_qty, fill_px, self.fee_bps), TICK)


class Follower(Following, Strategy):
    def __init__(self, quantity: int) -> None:
        super().__init__(StrategyConfig(log_events=False, log_commands=False))
        self.sizes = {steps: Quantity.from_int(steps * quantity) for steps in (1, 2)}

    def on_start(self) -> None:
        self.subscribe_bars(BAR_TYPE)

    def on_stop(self) -> None:
        self.unsubscribe_bars(BAR_TYPE)

    def trade(self, change: int) -> None:
        side = OrderSide.BUY if change > 0 else OrderSide.SELL
        position = self.cache.positions_open()[0].id if self.target else None
        self.submit_order(self.order_factory.market(INSTRUMENT, side, self.sizes[abs(change)]), position)


class CythonSimulation(Simulation):
    def __init__(self, terms: Terms, *, analysis: bool, patched: bool) -> None:
        self.terms = terms
        self.engine = engine = BacktestEngine(
            BacktestEngineConfig(
                logging=LoggingConfig(bypass_logging=True),
                risk_engine=RiskEngineConfig(bypass=True),
                cache=CacheConfig(drop_instruments_on_reset=False, bar_capacity=1, tick_capacity=1),
                portfolio=PortfolioConfig(bar_updates=False),
                run_analysis=analysis,
            )
        )
        weakref.finalize(self, engine.dispose).atexit = False
        if patched:  # on this engine's own analyzer, so no other engine sees it
            engine.portfolio.analyzer.record_trade = lambda *trade: None
        next_open = terms.execution is Execution.NEXT_OPEN
        engine.add_venue(
            INSTRUMENT.venue,
            OmsType.HEDGING,
            AccountType.MARGIN,
            [Money(venue.BALANCE, TICK)],
            base_currency=TICK,
            fee_model=WholeTickFees(terms.fee_bps),
            latency_model=LatencyModel(venue.LATENCY_NS) if next_open else None,
            **venue.venue_options(terms),
        )
        one = Quantity.from_int(1)
        engine.add_instrument(Equity(INSTRUMENT, INSTRUMENT.symbol, TICK, 0, Price.from_int(1), one, 0, 0))
        self.strategy = Follower(terms.quantity)
        engine.add_strategy(self.strategy)

    def load(self, bars: Bars, first: int = 0) -> None:
        """Replace the engine's data with `bars`, numbered from `first`."""
        self.engine.clear_data()
        self.engine.add_data(self._events(bars, first))
        self.bars_loaded = first + len(bars)

    def forget_the_closed(self) -> None:
        """Drop closed orders and positions from the cache, which otherwise grows with every fill."""
        cache, now = self.engine.cache, self.engine.kernel.clock.timestamp_ns()
        cache.purge_closed_orders(now)  # first: 1.221 cannot purge an order whose position is gone
        cache.purge_closed_positions(now)

    def _events(self, bars: Bars, first: int) -> list[Any]:
        venue.check_size(bars, self.terms)
        prices = [column.astype(np.float64) for column in (bars.open, bars.high, bars.low, bars.close)]
        sizes, times = np.full(len(bars), float(venue.depth(self.terms))), venue.closing_times(bars, first)
        closes = Bar.from_raw_arrays_to_list(BAR_TYPE, 0, 0, *prices, sizes, times, times)
        if self.terms.execution is Execution.SAME_CLOSE:
            return closes
        price, times = prices[0], venue.opening_times(bars, first)
        opens = QuoteTick.from_raw_arrays_to_list(INSTRUMENT, 0, 0, price, price, sizes, sizes, times, times)
        return venue.interleaved(opens, closes)
