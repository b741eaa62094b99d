"""`mtreg fit` and `mtreg predict` on files that they never hold whole."""

import numpy as np
import polars as pl
import pytest
from command_line import refusal, run
from large_tables import INPUTS, METHOD, N_ROWS, TARGETS, error_of

import mtreg
from mtreg.cli import training
from mtreg.cli.reading import load_table
from mtreg.io import streaming
from mtreg.io.files import parquet
from mtreg.io.large import parts as sampling
from mtreg.storage.model_file import ModelFile

FIT = f"fit -t ph -t yield -m {METHOD} --json"


@pytest.fixture(autouse=True)
def every_file_is_large(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(streaming, "LEAST_BYTES_TO_STREAM", 0)
    monkeypatch.setattr(streaming, "_PART_CELLS", 150_000)
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 110_000)
    monkeypatch.setattr(training, "load_table", lambda *_, **__: pytest.fail("read whole"))


def test_a_streamed_fit_is_as_good_as_one_in_memory(table, error_in_memory):
    table.write_csv("long.csv")
    result = run(FIT, "long.csv", "-o", "long.mtr", "--coverage", 0.9).json()
    assert (result["rows"], result["inputs"]) == (N_ROWS, INPUTS)
    assert result["folds"] == "one shuffled hold-out of 20,000 rows, in a sample of 100,000"
    assert result["overall"]["rrmse"] == pytest.approx(error_in_memory, rel=0.03)

    saved = ModelFile.read("long.mtr")
    assert error_of(saved.model) == pytest.approx(error_in_memory, rel=0.01)
    evaluation = saved.evaluation
    np.testing.assert_array_equal(evaluation.truth, table[TARGETS].to_numpy()[evaluation.rows])
    np.testing.assert_array_equal(evaluation.lines, evaluation.rows + 2)


def test_the_format_changes_nothing(table):
    table.write_csv("long.csv")
    table.write_parquet("long.parquet", row_group_size=17_000)
    predictions = []
    for name in ("long.csv", "long.parquet"):
        run(FIT, name, "--folds", 0, "-o", "long.mtr")
        predictions.append(mtreg.load("long.mtr").predict(table[::100]))
    np.testing.assert_array_equal(*predictions)


def test_rows_outside_the_sample_are_learned_from(table):
    """Weighted residuals sum to zero over just the rows that a ridge model was fitted to."""
    weights = np.random.default_rng(0).integers(0, 10, N_ROWS)
    table.with_columns(w=weights).write_parquet("long.parquet")
    run("fit long.parquet -t ph -t yield -m tsf:n_centers=40 --weight w --folds 0 -o long.mtr")
    residuals = table[TARGETS].to_numpy() - mtreg.load("long.mtr").predict(table)
    assert np.abs(weights @ np.nan_to_num(residuals) / weights.sum()).max() < 2e-5


@pytest.mark.parametrize("flag", ["--group", "--time"])
def test_held_out_groups_and_times_stay_unseen(flag):
    """y is a level that each day has to itself, so only the day's own rows could tell it."""
    rng = np.random.default_rng(0)
    day = np.arange(N_ROWS) * 50 // N_ROWS
    inputs = rng.normal(size=(50, 12))[day] + rng.normal(0, 0.01, (N_ROWS, 12))
    days = pl.DataFrame(inputs).with_columns(
        day=pl.Series(day).cast(pl.Date).cast(pl.String), y=rng.normal(size=50)[day]
    )
    days.write_parquet("days.parquet")
    fit = "fit days.parquet -t y -m fca:n_centers=60 --json"
    assert run(fit, flag, "day").json()["overall"]["rrmse"] > 0.7
    assert run(fit, "--drop", "day").json()["overall"]["rrmse"] < 0.1


def test_a_file_that_the_sample_holds_whole(table):
    short = table[::500]
    short.write_csv("short.csv")
    result = run(FIT, "short.csv").json()
    model = mtreg.make_model("fca", n_centers=40, random_state=0)
    expected = mtreg.evaluate(model, short[INPUTS], short[TARGETS])
    assert (result["rows"], result["folds"]) == (short.height, expected.scheme)
    assert result["overall"]["rrmse"] == pytest.approx(expected.rrmse)


@pytest.mark.parametrize(
    ("column", "cell", "flags", "message"),
    [
        ("ph", "seven", "", "'seven' on line 120002"),
        ("ph", "inf", "", "'ph'"),
        ("b", "inf", "", "'b'"),
        ("a", None, "--time a", "empty on line 120002"),
        ("a", "-1", "--weight a", "negative"),
    ],
)
def test_a_fault_late_in_the_file_is_refused(table, column, cell, flags, message):
    cells = table[column].abs().cast(pl.String).scatter(120_000, cell)
    table.with_columns(cells).write_csv("faulty.csv")
    assert message in refusal(f"{FIT} faulty.csv --folds 0 {flags}")


def test_a_file_that_grows_between_passes_is_refused(table, monkeypatch):
    table.write_parquet("long.parquet")

    def grow(*_, **__):
        pl.concat([table, table[:5]]).write_parquet("long.parquet")
        return []

    monkeypatch.setattr(training, "data_warnings", grow)
    assert "changed while it was being read" in refusal(FIT, "long.parquet")


@pytest.mark.parametrize(("method", "suffix"), [("fca", "csv"), ("pct", "parquet")])
def test_streamed_predictions_equal_those_in_memory(table, method, suffix):
    model = mtreg.make_model(method, random_state=0).fit(
        table[::999, INPUTS], table[::999, TARGETS]
    )
    mtreg.save(model, "short.mtr")
    getattr(table, f"write_{suffix}")(f"long.{suffix}")
    run(f"predict short.mtr long.{suffix} --keep line -o predictions.{suffix}")
    written = mtreg.read_table(f"predictions.{suffix}")
    assert written["line"].equals(table["line"])
    np.testing.assert_allclose(written[TARGETS].to_numpy(), model.predict(table), rtol=1e-9)


def test_auto_streams_and_keeps_a_pass_fail_target_and_a_transform(table, monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_ROWS", 3000)
    monkeypatch.setattr(sampling, "_LEAST_CELLS_PER_TARGET", 1000)
    table = table[::4].with_columns(
        mass=pl.col("ph").exp(),
        stable=pl.when(pl.col("ph") > 7.5).then(pl.lit("pass")).otherwise(pl.lit("fail")),
    )
    table.drop(TARGETS).write_parquet("long.parquet")
    fit = "fit long.parquet -t mass -t stable --transform mass=log -m auto:effort=0.25"
    assert "in a sample of 3,000" in run(fit, "--json", "-o", "long.mtr").json()["folds"]
    model = mtreg.load("long.mtr")
    draws = model.predict_distribution(table[::50, INPUTS]).sample(50, random_state=0)
    assert set(np.unique(draws[..., 1])) == {0, 1}
    assert draws[..., 0].mean() == pytest.approx(table[::50, "mass"].mean(), rel=0.05)


def test_a_large_file_with_detection_limits_is_read_whole(table, monkeypatch):
    monkeypatch.setattr(training, "load_table", load_table)
    short = table[::500]
    short.with_columns(short["ph"].cast(pl.String).scatter(3, "<6.5")).write_csv("short.csv")
    assert run(FIT, "short.csv").json()["rows"] == short.height
