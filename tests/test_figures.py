"""benchmarks/figures.py, and the page that it writes."""

import json
import shutil
import subprocess
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest
from support import ROOT

STORED = ROOT / "tests/workflow/stored/format-1"


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module


@pytest.fixture
def job(module, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.chdir(tmp_path / "scratch")
    return module("figure").Job("race-dip", "abc1234", tmp_path / "results", None, None, trial=True)


def test_the_page_holds_the_stored_figures_and_campaigns_and_no_others(module):
    page = module("page")
    assert page.PAGE.read_text(encoding="utf-8") == page.text(), "Run `python benchmarks/figures.py --write`"
    assert {file.stem for file in ROOT.glob("results/figures/*")} <= {one.name for one in page.FIGURES}
    assert set(ROOT.glob("results/published/*")) == set(module("published").origins(page.RESULTS))


def test_a_section_appears_with_its_first_figure_which_names_its_commit(module, job):
    page, figures = module("page"), module("figures")
    assert not page.tables(job.results).strip()
    figures.store(next(one for one in page.FIGURES if one.name == "regress-simulated"), job)
    lines = page.tables(job.results).splitlines()
    assert [line for line in lines if line.startswith("#")] == ["## The stopping rule", "## The machines"]
    assert sum(line.endswith("| `abc1234`, A |") for line in lines) == 2


def test_a_figure_that_names_a_folder_of_the_machine_is_not_stored(module, job):
    figure = module("figure")
    leaking = figure.Figure("leaking", 1, lambda _: [{"data": "/mnt/market/us/KO.parquet"}])
    with pytest.raises(figure.NotTaken, match="names /mnt/market"):
        module("figures").store(leaking, replace(job, stocks=Path("/mnt/market/us")))
    assert not job.results.exists()


def test_only_committed_code_is_measured_but_the_docs_may_change(module, tmp_path, monkeypatch):
    figures = module("figures")
    monkeypatch.setattr(figures, "ROOT", tmp_path)
    monkeypatch.setattr(figures.finazsm, "__file__", str(code := tmp_path / "finazsm/__init__.py"))
    code.parent.mkdir()
    code.touch()
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.com"
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Base"]):
        subprocess.run([*git, *step], cwd=tmp_path, check=True)
    (tmp_path / "README.md").touch()
    assert figures.git("rev-parse", "HEAD").startswith(figures.clean_commit())
    code.write_text("changed = True\n")
    with pytest.raises(figures.NotTaken, match=r"finazsm/__init__\.py"):
        figures.clean_commit()


def test_a_campaign_replaces_only_its_own_forerunner_and_only_if_it_verifies(module, job):
    from finazsm.campaign.folder import Campaign
    from finazsm.campaign.results import write_samples

    published, kept = module("published"), job.results / "published"
    for folder, figure in (("earlier", "race-dip"), ("other", "full")):
        (kept / folder).mkdir(parents=True)
        (kept / folder / "origin.json").write_text(json.dumps({"figure": figure}))
    whole, damaged = (shutil.copytree(STORED, Path(name)) for name in ("whole", "damaged"))
    next(damaged.glob("cases/*")).unlink()
    with pytest.raises(module("figure").NotTaken, match="does not verify"):
        published.publish(damaged, job, "finazsm race")
    assert {folder.name for folder in kept.iterdir()} == {"earlier", "other"}
    write_samples(Campaign(whole))
    summary = json.loads((whole / "campaign.json").read_text())
    (whole / "campaign.json").write_text(json.dumps(summary | {"files": {}}))
    (whole / "work").mkdir()
    (whole / "work/bars.arrow").touch()
    published.publish(whole, job, "finazsm race")
    assert {folder.name for folder in kept.iterdir()} == {"whole", "other"}
    assert not (kept / "whole/work").exists()
