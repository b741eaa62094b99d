"""Columns that are not what their type suggests: marks, local times, counters and spectra."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_line import run
from numpy.testing import assert_allclose

import mtreg
from mtreg import make_model


@pytest.mark.parametrize("mark", [1, 2.5, True])
def test_a_column_of_one_value_or_nothing_has_its_effect(mark):
    rng = np.random.default_rng(0)
    x, is_marked = rng.random(100), rng.random(100) < 0.37
    X = pl.DataFrame({"x": x, "coated": [mark if each else None for each in is_marked]})
    model = make_model("br").fit(X, x + 10 * is_marked + rng.normal(0, 0.1, 100))
    p = model.predict_distribution(pl.DataFrame({"x": [0.5, 0.5], "coated": [mark, None]}))
    assert_allclose(p.mean, [10.5, 0.5], atol=0.1)
    assert p.std.max() < 0.15


def test_a_constant_that_was_once_not_written_down_stays_a_number():
    X = pl.DataFrame({"x": np.linspace(0, 1, 50), "bar": [None, *[5.0] * 49]})
    assert make_model("br").fit(X, np.arange(50)).encoding_.kinds == ["number", "number"]


def hourly_load(zone):
    """A load that follows the clock in Berlin. The clocks change after the first 1,400 hours."""
    start = datetime(2024, 2, 1)
    moments = pl.datetime_range(start, start + timedelta(days=80), "1h", eager=True)
    moments = moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    hours = moments.dt.convert_time_zone("Europe/Berlin").dt.hour().to_numpy()
    noise = np.random.default_rng(0).normal(0, 0.3, len(hours))
    return pl.DataFrame({"when": moments}), 15 * np.sin(2 * np.pi * hours / 24) + noise


@pytest.mark.filterwarnings("ignore::mtreg.DataWarning")  # later dates are unusual
@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_cycles_follow_the_local_clock_after_it_changes(library, tmp_path):
    X, y = hourly_load("Europe/Berlin")
    if library == "pandas":
        times = pd.to_datetime(X["when"].to_numpy(), utc=True)
        X = pd.DataFrame({"when": times.tz_convert("Europe/Berlin")})
    mtreg.save(make_model("br").fit(X[:1400], y[:1400]), tmp_path / "m.mtr")
    model = mtreg.load(tmp_path / "m.mtr")
    predictions = model.predict(X[1400:])
    assert np.sqrt(np.mean((predictions - y[1400:]) ** 2)) < 0.32

    elsewhere = hourly_load("Asia/Tokyo")[0][1400:]
    assert_allclose(model.predict(elsewhere), predictions)
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(mtreg.to_onnx(model).SerializeToString())
    seconds = elsewhere["when"].dt.epoch("s").to_numpy()[:, None]
    assert_allclose(session.run(None, {"when": seconds})[0][:, 0], predictions, atol=1e-6)


def sorted_noise():
    """A table sorted by its target, whose other inputs say nothing."""
    rng = np.random.default_rng(0)
    return pl.DataFrame(rng.random((100, 2)), schema=["a", "b"]), np.sort(rng.normal(size=100))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Versuch", np.arange(1, 101)),
        ("Unnamed: 0", np.arange(100.0)),
        ("Sample no.", np.arange(2100, 2000, -1)),
        ("batch_id", np.arange(100) ** 2 + 4000),
    ],
)
def test_a_row_counter_is_no_input_unless_asked_for(name, values):
    X, y = sorted_noise()
    X = X.with_columns(pl.Series(name, values))
    with pytest.warns(mtreg.DataWarning, match="as a row counter"):
        model = make_model("br").fit(X, y)
    assert model.score(X.drop(name), y) < 0.1
    assert make_model("br", numbers=[name]).fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("day", np.arange(1, 101)),
        ("heat", np.arange(20, 120)),
        ("dose", np.random.default_rng(0).permutation(100)),
        ("NO", np.arange(100) * 7),
    ],
)
def test_whole_numbers_that_measure_something_stay_inputs(name, values):
    X, y = sorted_noise()
    model = make_model("br").fit(X.with_columns(pl.Series(name, values)), y)
    assert name in model.encoding_.columns


def test_the_command_line_takes_a_counter_only_by_name(tmp_path):
    X, y = sorted_noise()
    X.with_row_index("row").with_columns(y=y).write_csv(tmp_path / "t.csv")
    fit = ["fit", tmp_path / "t.csv", "-t", "y", "-m", "br", "--folds", 0]
    result = run(*fit, "--json").json()
    assert result["inputs"] == ["a", "b"] and "name it in -x" in result["warnings"][0]
    assert run(*fit, "-x", "row", "-x", "a", "--json").json()["inputs"] == ["row", "a"]


@pytest.mark.filterwarnings("ignore::mtreg.DataWarning")
@pytest.mark.parametrize("seed", range(3))
def test_a_flat_spectrum_is_unusual_although_scatter_hides_it(seed, tmp_path):
    rng = np.random.default_rng(seed)
    channels, amounts = np.linspace(0, 1, 60), rng.dirichlet([8, 8, 8], 360)
    pure = np.exp(-(((channels - np.array([[0.2], [0.5], [0.7]])) / 0.06) ** 2))
    gain, offset, slope = rng.standard_normal((3, 360, 1))
    X = amounts @ pure * np.exp(0.3 * gain) + offset + slope * channels
    X += rng.normal(0, 0.001, X.shape)
    model = make_model("br", spectrum=list(range(60))).fit(X[:60], amounts[:60, 0])
    mtreg.save(model, tmp_path / "m.mtr")
    model = mtreg.load(tmp_path / "m.mtr")
    assert model.predict_distribution(np.zeros((1, 60))).unusual.all()
    assert model.predict_distribution(X[60:]).unusual.mean() < 0.05
