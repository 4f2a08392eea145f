"""NT_RUST: Nautilus's Rust engine, running the strategy of NT_ONLINE."""

from fractions import Fraction
from typing import Any, ClassVar

from nautilus_trader import __version__
from nautilus_trader.core import nautilus_pyo3 as nt

from finazsm.engines.peers.nautilus import online, venue
from finazsm.engines.peers.nautilus.follower import Book, Following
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


class WholeTickFees(nt.FeeModel):
    fee_bps: int | Fraction

    def get_commission(self, order: Any, quantity: Any, price: Any, instrument: Any) -> Any:
        return nt.Money(venue.fee(quantity, price, self.fee_bps), TICK)


def _side_and_size(units: int) -> tuple[Any, Any]:
    return nt.OrderSide.BUY if units > 0 else nt.OrderSide.SELL, nt.Quantity.from_int(abs(units))


class Follower(Following, nt.Strategy):
    bar_types: list[Any]
    on_quote = Following.on_open

    def on_start(self) -> None:
        for bar_type in self.bar_types:
            self.subscribe_bars(bar_type)
        if self.needs_quotes:
            self.subscribe_quotes(self.instruments[-1])

    def on_stop(self) -> None:
        for bar_type in self.bar_types:
            self.unsubscribe_bars(bar_type)
        if self.needs_quotes:
            self.unsubscribe_quotes(self.instruments[-1])

    def send_market(self, book: Book, units: int) -> None:
        self.submit_order(self.order_factory.market(book.instrument, *_side_and_size(units)))

    def send_exit(self, make: Any, book: Book, level: int) -> Any:
        order = make(book.instrument, *_side_and_size(-book.units), nt.Price(level, 0), reduce_only=True)
        self.submit_order(order)
        return order

    def move(self, order: Any, level: int) -> None:
        self.modify_order(order.client_order_id, trigger_price=nt.Price(level, 0))

    def withdraw(self, order: Any) -> None:
        self.cancel_order(order.client_order_id)

    def quoted(self, book: Book) -> Any:
        return self.cache.quote(book.instrument)


class RustSimulation(Simulation):
    """Rust engines in one thread share a message bus, so only the newest can run."""

    newest: ClassVar[Any] = None
    strategy: Follower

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
        self.fees = WholeTickFees()
        self.fees.fee_bps = self.terms.fee_bps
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
        self.strategy = follower = Follower(nt.StrategyConfig(log_events=False, log_commands=False))
        places = range(self.assets)
        follower.instruments = [nt.InstrumentId.from_str(venue.instrument_id(place)) for place in places]
        follower.bar_types = [nt.BarType.from_str(venue.bar_type(place)) for place in places]
        for id in follower.instruments:
            engine.add_instrument(nt.Equity(id, id.symbol, TICK, 0, nt.Price.from_int(1), 0, 0))
        engine.add_strategy(follower)

    def _events(self, place: int, bars: Bars) -> tuple[list[Any], list[Any]]:
        id, bar_type = self.strategy.instruments[place], self.strategy.bar_types[place]
        size = nt.Quantity.from_int(venue.VOLUME)
        prices = [list(map(nt.Price.from_int, x.data)) for x in (bars.open, bars.high, bars.low, bars.close)]
        rows = zip(*prices, venue.closing_times(bars, self.first).data, strict=True)
        closes = [nt.Bar(bar_type, *ohlc, size, time, time) for *ohlc, time in rows]
        if not self.setup.quotes:
            return [], closes
        quotes = zip(prices[0], venue.opening_times(bars, self.first).data, strict=True)
        return [nt.QuoteTick(id, price, price, size, size, time, time) for price, time in quotes], closes


class Rust(OnOwnIndicators):
    settings = (
        *online.SETTINGS,
        *venue.SETTINGS,
        "The OMS is NETTING: under HEDGING each fill costs more than the one before.",
        "run_analysis and the equity curve are off, and nothing is patched.",
    )

    def _simulation(self, bars: Bars) -> RustSimulation:
        return RustSimulation(self.terms, bars, self.features)
