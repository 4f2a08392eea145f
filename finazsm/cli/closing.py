"""What a finished campaign prints, under `finazsm campaign` and under `snakemake` alike."""

from finazsm.campaign.folder import Campaign
from finazsm.campaign.results import read_results
from finazsm.errors import say
from finazsm.report.headline import headline_text
from finazsm.report.measured import measured_cases


def print_answer(campaign: Campaign) -> None:
    """The report's path is alone on standard output, for scripts. The answer comes last, for the reader."""
    answer = headline_text(measured_cases(read_results(campaign)))
    say("The whole report, with report.html beside it:")
    print(campaign.path / "report.md", flush=True)
    say(f"\n{answer}")
