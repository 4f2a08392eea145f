"""The `finazsm` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from finazsm import __version__
from finazsm.cli import campaigns, conform, data, questions, tools
from finazsm.cli.exits import exit_on_sigterm, reported
from finazsm.terminal import EscapingStream
from finazsm.words import visible


class Switches:
    """Typer's help would give each switch the value <bool>."""

    def get_params(self, ctx: Any) -> Any:
        params = super().get_params(ctx)  # type: ignore[misc]
        for param in params:
            if getattr(param, "is_flag", False):
                param.metavar = ""
        return params


class Command(Switches, TyperCommand):
    def parse_args(self, ctx: Any, args: Any) -> Any:
        """Typer's refusals repeat arguments, which may be file names that a shell's pattern found."""
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if isinstance(message := getattr(error, "message", None), str):
                vars(error)["message"] = visible(message)
            raise

    def invoke(self, ctx: Any) -> Any:
        """Failures are reported before Typer sees them, since it would exit 1 on some."""
        with reported(), redirect_stdout(EscapingStream(sys.stdout)):
            try:
                return super().invoke(ctx)
            except typer.Exit as answer:
                sys.exit(answer.exit_code)
            finally:
                sys.stdout.flush()


class Group(Switches, TyperGroup):
    pass


app = typer.Typer(
    cls=Group,
    help="The referee for backtesting engines: speed ratios, only with proof of equal work."
    "\n\nStart with `finazsm race ema-cross`, or `finazsm compare nautilus fused`.",
    epilog="Exits 0 on success, 1 when the answer is no, "
    "2 on bad input or too little memory, and 70 on a bug.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Questions": (questions.race, questions.diff, questions.regress, questions.compare, questions.lookahead),
    "Campaigns": (
        campaigns.campaign,
        campaigns.plan,
        campaigns.status,
        campaigns.report,
        campaigns.verify,
        campaigns.history,
    ),
    "Tools": (tools.strategies, tools.adapters, questions.backtest, conform.conform, tools.calibrate),
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=panel)(command)
data_app = typer.Typer(cls=Group, help="Look at market data as finazsm reads it.", no_args_is_help=True)
data_app.command(cls=Command)(data.show)
app.add_typer(data_app, name="data", rich_help_panel="Tools")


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
    exit_on_sigterm()  # so that a cancelled job leaves no process or temporary folder behind
    with reported():
        app(prog_name="finazsm")
