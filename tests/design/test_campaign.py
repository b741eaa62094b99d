"""Campaigns whose right answer is built into the plan or the data."""

from datetime import date
from itertools import product

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.spatial.distance import pdist

from mtreg import DataWarning, InputError, next_runs

SOLVENTS = ["water", "DMAc", "p-xylene"]
SQUARE = {"a": (0, 1), "b": (0, 1)}


def random_plan(rng):
    """Return `vary`, and rules that Python can evaluate as well."""
    step = rng.choice([0, 0.1, 0.5, 2.5])
    parts = {"low": 0, "high": 80} | ({"step": float(step)} if step else {})
    vary = dict.fromkeys("abcde", parts) | {
        "heat": {"low": 40.5, "high": 160, "step": 7},
        "dose": {"low": 1e-6, "high": 1, "log": True},
        "hours": [1, 2, 8],
        "solvent": SOLVENTS,
        "lid": [True, False],
    }
    rules = [
        "a + b + c + d + e == 100",
        f"count(a, b, c, d, e) <= {rng.integers(2, 5)}",
        "1 <= count(c, d)",
        "a * b / hours <= 150",
        "heat <= 100 if solvent == 'water' else heat > 60",
        "e >= 10 if e > 0",
        "a == 0 if lid",
        "dose * heat**2 < 30",
        "solvent != 'DMAc' or hours < 8",
    ]
    return vary, [rule for rule in rules if rng.random() < 0.7]


def holds(rule, row):
    rule = rule.replace("a + b + c + d + e == 100", "abs(a + b + c + d + e - 100) <= 1e-9")
    rule = rule.replace("<= 150", "<= 150 + 1e-9")
    rule += " else True" if " if " in rule and " else " not in rule else ""
    return eval(rule, {"count": lambda *values: np.count_nonzero(values)}, row)


def is_allowed(value, wanted):
    if isinstance(wanted, list):
        return value in wanted
    steps = (value - wanted["low"]) / wanted.get("step", np.inf)
    return wanted["low"] <= value <= wanted["high"] and abs(steps - round(steps)) < 1e-9


@pytest.mark.parametrize("seed", range(6))
def test_every_row_meets_every_rule_of_a_random_plan(seed):
    rng = np.random.default_rng(seed)
    vary, where = random_plan(rng)
    plan = {"vary": vary, "where": where, "maximize": "y", "random_state": seed}
    first = next_runs(None, n=8, **plan)
    runs = first.with_columns(y=pl.col("a") - pl.col("heat") / 3 + pl.col("dose").log())
    second = next_runs(runs, n=2, **plan)

    rows = pl.concat([first[list(vary)], second[list(vary)]])
    assert rows.n_unique() == 10 and second["y_predicted"].is_not_null().all()
    for row in rows.iter_rows(named=True):
        assert all(holds(rule, row) for rule in where), row
        assert all(is_allowed(row[name], wanted) for name, wanted in vary.items()), row
    if seed < 2:
        assert_frame_equal(first, next_runs(None, n=8, **plan))
        assert_frame_equal(second, next_runs(runs, n=2, **plan))


def test_twelve_first_runs_use_every_level():
    parts = [f"p{at}" for at in range(14)]
    vary = dict.fromkeys(parts, {"low": 0, "high": 60, "step": 0.5})  # noqa: RUF024
    vary |= {name: [f"{name}{at}" for at in range(12)] for name in ("A", "B", "C")}
    vary |= {"D": list("vwxyz"), "heat": (20, 90), "dose": {"low": 1e-6, "high": 1, "log": True}}
    where = [f"{' + '.join(parts)} = 100", f"count({', '.join(parts)}) <= 4"]
    rows = next_runs(None, vary=vary, where=where, maximize="y", n=12, random_state=0)
    assert rows.columns == [*vary, "y"] and rows["y"].is_null().all()
    assert [rows[name].n_unique() for name in "ABCD"] == [12, 12, 12, 5]
    assert (rows[parts].to_numpy() > 0).any(axis=0).all()
    assert 3 <= (rows["dose"] < 1e-3).sum() <= 9


