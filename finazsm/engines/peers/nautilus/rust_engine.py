"""NT_RUST: Nautilus's Rust engine, running the strategy of NT_ONLINE."""

from collections.abc import Sequence
from typing import Any, ClassVar

from nautilus_trader import __version__
from nautilus_trader.core import nautilus_pyo3 as nt

from finazsm.engines.peers.nautilus import native_operators, venue
from finazsm.engines.peers.nautilus.driver import IF_TOUCHED, STOP, Asset, NautilusDriver, Resting
from finazsm.engines.peers.nautilus.simulation import OnOwnIndicators, Simulation
from finazsm.engines.registry import Unavailable
from finazsm.market.bars import Bars

if not hasattr(nt, "BacktestEngine") or not hasattr(nt, "FeeModel"):
    raise Unavailable(
        f"NT_RUST needs the Rust engine and its fee models, which Nautilus {__version__} lacks. "
        "Under Python 3.12 or later, run: pip install 'nautilus_trader==1.231.*'"
    )

TICK = nt.Currency(venue.CURRENCY, 0, 0, "tick", nt.CurrencyType.CRYPTO)
nt.Currency.register(TICK)
ORDERS = {STOP: nt.StopMarketOrder, IF_TOUCHED: nt.MarketIfTouchedOrder}


class Fees(venue.WholeTickFees, nt.FeeModel):
    def get_commission(self, order: Any, quantity: Any, price: Any, instrument: Any) -> Any:
        return nt.Money(self.fee(quantity, price), TICK)


def _side_and_quantity(units: int) -> tuple[Any, Any]:
    return nt.OrderSide.BUY if units > 0 else nt.OrderSide.SELL, nt.Quantity.from_int(abs(units))


class RustDriver(NautilusDriver, nt.Strategy):
    on_quote = NautilusDriver.on_open
    start_quotes, stop_quotes = nt.Strategy.subscribe_quotes, nt.Strategy.unsubscribe_quotes

    def latest_quote(self, instrument: Any) -> Any:
        return self.cache.quote(instrument)

    def send(self, make: Any, asset: Asset, units: int, level: int = 0, reduce_only: bool = False) -> Any:
        common = asset.instrument, *_side_and_quantity(units)
        order = make(*common, nt.Price(level, 0), reduce_only=reduce_only) if level else make(*common)
        self.submit_order(order)
        return order

    def send_pair(self, asset: Asset, pair: Sequence[Resting]) -> list[Any]:
        """The order factory links only the legs of a bracket."""
        ids = [self.order_factory.generate_client_order_id() for _ in pair]
        orders = [
            ORDERS[method](
                *(self.trader_id, self.strategy_id, asset.instrument, id, *_side_and_quantity(units)),
                *(nt.Price(level, 0), nt.TriggerType.DEFAULT, nt.TimeInForce.GTC),
                reduce_only=False,
                quote_quantity=False,
                init_id=nt.UUID4(),
                ts_init=self.clock.timestamp_ns(),
                contingency_type=nt.ContingencyType.OCO,
                linked_order_ids=[other],
            )
            for (method, units, level), id, other in zip(pair, ids, ids[::-1], strict=True)
        ]
        for order in orders:
            self.submit_order(order)
        return orders

    def amend(self, order: Any, level: int) -> None:
        self.modify_order(order.client_order_id, trigger_price=nt.Price(level, 0))

    def withdraw(self, order: Any) -> None:
        self.cancel_order(order.client_order_id)


class RustSimulation(Simulation):
    """Rust engines in one thread share a message bus, so only the newest can run."""

    newest: ClassVar[Any] = None
    strategy: RustDriver

    def _can_run(self) -> bool:
        return self.engine is RustSimulation.newest

    def _build(self) -> None:
        if RustSimulation.newest is not None:
            RustSimulation.newest.dispose()
        RustSimulation.newest = self.engine = engine = nt.BacktestEngine(
            nt.BacktestEngineConfig(
                logging=nt.LoggerConfig(bypass_logging=True, stdout_level=nt.LogLevel.OFF),
                run_analysis=False,
                risk_engine=nt.RiskEngineConfig(bypass=True),
                cache=nt.CacheConfig(drop_instruments_on_reset=False, bar_capacity=1, tick_capacity=1),
                portfolio=nt.PortfolioConfig(bar_updates=False, equity_curve=False),
            )
        )
        self.fees = Fees()
        engine.add_venue(
            nt.Venue(venue.NAME),
            nt.OmsType.NETTING,
            nt.AccountType.MARGIN,
            [nt.Money(venue.BALANCE, TICK)],
            base_currency=TICK,
            fee_model=self.fees,
            latency_model=nt.StaticLatencyModel(venue.LATENCY_NS) if self.setup.latency else None,
            **self.setup.options(),
        )
        self.strategy = driver = RustDriver(nt.StrategyConfig(log_events=False, log_commands=False))
        numbers = range(self.assets)
        driver.instruments = [nt.InstrumentId.from_str(venue.instrument_id(n)) for n in numbers]
        driver.bar_types = [nt.BarType.from_str(venue.bar_type(n)) for n in numbers]
        for id in driver.instruments:
            engine.add_instrument(nt.Equity(id, id.symbol, TICK, 0, nt.Price.from_int(1), 0, 0))
        engine.add_strategy(driver)

    def _events(self, number: int, bars: Bars, times: Any) -> tuple[list[Any], list[Any]]:
        id, bar_type = self.strategy.instruments[number], self.strategy.bar_types[number]
        size = nt.Quantity.from_int(venue.VOLUME)
        prices = [list(map(nt.Price.from_int, x.data)) for x in (bars.open, bars.high, bars.low, bars.close)]
        rows = zip(*prices, times.data, strict=True)
        closes = [nt.Bar(bar_type, *ohlc, size, time, time) for *ohlc, time in rows]
        if not self.setup.quotes:
            return [], closes
        quotes = zip(prices[0], times.data, strict=True)
        return [nt.QuoteTick(id, price, price, size, size, time, time) for price, time in quotes], closes


class Rust(OnOwnIndicators):
    settings = (
        *native_operators.SETTINGS,
        *venue.SETTINGS,
        "The OMS is NETTING: under HEDGING each fill costs more than the one before.",
        "run_analysis and the equity curve are off, and nothing is patched.",
    )

    def _simulation(self, bars: Bars) -> RustSimulation:
        return RustSimulation(self.terms, bars, self.features)
