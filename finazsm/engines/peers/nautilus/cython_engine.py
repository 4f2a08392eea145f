"""Nautilus's usual backtest engine, the Cython one, with one venue and one strategy."""

import weakref
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from nautilus_trader.backtest.config import BacktestEngineConfig
from nautilus_trader.backtest.engine import BacktestEngine
from nautilus_trader.backtest.models import FeeModel, LatencyModel
from nautilus_trader.cache.config import CacheConfig
from nautilus_trader.common.config import LoggingConfig
from nautilus_trader.core.uuid import UUID4
from nautilus_trader.model.data import Bar, BarType, QuoteTick
from nautilus_trader.model.enums import (
    AccountType,
    ContingencyType,
    CurrencyType,
    OmsType,
    OrderSide,
    TriggerType,
)
from nautilus_trader.model.identifiers import InstrumentId, Venue
from nautilus_trader.model.instruments import Equity
from nautilus_trader.model.objects import Currency, Money, Price, Quantity
from nautilus_trader.model.orders import MarketIfTouchedOrder, StopMarketOrder
from nautilus_trader.portfolio.config import PortfolioConfig
from nautilus_trader.risk.config import RiskEngineConfig
from nautilus_trader.trading.config import StrategyConfig
from nautilus_trader.trading.strategy import Strategy

from finazsm.engines.peers.nautilus import venue
from finazsm.engines.peers.nautilus.driver import IF_TOUCHED, STOP, Asset, NautilusDriver, Resting
from finazsm.engines.peers.nautilus.simulation import Simulation
from finazsm.market.bars import Bars
from finazsm.trading.contract import Terms

TICK = Currency(venue.CURRENCY, 0, 0, "tick", CurrencyType.CRYPTO)
Currency.register(TICK)
ORDERS = {STOP: StopMarketOrder, IF_TOUCHED: MarketIfTouchedOrder}


class Fees(venue.WholeTickFees, FeeModel):
    def get_commission(self, order: Any, fill_qty: Any, fill_px: Any, instrument: Any) -> Any:
        return Money(self.fee(fill_qty, fill_px), TICK)


def _side_and_quantity(units: int) -> tuple[Any, Any]:
    return OrderSide.BUY if units > 0 else OrderSide.SELL, Quantity.from_int(abs(units))


class CythonDriver(NautilusDriver, Strategy):
    on_quote_tick = NautilusDriver.on_open
    start_quotes, stop_quotes = Strategy.subscribe_quote_ticks, Strategy.unsubscribe_quote_ticks
    withdraw = Strategy.cancel_order

    def __init__(self, assets: int) -> None:
        super().__init__(StrategyConfig(log_events=False, log_commands=False))
        self.instruments = [InstrumentId.from_str(venue.instrument_id(n)) for n in range(assets)]
        self.bar_types = [BarType.from_str(venue.bar_type(n)) for n in range(assets)]

    def latest_quote(self, instrument: Any) -> Any:
        return self.cache.quote_tick(instrument)

    def send(self, make: Any, asset: Asset, units: int, level: int = 0, reduce_only: bool = False) -> Any:
        common = asset.instrument, *_side_and_quantity(units)
        order = make(*common, Price.from_int(level), reduce_only=reduce_only) if level else make(*common)
        self.submit_order(order, asset.position_id)
        return order

    def send_pair(self, asset: Asset, pair: Sequence[Resting]) -> list[Any]:
        """The order factory links only the legs of a bracket."""
        ids = [self.order_factory.generate_client_order_id() for _ in pair]
        orders = [
            ORDERS[method](
                *(self.trader_id, self.id, asset.instrument, id, *_side_and_quantity(units)),
                *(Price.from_int(level), TriggerType.DEFAULT, UUID4(), self.clock.timestamp_ns()),
                contingency_type=ContingencyType.OCO,
                linked_order_ids=[other],
            )
            for (method, units, level), id, other in zip(pair, ids, ids[::-1], strict=True)
        ]
        for order in orders:
            self.submit_order(order)
        return orders

    def amend(self, order: Any, level: int) -> None:
        self.modify_order(order, trigger_price=Price.from_int(level))


class CythonSimulation(Simulation):
    strategy: CythonDriver

    def __init__(
        self, terms: Terms, like: Bars, features: Collection[str], *, analysis: bool, patched: bool
    ) -> None:
        self.analysis, self.patched = analysis, patched
        super().__init__(terms, like, features)

    def _build(self) -> None:
        if displaced := getattr(self, "dispose", None):
            displaced()
        self.engine = engine = BacktestEngine(
            BacktestEngineConfig(
                logging=LoggingConfig(bypass_logging=True),
                risk_engine=RiskEngineConfig(bypass=True),
                cache=CacheConfig(drop_instruments_on_reset=False, bar_capacity=1, tick_capacity=1),
                portfolio=PortfolioConfig(bar_updates=False),
                run_analysis=self.analysis,
            )
        )
        self.dispose = weakref.finalize(self, engine.dispose)
        self.dispose.atexit = False
        if self.patched:  # on this engine's own analyzer, so no other engine sees it
            engine.portfolio.analyzer.record_trade = lambda *trade: None
        self.fees, self.strategy = Fees(), CythonDriver(self.assets)
        engine.add_venue(
            Venue(venue.NAME),
            OmsType.HEDGING,
            AccountType.MARGIN,
            [Money(venue.BALANCE, TICK)],
            base_currency=TICK,
            fee_model=self.fees,
            latency_model=LatencyModel(venue.LATENCY_NS) if self.setup.latency else None,
            **self.setup.options(),
        )
        for id in self.strategy.instruments:
            engine.add_instrument(
                Equity(id, id.symbol, TICK, 0, Price.from_int(1), Quantity.from_int(1), 0, 0)
            )
        engine.add_strategy(self.strategy)

    def forget_the_closed(self) -> None:
        """Drop closed orders and positions from the cache, which otherwise grows with every fill."""
        cache, now = self.engine.cache, self.engine.kernel.clock.timestamp_ns()
        cache.purge_closed_orders(now)  # first: 1.221 cannot purge an order whose position is gone
        cache.purge_closed_positions(now)

    def _events(self, number: int, bars: Bars, times: Any) -> tuple[list[Any], list[Any]]:
        prices = [column.astype(np.float64) for column in (bars.open, bars.high, bars.low, bars.close)]
        sizes = np.full(len(bars), float(venue.VOLUME))
        closes = Bar.from_raw_arrays_to_list(
            self.strategy.bar_types[number], 0, 0, *prices, sizes, times, times
        )
        if not self.setup.quotes:
            return [], closes
        id, price = self.strategy.instruments[number], prices[0]
        return QuoteTick.from_raw_arrays_to_list(id, 0, 0, price, price, sizes, sizes, times, times), closes
