from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from formulas import model_of

import mtreg
from mtreg.evaluation.results import Importance
from mtreg.explain.local_effects import columns_by_importance
from mtreg.model.fitted import fitted_model

RNG = np.random.default_rng(0)
A, B = RNG.uniform(-1, 1, size=(2, 400))


def test_an_additive_effect_is_recovered_and_averages_to_zero():
    model = model_of(lambda X: X[:, 0] ** 2 + 5 * X[:, 1], pl.DataFrame({"a": A, "b": A + B / 5}))
    curve = mtreg.effects(model, "A")
    assert (curve.columns, curve.height) == (["a", "y0"], 21)
    assert (curve["a"][0], curve["a"][-1]) == (A.min(), A.max())
    np.testing.assert_allclose(curve["y0"], curve["a"] ** 2 - (A**2).mean(), atol=0.005)


def test_what_the_model_does_away_from_the_data_does_not_bend_the_curve():
    """`b` follows `a`. The partial dependence of this model rises to over 100."""
    X = pl.DataFrame({"a": A, "b": A + B / 50})
    model = model_of(lambda X: X[:, 0] + 1000 * np.maximum(abs(X[:, 0] - X[:, 1]) - 0.3, 0), X)
    curve = mtreg.effects(model, "a")
    np.testing.assert_allclose(curve["y0"], curve["a"] - A.mean(), atol=1e-9)


def test_an_interaction_counts_at_the_other_inputs_local_values():
    """For a·b with b = a the local slope is a, so the curve is a²/2."""
    curve = mtreg.effects(model_of(lambda X: X[:, 0] * X[:, 1], np.column_stack([A, A])), "x0")
    np.testing.assert_allclose(curve["y0"], (curve["x0"] ** 2 - (A**2).mean()) / 2, atol=0.01)


def test_categories_flags_and_few_values_get_a_row_each():
    line = RNG.choice(["east", "north", "south"], 400)
    X = pl.DataFrame({"stage": (2 * A).round(), "dried": B > 0, "line": line})
    X = X.with_columns(stage=pl.when(pl.int_range(400) > 9).then("stage"), fixed=1.0)
    model = model_of(lambda X: X[:, 0] ** 3 + 2 * X[:, 1] + X[:, 3:] @ [0, 10, 4], X)

    levels = mtreg.effects(model, "line")
    true = {"east": 0, "north": 10, "south": 4}
    mean = np.mean([true[level] for level in line])
    assert dict(levels.iter_rows()) == pytest.approx({k: v - mean for k, v in true.items()})
    flags = mtreg.effects(model, "dried")
    assert (flags["dried"].to_list(), flags["y0"].diff()[1]) == ([False, True], pytest.approx(2))
    np.testing.assert_allclose(mtreg.effects(model, "stage")["y0"].diff()[1:], [7, 1, 1, 7])
    assert mtreg.effects(model, "fixed").rows() == [(1.0, 0.0)]


def test_a_daily_cycle_does_not_turn_a_trend_into_a_zigzag():
    hours = np.sort(RNG.choice(24 * 300, 400, replace=False))
    X = pl.DataFrame({"at": [datetime(2024, 1, 1) + timedelta(hours=int(h)) for h in hours]})
    curve = mtreg.effects(model_of(lambda X: X[:, 0] + 100 * X[:, 1:].sum(axis=1), X), "at")
    days = curve["at"].diff().dt.total_seconds()[1:] / 86_400
    assert curve.height > 15
    np.testing.assert_allclose(curve["y0"].diff()[1:], days, atol=1e-6)


def test_a_misspelt_column_is_named():
    model = model_of(lambda X: X[:, 0], pl.DataFrame({"water": A}))
    with pytest.raises(mtreg.InputError, match="Did you mean 'water'"):
        mtreg.effects(model, "watr")


def test_columns_rank_by_held_out_importance_or_else_by_the_predictions():
    X = pl.DataFrame({"idle": A, "weak": 1000 * B, "strong": A * B})
    fitted = fitted_model(model_of(lambda X: X[:, 1] / 1000 + 10 * X[:, 2], X))
    assert columns_by_importance(fitted) == ["strong", "weak", "idle"]
    importance = Importance(["y0"], X.columns, np.array([[0.2, 0.3, np.nan]]))
    assert columns_by_importance(fitted, importance) == ["weak", "idle", "strong"]
