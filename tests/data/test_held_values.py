import numpy as np
import pytest
from numpy.testing import assert_allclose
from processes import fitted, sampled, static

import mtreg
from mtreg.data.held_values import are_held

RNG = np.random.default_rng(0)
WALK = np.cumsum(RNG.normal(size=3000))


def held(Y, every):
    return Y[np.arange(len(Y)) // every * every]


@pytest.mark.parametrize(
    "values",
    [
        held(WALK, 30),
        held(WALK, 30).round(),
        np.repeat(WALK[:100], RNG.integers(5, 60, 100)),
    ],
    ids=["regular", "coarse", "irregular"],
)
def test_held_values_are_found(values):
    assert are_held(values[:, None])


@pytest.mark.parametrize(
    "values",
    [
        WALK,
        np.round(np.cumsum(WALK) / 300),
        np.round(WALK / 4),
        np.repeat(RNG.integers(4, size=100), 30).astype(float),
        np.where(RNG.random(3000) < 0.85, 0, RNG.lognormal(size=3000)),
        sampled(WALK[:, None], 30)[:, 0],
        np.ones(3000),
    ],
    ids=["measured", "slow", "rounded", "grades", "zeros", "blanks", "constant"],
)
def test_honest_series_are_left_alone(values):
    assert not are_held(values[:, None])


def test_a_held_log_gives_the_model_and_the_updates_of_one_with_blanks():
    t, X, Y = static(1500)
    with pytest.warns(mtreg.DataWarning, match="repeated until the next"):
        model = mtreg.make_model("br").fit(X[:605], held(Y, 10)[:605], time=t[:605])
    twin = fitted(t, X, sampled(Y, 10), 605)
    for rows in (slice(605, 607), slice(607, 640), slice(625, 700), slice(700, 701)):
        model.update(X[rows], held(Y, 10)[rows], time=t[rows])
    twin.update(X[605:701], sampled(Y, 10)[605:701], time=t[605:701])
    assert_allclose(model.predict(X[:20]), twin.predict(X[:20]))
