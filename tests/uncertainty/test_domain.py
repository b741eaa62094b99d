from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA

from mtreg import InputError, read_table
from mtreg.uncertainty.domain import Domain


def fitted(X, **options):
    return Domain.fit(X, np.ones(X.shape[1], dtype=bool), **options)


def untidy(rng, shape):
    """Skewed, constant, counted and copied columns."""
    X = rng.lognormal(size=shape)
    X[:, 1::5], X[:, 2::5] = 7, rng.poisson(1, X[:, 2::5].shape)
    X[:, 4::5] = 1.8 * X[:, 3::5] + 32
    return X


@pytest.mark.parametrize("width", [5, 700])
@pytest.mark.parametrize(("n_rows", "least"), [(20, 0), (100, 0), (1500, 0.002)])
def test_about_one_ordinary_row_in_a_hundred_is_unusual(n_rows, least, width):
    tables = [untidy(np.random.default_rng(seed), (n_rows + 400, width)) for seed in range(4)]
    assert least <= np.mean([fitted(X[400:]).unusual(X[:400]) for X in tables]) <= 0.03


def test_the_distances_are_those_of_principal_components():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 30, 40)) @ rng.normal(size=(40, 40))
    domain = fitted(X)
    pca = PCA(10, svd_solver="full").fit(X / domain.scale)
    scores = pca.transform(new / domain.scale)
    t2 = (scores**2 / pca.explained_variance_).sum(axis=1) * 30 / 29
    q = ((new / domain.scale - pca.inverse_transform(scores)) ** 2).sum(axis=1)
    for limits, expected in (([1, 1e9, 1e9], t2), ([1e9, 1, 1e9], q)):
        alone = replace(domain, limits=np.array(limits))
        np.testing.assert_allclose(alone.distance(new) ** 2, expected)


@pytest.mark.parametrize("slip", [1, 100])
def test_a_mix_with_a_wrong_total_is_unusual_even_if_training_has_typos(slip):
    rng = np.random.default_rng(0)
    mixes = rng.dirichlet(np.full(6, 8), 100) * rng.normal(2300, 20, (100, 1))
    drawn = rng.uniform(mixes.min(axis=0), mixes.max(axis=0), (2000, 6))
    heavy = drawn[drawn.sum(axis=1) > 1.05 * mixes.sum(axis=1).max()]
    mixes[range(6), range(6)] *= slip
    assert fitted(mixes).unusual(heavy).mean() > 0.95


def test_concrete_with_every_ingredient_at_its_most_is_unusual(standard_sets):
    mixes = read_table("dataset:slump")[:, :7].to_numpy()
    assert fitted(mixes).unusual(mixes.max(axis=0, keepdims=True)).all()
    assert fitted(mixes[::2]).unusual(mixes[1::2]).mean() <= 0.03


def test_a_step_in_a_spectrum_is_unusual_and_a_spike_is_named():
    rng = np.random.default_rng(0)
    bands = np.exp(-((np.linspace(0, 8, 700) - np.arange(1, 8, 2)[:, None]) ** 2))
    X = rng.random((140, 4)) @ bands + rng.normal(0, 0.002, (140, 700))
    domain, new = fitted(X[:40]), X[40:]
    assert domain.unusual(new).mean() <= 0.03
    assert domain.unusual(new + 0.02 * (np.arange(700) > 300)).all()
    new[:, 260] += 0.1
    assert (domain.blame(new).argmax(axis=1) == 260).all()


@pytest.mark.parametrize("value", [9.0, -1e308])
def test_one_far_column_among_700_is_enough_and_takes_the_blame(value):
    X = np.random.default_rng(0).normal(size=(120, 700))
    domain, new = fitted(X[:100]), X[100:]
    new[:, 123] = value
    assert domain.unusual(new).all()
    np.testing.assert_allclose(domain.blame(new)[:, 123], 1)


def test_units_order_repeats_and_rows_of_no_weight_change_nothing():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 60, 4))
    expected = fitted(X).distance(new)
    padded, weights = np.vstack([X[::-1], X, X + 5]), np.repeat([1.0, 2, 0], 60)
    np.testing.assert_allclose(fitted(padded, weights=weights).distance(new), expected)
    units = np.array([1e-10, 1, 1e6, 2**20])
    np.testing.assert_allclose(fitted((X + 9) * units).distance((new + 9) * units), expected)


def test_new_groups_are_ordinary_if_groups_were_held_out():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(112), 8)
    X = rng.normal(size=(112, 30))[groups] + rng.normal(0, 0.1, (len(groups), 30))
    assert fitted(X[:96]).unusual(X[96:]).mean() > 0.5
    assert fitted(X[:96], groups=groups[:96]).unusual(X[96:]).mean() <= 0.03


@pytest.mark.parametrize("n_rows", [1, 2, 3, 9])
@pytest.mark.parametrize("is_watched", [[True, False], [False, False]])
def test_tiny_tables_and_unwatched_inputs(n_rows, is_watched):
    X = np.random.default_rng(0).random((n_rows, 2))
    domain = Domain.fit(X, np.array(is_watched))
    assert not domain.unusual(X * [1, 1e6]).any()
    assert (domain.unusual(X + 1e6) == is_watched[0]).all()
    assert domain.blame(X + 1e6)[0].tolist() == is_watched


def test_a_damaged_domain_is_refused():
    with pytest.raises(InputError, match="domain"):
        replace(fitted(np.eye(9)), limits=np.zeros(3))
