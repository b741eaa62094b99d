"""Over random mixed spaces, every row keeps every condition and none is a repeat."""

import numpy as np
import polars as pl
import pytest

import mtreg

NUMBERS = ["a", "b", "c", "i", "j", "k"]  # the last three are whole


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        dict(
            zip(NUMBERS, [*rng.uniform(0, 9, (3, 60)), *rng.integers(9, size=(3, 60))], strict=True)
        )
    )
    return X.with_columns(kind=rng.choice(list("PQR"), 60))


@pytest.fixture(scope="module")
def model(table):
    Y = table.select(u=pl.col("a") * pl.col("i"), v=pl.col("b") - pl.col("j") + pl.col("a").sin())
    return mtreg.make_model("br").fit(table, Y)


def random_space(rng, row):
    """Conditions that `row` meets, so that they can be met."""
    vary = {"kind": [row["kind"], "Q"]}
    for name in NUMBERS:
        value = row[name]
        forms = [
            value,
            [value, value + 1, 8],
            (int(value) - 1, int(value) + 2),
            (-1.5, 9.5),
            (0, 9),
        ]
        vary[name] = forms[rng.choice(5, p=[0.2, 0.15, 0.25, 0.1, 0.3])]
    constraints = []
    for relation in rng.choice(["=", "<=", ">="], rng.integers(4)):
        names = rng.choice(NUMBERS, rng.integers(2, 6), replace=False)
        coef = dict(
            zip(names, rng.choice([1, 1, 1, -1, 2, 0.37, -1 / 3], len(names)).tolist(), strict=True)
        )
        constraints.append((coef, relation, sum(c * row[name] for name, c in coef.items())))
    return vary, constraints


@pytest.mark.filterwarnings("ignore::mtreg.DataWarning")
@pytest.mark.parametrize("seed", range(12))
def test_rows_keep_to_a_random_space(model, table, seed):
    rng = np.random.default_rng(seed)
    row = table.row(seed, named=True)
    vary, constraints = random_space(rng, row)
    where = [
        f"{' + '.join(f'{c!r}*{name}' for name, c in coef.items())} {relation} {bound!r}"
        for coef, relation, bound in constraints
    ]
    pending = pl.DataFrame([row | {"kind": "Q"}])
    question = {"maximize": ["u", "v"][: 1 + seed % 2], "explore": seed % 4 == 0, "n": 3}
    rows = mtreg.suggest(
        model, vary=vary, where=where, pending=pending, random_state=seed, **question
    )

    for coef, relation, bound in constraints:
        excess = sum(c * rows[name].to_numpy() for name, c in coef.items()) - bound
        assert {"=": abs(excess), "<=": excess, ">=": -excess}[relation].max() <= 1e-9
    for name, allowed in vary.items():
        if isinstance(allowed, tuple):
            assert rows[name].is_between(*allowed).all()
            assert name in "abc" or isinstance(allowed[0], float) or (rows[name] % 1 == 0).all()
        else:
            assert set(rows[name]) <= set(np.ravel(allowed).tolist())
    new = set(rows[table.columns].rows())
    assert len(new) == len(rows) > 0 and not new & {*table.rows(), *pending.rows()}


def test_an_equation_with_two_whole_solutions(model):
    vary = {"a": 1, "b": 1, "c": 1, "i": (0, 3000), "j": (0, 3000), "k": 1, "kind": "P"}
    with pytest.warns(mtreg.DataWarning, match="only 2 new rows"):
        rows = mtreg.suggest(
            model, explore=True, vary=vary, where="1009*i + 997*j = 2006000", random_state=0
        )
    assert set(rows["i", "j"].rows()) == {
        (1000, 1000),
        (3, 2009),
    }
