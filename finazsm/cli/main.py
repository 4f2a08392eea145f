"""The `finazsm` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

from typing import Annotated

import typer

from finazsm import __version__
from finazsm.cli import campaigns, conform, data, diff, engines, race
from finazsm.errors import reported

app = typer.Typer(
    help="The referee for backtesting engines: speed ratios, only with proof of equal work."
    "\n\nStart with `finazsm race ema-cross`, or `finazsm compare nautilus fused`.",
    epilog="Exits 0 on success, 1 when the answer is no, and 2 on bad input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    race.race,
    campaigns.campaign,
    campaigns.plan,
    campaigns.status,
    campaigns.report,
    campaigns.verify,
    campaigns.history,
):
    app.command(rich_help_panel="Campaigns")(command)
for single in (
    engines.compare,
    engines.backtest,
    diff.diff,
    conform.conform,
    engines.adapters,
    race.strategies,
    engines.calibrate,
):
    app.command(rich_help_panel="Without a campaign")(single)
app.add_typer(data.app, name="data", rich_help_panel="Without a campaign")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    with reported():
        app(prog_name="finazsm")
