"""Options that several commands share."""

from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Quiet = Annotated[
    str | None,
    Option(
        "--on-noise",
        "--quiet",
        metavar="warn|enforce",
        help="When other work disturbs a case: publish its ratio with a mark, or withhold it.",
    ),
]
TimeLimit = Annotated[str | None, Option(metavar="TIME", help="Per case, like 90s or 20m; 10m by default.")]
AsPortfolio = Annotated[
    bool, Option("--portfolio", help="Run on every symbol in --data together, with one cash balance.")
]
