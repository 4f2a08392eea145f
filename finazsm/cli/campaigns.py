"""The commands about campaigns."""

import json
import os
import shlex
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from finazsm.cli.flags import Json, OnNoiseFlag, TimeLimit
from finazsm.errors import BadInput, say
from finazsm.words import count, duration

PLAN_HELP = "smoke, standard, full, wp08b, or a .json plan file."
DataFlag = Annotated[str | None, Option(metavar="DIR", help="Your own bars. By default they are synthetic.")]
Which = Annotated[
    str | None, Option("--campaign", metavar="ID", help="An id or a folder. By default the newest.")
]


def campaign(
    plan: Annotated[str | None, Option(metavar="NAME_OR_FILE", help=PLAN_HELP)] = None,
    new: Annotated[bool, Option("--new", help="Start a new campaign of the plan.")] = False,
    which: Which = None,
    data: DataFlag = None,
    quiet: OnNoiseFlag = None,
    time_limit: TimeLimit = None,
    cluster: Annotated[bool, Option("--slurm", help="Run each case on a Slurm node of its own.")] = False,
    passed: Annotated[
        list[str] | None,
        Argument(
            metavar="[-- SNAKEMAKE OPTIONS]",
            show_default=False,
            help="For Snakemake, like --dry-run. It then prints for itself, with no progress bar.",
        ),
    ] = None,
) -> None:
    """Run a plan: resume its newest campaign, or start the first.

    Stop it at any time: measured cases are kept, and the same command without --new goes on.
    """
    from finazsm.campaign.run import command, run, variables
    from finazsm.campaign.start import CampaignOptions, choose
    from finazsm.cli.closing import print_answer

    if (plan is None and which is None) or (new and which):
        raise BadInput(f"Give --plan ({PLAN_HELP[:-1]}) with or without --new, or give --campaign.")
    chosen = choose(CampaignOptions(plan, "new" if new else which, data, quiet, time_limit))
    if passed:  # with options like --dry-run or --dag, what Snakemake prints is the answer
        os.execve(sys.executable, [*command(chosen, cluster), *passed], variables())
    run(chosen, cluster)
    print_answer(chosen)


def plan(
    plan: Annotated[str, Option(metavar="NAME_OR_FILE", help=PLAN_HELP)] = "smoke",
    data: DataFlag = None,
    quiet: OnNoiseFlag = None,
    time_limit: TimeLimit = None,
    as_json: Json = False,
) -> None:
    """Print the plan that would be frozen."""
    from finazsm.campaign.start import CampaignOptions, draft, summary
    from finazsm.plan.scenarios import SCENARIOS

    drafted = draft(CampaignOptions(plan, None, data, quiet, time_limit))
    if as_json:
        print(drafted.to_json(), end="")
        return
    print(summary(drafted))
    for scenario, cases in sorted(Counter(case.scenario for case in drafted.cases).items()):
        seconds = sum(case.estimate_s for case in drafted.cases if case.scenario == scenario)
        print(
            f"{scenario} {count(cases, 'case'):>11} {duration(seconds):>11}  {SCENARIOS[scenario].question}"
        )
    for skip in drafted.declarations:
        print(f"{skip.scenario} {skip.code}: {skip.reason}")


def status(
    which: Which = None,
    contaminated: Annotated[
        bool, Option("--contaminated", help="List only the files of cases that other work disturbed.")
    ] = False,
) -> None:
    """Show a campaign's progress and the time left."""
    from finazsm.campaign import status
    from finazsm.campaign.folder import find

    found = find(which)
    disturbed = status.contaminated(found)
    if contaminated:
        print(*(f"{file}\n" for file in disturbed), sep="", end="")
        return
    print(status.progress(found))
    if disturbed:
        listing = shlex.join(["finazsm", "status", "--contaminated", "--campaign", which or found.path.name])
        print(f"Disturbed by other work: {len(disturbed):,}. To measure those again, delete them and rerun:")
        print(f"  {listing} | xargs -r -d '\\n' rm")


def report(which: Which = None) -> None:
    """Derive a campaign's results afresh from its case files. It never measures."""
    from finazsm.campaign.folder import find
    from finazsm.campaign.results import derive

    print(derive(find(which)))


def verify(folder: Annotated[Path, Argument(metavar="CAMPAIGN_DIR")]) -> None:
    """Audit a campaign, and name whatever is missing, extra or altered."""
    from finazsm.campaign.folder import Campaign
    from finazsm.campaign.verify import problems

    found = Campaign(folder)
    if not (found.plan_file.exists() or found.log.path.exists()):
        raise BadInput(f"{folder} is not a campaign's folder. Name one like results/bench/<id>.")
    if faults := problems(found):
        print(*faults, sep="\n")
        raise typer.Exit(1)
    print(
        f"{found.id} is whole: {count(len(found.cases), 'case')}, and every figure follows from its samples."
    )


def history(
    case: Annotated[str, Argument(metavar="[TEXT]", help="Only the cases whose id holds this.")] = "",
    folder: Annotated[Path, Option(help="The folder of campaigns.")] = Path("results/bench"),
    as_json: Json = False,
) -> None:
    """Show each case's ratio across campaigns, never joining different hosts or data."""
    from finazsm.campaign.history import history
    from finazsm.report.phrases import figure

    lines = history(folder, case)
    if as_json:
        entries = [
            asdict(line) | {"campaigns": [{"id": name} | asdict(outcome.speedup) for name, outcome in points]}
            for line, points in lines.items()
        ]
        print(json.dumps(entries, indent=1))
        return
    if not lines:
        say(f"No measured case in {folder}{f' has {case!r} in its id' if case else ''}.")
    for line, points in lines.items():
        print(f"{line.case_id}\n  host {line.host}, data {line.data_hash[:12]}")
        for name, outcome in points:
            print(f"  {name}  {figure(outcome.speedup)}")
