"""What the report says, and how large it gets."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_results import evaluation_of, random_evaluation
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

import mtreg
from mtreg.evaluation.results import Importance
from mtreg.report import plots, summary
from mtreg.report.level_plots import level_card, reliability


def test_skill_is_in_the_targets_own_units():
    truth = np.array([[-40.0, -4, -4, -4, 5], [40, 4, 4, 4, 5]])
    off_by = np.array([10, 3.9, 6, 12, 0])
    scores = evaluation_of(truth, truth + off_by, list("abcde")).scores
    skills = summary.skills(scores)
    assert [skill.headline for skill in skills] == [
        "75% less error",
        "no clear gain",
        "50% more error",
        "3.0 times the error",
        "undefined",
    ]
    assert skills[0].detail == "Off by 10.0; the mean is off by 40.0."
    assert "1 of 5 targets" in summary.overall_skill(scores)


def test_correlations_use_the_rows_that_measure_both_targets():
    evaluation = random_evaluation(80, list("abcd"))
    evaluation.truth[np.random.default_rng(1).random((80, 4)) < 0.3] = np.nan
    of_values, of_errors = summary.correlations(evaluation, np.arange(80))
    np.testing.assert_allclose(of_values, pd.DataFrame(evaluation.truth).corr())
    np.testing.assert_allclose(of_errors, pd.DataFrame(evaluation.residuals).corr())


def test_a_miss_is_judged_in_its_targets_units():
    truth = np.random.default_rng(0).normal(size=(50, 2)) * [1, 1000]
    predictions = truth + np.array([0.01, 100])
    predictions[17, 0] += 1
    miss = summary.worst_misses(evaluation_of(truth, predictions, ["small", "large"]), 3)[0]
    assert miss[:4] == (19, "small", truth[17, 0], predictions[17, 0])


def test_dots_lie_at_their_values():
    plot = plots.predicted_against_actual(np.array([0.0, 40, 10]), np.array([0.0, 40, 30]))
    assert plot.x.labels == ["0", "10", "20", "30", "40"]
    assert plot.points == "M0 500h0M125 125h0M500 0h0"
    plot = plots.residuals_against_predicted(np.array([2.0, 39]), np.array([0.0, 40]))
    assert plot.y.labels == ["−2", "−1", "0", "1", "2"]
    assert plot.points == "M0 0h0M500 375h0"


@given(st.integers(-30, 30), st.floats(-1e9, 1e9), st.floats(0.1, 10))
def test_an_axis_holds_its_values_and_its_labels_are_true(exponent, offset, span):
    values = np.array([offset, offset + span]) * 10.0**exponent
    axis = plots.axis_for(values)
    read = [float(label.replace("−", "-").replace(",", "")) for label in axis.labels]
    places = np.linspace(0, plots.SIDE, len(read))
    np.testing.assert_allclose(axis.place(np.array(read)), places, atol=3)
    assert all(0 <= place <= plots.SIDE for place in axis.place(values))


@pytest.mark.parametrize(("n_rows", "n_targets"), [(1_000_000, 2), (4_000, 80), (1_000, 400)])
def test_size_is_bounded(tmp_path, n_rows, n_targets):
    evaluation = random_evaluation(n_rows, [f"target {i}" for i in range(n_targets)])
    mtreg.write_report(evaluation, tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 5e6


def test_constant_exact_and_untested_targets_show_no_nan(tmp_path):
    ramp = np.arange(6.0)
    truth = np.column_stack([np.full(6, 0.1), ramp, np.where(ramp < 1, 2, np.nan)])
    evaluation = evaluation_of(truth, np.nan_to_num(truth), ["fixed", "exact", "rare"])
    mtreg.write_report(evaluation, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "undefined" in page and "nan" not in page.lower()


def test_importance_measured_apart_is_shown_if_its_targets_match(tmp_path):
    evaluation = random_evaluation(20, ["u", "v"], importance=None)
    importance = Importance(["u", "v"], ["cement"], np.array([[0.123], [0.456]]))
    mtreg.write_report(evaluation, tmp_path / "r.html", importance=importance)
    section = (tmp_path / "r.html").read_text(encoding="utf-8").partition('id="importance"')[2]
    assert section.index(">u<") < section.index("0.123") < section.index(">v<")
    with pytest.raises(mtreg.InputError, match="same targets"):
        mtreg.write_report(random_evaluation(20, ["v", "u"]), tmp_path / "r", importance=importance)


def test_levels_are_counted_and_chances_binned_as_scikit_learn_does(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    grades = ["thin", "<b>", "thick"]
    body = np.digitize(X["b"] + rng.normal(0, 0.5, 300), [-0.5, 0.5])
    Y = pd.DataFrame({"stable": X["a"] > rng.normal(size=300), "body": np.take(grades, body)})
    model = mtreg.make_model("br", levels={"body": grades})
    evaluation = mtreg.evaluate(model, X, Y, cv=3)
    chances, graded = evaluation.predictions.T

    shares, means = calibration_curve(Y["stable"], chances, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(reliability(evaluation.truth[:, 0], chances), [means, shares])
    counts = level_card(evaluation, 1).counts
    np.testing.assert_array_equal(counts, confusion_matrix(body + 1, graded.round()))

    mtreg.write_report(evaluation, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("heat confusion") == 2 and "Share that passed" in page
    assert "<bdi>&lt;b&gt;</bdi>" in page


def test_anything_else_is_refused():
    with pytest.raises(mtreg.InputError, match="evaluate or compare"):
        mtreg.write_report(mtreg.make_model("mean"), Path("r.html"))


def test_errors_against_time_follow_a_step(tmp_path):
    days = np.datetime64("2024-01-01") + np.arange(61)
    residuals = np.where(np.arange(61) < 31, 0.0, 2.0)
    evaluation = evaluation_of(residuals[:, None], np.zeros((61, 1)), ["u"])
    plot = plots.residuals_against_time(
        evaluation.with_times(days).moments, residuals, has_dates=True
    )
    assert plot.x.labels == ["2024-01-01", "2024-01-31", "2024-03-01"]
    assert plot.trend == "M62 250L192 250L317 0L442 0"
    for shown, has_section in ((evaluation, False), (evaluation.with_times(days), True)):
        mtreg.write_report(shown, tmp_path / "r.html")
        assert ('id="time"' in (tmp_path / "r.html").read_text(encoding="utf-8")) == has_section


def test_a_field_is_drawn_as_curves_and_has_no_card_for_each_target(tmp_path):
    X = np.random.default_rng(0).random((40, 2))
    Y = 5 + X @ np.sin(np.outer([3, 7], np.linspace(0, 1, 300))) + X[:, [0]] ** 2
    evaluation = mtreg.evaluate(mtreg.make_model("br"), X, Y, cv=4, random_state=0)
    mtreg.write_report(evaluation, tmp_path / "field.html")
    html = (tmp_path / "field.html").read_text("utf-8")
    errors = np.linalg.norm(evaluation.residuals, axis=1) / np.linalg.norm(evaluation.truth, axis=1)
    assert f"The field is off by {100 * errors.mean():.3g}% on average." in html
    assert f"The worst row: row {evaluation.rows[errors.argmax()]}," in html
    assert html.count("<svg") == 3 and 'id="target-' not in html
