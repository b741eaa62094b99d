"""Boxes and expected gains, against moocore's hypervolume."""

from functools import partial

import moocore
import numpy as np
import pytest
from numpy.testing import assert_allclose

from mtreg.design.hypervolume import OpenBoxes, spread_order
from mtreg.design.objectives import MatchObjective, OutcomeObjective


def volume(points):
    return moocore.hypervolume(points, ref=np.zeros(points.shape[1]), maximise=True)


def expected_gain(points, objectives, mean, std):
    ceilings = np.array([objective.gain_limits[1] for objective in objectives])
    excesses = [partial(o.expected_excess, cells=mean, mean=mean, std=std) for o in objectives]
    return OpenBoxes(points, np.zeros(len(objectives)), ceilings).expected_overlap(excesses)


def maximised(*ceilings):
    return [OutcomeObjective("y", 1, at, (-np.inf, top)) for at, top in enumerate(ceilings)]


@pytest.mark.parametrize("n_objectives", [2, 3, 4])
def test_a_certain_gain_is_the_rise_in_volume(n_objectives):
    rng = np.random.default_rng(0)
    points = rng.uniform(-0.1, 1, (25, n_objectives)).round(1)  # with ties
    new = rng.uniform(0, 1.2, (30, n_objectives))
    gain = expected_gain(points, maximised(*[np.inf] * n_objectives), new, 0 * new)
    expected = [volume(np.vstack([points, row])) - volume(points) for row in new]
    assert max(expected) > 0.05
    assert_allclose(gain, expected, atol=1e-9)


@pytest.mark.parametrize("ceiling", [np.inf, 0.85])
def test_an_uncertain_gain_is_the_mean_over_draws(ceiling):
    points, mean, std = (
        np.array([[0.8, 0.2], [0.5, 0.6]]),
        np.array([0.7, 0.5]),
        np.array([0.2, 0.3]),
    )
    draws = np.random.default_rng(0).normal(mean, std, (4000, 2))
    rises = [volume(np.vstack([points, draw])) - volume(points) for draw in draws]
    gain = expected_gain(points, maximised(ceiling, np.inf), mean[None], std[None])
    expected = np.mean(rises * (draws[:, 0] <= ceiling))
    assert_allclose(gain, expected, rtol=0.06)


@pytest.mark.parametrize("mean", [2.0, 3.0, 4.5])
def test_the_expected_gain_in_nearness_is_the_mean_over_draws(mean):
    distances = np.abs(np.random.default_rng(0).normal(mean, 0.7, 200_000) - 3)
    edges = np.array([-2.0, -0.5])
    excess = MatchObjective("y", 0, 0, 3.0).expected_excess(
        edges, np.empty((1, 0)), np.array([[mean]]), np.array([[0.7]])
    )
    assert_allclose(excess[:, 0], np.maximum(-distances - edges[:, None], 0).mean(1), rtol=0.03)


@pytest.mark.parametrize("n_objectives", [2, 3])
def test_a_spread_covers_as_much_as_the_exact_greedy_choice(n_objectives):
    front = np.random.default_rng(0).dirichlet(np.ones(n_objectives), 200)
    front = (front - front.min(axis=0)) / np.ptp(front, axis=0) + 0.1
    exact = []
    for _ in range(5):
        exact.append(np.argmax([volume(front[[*exact, row]]) for row in range(200)]))
    assert volume(front[spread_order(front, 5)]) > 0.97 * volume(front[exact])
