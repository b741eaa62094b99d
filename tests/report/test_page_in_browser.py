"""The report in real Chromium, opened as a local file."""

from dataclasses import replace

import numpy as np
import pytest
from cut_off_text import FIND_CUT_OFF
from made_up_results import random_evaluation

import mtreg
from mtreg.base.findings import Finding
from mtreg.evaluation.benchmark.comparison import Comparison

NAMES = ["<script>alert(1)</script>", "$a_b$", "抗压强度"]
LONG = "Concentration_of_suspended_solids_at_the_outlet_in_mg_per_litre"
HOLDERS = "td, th, .plot, figure, li, body"


def comparison():
    best = random_evaluation(60, NAMES, findings=[Finding("odd", name) for name in NAMES])
    other = replace(best, scores=random_evaluation(60, NAMES, seed=1).scores)
    return Comparison({NAMES[0]: best, LONG: other}, failures={NAMES[1]: NAMES[0]})


RESULTS = {
    "2 targets": lambda: random_evaluation(
        60, NAMES[:2], [NAMES[2], LONG], model=NAMES[0]
    ).with_times(np.arange(60).astype("datetime64[h]")),
    "8 targets": lambda: random_evaluation(60, [*NAMES, *(LONG + c for c in "abcde")], NAMES),
    "80 targets": lambda: random_evaluation(30, [*NAMES, LONG, *map(str, range(76))], NAMES),
    "comparison": comparison,
}


@pytest.fixture(scope="module", params=RESULTS)
def opened(request, browser, tmp_path_factory):
    """The page with every fold opened, and whatever it did besides loading."""
    path = tmp_path_factory.mktemp("report") / "report.html"
    mtreg.write_report(RESULTS[request.param](), path, title=NAMES[0])
    page, events = browser.new_page(offline=True), []
    page.on("request", lambda sent: events.append(sent.url))
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, events.append)
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    events.remove(path.as_uri())
    yield page, events
    page.close()


def test_no_request_no_script_and_no_error(opened):
    page, events = opened
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert events == []


@pytest.mark.parametrize("width", [320, 375, 768, 1280])
def test_nothing_is_cut_off(opened, width):
    page, _ = opened
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate(FIND_CUT_OFF, HOLDERS) == []


def test_names_show_as_exactly_their_text_in_the_figures_too(opened):
    page, _ = opened
    assert set(NAMES) <= set(page.locator("figure bdi").all_inner_texts())
    assert page.locator("#verdict h3").all_inner_texts()[:2] == NAMES[:2]
    titles = page.locator("svg title").all_text_contents()
    assert f"{NAMES[0]}: predicted against actual" in titles


def test_the_verdict_comes_first(opened):
    page, _ = opened
    sections = page.evaluate("[...document.querySelectorAll('section')].map(each => each.id)")
    expected = ["verdict", "predictions", "correlation", "importance", "worst", "warnings"]
    assert [name for name in sections if name not in ("methods", "time")] == expected


def test_the_search_for_cut_off_text_finds_some(browser):
    page = browser.new_page(offline=True)
    page.set_content(f"<figure style='width: 50px; overflow: hidden'>{LONG}</figure>")
    assert page.evaluate(FIND_CUT_OFF, HOLDERS) == [LONG]
