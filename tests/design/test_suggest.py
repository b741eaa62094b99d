"""Suggestions whose right answer is built into the data."""

import subprocess
import sys
from datetime import date, timedelta

import moocore
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from quiet import ignoring_warnings
from scipy.spatial.distance import pdist
from scipy.stats import norm

import mtreg
from mtreg import DataWarning, InputError, suggest

SPEC = {"strength": (20, None), "flow": (10, None)}
COST = "3*cement + ash"


def test_the_cheapest_mix_is_that_of_the_linear_programme(model, mixes):
    rows = suggest(model, spec=SPEC, minimize=[COST], random_state=0)
    targets = [name + end for name in ("strength", "flow") for end in ("", "_lower", "_upper")]
    assert rows.columns == [*mixes[0].columns, *targets, COST, "p_pass", "unusual"]
    ash = mixes[0]["ash"].max()
    least = 3 * (20 - 5 - ash) / 2 + ash
    assert least < rows[COST][0] < least + 1.2  # a margin for noise costs a little
    assert rows["kiln"][0] == "B" and rows[COST].is_sorted() and rows["days"].dtype == pl.Int64
    assert rows["p_pass"].min() >= 0.8 and not rows["unusual"].any()
    assert_allclose(rows[COST], 3 * rows["cement"] + rows["ash"])
    prediction = model.predict_distribution(rows)
    assert_allclose(rows["strength", "flow"], prediction.mean)
    assert_allclose(rows["p_pass"], prediction.probability(SPEC))


def test_rows_differ_and_a_seed_repeats_them(model):
    first, again = (suggest(model, spec=SPEC, random_state=1) for _ in range(2))
    assert_frame_equal(first, again)
    assert first["p_pass"].is_sorted(descending=True)
    steps = first["cement", "ash", "water", "days"].to_numpy() / [10, 10, 10, 27]
    assert pdist(np.column_stack([steps, first["kiln"].to_dummies()])).min() > 0.2


def test_two_objectives_give_a_spread_of_the_front(model):
    rows = suggest(model, maximize=["strength", "flow"], vary={"ash": 5}, random_state=0)
    assert moocore.is_nondominated(rows["strength", "flow"].to_numpy(), maximise=True).all()
    assert (rows["kiln"] == "B").all() and (rows["water"] - 6).abs().max() < 1.2
    assert np.ptp(rows["cement"].to_numpy()) > 5


def test_a_hopeless_spec_names_the_limit_that_binds(model):
    with pytest.warns(DataWarning, match="No row that was found .* binds is 'flow', at least 30"):
        rows = suggest(model, spec={"strength": (5, None), "flow": (30, None)}, random_state=0)
    assert rows["flow"][0] > 18.5 and rows["p_pass"].max() < 0.05


# Log-normal: the larger a value, the larger its spread.
DOSES = np.array([0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 1.0])
LOGS = np.random.default_rng(0).normal(3 * DOSES, 0.1)


def growth(y, transform):
    model = mtreg.make_model("gp", transforms={"y": transform}, length_scale=0.15, amplitude=2)
    with ignoring_warnings():
        return model.fit({"x": DOSES}, {"y": y})


def test_the_nearest_row_is_not_the_least_certain():
    with pytest.warns(DataWarning, match="No row that was found"):
        rows = suggest(growth(np.exp(LOGS), "log"), spec={"y": (None, -1)}, n=1, random_state=0)
    assert rows["x"][0] < 0.4


@pytest.mark.parametrize("top", [np.inf, 2])
def test_a_transformed_target_is_explored_as_its_logarithm_would_be(top, monkeypatch):
    # A doubtful fit is drawn to its target's mean, which differs between the two scales.
    monkeypatch.setattr("mtreg.targets.skill._MOST_ROWS", 0)
    model, of_logs = growth(np.exp(LOGS), "log"), growth(LOGS, "none")
    # The log of a mean lies above the mean of the logs.
    shift = (np.log(model.predict({"x": 0.5})) - of_logs.predict({"x": 0.5})).item()
    ask = {"minimize": "y", "vary": {"x": (0.0, 1.5)}, "explore": True, "n": 1, "random_state": 0}
    expected = suggest(of_logs, spec={"y": (None, np.log(top) - shift)}, **ask)["x"]
    assert_allclose(suggest(model, spec={"y": (0, top)}, **ask)["x"], expected, atol=0.01)


