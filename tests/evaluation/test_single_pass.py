import subprocess
import sys
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import mtreg
from mtreg import DataWarning, InputError, TableRegressor, make_model
from mtreg.evaluation.single_pass import fit_and_evaluate
from mtreg.models import LinearRegressor


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b, shared, own = rng.normal(size=(4, n_rows))
    noise = np.where(a > 0, 0.9, 0.3) * shared
    X = pl.DataFrame({"a": a, "b": b, "kind": rng.choice(["p", "q"], n_rows)})
    return X, pl.DataFrame({"u": a + noise, "v": b + noise + 0.1 * own})


def share_inside(model, X, Y):
    lower, upper = model.predict_interval(X)
    return ((lower <= Y.to_numpy()) & (Y.to_numpy() <= upper)).all(axis=1).mean()


class Counted(LinearRegressor):
    fits: ClassVar[list] = []

    def _fit(self, problem):
        self.fits.append(problem.n_rows)
        return super()._fit(problem)


def test_the_folds_run_once_and_agree_with_the_separate_calls():
    X, Y = table(100)
    model = TableRegressor(Counted())
    Counted.fits.clear()
    fitted, evaluation = fit_and_evaluate(model, X, Y, coverage=0.9)
    assert sorted(Counted.fits) == [90] * 10 + [100]
    assert_array_equal(evaluation.predictions, mtreg.evaluate(model, X, Y).predictions)
    assert_array_equal(evaluation.importance.values, mtreg.importance(model, X, Y).values)
    assert_array_equal(fitted.predict(X), model.fit(X, Y).predict(X))


@pytest.mark.parametrize(
    ("n_rows", "in_time_order", "n_kept_models", "promise"),
    [(500, False, 10, "only about 0.8"), (5000, False, 1, "at least 0.9"), (500, True, 0, "no g")],
)
def test_one_file_covers_sharpens_and_reloads(
    tmp_path, n_rows, in_time_order, n_kept_models, promise
):
    time = np.arange(n_rows) if in_time_order else None
    fitted, _ = fit_and_evaluate(
        make_model("br"), *table(n_rows), time=time, coverage=0.9, with_importance=False
    )
    assert sum(f.model is not None for f in fitted.fitted_.calibration.folds) == n_kept_models
    mtreg.save(fitted, tmp_path / "model.mtr")
    loaded = mtreg.load(tmp_path / "model.mtr")
    assert promise in loaded.guarantee()

    X, Y = table(1500, seed=1)
    assert 0.86 < share_inside(loaded, X, Y) < 0.95
    assert_array_equal(loaded.predict_interval(X[:50, ::-1]), fitted.predict_interval(X[:50]))
    sharp = loaded.predict_table(X, known=Y.select("u"))
    assert_array_equal(sharp, fitted.predict(X, known=Y.select("u")))
    assert (sharp["v"] - Y["v"]).std() < 0.3 * (loaded.predict_table(X)["v"] - Y["v"]).std()


def test_a_fresh_process_can_load_it(tmp_path):
    fitted, _ = fit_and_evaluate(make_model("br"), *table(40), time=np.arange(40), coverage=0.9)
    mtreg.save(fitted, tmp_path / "model.mtr")
    script = "import mtreg; print(mtreg.load('model.mtr').coverage_)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"0.9"


def test_too_few_rows_are_refused_before_any_fit():
    Counted.fits.clear()
    with pytest.raises(InputError, match="needs 9 calibration rows, but there are 8"):
        fit_and_evaluate(TableRegressor(Counted()), *table(8), coverage=0.9)
    assert Counted.fits == []


def test_without_coverage_or_after_a_refit_it_still_covers_and_sharpens():
    fitted, _ = fit_and_evaluate(make_model("br"), *table(800), with_importance=False)
    X, Y = table(1500, seed=1)
    for model in (fitted, clone(fitted).fit(*table(800))):
        assert "no guarantee" in model.guarantee()
        assert 0.86 < share_inside(model, X, Y) < 0.95
        sharp = model.predict_table(X, known=Y.select("u"))
        assert (sharp["v"] - Y["v"]).std() < 0.3 * (model.predict_table(X)["v"] - Y["v"]).std()


def test_no_folds_give_a_plain_model():
    fitted, evaluation = fit_and_evaluate(make_model("br"), *table(40), cv=0)
    assert type(fitted) is TableRegressor
    assert evaluation is None
    with pytest.raises(InputError, match="cv=0"):
        fit_and_evaluate(make_model("br"), *table(40), cv=0, coverage=0.9)


def test_bounds_hold_and_are_warned_of_once():
    X, Y = table(60)
    with pytest.warns(DataWarning, match="of 60 training rows") as caught:
        fitted, _ = fit_and_evaluate(make_model("br", bounds={"v": (0, 1)}), X, Y, coverage=0.9)
    assert len(caught) == 1
    for values in (*fitted.predict_interval(X), fitted.predict(X, known=Y.select("u"))):
        assert ((values[:, 1] >= 0) & (values[:, 1] <= 1)).all()
