from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import refusal, run
from numpy.testing import assert_allclose
from processes import NOISE, process

import mtreg
from mtreg.cli import saved
from mtreg.io.lab import rows_at

FIT = "fit past.csv --lab lab.csv --time when -m br --folds 2"


@pytest.fixture(autouse=True)
def log():
    """A row a minute, and a sample 20 seconds after every fifth. From row 400 on, u is 1 higher."""
    t, X, Y = process(700)
    when = np.datetime64("2025-03-01", "us") + 60_000_000 * t.astype(int)
    log = pl.DataFrame({"when": when, "a": X[:, 0], "b": X[:, 1], "c": X[:, 2]})
    lab = pl.DataFrame({"taken": when + 20_000_000, "u": Y[:, 0] + (t >= 400), "v": Y[:, 1]})
    lab = lab.gather_every(5).with_columns(by=pl.lit("day shift"))
    log[:400].write_csv("past.csv")
    log[400:550].write_csv("monday.csv")
    log[550:].write_csv("tuesday.csv")
    lab[:80].reverse().write_csv("lab.csv", separator=";", decimal_comma=True)
    lab[:110].write_csv("results.csv")
    return log.with_columns(u=Y[:, 0] + (t >= 400), v=Y[:, 1])


@pytest.fixture
def sensor():
    return run(FIT, "--history", "-o", "m.mtr", "--json").json()


def test_a_sample_takes_the_last_row_before_it_unless_that_is_stale():
    log = np.array([3.0, 0, 1, 2, 4, 50, 51])
    samples = np.array([-1, 0, 2.9, 6, 20, 51.5, 52])
    assert rows_at(samples, log).tolist() == [-1, 1, 3, 4, -1, 6, -1]


def test_from_a_log_and_a_lab_file_to_a_model_that_stays_right(sensor, log):
    assert (sensor["inputs"], list(sensor["targets"])) == (["a", "b", "c"], ["u", "v"])
    assert sensor["delays"]["a"] == run("explain m.mtr --json").json()["delays"]["a"] == 420
    update = "update m.mtr monday.csv --lab results.csv -o m.mtr --json"
    answer = run(update).json()
    assert (answer["new_results"], answer["warnings"]) == (60, [])
    assert answer["targets"]["u"]["correction"] == pytest.approx(1, abs=NOISE)
    predicted = run("predict m.mtr tuesday.csv").frame()
    assert (predicted["u"] - log[550:]["u"]).abs().mean() < 2 * NOISE
    assert_allclose(predicted, mtreg.load("m.mtr").predict(log[550:]))
    assert run(update).json()["new_results"] == 0
    assert_allclose(run("predict m.mtr tuesday.csv").frame(), predicted)


def test_results_may_come_after_their_rows_in_a_file_of_their_own(sensor):
    run("update m.mtr monday.csv --lab results.csv -o together.mtr")
    run("update m.mtr monday.csv -o apart.mtr")
    run("update apart.mtr results.csv -o apart.mtr")
    first, second = (run(f"predict {name}.mtr tuesday.csv --std") for name in ("together", "apart"))
    assert_allclose(first.frame(), second.frame())


def test_a_replay_shows_what_updates_would_have_given(sensor, log):
    log[400:500].write_csv("service.csv")
    plain = run("score service.csv --model m.mtr --json").json()
    answer = run("score service.csv --model m.mtr --replay 3min --json").json()
    assert answer["replay"]["without_updates"]["targets"]["u"]["rmse"] == pytest.approx(
        plain["targets"]["u"]["rmse"]
    )
    assert answer["targets"]["u"]["rmse"] < 0.3 < 0.9 < plain["targets"]["u"]["rmse"]
    assert (
        "update 30 min after"
        in run("score monday.csv --lab results.csv --model m.mtr --replay 30").out
    )


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_streamed_log_is_predicted_as_a_whole_one(sensor, log, monkeypatch, is_reversed):
    (log[400:].reverse() if is_reversed else log[400:]).write_csv("long.csv")
    whole, original = run("predict m.mtr long.csv").frame(), saved.read_batches

    def in_small_batches(*args, **options):
        for batch in original(*args, **options):
            yield from (batch[start : start + 23] for start in range(0, batch.frame.height, 23))

    monkeypatch.setattr(saved, "read_batches", in_small_batches)
    assert_allclose(run("predict m.mtr long.csv").frame(), whole)


def test_fit_says_when_history_would_help_and_only_then(log):
    assert "Give --history." in run(FIT).err
    log.with_columns(u=pl.col("a") + np.random.default_rng(0).normal(size=700)).write_csv("now.csv")
    assert run("fit now.csv -t u --drop v --time when -m br --folds 2").err == ""


def test_a_table_without_the_time_is_named_as_a_steady_state(sensor, log):
    log.rename({"when": "clock"}).write_csv("other.csv")
    assert "steady state" in run("predict m.mtr other.csv").err
    assert "steady state" not in run("predict m.mtr other.csv --time clock").err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit plant.csv -t ph --history", "Add --time COL"),
        ("fit past.csv --lab lab.csv", "Add --time COL"),
        ("fit tuesday.csv --lab lab.csv --time when", "same clock"),
        ("fit past.csv --lab plant.csv --time when", "no column 'when'"),
        ("update m.mtr monday.csv --lab tuesday.csv -o m.mtr", "has no results for 'u', 'v'"),
        ("update m.mtr monday.csv -o monday.csv", "monday.csv"),
        ("score monday.csv --lab results.csv --model m.mtr --replay soon", "length of time"),
        ("score plant.csv --model plant.mtr --replay 3", "needs the time"),
    ],
)
def test_a_fault_is_named_and_changes_no_model(sensor, line, words):
    before = Path("m.mtr").read_bytes()
    assert words in refusal(line)
    assert Path("m.mtr").read_bytes() == before


def test_a_word_among_a_labs_results_is_named_and_does_not_drop_its_column():
    lab = mtreg.read_table("lab.csv")
    lab.with_columns(lab["u"].cast(pl.String).scatter(3, "PENDING")).write_csv("lab.csv")
    assert "PENDING" in refusal(FIT)


def test_few_results_get_few_folds_so_that_each_can_find_the_history():
    answer = run("fit past.csv --lab lab.csv --time when -m br --history --json").json()
    assert answer["folds"] == "2 time-ordered folds"
    assert "check the data" not in " ".join(answer["warnings"]).lower()


def test_an_update_names_an_input_that_is_wholly_empty(sensor, log):
    log[400:550].with_columns(a=None).write_csv("monday.csv")
    assert "'a' is empty in all 150 rows" in run("update m.mtr monday.csv -o m.mtr").err
