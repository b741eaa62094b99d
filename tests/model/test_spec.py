"""Specifications on summaries of several targets."""

import numpy as np
import pytest

import mtreg
from mtreg.model.spec import read_quantity, read_spec

NAMES = ["p_1", "p_2", "p_3", "cost", "max(cost)", "a, b"]
ROW = np.array([1.0, 5.0, 3.0, 10.0, -1.0, 7.0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cost", 10),
        ("max(p_*)", 5),
        (" MIN( p_? ) ", 1),
        ("mean(p_2:cost)", 6),
        ("sum(p_1, cost, p_1)", 11),
        ("sum(*)", 25),
        ("max(cost)", -1),
        ("sum(a, b)", 7),
    ],
)
def test_a_quantity_is_a_target_or_a_summary(text, expected):
    assert read_quantity(text, NAMES).of(ROW) == expected


def test_other_text_is_no_quantity():
    assert read_quantity("heat + 2 * time", NAMES) is None


@pytest.mark.parametrize("key", ["max(q_*)", "mean(p_1, heat)", "sum()"])
def test_a_summary_of_unknown_targets_is_refused(key):
    with pytest.raises(mtreg.InputError, match="must summarise targets"):
        read_spec({key: (0, 1)}, NAMES)


def test_the_chance_of_a_summary_agrees_with_its_targets_and_with_draws():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    Y = X @ rng.normal(size=(2, 3)) + rng.normal(size=(120, 3))
    prediction = mtreg.make_model("br").fit(X, Y).predict_distribution(X[:6])

    each = prediction.probability({name: (None, 1) for name in ("y0", "y1", "y2")})
    assert prediction.probability({"max(y*)": (None, 1)}) == pytest.approx(each, abs=1e-3)
    sums = prediction.sample(20_000, random_state=0).sum(axis=2)
    assert prediction.probability({"sum(y*)": (0, None)}) == pytest.approx(
        (sums >= 0).mean(axis=0), abs=0.02
    )
