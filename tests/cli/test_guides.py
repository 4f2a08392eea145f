"""The guides' examples, run as they are written."""

import re
import shlex

import pytest
from support import ROOT


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


@pytest.fixture
def newcomer(user):
    user.write("mine.py", block("guides/add-your-engine.md", "python"))
    return user


def test_add_your_engine_gives_a_published_ratio(newcomer):
    answer = newcomer.run(*shlex.split(block("guides/add-your-engine.md", "sh"))).stdout
    assert re.match(r"mine.py:run / VTA_PIPELINE: [\d.,]+× \(.* to .*, 96.9% interval\)", answer)


def test_the_example_plan_file_is_valid(newcomer):
    newcomer.write("mine.json", block("guides/run-a-campaign.md", "json"))
    assert "Plan mine: 5 cases" in newcomer.finazsm("plan", "--plan", "mine.json").stdout


def test_a_class_with_stages_gets_the_modes_that_it_lists(newcomer):
    staged = """
import finazsm, mine
class Staged(finazsm.Adapter):
    modes = {"INTENT_REPLAY"}
    def indicators(self, data, strategy): return None
    def signals(self, data, strategy, features): return strategy
    def simulate(self, data, targets):
        names = "timestamp", "open", "high", "low", "close", "volume", "decimals"
        bars = {name: getattr(data, name) for name in names}
        return mine.run(finazsm.Workload(**bars, strategy=targets.id, params=targets.params))
"""
    newcomer.write("staged.py", staged)
    assert newcomer.compare("staged.py:Staged", "VTA_PIPELINE", "--cache-mode", "INTENT_REPLAY")["published"]
    refused = newcomer.finazsm("compare", "staged.py:Staged", "VTA_PIPELINE", status=2)
    assert "WARM_DATA makes no sense" in refused.stderr
