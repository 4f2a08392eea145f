"""Campaigns that released versions stored. Never regenerate them: add one for each new format."""

import json
import shutil
from pathlib import Path

import pytest
from support import ROOT

STORED = sorted(Path(__file__).with_name("stored").iterdir())
PUBLISHED = sorted(plan.parent for plan in ROOT.glob("results/published/*/plan.json"))


@pytest.mark.parametrize("stored", STORED + PUBLISHED, ids=lambda p: p.name)
def test_a_stored_campaign_renders_and_verifies_with_the_same_figures(stored, user):
    copy = shutil.copytree(stored, user.folder / "copy")
    user.finazsm("report", "--campaign", copy)
    user.finazsm("verify", copy)
    then, now = (json.loads((folder / "campaign.json").read_text()) for folder in (stored, copy))
    for key in ("n_samples", "elapsed_ns", "data_hash", "declarations"):
        assert now[key] == then[key]
    for old, new in zip(then["speedups"], now["speedups"], strict=True):
        assert {key: new[key] for key in old if key != "reason"}.items() <= old.items()


@pytest.mark.parametrize("published", PUBLISHED, ids=lambda p: p.name)
def test_a_published_campaign_verifies_as_committed_and_holds_no_bars(published, user):
    assert (published / "report.html").exists()
    assert not (published / "work").exists()
    user.finazsm("verify", published)
