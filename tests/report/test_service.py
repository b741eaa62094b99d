"""What the report of a model in service answers first."""

import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from command_line import run
from cut_off_text import FIND_CUT_OFF


def log(seed, n_rows=240):
    """Daily rows of a process that is only ever run at a few settings."""
    rng = np.random.default_rng(seed)
    heat, flow = rng.integers(5, size=(2, n_rows))
    return pl.DataFrame(
        {
            "day": [date(2024 + seed, 1, 1) + timedelta(days=day) for day in range(n_rows)],
            "heat": heat,
            "flow": flow,
            "ph": (heat + rng.normal(0, 0.3, n_rows)).round(4),
            "yield": (20 * flow + rng.normal(0, 1, n_rows)).round(4),
        }
    )


@pytest.fixture(scope="module")
def report_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    log(0).drop("day").write_csv(folder / "old.csv")
    run("fit --last 2 -m br --folds 3", folder / "old.csv", "-o", folder / "plant.mtr")

    def report_of(table):
        table.write_csv(folder / "new.csv")
        files = ["--model", folder / "plant.mtr", "--report", folder / "report.html"]
        run("score --time day", folder / "new.csv", *files)
        return folder / "report.html"

    return report_of


def verdict_in(report):
    """The headline, the words of the first section, and each card's target and verdict."""
    section = report.read_text(encoding="utf-8").partition('id="verdict"')[2].partition("</section")
    cards = re.findall(r"<h3><bdi>(.*?)</bdi></h3>\s*<strong>(.*?)</strong>", section[0])
    headline = re.search(r"<h2.*?>(.*?)</h2>", section[0])[1]
    return headline, " ".join(re.sub("<.*?>", " ", section[0]).split()), cards


def drifted():
    """From July on the yield is 9 higher, which still leaves it far better than the mean."""
    return log(1).with_columns(pl.col("yield") + 9 * (pl.col("day").dt.month() >= 7))


def test_a_drifted_target_comes_first_with_its_errors_and_periods(report_of):
    headline, words, cards = verdict_in(report_of(drifted()))
    assert headline == "The errors have drifted since fitting, on 1 of 2 targets."
    assert cards == [("yield", "Drifted: do not rely on it"), ("ph", "Still sound")]
    assert "Drift in 2025-07, 2025-08." in words and "less error" not in words
    now, at_fitting = re.search(r"Error now (\S+) At fitting (\S+)", words).groups()
    assert float(now) == pytest.approx(np.sqrt(1 + 81 * 59 / 240), rel=0.05)
    assert float(at_fitting) == pytest.approx(1, rel=0.1)


def test_new_runs_of_old_settings_are_not_taken_for_training_rows(report_of):
    headline, words, _ = verdict_in(report_of(log(1)))
    assert headline == "The model can still be trusted on both targets."
    assert "was fitted to" not in words


def test_it_says_when_it_was_given_training_rows(report_of):
    report = report_of(log(0))
    headline, words, cards = verdict_in(report)
    assert headline.startswith("These are the training rows")
    assert {verdict for _, verdict in cards} == {"Cannot tell from training rows"}
    assert "had not seen" not in report.read_text(encoding="utf-8")
    headline, words, _ = verdict_in(report_of(pl.concat([log(0)[:50], log(1)])))
    assert "still be trusted" in headline and "fitted to 50 of these 290 rows" in words


def test_a_few_results_or_one_wild_one_give_no_clean_bill(report_of):
    table = log(1).with_columns(ph=pl.when(pl.int_range(240) < 4).then("ph"))
    table[100, "yield"] = 500.0
    headline, _, cards = verdict_in(report_of(table))
    assert "do not show that the model can be trusted" in headline
    assert cards == [
        ("ph", "Too few results to tell"),
        ("yield", "Larger errors, perhaps by chance"),
    ]


def test_it_can_be_read_on_a_desktop_and_a_phone(report_of, browser):
    page = browser.new_page(offline=True)
    page.goto(report_of(drifted()).as_uri())
    for width in (1280, 320):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(FIND_CUT_OFF, "td, th, .plot, figure, li, body") == []
    page.close()
