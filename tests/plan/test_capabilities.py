"""An engine runs only what it lists. The rest is skipped while planning, by name."""

from dataclasses import replace

import pytest

from finazsm.engines.builtin import BUILTINS

TEXT = """
rules = {long = "close > lowest(low, 5) + 0.1", short = "close < open"}
exits = {trail = 0.05}
size = {cash = 10_000, equity_share = 0.5}
"""


@pytest.fixture
def skipped(plan_of, tmp_path):
    """The reasons why a plan skips its subject. Another subject always runs."""

    def skipped(subject):
        (file := tmp_path / "mine.toml").write_text(TEXT)
        sides = {"subjects": [subject, "ORACLE"], "reference": "ORACLE"}
        plan = plan_of({"scenario": "B02", "bars": [500], "strategies": [str(file)], **sides})
        reasons = [one.reason for one in plan.declarations]
        assert any(case.subject == subject for case in plan.cases) != bool(reasons)
        return " ".join(reasons)

    return skipped


@pytest.mark.parametrize("feature", ["lowest", "+", "short", "trail", "equity_share", "next_open"])
def test_an_operator_or_order_that_an_engine_does_not_list_is_skipped_by_name(skipped, feature, monkeypatch):
    assert not skipped("FUSED")
    row = BUILTINS["FUSED"]
    monkeypatch.setitem(BUILTINS, "FUSED", replace(row, can=row.can - {feature}))
    assert skipped("FUSED") == f"FUSED does not list `{feature}` among what it runs."


def test_an_engine_that_has_a_reason_gives_that(skipped):
    assert "a stop or target depends on the trade before" in skipped("VTA_PIPELINE")


def test_a_users_adapter_lists_groups_of_features(skipped, tmp_path):
    mine = tmp_path / "mine.py"
    mine.write_text('def run(workload): ...\nrun.capabilities = ["exits"]\n')
    assert 'add "shares" to its capabilities' in skipped(f"{mine}:run")
    mine.write_text('def run(workload): ...\nrun.capabilities = ["exits", "shares", "portfolio"]\n')
    assert not skipped(f"{mine}:run")
