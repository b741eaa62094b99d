"""Formulas and rules, against Python's own arithmetic and logic."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtreg import InputError
from mtreg.design.expressions import parse_formula
from mtreg.design.inputs import Input
from mtreg.design.rules import CountRule, read_rules

KINDS = ("oil", "water", "dry ice")
INPUTS = [Input(name, low=0, high=9) for name in ["a", "yield", "Fly ash", "w/c (%)", "水"]]
ABC = [*(Input(name, low=0, high=9) for name in "abc"), Input("kind", "category", levels=KINDS)]
BARRED = {"strength": "is a target"}


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("0.11*a + .04 * yield", [0.11, 0.04, 0, 0, 0, 0]),
        ("2*(a - 水/4) - -3e1", [2, 0, 0, 0, -0.5, 30]),
        ("Fly ash−A × 2", [-2, 0, 1, 0, 0, 0]),
        ("`w/c (%)` + `fly ash`*3", [0, 0, 3, 1, 0, 0]),
        ("sum(a, yield) * 2^3", [8, 8, 0, 0, 0, 0]),
    ],
)
def test_a_linear_formula_has_its_coefficients(text, form):
    assert parse_formula(text, INPUTS, BARRED).linear_form(5).tolist() == form


def random_formula(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "c", "1.5"])
    forms = ["{} + {}", "{} - {}", "{} - ({})", "-2*({}) + {}/4", "({}) * 3 / 2 - {}", "{} * {}"]
    forms += ["-({})**2 + {}", "max({}, {})", "sqrt(abs({})) / (1 + exp(-abs({})))"]
    return rng.choice(forms).format(random_formula(rng, depth - 1), random_formula(rng, depth - 1))


def test_random_formulas_have_the_values_that_python_gives():
    rng = np.random.default_rng(0)
    for _ in range(100):
        text, row = random_formula(rng, 3) + " + 0.01*a", rng.normal(size=3)
        expected = eval(text, vars(math) | dict(zip("abc", row, strict=True)))
        assert_allclose(parse_formula(text, ABC, {}).values(row[None]), expected)


@pytest.mark.parametrize(
    "text",
    [
        "2 >= a - 1 > b",
        "a * b / (c + 1) <= 2",
        "a <= 1 if kind == 'water' else b + c == 3",
        "count(a, b, c) < 2",
        "1 <= count(a, b) <= 1 if kind != 'oil' and c > 0 else True == (a > 0)",
        "a == 0 or not b < 2 and kind in ['oil', \"dry ice\"]",
        "kind not in ('oil', 'water') if a != b else count(a, b) + count(c) >= 2",
    ],
)
def test_a_rule_holds_where_python_says_so(text):
    cells = np.random.default_rng(0).integers(3, size=(300, 4)).astype(float)
    functions = {"count": lambda *values: np.count_nonzero(values)}
    expected = [
        eval(text, functions, {"a": a, "b": b, "c": c, "kind": KINDS[int(kind)]})
        for a, b, c, kind in cells
    ]
    broken = np.any([rule.is_broken(cells) for rule in read_rules([text], ABC, {})], axis=0)
    assert 0 < sum(expected) < 300
    assert_array_equal(~broken, expected)


def test_a_plain_count_is_known_as_one():
    (rule,) = read_rules(["2 > count(a, c)"], ABC, {})
    assert isinstance(rule, CountRule) and (rule.fewest, rule.most) == (0, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a + yeild <= 3", "no column 'yeild'. Did you mean 'yield'"),
        ("cont(a, yield) <= 3", "'cont', which is no function. Did you mean 'count'"),
        ("log(a, 2) <= 3", "it takes one"),
        ("count(a, a) <= 1", "counts an input twice"),
        ("__import__('os').getcwd() <= 1", "no function"),
        ("a + strength <= 3", "'strength', which is a target"),
        ("a + yield", "compares nothing"),
        ("a <= 1 if yield", "compares nothing"),
        ("a <= 1 if kind == 'watr'", "no category 'watr'. Did you mean 'water'"),
        ("a + kind <= 1", "'kind', which is not a number"),
        ("a - a <= 1", "depends on no input"),
        ("0,5*a <= 1", "has ','"),
        ("2 a <= 1", "has 'a'"),
        ("(a <= 1", "closing bracket"),
        ("a <=", "ends where"),
        ("a/0 <= 1", "divides by zero"),
        ("1e999*a <= 1", "a number beyond"),
        ("(" * 999 + "a", "brackets"),
        ("not " * 999 + "a > 1", "deep"),
        ("a^" * 999 + "a > 1", "deep"),
        ("a*" * 999 + "a > 1", "the limit is 200"),
        ("a+" * 9999, "the limit is 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read_rules([text], [*INPUTS, ABC[-1]], BARRED)
