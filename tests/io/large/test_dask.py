"""Fitting and predicting Dask tables: on a real cluster, and for the small cases on threads."""

import datetime
import sys

import numpy as np
import pandas as pd
import pytest
from cluster import loopback_cluster
from large_tables import INPUTS, TARGETS, error_of, small_model
from sklearn.model_selection import KFold

import mtreg
from mtreg import InputError
from mtreg.io.large import parts as sampling
from mtreg.models import AutoRegressor, FCARegressor

da = pytest.importorskip("dask.array", reason="install the extra mtreg[dask]")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def frame(table):
    return dd.from_pandas(table.to_pandas(), npartitions=6)


@pytest.fixture(scope="module")
def short(table):
    return table[::400].to_pandas().set_axis(np.arange(325) * 2)


def test_on_a_cluster_that_then_loses_a_worker(table, error_in_memory, tmp_path):
    for number, part in enumerate(table.iter_slices(25_000)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    frame = dd.read_parquet(tmp_path)
    X, Y = frame[INPUTS], frame[TARGETS]
    on_threads = small_model().fit(X, Y)
    with loopback_cluster() as cluster, distributed.Client(cluster.address) as client:
        model = small_model().fit(X, Y)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
        cluster.kill_worker()
        predictions = model.predict_table(X).compute()
    np.testing.assert_array_equal(model.predict(X).compute(), predictions)
    assert len(executed) == 2 and min(executed.values()) > 0
    assert error_of(model) == pytest.approx(error_in_memory, rel=0.01)
    assert list(predictions) == TARGETS
    np.testing.assert_allclose(predictions, on_threads.predict(table), rtol=1e-9)


def test_arrays_are_summed_over_all_their_rows(table):
    """Weighted residuals sum to zero over just the rows that a ridge model was fitted to."""
    X, y = table["a", "b"].fill_null(0).to_numpy(), table["ph"].to_numpy()
    weights = np.random.default_rng(0).uniform(size=len(y))
    model = FCARegressor(n_centers=30, low_rank=False, random_state=0)
    model.fit(da.from_array(X, chunks=(30_000, 1)), da.from_array(y, chunks=47_000), weights)
    lazy = model.predict(da.from_array(X, chunks=(50_000, 1)))
    assert isinstance(lazy, da.Array) and lazy.shape == y.shape
    assert abs(np.average(y - lazy.compute(), weights=weights)) < 2e-5


@pytest.mark.parametrize("targets", ["ph", TARGETS])
def test_a_short_frame_with_empty_partitions_fits_as_in_memory(short, targets):
    lazy = dd.from_pandas(short, npartitions=5)
    lazy, short = lazy[lazy["a"] > 0], short[short["a"] > 0]
    model = small_model().fit(lazy[INPUTS], lazy[targets], groups=lazy["b"] > 0)
    expected = small_model().fit(short[INPUTS], short[targets], groups=short["b"] > 0)
    assert model.predict(lazy).compute().shape == short[targets].shape
    pd.testing.assert_frame_equal(
        model.predict_table(lazy).compute(), expected.predict_table(short)
    )


def test_any_model_predicts_lazily_as_it_was_when_asked(short):
    model = mtreg.make_model("br").fit(short[INPUTS], short[TARGETS])
    expected, seen = model.predict(short), []
    lazy = dd.from_pandas(short, npartitions=3)
    lazy = lazy.map_partitions(lambda part: seen.append(1) or part, meta=short)
    predictions = model.predict(lazy)
    assert not seen
    model.fit(short[INPUTS], -short[TARGETS])
    np.testing.assert_allclose(predictions.compute(), expected)


def test_what_needs_the_table_in_memory_says_so(frame):
    with pytest.raises(InputError, match=r"\.compute\(\)"):
        mtreg.make_model("br").fit(frame[INPUTS], frame[TARGETS])
    with pytest.raises(InputError, match=r"\.compute\(\)"):
        mtreg.evaluate(small_model(), frame[INPUTS], frame[TARGETS])
    with pytest.raises(InputError, match="splitter cannot cut"):
        small_model(cv=KFold()).fit(frame[INPUTS], frame[TARGETS])


def test_rows_that_do_not_pair_are_refused(frame):
    with pytest.raises(InputError, match="Rows pair by position"):
        small_model().fit(frame[INPUTS], np.ones(7))
    with pytest.raises(InputError, match="another length"):
        small_model().fit(frame[INPUTS], frame[frame["b"] > 0][TARGETS])


def test_a_missing_part_of_the_extra_is_named(short, monkeypatch):
    X = short[["a"]].to_numpy()
    model = mtreg.make_model("br").fit(X, short[TARGETS])
    monkeypatch.setitem(sys.modules, "dask.dataframe", None)
    with pytest.raises(InputError, match=r'pip install "\.\[dask\]"'):
        model.predict_table(da.from_array(X))


def test_auto_learns_from_more_rows_than_the_sample_but_not_from_their_errors(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_ROWS", 1500)
    monkeypatch.setattr(sampling, "_LEAST_CELLS_PER_TARGET", 1000)
    rng = np.random.default_rng(0)
    X, coef = rng.uniform(-1, 1, (40_000, 40)), rng.standard_normal(40)
    y = X @ coef + 3 * rng.standard_normal(len(X))
    y[[11, 30_011]] = 1e6  # neither is in the sample
    model = AutoRegressor(members="linear", random_state=0)
    predictions = model.fit(da.from_array(X, chunks=9000), y).predict(X)
    # Least squares on n rows errs by 3 √(40 / n): 0.49 on the sample, and 0.1 on all rows.
    assert np.std(predictions - X @ coef) < 0.13


def test_times_of_day_are_fitted_and_predicted():
    minutes = np.arange(0, 1440, 5)
    X = pd.DataFrame({"clock": [datetime.time(*divmod(minute, 60)) for minute in minutes]})
    y = np.sin(minutes / 300)
    expected = small_model().fit(X, y).predict(X)
    lazy = dd.from_pandas(X, npartitions=3)  # which turns the times into text
    np.testing.assert_allclose(small_model().fit(X, y).predict(lazy).compute(), expected)
    np.testing.assert_allclose(small_model().fit(lazy, y).predict(X), expected)
