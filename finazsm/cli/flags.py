"""Turning a record of options into a command's flags, and an answer into its output."""

import functools
import inspect
import json
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any, NoReturn

import typer
from typer import Option

from finazsm.answer import Answer
from finazsm.api.options import Limited, OnNoise, Trades
from finazsm.errors import say
from finazsm.reading.options import ReadOptions

PANELS = {
    one.name: title
    for title, kind in (("Reading data", ReadOptions), ("Reading trades", Trades))
    for one in fields(kind)
}
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def flag(options: type, name: str) -> Any:
    """The annotation from which Typer makes the flag for that field."""
    (one,) = (one for one in fields(options) if one.name == name)
    about: dict[str, Any] = {
        "help": one.metadata.get("help"),
        "metavar": one.metadata.get("metavar"),
        "rich_help_panel": PANELS.get(name),
    }
    about["hidden"] = not about["help"]
    return Annotated[one.metadata.get("typed") or one.type, Option(f"--{name.replace('_', '-')}", **about)]


OnNoiseFlag: Any = flag(OnNoise, "on_noise")
TimeLimit: Any = flag(Limited, "time_limit")


def with_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command one flag for each field of its parameter `asked`, which is a record of options."""
    signature = inspect.signature(command, eval_str=True)
    kind = signature.parameters["asked"].annotation
    parameters = [one for one in signature.parameters.values() if one.name != "asked"]
    for one in sorted(fields(kind), key=lambda one: one.name in PANELS):
        more = {"default": one.default, "annotation": flag(kind, one.name)}
        parameters.append(inspect.Parameter(one.name, inspect.Parameter.KEYWORD_ONLY, **more))

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> Any:
        asked = kind(**{one.name: arguments.pop(one.name) for one in fields(kind)})
        return command(**arguments, asked=asked)

    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {one.name: one.annotation for one in parameters}
    return wrapper


def show(answer: Answer, as_json: bool, text: bool = True) -> NoReturn:
    """Print the answer, or its JSON, and exit with its status."""
    for note in answer.notes:
        say(note)
    if as_json:
        print(json.dumps(answer.to_dict(), indent=1))
    elif text and str(answer):
        print(answer)
    raise typer.Exit(answer.exit_status)
