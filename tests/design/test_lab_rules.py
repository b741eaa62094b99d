"""What `suggest` can be told of a lab, and what it learns of one from the training rows."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import mtreg
from mtreg import DataWarning, InputError, suggest
from mtreg.design.inputs import Input, spans_decades
from mtreg.design.patterns import keep_patterns
from mtreg.design.question import Question
from mtreg.design.space import Space
from mtreg.design.suggestions import answer


def fit(X, y, method="br"):
    return mtreg.make_model(method, random_state=0).fit(X, {"y": y})


def test_steps_counts_and_conditions(model):
    vary = {"cement": {"low": 0, "high": 9, "step": 0.3}, "ash": (0.0, 9.0), "water": (0.0, 9.0)}
    where = ["count(cement, ash, water) <= 2", "cement <= 5 if kiln == 'B'", "cement * ash <= 30"]
    rows = suggest(model, maximize="strength", vary=vary, where=where, n=3, random_state=0)
    assert set(rows["cement"]) <= {round(0.3 * step, 1) for step in range(31)}
    assert (np.count_nonzero(rows["cement", "ash", "water"].to_numpy(), axis=1) <= 2).all()
    assert (rows["cement"] * rows["ash"]).max() <= 30
    assert rows.filter(kiln="B")["cement"].le(5).all()


@pytest.mark.parametrize("explore", [False, True])
def test_a_value_is_matched(model, explore):
    rows = suggest(model, match={"strength": 17}, explore=explore, n=2, random_state=0)
    assert_allclose(rows["strength"], 17, atol=0.3)


def test_a_summary_of_targets_is_an_objective(model):
    rows = suggest(model, maximize="min(strength, flow)", n=1, random_state=0)
    least = rows["min(strength, flow)"][0]
    assert least == min(rows["strength", "flow"].row(0)) and least > 17


def test_the_chance_includes_the_tolerance(model):
    row = {"cement": 5, "ash": 5, "water": 6, "kiln": "A", "days": 7}
    ask = {"spec": {"strength": (13, None)}, "vary": row, "n": 1, "confidence": 0.5}
    assert suggest(model, **ask)["p_pass"][0] > 0.99
    chance = suggest(model, tolerance={"cement": 1, "ash": 1.5}, **ask)["p_pass"][0]
    assert chance == pytest.approx(norm.cdf(2 / np.hypot(2, 1.5)), abs=0.03)


def test_a_tolerance_prefers_a_broad_peak_to_a_narrow_one():
    x = np.linspace(0, 10, 120)
    model = fit({"x": x}, 1.3 * np.exp(-(((x - 2) / 0.3) ** 2)) + np.exp(-((x - 7) ** 2) / 4), "gp")
    ask = {"maximize": "y", "n": 1, "random_state": 0}
    assert suggest(model, **ask)["x"][0] == pytest.approx(2, abs=0.1)
    assert suggest(model, tolerance={"x": 0.5}, **ask)["x"][0] == pytest.approx(7, abs=0.2)


def test_a_column_of_the_candidates_is_a_known_cost(model):
    table = {"cement": [9, 8, 7, 1], "ash": 5, "water": 6, "kiln": "A", "days": 7}
    ask = {"spec": {"strength": (15, None)}, "candidates": table | {"cost": [3, 1, 2, 0]}, "n": 2}
    assert suggest(model, minimize="cost", **ask)["cost"].to_list() == [1, 2]
    assert suggest(model, maximize="strength", where="cost < 3", **ask)["cement"][0] == 8


@pytest.mark.parametrize(("aim", "best"), [("maximize", [8, 6]), ("minimize", [1, 3])])
def test_unusual_candidates_are_ranked_by_the_objective(model, aim, best):
    table = {"cement": [3, 8, 1, 6], "ash": 5, "water": [60, 70, 80, 90], "kiln": "A", "days": 7}
    with pytest.warns(DataWarning, match="2 of the 2 suggested are unusual"):
        rows = suggest(model, candidates=table, n=2, **{aim: "cement"})
    assert rows["cement"].to_list() == best and rows["unusual"].all()


def test_an_input_over_decades_is_searched_on_its_own_scale():
    dose = 10 ** np.random.default_rng(0).uniform(-6, 0, 60)
    model = fit({"dose": dose}, 100 * np.exp(-(np.log10(dose / 2e-5) ** 2) / 1.5), "auto")
    best = suggest(model, maximize="y", n=1, random_state=0)["dose"][0]
    assert 1e-5 < best < 4e-5
    assert not spans_decades(np.random.default_rng(0).random(1000))


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_rules_are_solved_in_any_units(unit):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"w": rng.uniform(0, 60, 30), "E": rng.uniform(1, 90, 30) * unit})
    model, vary = fit(X, X["w"]), {"E": [50 * unit, 70 * unit]}
    where = f"w + {1 / unit}*E >= 100"
    rows = suggest(model, minimize="y", vary=vary, where=where, n=1, random_state=0)
    assert rows["w"][0] == pytest.approx(30, abs=0.1)
    with pytest.raises(InputError, match="within the ranges"):
        suggest(model, minimize="y", vary=vary, where=where.replace(">= 100", ">= 140"))


def test_exploring_moves_on_from_runs_without_a_result():
    def results(X):
        total = X.sum_horizontal().to_numpy()
        return np.where(total > 1.5, np.nan, total + 0.01 * np.sin(40 * X["a"].to_numpy()))

    X = pl.DataFrame(np.random.default_rng(0).random((12, 2)), ["a", "b"], orient="row")
    ask = {"maximize": "y", "vary": dict.fromkeys("ab", (0.0, 1.0)), "explore": True, "n": 3}
    for seed in range(4):
        X = pl.concat([X, suggest(fit(X, results(X), "gp"), random_state=seed, **ask)["a", "b"]])
    assert np.isnan(results(X[-6:])).sum() <= 3 and np.nanmax(results(X[12:])) > 1.35


def test_planned_rows_can_be_chosen_from_the_training_table():
    X = pl.DataFrame({"x": np.arange(40) / 4})
    model = fit(X, np.where(np.arange(40) % 4 == 0, X["x"], np.nan))
    assert suggest(model, maximize="y", candidates=X, n=1)["x"][0] == 9.75


def test_a_private_answer_treats_a_training_row_as_any_other(model, mixes):
    guesses = pl.concat([mixes[0][:1], mixes[0][:1].with_columns(pl.col("ash") + 0.01)])
    found = answer(model.fitted_, Question(maximize="ash", candidates=guesses, n=2), private=True)
    assert found.rows.height == 2 and not found.findings
    # With a flat objective, the rows that the search started from come back as they are.
    rows = suggest(model, maximize="days", vary={"days": 7}, n=20, random_state=0)
    gaps = np.abs(rows[:, :3].to_numpy()[:, None] - mixes[0][:, :3].to_numpy())
    assert (gaps < 0.002).sum(axis=2).max() < 2


def test_predictions_are_fitted_neither_as_targets_nor_as_inputs(model, mixes):
    pasted = suggest(model, maximize="strength", n=2, random_state=0)
    table = pl.concat([pl.concat(mixes, how="horizontal"), pasted], how="diagonal_relaxed")
    with pytest.raises(InputError, match="In 2 of the rows, 'strength' holds predictions"):
        mtreg.make_model("br").fit(table.drop("strength", "flow"), table["strength", "flow"])
    X, y = (
        mixes[0].with_columns(y_lower=pl.col("ash") % 1, y_upper=pl.col("ash") % 2),
        mixes[1][:, 0],
    )
    assert "y_lower" in fit(X, y).encoding_.columns  # a lab's own limits
    assert fit(X.with_columns(y_predicted=y), y).encoding_.columns == mixes[0].columns


def patterns_of(cells, categories=(), vary=None, where=()):
    inputs = [Input(f"x{at}", low=c.min(), high=c.max()) for at, c in enumerate(cells.T)]
    for at in categories:
        levels = tuple(map(str, range(int(cells[:, at].max()) + 1)))
        inputs[at] = Input(f"x{at}", "category", levels=levels).among(cells[:, at])
    for at, wanted in (vary or {}).items():
        inputs[at] = inputs[at].stated_as(wanted)
    space = Space.read(inputs, list(where), [])
    return [rule.text for rule in keep_patterns(space, cells).rules[len(space.rules) :]]


def test_totals_are_found_beside_other_inputs_and_give_way_to_the_user():
    rng = np.random.default_rng(0)
    shares = [100 * rng.dirichlet([2] * 4, 25), rng.dirichlet([2] * 2, 25)]
    cells = np.hstack([shares[0].round(1), rng.normal(900, 1, (25, 2)), shares[1]])
    first, second = "x0 + x1 + x2 + x3 = 100", "x6 + x7 = 1"
    assert set(patterns_of(cells)) == {first, second}
    assert set(patterns_of(cells, vary={0: (0.0, 300.0)}, where=["x0 + x1 <= 40"])) == {
        first,
        second,
    }
    assert patterns_of(cells, where=["x0 + x1 + x2 + x3 <= 120"]) == [second]
    assert patterns_of(cells, vary={0: 150.0}) == [second]


def test_counts_are_found_by_group_or_as_a_limit():
    rng = np.random.default_rng(0)
    ranks = rng.random((80, 8)).argsort(axis=1)
    used = np.hstack([ranks < 2, rng.random((80, 3)).argsort(axis=1) < 1])
    amounts = rng.uniform(5, 9, used.shape)
    two = f"count({', '.join(f'x{at}' for at in range(8))})"
    assert set(patterns_of(used * amounts)) == {f"{two} = 2", "count(x8, x9, x10) = 1"}
    assert patterns_of(used * amounts, where=[f"{two} <= 4"]) == ["count(x8, x9, x10) = 1"]
    assert patterns_of((ranks < rng.integers(1, 4, (80, 1))) * amounts[:, :8]) == [f"{two} <= 3"]


@pytest.mark.parametrize("n_rows", [6, 12, 40, 300])
def test_honest_tables_have_no_patterns(n_rows):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        sparse = rng.random((n_rows, 6)) * (rng.random((n_rows, 6)) < 0.5)
        levels = rng.integers(3, size=(n_rows, 4))
        cells = np.hstack(
            [levels, sparse, rng.random((n_rows, 5)), rng.normal(99, 0.1, (n_rows, 2))]
        )
        assert patterns_of(np.tile(cells, (3, 1)), categories=[0, 1]) == []
    recipes = np.repeat(rng.random((10, 4)), 3, axis=0)
    assert patterns_of(np.column_stack([recipes, np.tile([3, 7, 28], 10)])) == []


@pytest.mark.filterwarnings("ignore:The rows come in")
def test_a_ligand_keeps_its_own_descriptors():
    rng = np.random.default_rng(0)
    ligands = pl.DataFrame({"ligand": list("ABCDEF"), "cone": rng.random(6), "size": rng.random(6)})
    X = ligands[rng.integers(6, size=30)].with_columns(heat=rng.random(30))
    model = fit(X, X["cone"] - X["size"] + X["heat"])
    rows = suggest(model, maximize="y", random_state=0)
    assert set(rows[ligands.columns].rows()) <= set(ligands.rows())


@pytest.mark.filterwarnings("ignore:The rows (come in|follow)")
def test_real_recipes_keep_their_total_and_their_ingredients(standard_sets):
    folder = Path(standard_sets).parent / "experiments"
    if not folder.exists():
        pytest.skip("the tables of experiments are not here")
    films = mtreg.read_table(folder / "p3ht.csv")
    wide = dict.fromkeys(films.columns[:5], (0.0, 100.0))
    rows = suggest(fit(films[:, :5], films[:, 5]), maximize="y", vary=wide, random_state=0)
    assert_allclose(rows[:, :5].sum_horizontal(), 100)
    shampoo = mtreg.read_table(folder / "shampoo.csv")
    rows = suggest(fit(shampoo[:, 1:19], shampoo[:, 19]), maximize="y", random_state=0)
    surfactants = np.sort(rows[:, :12].to_numpy(), axis=1)
    assert (surfactants[:, :10] == 0).all() and surfactants[:, 10:].min() > 3.9
