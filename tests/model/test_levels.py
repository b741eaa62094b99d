"""Pass/fail and graded targets, in Python and on the command line."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_line import run
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import accuracy_score, brier_score_loss

import mtreg
from mtreg import InputError, make_model
from mtreg.model.spec import read_spec

GRADES = ["LOW", "MEDIUM", "HIGH"]
rng = np.random.default_rng(0)
X = pl.DataFrame({"salt": rng.random(150), "oil": rng.random(150)})
STABLE = X["salt"].to_numpy() + rng.normal(0, 0.15, 150) > 0.5
GRADE = np.digitize(X["oil"].to_numpy() + rng.normal(0, 0.1, 150), [0.35, 0.7])
Y = pl.DataFrame({"stable": STABLE, "viscosity": np.array(GRADES)[GRADE]})


def graded():
    return make_model("br", levels={"viscosity": GRADES})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("levels") / "m.mtr"
    mtreg.save(graded().fit(X, Y), path)
    return mtreg.load(path)


@pytest.mark.parametrize(
    "y",
    [
        np.where(STABLE, "Pass", "FAIL "),
        pl.Series(np.where(STABLE, "yes", "no")),
        pd.Series(np.where(STABLE, "true", "false"), dtype="category"),
        pd.Series(STABLE, dtype="boolean"),
        STABLE.tolist(),
    ],
)
def test_every_spelling_of_pass_and_fail_gives_the_same_chances(y):
    chances = make_model("br").fit(X, y).predict(X)
    assert_allclose(chances, make_model("br").fit(X, STABLE).predict(X))
    assert 0 <= chances.min() < 0.1 and 0.9 < chances.max() <= 1


def test_grades_are_fitted_as_one_two_three(model):
    by_hand = make_model("br", bounds={0: (1, 3)}).fit(X, GRADE + 1.0).predict(X)
    assert_allclose(model.predict(X)[:, 1], by_hand, atol=0.05)
    ordered = pd.Series(pd.Categorical(Y["viscosity"].to_list(), GRADES, ordered=True))
    assert_allclose(make_model("br").fit(X, ordered).predict(X), by_hand, atol=0.05)
    assert model.levels == {"viscosity": GRADES}


def test_grades_that_are_numbers_keep_their_values():
    model = make_model("br", levels={0: [10, 20, 50]}).fit(X, np.array([10, 20, 50])[GRADE])
    assert 10 <= model.predict(X).min() < 12 and 40 < model.predict(X).max() <= 50


def test_an_empty_cell_or_na_is_a_missing_result():
    words = Y["viscosity"].scatter([0, 1], ["NA", None])
    evaluation = mtreg.evaluate(graded(), X, Y.with_columns(words), cv=3)
    assert evaluation.scores.counts.tolist() == [150, 148]


@pytest.mark.parametrize(
    ("wanted", "passing"),
    [
        ({"stable": True}, [[1], [1, 2, 3]]),
        ({"stable": "fail"}, [[0], [1, 2, 3]]),
        ({"viscosity": "medium"}, [[0, 1], [2]]),
        ({"viscosity": ("MEDIUM", None)}, [[0, 1], [2, 3]]),
        ({"viscosity": {"high": "MEDIUM"}}, [[0, 1], [1, 2]]),
        ({"viscosity": (2, 3), "stable": True}, [[1], [2, 3]]),
    ],
)
def test_a_spec_may_name_levels(model, wanted, passing):
    outcomes = np.array([[flag, grade] for flag in (0, 1) for grade in (1, 2, 3)])
    spec = read_spec(wanted, Y.columns, model.fitted_.targets.levels)
    expected = np.isin(outcomes[:, 0], passing[0]) & np.isin(outcomes[:, 1], passing[1])
    assert_array_equal(spec.passes(outcomes), expected)


def test_brier_score_and_accuracy_are_scikit_learns():
    evaluation = mtreg.evaluate(graded(), X, Y, cv=3)
    chances, grades = evaluation.predictions.T
    scores = evaluation.scores.to_dict()["targets"]
    assert scores["stable"]["brier"] == pytest.approx(brier_score_loss(STABLE, chances))
    assert scores["stable"]["accuracy"] == pytest.approx(accuracy_score(STABLE, chances > 0.5))
    assert scores["viscosity"]["accuracy"] == pytest.approx(
        accuracy_score(GRADE + 1, grades.round())
    )
    assert scores["viscosity"]["brier"] is None
    assert "brier" not in mtreg.evaluate(make_model("br"), X, 1.0 * GRADE, cv=3).scores.overall


def test_known_targets_scores_and_wrappers_take_the_words(model):
    assert_array_equal(model.predict(X, known=Y[["viscosity"]])[:, 1], GRADE + 1)
    assert model.score(X, Y[["viscosity", "stable"]]) > 0.5
    lower, upper = mtreg.JointIntervals(graded(), cv=3).fit(X, Y).predict_interval(X)
    assert lower[:, 1].min() == 1 and upper[:, 1].max() == 3
    assert mtreg.compare([graded(), "mean"], X, Y, cv=3).best != "mean"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give them from the lowest to the highest with levels="),
        ({"levels": GRADES}, "levels must look like"),
        ({"levels": {"viscosity": GRADES[:2]}}, "has 'HIGH', but its levels are 'LOW', 'MEDIUM'"),
        ({"levels": {"viscosity": "LOW"}}, "two or more different grades"),
        ({"levels": {"viscosity": [3, 2, 1]}}, "rising order"),
        ({"levels": {"viscosity": GRADES}, "transforms": {"stable": "log"}}, "no transform"),
    ],
)
def test_what_cannot_be_read_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        make_model("br", **options).fit(X, Y)


def test_a_spec_with_an_unknown_level_is_refused(model):
    with pytest.raises(InputError, match="'THICK' for 'viscosity', whose levels are 'LOW'"):
        model.predict_distribution(X).probability({"viscosity": "THICK"})


def test_the_command_line_fits_predicts_and_scores_words(model, tmp_path):
    table, saved, out = (tmp_path / name for name in ("t.csv", "m.mtr", "p.csv"))
    X.hstack(Y.with_columns(stable=np.where(STABLE, "pass", "fail"))).write_csv(table)
    fit = ["fit", table, "--last", 2, "-m", "br", "--levels", "viscosity=LOW,MEDIUM,HIGH"]
    assert "Brier  accuracy" in run(*fit, "-o", saved).out
    specs = ["--spec", "stable=pass", "--spec", "viscosity=MEDIUM:"]
    run("predict", saved, table, *specs, "-o", out)
    chances = model.predict_distribution(X).probability({"stable": True, "viscosity": (2, 3)})
    assert_allclose(pl.read_csv(out)["p_pass"], chances, atol=1e-3)
    scores = run("score", table, "--model", saved, "--json").json()["targets"]
    assert scores["stable"]["brier"] == pytest.approx(
        brier_score_loss(STABLE, model.predict(X)[:, 0])
    )
    run("predict", saved, table, "--use-known", "-o", out)
    assert_array_equal(pl.read_csv(out)["viscosity"], GRADE + 1)
