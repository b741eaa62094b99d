"""`mtreg score --model` as the check of a model in service."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import run
from scipy.signal import lfilter

import mtreg
from mtreg.evaluation.drift import Reference
from mtreg.evaluation.periods import periods

NOISES = {
    "normal": lambda rng, n: rng.normal(size=(n, 3)),
    "skewed": lambda rng, n: rng.lognormal(size=(n, 3)) - np.exp(0.5),
    "persistent": lambda rng, n: lfilter([1], [1, -0.8], rng.normal(size=(n, 3)), axis=0),
}


def alarms(noise, n_new, change=lambda errors: errors):
    found = []
    for seed in range(100):
        errors = NOISES[noise](np.random.default_rng(seed), 200 + n_new)
        reference = Reference(np.sqrt((errors[:200] ** 2).mean(axis=0)), errors[:200])
        found.append(reference.drifted(change(errors[200:]), np.ones(n_new)).any())
    return np.mean(found)


@pytest.mark.parametrize("n_new", [1, 10, 2000])
@pytest.mark.parametrize("noise", NOISES)
def test_errors_like_those_at_fitting_seldom_raise_an_alarm(noise, n_new):
    assert alarms(noise, n_new) <= 0.03


def test_larger_or_one_sided_errors_do_but_one_wild_cell_does_not():
    assert alarms("normal", 30, lambda errors: 2 * errors) > 0.95
    assert alarms("normal", 30, lambda errors: errors - 1) > 0.95
    assert alarms("normal", 30, lambda errors: errors + 1e6 * np.eye(30, 3)) <= 0.03


def test_periods_follow_the_calendar_or_hold_equal_rows():
    days = np.datetime64("2024-01-15", "ms") + np.arange(100) * np.timedelta64(1, "D")
    sizes = {name: len(rows) for name, rows in periods(days[::-1]).items()}
    assert sizes == {"2024-01": 17, "2024-02": 29, "2024-03": 31, "2024-04": 23}
    assert list(periods(np.arange(30.0))) == ["0 to 9", "10 to 19", "20 to 29"]
    assert list(periods(np.repeat([2022.0, 2021], 50))) == ["2021", "2022"]


@pytest.fixture
def sensor(tmp_path, monkeypatch):
    """300 days to fit on, and 365 more with their model."""
    monkeypatch.chdir(tmp_path)
    a, b, *noise = np.random.default_rng(0).normal(size=(4, 665))
    day = np.datetime64("2023-03-07") + np.arange(665)
    table = pl.DataFrame({"day": day, "a": a, "b": b, "u": 3 * a + noise[0], "v": b + noise[1]})
    table[:300].write_csv("old.csv")
    table[300:].write_csv("new.csv")
    return table[300:], run("fit old.csv --last 2 --time day -m br -o m.mtr --json").json()


def test_the_figures_are_those_of_predict_and_fit(sensor):
    new, fit = sensor
    answer = run("score new.csv --model m.mtr --coverage 0.8 --json").json()
    p = run("predict m.mtr new.csv --coverage 0.8 --flag").frame()
    inside = np.prod([new[t].is_between(p[f"{t}_lower"], p[f"{t}_upper"]) for t in "uv"], axis=0)
    assert answer["inside"] == pytest.approx(inside.mean())
    assert answer["unusual"] == pytest.approx(p["unusual"].mean())
    assert answer["targets"]["v"]["bias"] == pytest.approx((p["v"] - new["v"]).mean())
    assert answer["targets"]["v"]["rmse_at_fitting"] == fit["targets"]["v"]["rmse"]
    assert (answer["drifted"], answer["warnings"], answer["coverage"]) == ([], [], 0.8)
    assert mtreg.load_evaluation("m.mtr").times[0] == np.datetime64("2023-03-07")


def test_drift_in_the_last_month_is_found_by_period(sensor):
    new, _ = sensor
    new.with_columns(pl.col("u") + 2 * (pl.col("day").dt.month() == 12)).write_csv("new.csv")
    pl.read_csv("new.csv").drop("day").write_csv("timeless.csv")
    assert run("score timeless.csv --model m.mtr").err == ""
    outcome = run("score new.csv --model m.mtr --report r.html")
    assert "drift in the last period, 2024-12: 'u' is off by" in outcome.err
    assert outcome.out.count("1 of 2") == 1
    page = Path("r.html").read_text(encoding="utf-8")
    assert "have drifted" in page and "Errors against time" in page


def test_a_model_from_python_is_checked_against_its_own_held_out_errors(sensor):
    new, _ = sensor
    mtreg.save(mtreg.make_model("br").fit(new["a", "b"], new["u", "v"]), "m.mtr")
    new.with_columns(pl.col("v") * 2).write_csv("new.csv")
    answer = run("score new.csv --model m.mtr --json").json()
    assert answer["drifted"] == ["v"]
    assert answer["targets"]["u"]["rmse_at_fitting"] == pytest.approx(1, abs=0.1)


def test_files_of_the_first_release_are_checked_as_far_as_they_allow(tmp_path):
    folder = Path(__file__).parents[1] / "release1"
    table = mtreg.read_table(folder / "plant.csv", na=-200).drop_nulls("a")
    table.with_columns(pl.col("u") + 100).write_csv(tmp_path / "new.csv")
    whole, bare = (
        run("score --json", tmp_path / "new.csv", "--model", folder / name).json()
        for name in ("plant.mtr", "bare-intervals.mtr")
    )
    assert (whole["drifted"], whole["inside"], whole["unusual"]) == (["u"], 0, None)
    assert (bare["drifted"], bare["inside"]) == (None, 0)
    assert np.isnan(mtreg.load_evaluation(folder / "plant.mtr").scores.bias).all()


def test_air_quality_drifts_after_its_first_5000_hours(real_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header, *lines = (real_files / "AirQualityUCI.csv").read_text().splitlines()
    Path("old.csv").write_text("\n".join([header, *lines[:5000]]))
    Path("new.csv").write_text("\n".join([header, *lines[5000:]]))
    fit = "fit old.csv --na -200 -t NOx(GT) -x PT08.S3(NOx) -x PT08.S5(O3) -x T -m br --folds 3"
    assert "--time" in run(fit).err
    assert "--time" not in run(fit, *["--time", "Date", "--time", "Time", "-o", "m.mtr"]).err
    answer = run("score new.csv --model m.mtr --json").json()
    assert "drift" in answer["warnings"][-1]
    assert answer["inside"] < 0.7 and answer["targets"]["NOx(GT)"]["bias"] < -100
