import shutil

import pytest
from report.made_up import HOSTILE, MS, campaign, case, hostile_campaign, measured, race

from finazsm.judge.gates import GATES
from finazsm.report.render import render

sync_api = pytest.importorskip("playwright.sync_api")
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1400, "height": 900}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    usual = campaign(
        measured(case("B02", "A", warmup_rounds=1), 3 * MS, subject={"swapped_pages": [0, 1, 1, 0, 0, 0]}),
        measured(case("B02", "AB", strategy="P06"), 2 * MS),
        measured(case("B01", "AB", indicator="ema", period=9), MS, subject={"parity": "FAIL"}),
    )
    folder = tmp_path_factory.mktemp("pages")
    raced = race(
        {"FUSED": MS, "BACKTESTING_PY": 20 * MS, "BACKTESTING_PY_USUAL": 1234 * MS, HOSTILE: 2000 * MS}
    )
    for name, results in (("usual", usual), ("hostile", hostile_campaign()), ("race", raced)):
        (folder / f"{name}.html").write_bytes(render(results)["report.html"])
    return folder


@pytest.fixture
def opened(browser, pages):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda one: one.url.startswith(("data:", pages.as_uri())) or faults.append(one.url))

    def open_page(name, size):
        page.set_viewport_size(size)
        page.goto((pages / f"{name}.html").as_uri())
        return page

    yield open_page
    page.close()
    assert not faults


def shown(page, selector):
    return [text.strip() for text in page.locator(f"{selector}:visible").all_text_contents()]


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
@pytest.mark.parametrize("name", ["usual", "hostile", "race"])
def test_the_page_fits_and_needs_nothing_but_itself(opened, name, size):
    page = opened(name, size)
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    assert page.evaluate("document.images.length > 0 && [...document.images].every(i => i.naturalWidth > 0)")


def test_a_phones_first_screen_has_the_verdict_the_league_and_the_proof(opened):
    page = opened("usual", PHONE)
    for part in (
        page.locator(".verdict"),
        page.locator("table").first,
        page.get_by_text("independent oracle"),
    ):
        box = part.bounding_box()
        assert box["y"] + box["height"] <= PHONE["height"]
        assert box["x"] + box["width"] <= PHONE["width"]
    assert not shown(page, ".cases")


@pytest.mark.parametrize(
    ("choices", "left"),
    [
        ({"scenario": "Indicators"}, ["AB: ema(9)"]),
        ({"engine": "A"}, ["A: EMA crossover"]),
        ({"strategy": "Bollinger reversion"}, ["AB: Bollinger reversion"]),
        ({"result": "withheld"}, ["AB: ema(9)"]),
        ({"engine": "AB", "scenario": "Backtests"}, ["AB: Bollinger reversion"]),
        ({"engine": "A", "strategy": "Bollinger reversion"}, []),
    ],
)
def test_filters_unfold_the_matching_cases_until_they_are_cleared(opened, choices, left):
    page = opened("usual", DESKTOP)
    for name, label in choices.items():
        page.select_option(f"[name={name}]", label=label)
    assert [name.split(" on ")[0] for name in shown(page, ".cases button")] == left
    assert shown(page, "output") == [f"{len(left)} of 3 cases"]
    for name in choices:
        page.select_option(f"[name={name}]", label="all")
    page.get_by_text("Backtests: 2 cases").click()
    assert len(shown(page, ".cases button")) == 2


def test_a_case_opens_to_its_rounds_gates_and_contamination(opened):
    page = opened("usual", PHONE)
    assert not shown(page, "aside")
    page.get_by_text("Backtests: 2 cases").click()
    page.locator("#cases-B02 button").first.click()
    rounds = ["0 (warm-up)", "1", "2", "3", "4", "5"]
    assert shown(page, "aside td:first-child") == rounds + [gate.name for gate in GATES]
    assert "contaminated: 2 of 5 rounds disturbed by swapping" in shown(page, "aside")[0]
    box = page.locator("aside:visible").bounding_box()
    assert box["x"] + box["width"] <= PHONE["width"]
    page.get_by_role("button", name="Close", exact=True).click()
    assert not shown(page, "aside")


@pytest.mark.parametrize("name", ["hostile", "race"])
def test_users_text_stays_text_on_the_page(opened, name):
    page = opened(name, DESKTOP)
    assert HOSTILE in [text.strip() for text in page.locator("td").all_text_contents()]
    assert page.evaluate("document.querySelectorAll('script, b, img[src=x]').length") == 1
