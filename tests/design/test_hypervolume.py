"""Boxes and expected gains, against moocore's hypervolume."""

import moocore
import numpy as np
import pytest
from numpy.testing import assert_allclose

from mtreg.design.hypervolume import ExpectedGain, spread_order


def volume(points):
    return moocore.hypervolume(points, ref=np.zeros(points.shape[1]), maximise=True)


@pytest.mark.parametrize("n_objectives", [2, 3, 4])
def test_a_certain_gain_is_the_rise_in_volume(n_objectives):
    rng = np.random.default_rng(0)
    points = rng.uniform(-0.1, 1, (25, n_objectives)).round(1)  # with ties
    new = rng.uniform(0, 1.2, (30, n_objectives))
    gain = ExpectedGain(points, np.zeros(n_objectives), np.full(n_objectives, np.inf))
    expected = [volume(np.vstack([points, row])) - volume(points) for row in new]
    assert max(expected) > 0.05
    assert_allclose(gain(new.T, np.full(new.T.shape, 1e-12)), expected, atol=1e-9)


@pytest.mark.parametrize("ceiling", [np.inf, 0.85])
def test_an_uncertain_gain_is_the_mean_over_draws(ceiling):
    points, mean, std = (
        np.array([[0.8, 0.2], [0.5, 0.6]]),
        np.array([0.7, 0.5]),
        np.array([0.2, 0.3]),
    )
    draws = np.random.default_rng(0).normal(mean, std, (4000, 2))
    rises = [volume(np.vstack([points, draw])) - volume(points) for draw in draws]
    gain = ExpectedGain(points, np.zeros(2), np.array([ceiling, np.inf]))
    expected = np.mean(rises * (draws[:, 0] <= ceiling))
    assert_allclose(gain(mean[:, None], std[:, None]), expected, rtol=0.06)


@pytest.mark.parametrize("n_objectives", [2, 3])
def test_a_spread_covers_as_much_as_the_exact_greedy_choice(n_objectives):
    front = np.random.default_rng(0).dirichlet(np.ones(n_objectives), 200)
    front = (front - front.min(axis=0)) / np.ptp(front, axis=0) + 0.1
    exact = []
    for _ in range(5):
        exact.append(np.argmax([volume(front[[*exact, row]]) for row in range(200)]))
    assert volume(front[spread_order(front, 5)]) > 0.97 * volume(front[exact])
