"""Options that several commands share."""

from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Quiet = Annotated[
    str | None, Option(metavar="warn|enforce", help="Whether a contaminated case is marked or withheld.")
]
TimeLimit = Annotated[str | None, Option(metavar="TIME", help="Per case, like 90s or 20m; 10m by default.")]
AsPortfolio = Annotated[
    bool, Option("--portfolio", help="Run on every symbol in --data together, with one cash balance.")
]