def test_no_experiment_is_much_dearer_than_the_best_guess(model):
    best = suggest(model, spec=SPEC, minimize=COST, n=1, random_state=0)[COST][0]
    assert (
        suggest(model, spec=SPEC, minimize=COST, explore=True, random_state=0)[COST].max()
        < best + 1
    )


def test_a_sure_model_does_not_ask_for_its_best_row_again():
    X = np.random.default_rng(0).random((30, 3))
    model = mtreg.make_model("gp").fit(X, {"y": X @ [1, 2, 3], "flat": np.zeros(30)})
    rows = suggest(model, maximize=["y", "flat"], explore=True, n=3, random_state=0)
    assert rows["y"][0] > 5.7 and pdist(rows[:, :3].to_numpy()).min() > 0.1


def test_a_total_that_the_data_keep_is_kept_unasked():
    shares = np.random.default_rng(0).dirichlet([3, 3, 3], 60) * 100
    X = pl.DataFrame(shares, ["a", "b", "c"], orient="row")
    model = mtreg.make_model("br").fit(X, pl.DataFrame({"y": shares[:, 0] - shares[:, 1] / 9}))
    rows = suggest(model, maximize="y", minimize="a + b + c", random_state=0)
    assert_allclose(rows["a + b + c"], 100)  # the ranges alone would allow 20
    assert not rows["unusual"].any()


def test_vary_may_leave_the_data(model):
    rows = suggest(model, maximize="strength", vary={"cement": (0, 40)}, n=2, random_state=0)
    assert rows["cement"][0] > 15 and rows["unusual"][0]


@pytest.mark.parametrize("method", ["auto", "pct"])
def test_other_methods_with_gaps_from_a_file(mixes, method, tmp_path):
    X, Y = mixes
    gappy = Y.with_columns(pl.when(pl.int_range(60) % 4 > 0).then("flow"))
    mtreg.save(mtreg.make_model(method, random_state=0).fit(X, gappy), tmp_path / "m.mtr")
    rows = suggest(mtreg.load(tmp_path / "m.mtr"), maximize="strength", n=1, random_state=0)
    assert rows["cement"][0] > 6


def test_every_kind_of_input():
    rng = np.random.default_rng(0)
    days = [date(2024, 1, 1) + timedelta(days=int(day)) for day in rng.integers(60, size=40)]
    X = pl.DataFrame({"day": days, "lid": rng.random(40) < 0.5, "oven": rng.choice([2, 7], 40)})
    X = X.with_columns(heat=rng.integers(20, size=40))
    model = mtreg.make_model("br", categories="oven").fit(
        X, X.select(y=pl.col("heat") + 9 * pl.col("lid"))
    )
    vary = {"day": ("2024-02-01", date(2024, 2, 3)), "oven": 7, "heat": {"low": 0, "high": 9.5}}
    row = suggest(model, maximize="y", vary=vary, n=1, random_state=0)
    assert row["day"][0] in [date(2024, 2, day) for day in (1, 2, 3)]
    assert row["lid", "oven", "heat"].row(0) == (True, 7, 9.5)


def test_candidates_are_filtered_and_keep_their_own_columns(model, mixes):
    table = pl.DataFrame(
        {
            "lot": ["thin", "good", "dear", "too old", "twin", "no cost"],
            "cement": [1.0, 4.0, 7.0, 3.8, 4.0, None],
            "ash": 8.0,
            "water": 6.0,
            "kiln": "B",
            "days": [7, 7, 7.5, 25, 7, 7],
        },
        strict=False,
    )
    table = pl.concat([table, mixes[0]], how="diagonal_relaxed")
    with pytest.warns(DataWarning) as caught:
        rows = suggest(model, spec=SPEC, minimize=COST, where="days < 25", candidates=table)
    assert rows["lot"].to_list() == ["good", "dear", "thin"]
    assert [warning.message.kind for warning in caught] == ["empty input", "few rows", "spec"]


