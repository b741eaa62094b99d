"""Sums and constraints, against Python's own arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mtreg import InputError
from mtreg.design.expressions import parse_constraints, parse_sum

NAMES = ["a", "yield", "Fly ash", "w/c (%)", "水"]
BARRED = {"strength": "is a target"}


@pytest.mark.parametrize(
    ("text", "coef", "constant"),
    [
        ("0.11*a + .04 * yield", [0.11, 0.04, 0, 0, 0], 0),
        ("2*(a - 水/4) - -3e1", [2, 0, 0, 0, -0.5], 30),
        ("Fly ash−A × 2", [-2, 0, 1, 0, 0], 0),
        ("`w/c (%)` + `fly ash`*3", [0, 0, 3, 1, 0], 0),
    ],
)
def test_a_sum(text, coef, constant):
    parsed = parse_sum(text, NAMES, BARRED)
    assert (parsed.coef.tolist(), parsed.constant) == (coef, constant)


def random_sum(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "c", "1.5"])
    left, right = random_sum(rng, depth - 1), random_sum(rng, depth - 1)
    form = rng.choice(["{} + {}", "{} - {}", "{} - ({})", "-2*({}) + {}/4", "({}) * 3 / 2 - {}"])
    return form.format(left, right)


def test_random_sums_have_the_values_that_python_gives():
    rng = np.random.default_rng(0)
    for _ in range(100):
        text, row = random_sum(rng, 3) + " + 0.01*a", rng.normal(size=3)
        expected = eval(text, dict(zip("abc", row, strict=True)))
        assert_allclose(parse_sum(text, "abc", {}).values(row[None]), expected)


def test_a_chain_is_two_constraints():
    low, high = parse_constraints("2 ≥ a - 1 > yield", NAMES[:2], {})
    assert (low.coef.tolist(), low.relation, low.bound) == ([1, 0], "<=", 3)
    assert (high.coef.tolist(), high.relation, high.bound) == ([-1, 1], "<", -1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a + yeild <= 3", "no column 'yeild'. Did you mean 'yield'"),
        ("a * yield <= 3", "not linear: it multiplies"),
        ("a / yield <= 3", "not linear: it divides"),
        ("a**2 <= 3", "not linear: it has a power"),
        ("log(a) <= 3", "not linear: it calls 'log'"),
        ("__import__('os').getcwd() <= 1", "not linear: it calls"),
        ("a + strength <= 3", "'strength', which is a target"),
        ("a + yield", "compares nothing"),
        ("a - a <= 1", "depends on no input"),
        ("0,5*a <= 1", "has ','"),
        ("2 a <= 1", "has 'a'"),
        ("a != 1", "has '!'"),
        ("(a <= 1", "closing bracket"),
        ("a <=", "ends where"),
        ("a/0 <= 1", "divides by zero"),
        ("1e999*a <= 1", "a number beyond"),
        ("(" * 999 + "a", "brackets"),
        ("a+" * 9999, "the limit is 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_constraints(text, NAMES, BARRED)