def test_a_first_design_is_more_spread_than_any_of_many_random_ones():
    rows = next_runs(None, vary=SQUARE, maximize="y", n=10, random_state=0)
    random = np.random.default_rng(0).random((200, 10, 2))
    assert pdist(rows["a", "b"].to_numpy()).min() > max(pdist(each).min() for each in random)


def test_rows_pasted_under_the_runs_are_under_way():
    plan = {"vary": {"x": {"low": 0, "high": 11, "step": 1}}, "maximize": "y", "random_state": 0}
    runs = next_runs(None, n=3, **plan)
    runs = pl.concat([runs, next_runs(runs, n=3, **plan)]).with_columns(y=-((pl.col("x") - 4) ** 2))
    for _ in range(2):
        runs = pl.concat([runs, next_runs(runs, n=3, **plan)], how="diagonal_relaxed")
    assert sorted(runs["x"]) == list(range(12)) and runs["y_predicted"].null_count() == 6
    with pytest.raises(InputError, match="has been made or is under way"):
        next_runs(runs, **plan)


def test_the_search_learns_where_runs_fail():
    def made(rows):
        total = pl.col("a") + pl.col("b")
        result = pl.when(total > 1.5).then(pl.lit("Failed")).otherwise(total.cast(pl.String))
        return rows.select("a", "b", y=result)

    plan = {"vary": SQUARE, "maximize": "y", "random_state": 0}
    runs = made(next_runs(None, n=10, **plan))
    for _ in range(3):
        runs = pl.concat([runs, made(next_runs(runs, n=3, **plan))])
    totals = (runs["a"] + runs["b"])[10:]
    assert (totals > 1.5).sum() <= 4 and totals.filter(totals <= 1.5).max() > 1.4


def test_descriptors_lead_to_a_solvent_that_was_never_tried():
    polarity = dict(zip("ABCDEFGH", [0.1, 0.2, 0.4, 0.5, 0.7, 0.0, 1.0, 0.3], strict=True))
    table = pl.DataFrame({"name": list(polarity), "polarity": list(polarity.values()), "note": "x"})
    runs = pl.DataFrame(list(product("ABCDE", [0, 1])), ["solvent", "heat"], orient="row")
    runs = runs.with_columns(y=10 * pl.col("solvent").replace_strict(polarity) + pl.col("heat"))
    vary = {"solvent": list(polarity), "heat": [0, 1]}
    rows = next_runs(runs, vary=vary, descriptors={"solvent": table}, maximize="y", n=1)
    assert rows["solvent", "heat"].row(0) == ("G", 1) and rows["y_predicted"][0] > 8


def test_pass_fail_grades_and_a_value_to_match():
    rng = np.random.default_rng(0)
    a, b, c = rng.random((3, 50))
    grades = np.array(["thin", "right", "thick"])[np.digitize(b, [0.35, 0.65])]
    runs = pl.DataFrame({"a": a, "b": b, "c": c, "stable": np.where(a < 0.5, "pass", "fail")})
    runs = runs.with_columns(
        feel=pl.Series(np.where(a < 0.5, grades, None).tolist()), ph=4 + 4 * pl.col("c")
    )
    rows = next_runs(
        runs,
        vary=SQUARE | {"c": (0, 1)},
        spec={"stable": True, "feel": "right"},
        levels={"feel": ["thin", "right", "thick"]},
        match={"ph": 5.5},
        explore=False,
        n=2,
        random_state=0,
    )
    assert rows.columns[:6] == ["a", "b", "c", "ph", "stable", "feel"]
    assert rows["a"].max() < 0.5 and rows["b"].is_between(0.35, 0.65).all()
    assert (rows["c"] - 0.375).abs().max() < 0.02 and rows["p_pass"].min() > 0.5


def test_candidates_bring_a_cost_that_the_runs_need_not_have():
    table = pl.DataFrame({"ID": range(100, 140), "x": np.linspace(0, 1, 40)})
    table = table.with_columns(cost=1 + 9.0 * (pl.col("ID") % 2))
    plan = {"candidates": table, "spec": {"y": (0.5, None)}, "minimize": "cost", "random_state": 0}
    first = next_runs(None, n=6, **plan)
    assert first.columns == ["ID", "x", "cost", "y"]
    rows = next_runs(first.select("x", y="x"), n=2, explore=False, **plan)
    assert rows["cost"].to_list() == [1, 1] and rows["x"].min() > 0.5
    assert not set(rows["ID"]) & set(first["ID"])