@pytest.fixture(scope="module")
def wave():
    """Measured densely below 4 and once at 10. The true peak is near 7."""
    x = np.append(np.linspace(0, 4, 14), 10)
    y = np.sin(x + 0.9) * (1 + x / 10)
    with ignoring_warnings():
        return mtreg.make_model("gp", length_scale=1.5).fit({"x": x}, {"y": y})


def test_exploring_goes_where_the_expected_improvement_is_greatest(wave):
    grid = np.linspace(0, 10, 1001)
    prediction = wave.predict_distribution({"x": grid})
    mean, std = prediction.mean[:, 0], prediction.model_std[:, 0]
    margin = mean - mean[grid <= 4].max()
    gains = margin * norm.cdf(margin / std) + std * norm.pdf(margin / std)
    ask = {"maximize": "y", "vary": {"x": (0.0, 10.0)}, "explore": True, "random_state": 0}
    batch = suggest(wave, n=3, **ask)
    assert np.interp(batch["x"][0], grid, gains) > 0.95 * gains.max()
    assert pdist(batch[["x"]].to_numpy()).min() > 0.2
    assert abs(suggest(wave, n=1, pending=batch[:1], **ask)["x"][0] - batch["x"][0]) > 0.2
    assert suggest(wave, maximize="y", n=1, random_state=0)["x"][0] < 1


def test_exploring_for_a_spec_or_for_nothing(wave):
    table = {"x": [0.5, 2.1, 7.0, 7.01, 8.5]}
    rare = suggest(wave, spec={"y": (1.5, None)}, candidates=table, explore=True, n=1)
    assert rare["x"][0] in (7.0, 7.01)
    rows = suggest(wave, candidates=table, explore=True, n=2, random_state=0)
    assert_array_equal(rows["x"].round(1), [7.0, 8.5])


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"spec": None}, "Say what you want"),
        ({"spec": {"strenght": (1, 2)}}, "Did you mean 'strength'"),
        ({"maximize": "strenght"}, "Did you mean 'strength'"),
        ({"maximize": "flow", "minimize": "Flow"}, "given twice"),
        ({"maximize": "flow + strength"}, "Give each target alone"),
        ({"maximize": "kiln"}, "not a number"),
        ({"maximize": [3]}, "a list of texts"),
        ({"vary": {"watr": 3}}, "Did you mean 'water'"),
        ({"vary": {"flow": 3}}, "is a target"),
        ({"vary": {"kiln": ["A", "D"]}}, "no category 'D'"),
        ({"vary": {"water": (5, 2)}}, "runs backwards"),
        ({"vary": {"water": (0, np.inf)}}, "takes a number"),
        ({"vary": {"water": []}}, "Give a range"),
        ({"where": "cement + ash = 50"}, "misses it by 30"),
        ({"where": "2*days = 7"}, "with whole numbers"),
        ({"where": ["ash > water", "ash <= 9", "water >= ash"]}, "'ash > water', 'water >= ash' t"),
        ({"where": "ash > 99", "candidates": "training"}, "60 fail 'ash > 99'"),
        ({"candidates": "training"}, "is a training row"),
        ({"n": 101}, "the limit is 100"),
        ({"where": ["ash > 1"] * 51}, "the limit is 50"),
        ({"confidence": 80}, "confidence must be"),
    ],
)
def test_a_fault_gets_one_message(model, mixes, question, cause):
    if "candidates" in question:
        question = question | {"candidates": mixes[0]}
    with pytest.raises(InputError, match=cause):
        suggest(model, **{"spec": SPEC} | question)


def test_it_runs_without_scikit_learn():
    code = "import sys, mtreg.design.suggestions; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
