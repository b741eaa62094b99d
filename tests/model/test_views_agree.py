"""Every view of a prediction describes the same draws, whatever the targets must obey."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtreg
from mtreg import InputError, make_model

pytestmark = pytest.mark.filterwarnings("ignore::mtreg.DataWarning")

PARTS = ["p", "q", "r"]
N_DRAWS = 6000


def table(n_rows, rng, *, counts):
    """Return three parts of 20, a skewed size, and a target with a pile of zeros."""
    X = rng.uniform(-1, 1, (n_rows, 2))
    shares = np.exp(np.column_stack([X[:, 0] - 1.5, X[:, 1], np.zeros(n_rows)]))
    shares /= shares.sum(axis=1, keepdims=True)
    if counts:
        parts = rng.multinomial(20, shares).astype(float)
    else:
        parts = 20 * np.array([rng.dirichlet(15 * row) for row in shares])
    shared = rng.normal(size=n_rows)
    size = np.exp(X[:, 0] + 0.4 * shared + 0.3 * rng.normal(size=n_rows))
    wear = np.maximum(X[:, 1] + 0.5 * shared + 0.5 * rng.normal(size=n_rows), 0)
    Y = np.column_stack([parts, size, np.round(3 * wear) if counts else wear])
    return X, pl.DataFrame(Y, schema=[*PARTS, "size", "wear"])


@pytest.mark.parametrize(
    ("bounds", "transform", "total", "counts"), list(product([0, 1], repeat=4))
)
def test_all_views_agree_with_the_draws(bounds, transform, total, counts):
    rng = np.random.default_rng([bounds, transform, total, counts])
    X, Y = table(150, rng, counts=counts)
    model = make_model(
        "br",
        bounds=dict.fromkeys(Y.columns, (0, None)) if bounds else None,
        transforms={"size": "log", "q": "sqrt"} if transform else None,
        total=(PARTS, 20) if total else None,
    ).fit(X, Y)
    new, truth = table(8, rng, counts=counts)
    known = truth.to_numpy().copy()
    known[:2] = np.nan
    known[rng.random(known.shape) < 0.6] = np.nan
    p = model.predict_distribution(new, known)
    draws = p.sample(N_DRAWS, random_state=0)

    assert_array_equal(p.mean, model.predict(new, known=known))
    assert (np.abs(draws.mean(axis=0) - p.mean) <= 0.07 * p.std + 0.01).all()
    assert_allclose(draws.std(axis=0), p.std, rtol=0.1, atol=0.03)

    lower, upper = p.interval(0.8, joint=False)
    assert ((lower <= p.mean) & (p.mean <= upper)).all()
    assert ((lower <= draws) & (draws <= upper)).mean(axis=0).min() > 0.74
    assert ((lower < draws) & (draws < upper)).mean(axis=0).max() < 0.9
    lower, upper = p.interval(0.8)
    assert ((lower <= draws) & (draws <= upper)).all(axis=2).mean(axis=0).min() > 0.72

    for _ in range(4):
        chosen = rng.permutation(5)[: rng.integers(1, 4)]
        low, high = np.sort(Y.to_numpy()[rng.integers(150, size=2)][:, chosen], axis=0)
        chance = p.probability(dict(zip(chosen.tolist(), zip(low, high, strict=True), strict=True)))
        passes = ((low <= draws[..., chosen]) & (draws[..., chosen] <= high)).all(axis=2)
        assert_allclose(chance, passes.mean(axis=0), atol=0.04)

    if bounds:
        assert draws.min() >= 0 and lower.min() >= 0
    if total:
        assert_allclose(draws[..., :3].sum(axis=2), 20)
    if counts:
        assert (draws[..., [0, 1, 2, 4]] % 1 == 0).all()


def test_a_prediction_keeps_its_rows():
    X, Y = table(100, np.random.default_rng(0), counts=False)
    for model in (make_model("br"), mtreg.JointIntervals(make_model("br"), cv=2, random_state=0)):
        model.fit(X, Y)
        rows = X[:3].copy()
        p, expected = model.predict_distribution(rows), model.predict_distribution(X[:3])
        rows[:] = 1000
        p.mean[:] = 0
        asked = {"coverage": 0.8, "std": True, "flag": True}
        np.testing.assert_equal(p.columns(**asked), expected.columns(**asked))


def test_two_known_parts_settle_the_third():
    X, Y = table(100, np.random.default_rng(0), counts=False)
    model = make_model("br", total=(PARTS, 100)).fit(X, Y * 5)
    p = model.predict_distribution(X[:1], known={"p": 30, "q": 30})
    assert p.mean[0, 2] == 40 and p.std[0, 2] == 0
    assert [end[0, 2] for end in p.interval()] == [40, 40]
    assert p.probability({"r": (39.9, 40.1)}) == 1 and p.probability({"r": (40.1, None)}) == 0


@pytest.mark.parametrize("guaranteed", [False, True])
def test_the_interval_of_a_count_is_whole_and_never_negative(guaranteed):
    rng = np.random.default_rng(0)
    X, model = rng.uniform(-1, 1, (200, 1)), make_model("br")
    if guaranteed:
        model = mtreg.JointIntervals(model, cv=3, random_state=0)
    limits = np.array(model.fit(X, rng.poisson(1 + 0.5 * X[:, 0])).predict_interval(X))
    assert limits.min() == 0 and (limits % 1 == 0).all()


def test_a_detection_limit_is_not_a_known_value():
    X, Y = table(50, np.random.default_rng(0), counts=False)
    with pytest.raises(InputError, match="'size' include a detection limit"):
        make_model("br").fit(X, Y).predict(X[:1], known={"size": ["<-5"]})
