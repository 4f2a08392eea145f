import json
import shutil

import pytest
from report.browser import tab
from report.made_up import HOSTILE, MS, campaign, case, hostile_campaign, measured

from finazsm.judge.gates import GATES
from finazsm.report.render import render

PHONE, DESKTOP = 360, 1400
SHOWN = "[...document.querySelectorAll(%s)].filter(e => e.checkVisibility()).map(e => e.textContent.trim())"
CHOOSE = """{
    const select = document.getElementById("filters").elements[%s];
    select.value = [...select.options].find(option => option.text === %s).value;
    select.dispatchEvent(new Event("change", {bubbles: true}));
}"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    with tab(chromium, tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    usual = campaign(
        measured(case("B02", "A", warmup_rounds=1), 3 * MS, subject={"swapped_pages": [0, 1, 1, 0, 0, 0]}),
        measured(case("B02", "AB", strategy="P06"), 2 * MS),
        measured(case("B01", "AB", indicator="ema", period=9), MS, subject={"parity": "FAIL"}),
    )
    folder = tmp_path_factory.mktemp("pages")
    for name, results in (("usual", usual), ("hostile", hostile_campaign())):
        (folder / f"{name}.html").write_bytes(render(results)["report.html"])
    return folder


def shown(browser, selector):
    return browser.run(SHOWN % json.dumps(selector))


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
@pytest.mark.parametrize("name", ["usual", "hostile"])
def test_the_page_fits_and_needs_nothing_but_itself(browser, pages, name, width):
    browser.open(page := pages / f"{name}.html", width)
    assert browser.run("document.documentElement.scrollWidth") <= width
    assert browser.run("document.images.length > 0 && [...document.images].every(i => i.naturalWidth > 0)")
    assert not browser.heard("Runtime.exceptionThrown")
    fetched = [event["request"]["url"] for event in browser.heard("Network.requestWillBeSent")]
    assert [url for url in fetched if not url.startswith("data:")] == [page.as_uri()]


@pytest.mark.parametrize(
    ("choices", "left"),
    [
        ({}, ["AB on ema(9)", "A on P01", "AB on P06"]),
        ({"scenario": "B01"}, ["AB on ema(9)"]),
        ({"engine": "A"}, ["A on P01"]),
        ({"strategy": "P06"}, ["AB on P06"]),
        ({"result": "withheld"}, ["AB on ema(9)"]),
        ({"engine": "AB", "scenario": "B02"}, ["AB on P06"]),
        ({"engine": "A", "strategy": "P06"}, []),
    ],
)
def test_filters_leave_the_matching_cases_until_they_are_cleared(browser, pages, choices, left):
    browser.open(pages / "usual.html", DESKTOP)
    for choice in choices.items():
        browser.run(CHOOSE % tuple(map(json.dumps, choice)))
    assert [name.split(",")[0] for name in shown(browser, ".cases button")] == left
    assert shown(browser, "output") == [f"{len(left)} of 3 cases"]
    for name in choices:
        browser.run(CHOOSE % (json.dumps(name), '"all"'))
    assert len(shown(browser, ".cases button")) == 3


def test_a_case_opens_to_its_rounds_gates_and_contamination(browser, pages):
    browser.open(pages / "usual.html", PHONE)
    assert not shown(browser, "aside")
    browser.run("document.querySelector('#B02 button').click()")
    rounds = ["0 (warm-up)", "1", "2", "3", "4", "5"]
    assert shown(browser, "aside td:first-child") == rounds + [gate.name for gate in GATES]
    assert "contaminated: 2 of 5 rounds disturbed by swapping" in shown(browser, "aside")[0]
    assert browser.run("document.querySelector(':popover-open').getBoundingClientRect().right") <= PHONE
    browser.run("document.querySelector(':popover-open .close').click()")
    assert not shown(browser, "aside")


def test_users_text_stays_text_on_the_page(browser, pages):
    browser.open(pages / "hostile.html", DESKTOP)
    assert HOSTILE in shown(browser, "td")
    assert browser.run("document.querySelectorAll('script, b, img[src=x]').length") == 1
