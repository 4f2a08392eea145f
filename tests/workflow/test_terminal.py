"""What `finazsm campaign` draws on a terminal."""

import io
import sys

from driving import eventually

from finazsm.campaign.start import CampaignOptions, choose
from finazsm.campaign.watch import watching
from finazsm.errors import say


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_gets_a_bar_in_words_and_others_text_stays_text(user, monkeypatch):
    monkeypatch.chdir(user.folder)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    user.plan({"subjects": ["ORACLE"], "reference": "ORACLE", "bars": [1000, 2000]})
    campaign = choose(CampaignOptions("mine.json"))
    first, second = campaign.plan.cases
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    with watching(campaign, bar=True):
        campaign.log.append("started", case=first.id, attempt=1)
        campaign.log.append("finished", case=first.id, attempt=1)
        campaign.log.append("started", case=second.id, attempt=1)
        eventually(lambda: "1 of 2 cases measured, about" in screen.getvalue())
        say("[/bold] as it came")
    drawn = screen.getvalue()
    assert f"against itself: {second.work.strategy.title} on {second.bars:,} bars" in drawn
    assert "━" in drawn
    assert "[/bold] as it came" in drawn
    assert "\x1b[?25h" in drawn  # the cursor is back
