"""Real orders, and several assets on one balance. Both run on bars with gaps and wicks."""

from collections.abc import Iterator

from finazsm.plan.scenarios.cells import TRADING_FIELDS, UNPAIRED, Cell, Context, Scenario
from finazsm.plan.scenarios.single import BACKTEST_FIELDS, backtests


def portfolios(context: Context) -> Iterator[Cell]:
    for part in context.portfolios([1, 10, 100]):
        yield from context.cells(part)


SCENARIOS = (
    Scenario(
        "B11",
        "Orders",
        "What do stops, targets and sizing cost?",
        backtests,
        BACKTEST_FIELDS,
        "orders",
        f"An exit also changes the number of fills, and with it the work. {UNPAIRED}",
        strategies=("rsi-dip", "rsi-dip-stop", "rsi-dip-bracket", "rsi-dip-trail", "rsi-dip-share"),
        synthetic="gapped",
    ),
    Scenario(
        "B12",
        "Portfolios",
        "What does a portfolio cost?",
        portfolios,
        (*TRADING_FIELDS, "assets"),
        "portfolios",
        UNPAIRED,
        strategies=("rsi-dip-share",),
        synthetic="gapped",
    ),
)