def test_every_kind_of_input_keeps_its_type():
    vary = {
        "n": [1, 2],
        "lid": [True, False],
        "day": (date(2025, 1, 1), date(2025, 1, 9)),
        "p": 0.5,
    }
    rows = next_runs(None, vary=vary, spec={"ok": True}, n=4, random_state=0)
    assert rows.dtypes == [pl.Int64, pl.Boolean, pl.Date, pl.Float64, pl.Boolean]
    later = next_runs(rows.to_pandas(), vary=vary, spec={"ok": True}, n=32, random_state=0)
    assert pl.concat([rows, later]).n_unique() == 36


def test_a_level_that_is_no_longer_offered_is_learned_from_but_not_proposed():
    runs = {"kind": [*"AAABBC"], "x": [0, 1, 2, 0, 2, 1], "y": [0, 1, 2, 1, 3, 9]}
    with pytest.warns(DataWarning, match="'C' for 'kind', which the plan does not offer"):
        rows = next_runs(runs, vary={"kind": ["A", "B"], "x": (0, 2)}, maximize="y", n=3)
    assert set(rows["kind"]) <= {"A", "B"}


RUNS = {"a": [0.1, 0.2], "b": [0.3, 0.4], "y": [1.0, 2.0]}
STEPS = dict.fromkeys("abc", {"low": 0, "high": 40, "step": 3})  # noqa: RUF024


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ({"vary": None}, "under vary, or candidates"),
        ({"maximize": None}, "Say what you want"),
        ({"vary": {"a": {"low": 0}}}, "vary must give 'a' both"),
        ({"vary": {"a": {"low": 0, "high": 1, "stpe": 1}}}, "key 'stpe'. Did you mean 'step'"),
        ({"vary": {"a": {"low": 0, "high": 1, "step": 0}}}, "gives 'a' the step 0"),
        ({"vary": {"a": {"low": 0, "high": 1, "log": True}}}, "'a' a log range from 0"),
        ({"vary": {"a": {"low": "x", "high": 1}}}, "'a' the value 'x'"),
        ({"vary": {"a": "0:10"}}, "Write a range as"),
        ({"vary": {"a": []}}, "vary gives 'a'"),
        ({"where": "a + c = 1"}, "In where: .* no column 'c'"),
        ({"where": "a + y <= 1"}, "'y', which is a target"),
        ({"minimize": "2*a + bb"}, "In minimize: .* no column 'bb'"),
        ({"spec": {"a": (0, 1)}}, "In spec: 'a' is known before a run"),
        ({"spec": {"y": (2, 1)}}, "limits of 'y'"),
        ({"match": {"z": "thick"}}, "match gives 'z'"),
        ({"tolerance": {"y": 1}}, "tolerance names 'y', which is a target"),
        ({"levels": {"z": ["x", "y"]}}, "In levels: No goal uses 'z'"),
        ({"descriptors": {"c": {"c": [1]}}}, "In descriptors: There is no column 'c'"),
        ({"vary": {"a": ["x", "z"]}, "descriptors": {"a": {"a": ["x"], "d": [1]}}}, "lacks 'z'"),
        (
            {"vary": STEPS, "where": "a + b + c = 100"},
            "'a . b . c = 100' with whole numbers, steps",
        ),
        ({"vary": STEPS, "where": ["a + b + c = 90", "a < 30", "count(a, b, c) <= 2"]}, "0', 'cou"),
        ({"where": ["a < 0.9", "a * b > 2"]}, r"No row can meet 'a \* b > 2', as far as"),
        (
            {"runs": RUNS, "maximize": "yy"},
            "In the runs: There is no column 'yy'. Did you mean 'y'",
        ),
        ({"runs": RUNS | {"y": ["1", "lost"]}}, "'y' is 'lost' on row 2"),
        ({"runs": RUNS | {"y_lower": 0.5, "unusual": False}}, "holds predictions"),
    ],
)
def test_a_fault_names_its_key_and_its_cause(plan, cause):
    with pytest.raises(InputError, match=cause):
        next_runs(**{"runs": None, "vary": SQUARE, "maximize": "y"} | plan)
