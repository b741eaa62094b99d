"""scikit-learn's affine models become primitives, and so go into a model file."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from quiet import ignoring_warnings
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)

import mtreg
from mtreg.models import LinearRegressor

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(40, 4)) * [1, 9, 0.1, 2] + 50, columns=list("abcd"))
Y = np.c_[X.a * X.b, X.c - X.d] + rng.normal(size=(40, 2))
NEW = 3 * X - 100


def assert_reloads(model, tmp_path):
    mtreg.save(model, tmp_path / "model.mtr")
    loaded = mtreg.load(tmp_path / "model.mtr")
    with ignoring_warnings():
        assert_allclose(loaded.predict(NEW), model.predict(NEW), rtol=1e-9, strict=True)
    return loaded


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), PCA(3), LinearRegressor()],
        [StandardScaler(with_mean=False), PCA(2, whiten=True), mtreg.make_model("br")],
        [StandardScaler(with_std=False), "passthrough", PLSRegression(scale=False)],
        [MinMaxScaler((-1, 2), clip=True), MaxAbsScaler(), PLSRegression()],
        [make_pipeline(RobustScaler(with_centering=False), RobustScaler()), LinearRegressor()],
    ],
)
def test_a_pipeline_of_affine_steps_is_saved(steps, tmp_path):
    assert_reloads(make_pipeline(*steps).fit(X, Y), tmp_path)


@pytest.mark.parametrize("y", [Y, Y[:, 0], Y[:, :1]], ids=["several", "vector", "column"])
def test_pls_regression_is_saved_and_says_that_it_cannot_be_refitted(y, tmp_path):
    loaded = assert_reloads(PLSRegression(3).fit(X, y), tmp_path)
    assert list(loaded.feature_names_in_) == list("abcd")
    with pytest.raises(mtreg.InputError, match=r"PLSRegression\(n_components=3\).*make it anew"):
        clone(loaded).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        mtreg.TableRegressor(PLSRegression()),
        mtreg.make_model("st", estimator=make_pipeline(PCA(), PLSRegression())),
        mtreg.KnownTargets(PLSRegression(), cv=2, random_state=0),
    ],
    ids=["table", "st", "shell"],
)
@pytest.mark.parametrize("n_gaps", [0, 5])
def test_so_is_a_model_around_one(model, n_gaps, tmp_path):
    gapped = Y.copy()
    gapped[:n_gaps, 0] = np.nan
    assert type(assert_reloads(clone(model).fit(X, gapped), tmp_path)) is type(model)


def test_other_steps_and_subclasses_are_refused(tmp_path):
    class Doubled(PLSRegression):
        def predict(self, X):
            return 2 * super().predict(X)

    for model in (make_pipeline(PolynomialFeatures(), LinearRegressor()), Doubled()):
        with pytest.raises(mtreg.InputError, match="cannot store"):
            mtreg.save(model.fit(X, Y), tmp_path / "model.mtr")
