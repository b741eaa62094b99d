"""`auto` on rows beyond the training data."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quiet import ignoring_warnings

import mtreg
from mtreg.models import AutoRegressor
from mtreg.predictors.primitives import Blend, Composition, Linear
from mtreg.predictors.shifting_blend import ShiftingBlend

SULFUR = Path(os.environ.get("MTREG_DATA", "")).parent / "logs" / "sulfur_recovery.csv"


def line(X):
    return X @ [2, 1, -1, 0]


def plateau(X):
    return np.tanh(3 * X[:, 0]) + np.tanh(2 * X[:, 1])


def fitted(function, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (250, 4))
    return AutoRegressor(random_state=0).fit(X, function(X) + 0.2 * rng.standard_normal(250))


def both_blends(model):
    """Return the model's blend, and the same with its usual weights everywhere."""
    blend = model.predictor_
    blend = blend.steps[0] if isinstance(blend, Composition) else blend
    return blend, Blend(blend.parts, blend.weights)


def test_the_weights_move_in_a_straight_line_with_the_distance():
    parts = [Linear.constant(np.array([value]), 2) for value in (10.0, 20.0)]
    weights, far_weights = np.array([[1.0], [0.0]]), np.array([[0.0], [0.5]])
    blend = ShiftingBlend(parts, weights, far_weights + weights, np.zeros(2), np.ones(2), 0.5, 4.5)
    X = np.array([[0.5, 0.5], [2, 1], [3, -1], [0, -9]])  # at the distances 0, 0.5, 2.5 and 40.5
    assert_allclose(blend.predict(X)[:, 0], [10, 10, 15, 20])
    assert_allclose(blend.predict(X[:2])[:, 0], 10)


@pytest.mark.parametrize("function", [line, plateau])
def test_a_line_goes_on_and_a_plateau_stays_but_nothing_changes_within_the_data(function):
    rng, errors = np.random.default_rng(9), np.zeros(2)
    for model in (fitted(function, seed) for seed in range(3)):
        blends = both_blends(model)
        inside = model.input_scaler_.transform(rng.uniform(-0.9, 0.9, (500, 4)))
        assert_allclose(blends[0].predict(inside), blends[1].predict(inside))

        X = rng.uniform(-2, 2, (500, 4))
        beyond = model.input_scaler_.transform(X)
        for place, blend in enumerate(blends):
            predictions = model.target_scaler_.inverse_transform(blend.predict(beyond))
            errors[place] += np.sqrt(np.mean((predictions[:, 0] - function(X)) ** 2))
    assert errors[0] < 0.85 * errors[1]


def test_the_shift_is_saved_and_exported(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (60, 4))
    model = mtreg.make_model("auto", random_state=0).fit(X, plateau(X) + rng.normal(0, 0.1, 60))
    mtreg.save(model, tmp_path / "model.mtr")
    new = X * np.linspace(1, 3, 60)[:, None]
    with ignoring_warnings():
        expected = model.predict(new)
        assert_array_equal(mtreg.load(tmp_path / "model.mtr").predict(new), expected)
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(mtreg.to_onnx(model, exact=True).SerializeToString())
    (exported,) = session.run(None, {f"x{at}": new[:, [at]] for at in range(4)})
    assert_allclose(exported[:, 0], expected, atol=1e-6)


@pytest.mark.skipif(not SULFUR.exists(), reason="needs the log of the sulfur recovery unit")
def test_the_sulfur_units_later_rows_are_predicted_about_as_well_as_by_the_mean():
    log = pl.read_csv(SULFUR)
    X, Y = log[:, 1:6].to_numpy(), log["H2S", "SO2"].to_numpy()
    with ignoring_warnings():
        model = mtreg.make_model("auto", random_state=0)
        predictions = model.fit(X[:7000], Y[:7000], time=np.arange(7000)).predict(X[7000:])
    errors = mtreg.metrics.rrmse(
        Y[7000:], predictions, train_mean=Y[:7000].mean(axis=0), multioutput="raw_values"
    )
    assert errors.max() < 1.05
