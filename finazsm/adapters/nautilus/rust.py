"""NT_RUST: Nautilus's Rust engine, running the strategy of NT_ONLINE."""

from typing import Any, ClassVar

from nautilus_trader import __version__
from nautilus_trader.core import nautilus_pyo3 as nt

from finazsm.adapters.nautilus import online, venue
from finazsm.adapters.nautilus.deciders import Decider
from finazsm.adapters.nautilus.simulation import Following, Loaded, OnEngine, Simulation
from finazsm.adapters.registry import Unavailable
from finazsm.market.bars import Bars
from finazsm.trading.contract import Execution, Strategy, Terms
from finazsm.trading.ledger import Fills

if not hasattr(nt, "BacktestEngine"):
    raise Unavailable(
        f"NT_RUST needs the Rust engine, which Nautilus {__version__} lacks. "
        "Under Python 3.12 or later, run: pip install 'nautilus_trader==1.231.*'"
    )

INSTRUMENT = nt.InstrumentId.from_str(venue.INSTRUMENT)
BAR_TYPE = nt.BarType.from_str(venue.BAR_TYPE)
TICK = nt.Currency(venue.CURRENCY, 0, 0, "tick", nt.CurrencyType.CRYPTO)
nt.Currency.register(TICK)


class WholeTickFees(nt.FeeModel):
    fee_bps: int

    def get_commission(self, order: Any, quantity: Any, price: Any, instrument: Any) -> Any:
        return nt.Money(venue.fee(quantity, price, self.fee_bps), TICK)


class Follower(Following, nt.Strategy):
    quantity: int

    def on_start(self) -> None:
        self.subscribe_bars(BAR_TYPE)

    def on_stop(self) -> None:
        self.unsubscribe_bars(BAR_TYPE)

    def trade(self, change: int) -> None:
        side = nt.OrderSide.BUY if change > 0 else nt.OrderSide.SELL
        size = nt.Quantity.from_int(abs(change) * self.quantity)
        self.submit_order(self.order_factory.market(INSTRUMENT, side, size))


class RustSimulation(Simulation):
    """Rust engines in one thread share a message bus, so only the newest can run."""

    newest: ClassVar[Any] = None

    def __init__(self, terms: Terms, bars: Bars) -> None:
        self.terms, self.bars_loaded = terms, len(bars)
        self.loaded = self._events(bars)
        self._build()

    def start(self, decide: Decider) -> None:
        if self.engine is not RustSimulation.newest:
            self._build()
        super().start(decide)

    def _build(self) -> None:
        terms = self.terms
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
        fees = WholeTickFees()
        fees.fee_bps = terms.fee_bps
        next_open = terms.execution is Execution.NEXT_OPEN
        engine.add_venue(
            INSTRUMENT.venue,
            nt.OmsType.NETTING,
            nt.AccountType.MARGIN,
            [nt.Money(venue.BALANCE, TICK)],
            base_currency=TICK,
            fee_model=fees,
            latency_model=nt.StaticLatencyModel(venue.LATENCY_NS) if next_open else None,
            **venue.venue_options(terms),
        )
        engine.add_instrument(nt.Equity(INSTRUMENT, INSTRUMENT.symbol, TICK, 0, nt.Price.from_int(1), 0, 0))
        self.strategy = Follower(nt.StrategyConfig(log_events=False, log_commands=False))
        self.strategy.quantity = terms.quantity
        engine.add_strategy(self.strategy)
        engine.add_data(self.loaded)

    def _events(self, bars: Bars) -> list[Any]:
        venue.check_size(bars, self.terms)
        size = nt.Quantity.from_int(venue.depth(self.terms))
        prices = [list(map(nt.Price.from_int, x.data)) for x in (bars.open, bars.high, bars.low, bars.close)]
        rows = zip(*prices, venue.closing_times(bars).data, strict=True)
        closes = [nt.Bar(BAR_TYPE, *ohlc, size, time, time) for *ohlc, time in rows]
        if self.terms.execution is Execution.SAME_CLOSE:
            return closes
        quotes = zip(prices[0], venue.opening_times(bars).data, strict=True)
        opens = [nt.QuoteTick(INSTRUMENT, price, price, size, size, time, time) for price, time in quotes]
        return venue.interleaved(opens, closes)


class Rust(OnEngine):
    settings = (
        *online.SETTINGS,
        *venue.SETTINGS,
        "The OMS is NETTING: under HEDGING each fill costs more than the one before.",
        "run_analysis and the equity curve are off, and nothing is patched.",
    )

    def convert(self, bars: Bars) -> Loaded:
        return Loaded(bars, RustSimulation(self.terms, bars))

    def backtest(self, data: Loaded, strategy: Strategy) -> Fills:
        return self._run(data, online.decider(strategy))
