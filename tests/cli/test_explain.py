"""`explain --row` and `--effect`. In the plant, ph = 7 + a and yield = 50 + 10 b, with noise."""

import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import refusal, run

RELEASE_1 = Path(__file__).parents[1] / "release1"


def texts_in(picture):
    return [text.text for text in ET.parse(picture).iterfind(".//{*}text")]


def test_a_rows_contributions_add_up_to_what_predict_gives(plant):
    found = run("explain plant.mtr plant.csv --row 120 --json").json()
    predicted = run("predict plant.mtr plant.csv").frame().row(119, named=True)
    for target, value in predicted.items():
        total = found["base"][target] + sum(found["contributions"][target].values())
        assert total == pytest.approx(value, abs=1e-9)
    true = 10 * (plant["b"][119] - plant["b"].mean())
    assert found["contributions"]["yield"]["b"] == pytest.approx(true, rel=0.05)


def test_a_row_is_shown_and_drawn_with_its_values(plant):
    lines = run("explain plant.mtr plant.csv --row 1 --plot why.svg").out.splitlines()
    assert [line.split()[0] for line in (lines[2], lines[6])] == ["average", "prediction"]
    assert ["line", plant["line"][0]] in [line.split()[:2] for line in lines]
    assert texts_in("why.svg").count(f"a = {plant['a'][0]}") == 2


def test_a_spectrum_is_shown_in_bands_that_add_up_its_channels():
    X = np.random.default_rng(0).normal(size=(60, 16))
    table = pl.DataFrame(X, schema=[f"nm_{k}" for k in range(16)])
    table.with_columns(y=X[:, 2] + X[:, 3]).write_csv("curves.csv")
    run("fit curves.csv -t y -m br --spectrum nm_0:nm_15 --folds 0 -o curves.mtr")
    lines = run("explain curves.mtr curves.csv --row 1 --plot why.svg").out.splitlines()
    *name, step = lines[3].split()
    assert " ".join(name) == "nm_2 to nm_3"
    assert float(step) == pytest.approx((X[0] - X.mean(axis=0))[2:4].sum(), abs=0.01)
    assert "nm_14 to nm_15" in texts_in("why.svg")


def test_effects_have_the_true_slopes_and_are_drawn():
    curves = run("explain plant.mtr --effect b --effect line --json --plot does.svg").json()[
        "effects"
    ]
    b, change = np.array([[point["b"], point["yield"]] for point in curves["b"]]).T
    np.testing.assert_allclose(np.diff(change) / np.diff(b), 10, rtol=0.05)
    assert [point["line"] for point in curves["line"]] == ["north", "south"]
    assert {"b", "north", "south", "ph", "yield"} <= set(texts_in("does.svg"))
    assert "south" in run("explain plant.mtr --effect line").out


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("plant.csv --row 121", "has 120 rows"),
        ("--row 1", "needs a table"),
        ("plant.csv --row 1 --effect a", "not both"),
        ("plant.csv --effect a", "takes no table"),
        ("--effect lime", "Did you mean 'line'"),
        ("--plot x.png", "--row or --effect"),
        ("--effect a --plot x.jpg", "'.png'"),
    ],
)
def test_a_fault_is_named(rest, cause):
    assert cause in refusal(f"explain plant.mtr {rest}")


def test_an_older_file_says_to_fit_again():
    assert "again" in refusal("explain --effect a", RELEASE_1 / "plant.mtr")


def test_the_report_draws_the_effects():
    run("fit plant.csv -t ph -t yield -m br --folds 2 --report plant.html")
    page = Path("plant.html").read_text(encoding="utf-8")
    assert page.count(": the effect of ") == 2 * 3
