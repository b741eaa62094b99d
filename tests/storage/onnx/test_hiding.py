"""A default graph holds no training row, and stays close to its model."""

import numpy as np
import polars as pl
import pytest
from command_line import refusal, run
from exported import run as run_graph
from onnx import load, numpy_helper
from stored_models import SMALL

import mtreg

pytestmark = pytest.mark.filterwarnings("ignore::mtreg.DataWarning")

N_ROWS = 61


def recipes(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n_rows, 4))
    signal = np.c_[np.sin(3 * X[:, 0]) + X[:, 1], (X[:, 2] > 0.5) + X[:, 3] * X[:, 0]]
    Y = signal + 0.25 * rng.normal(size=signal.shape)
    return pl.DataFrame(X * [300, 2, 50, 1e-3] + [100, 0, 7, 0], list("abcd")), Y


X, Y = recipes(N_ROWS, 0)


def triples(values):
    """Describe each three neighbouring values by a ratio that no change of unit alters."""
    steps = np.diff(np.unique(values))
    return np.minimum(steps[1:], steps[:-1]) / np.maximum(steps[1:], steps[:-1])


def holds(vector, column):
    """Return whether some of a column's values are in the vector, in any order and any unit.

    Each two values of the vector are tried as the images of the column's two extremes, and the
    ratios of neighbouring steps find subsets that lack those.
    """
    values = np.unique(vector)
    if len(values) < 5:
        return False
    repeated = np.isclose(triples(values)[:, None], triples(column), rtol=1e-7, atol=0)
    if repeated.any(axis=0).sum() >= 3:
        return True
    shares = (np.unique(column)[1:-1] - column.min()) / np.ptp(column)
    ends = np.r_[values[:8], values[-8:]]
    for low in ends:
        wanted = low + (ends[abs(ends - low) > 1e-4 * np.ptp(values), None] - low) * shares
        places = np.searchsorted(values, wanted).clip(1, len(values) - 1)
        misses = np.minimum(abs(values[places] - wanted), abs(values[places - 1] - wanted))
        if (misses < 1e-9 * np.ptp(values)).sum(axis=1).max(initial=0) >= 5:
            return True
    return False


def leverages(rows):
    """Describe a set of rows by figures that no order and no linear map alters."""
    basis = np.linalg.qr(rows - rows.mean(axis=0)).Q
    return np.sort((basis**2).sum(axis=1))


def leaked_columns(graph):
    arrays = [numpy_helper.to_array(tensor) for tensor in graph.graph.initializer]
    tables = [a.reshape(len(a), -1) for a in arrays if a.dtype.kind == "f" and a.size >= 5]
    vectors = [vector for table in tables for vector in table.T]
    columns = np.c_[X.to_numpy(), Y].T
    found = {at for at, own in enumerate(columns) if any(holds(v, own) for v in vectors)}
    # Rows may also be stored along other axes, such as their principal components.
    for table in (table for table in tables if table.shape == X.shape):
        if np.allclose(leverages(table), leverages(X.to_numpy()), rtol=1e-3):
            found |= set(range(X.width))
    return found


def fitted(text):
    name, *settings = text.split(" ")
    known = mtreg.make_model(name).regressor.get_params()
    params = {key: value for key, value in SMALL.items() if key in known and key != "n_centers"}
    params |= dict(setting.split("=") for setting in settings)
    if "n_trees" in params:
        params["n_trees"] = 30
    return mtreg.make_model(name, random_state=0, **params).fit(X, Y)


METHODS = [
    *mtreg.model_names(),
    "auto members=extra-trees+whitened-gaussian",
    "st estimator=extra-trees",
    "tsf-stack estimator=ridge",
]


@pytest.mark.parametrize("method", METHODS)
def test_no_column_is_in_the_default_graph_and_it_stays_close(method):
    model = fitted(method)
    graph = mtreg.to_onnx(model)
    assert leaked_columns(graph) == set()
    new, _ = recipes(300, 1)
    distance = np.sqrt(np.mean((run_graph(graph, new) - model.predict(new)) ** 2, axis=0))
    assert (distance < 0.12 * model.fitted_.errors.rmse).all()


@pytest.mark.parametrize(
    ("method", "columns"),
    [
        ("gp", {0, 1, 2, 3}),
        ("auto members=whitened-gaussian", {0, 1, 2, 3}),
        ("st estimator=extra-trees", {4, 5}),
    ],
)
def test_the_search_finds_the_columns_in_an_exact_graph(method, columns):
    assert leaked_columns(mtreg.to_onnx(fitted(method), exact=True)) >= columns


def test_the_noise_repeats_for_one_model_but_cannot_be_drawn_from_another():
    def centres(model):
        arrays = map(numpy_helper.to_array, mtreg.to_onnx(model).graph.initializer)
        return next(array for array in arrays if array.shape[1:] == (4,) and len(array) > N_ROWS)

    model = fitted("gp")
    np.testing.assert_array_equal(centres(model), centres(model))
    other = mtreg.make_model("gp").fit(X, Y + 1e-9)
    assert np.abs(centres(model) - centres(other)).mean() > 0.5


def test_the_command_says_how_far_the_graph_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = fitted("auto members=extra-trees")
    mtreg.save(model, "m.mtr")
    assert "of the held-out error" in run("export m.mtr -o m.onnx").out
    stated = run("export m.mtr -o m.onnx --json").json()["distance"]
    found = np.sqrt(np.mean((run_graph(load("m.onnx"), X) - model.predict(X)) ** 2, axis=0))
    assert list(stated.values()) == pytest.approx(found / model.fitted_.errors.rmse, rel=0.3)


def test_a_graph_that_would_be_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exact_law = np.abs(X["a"].to_numpy() - 250)
    model = mtreg.make_model("auto", members="kernel", random_state=0).fit(X, exact_law)
    mtreg.save(model, "m.mtr")
    monkeypatch.setattr("mtreg.storage.onnx.hiding._SCATTER", 30)
    assert "--exact" in refusal("export m.mtr -o m.onnx")
    assert not (tmp_path / "m.onnx").exists()
    assert "may hold the training rows" in run("export m.mtr -o m.onnx --exact").out
    np.testing.assert_allclose(run_graph(load("m.onnx"), X)[:, 0], model.predict(X), atol=1e-6)


def test_a_kernel_without_held_out_errors_exports_only_when_asked_for_exactly():
    bare = mtreg.models.FCARegressor(random_state=0).fit(X, Y)
    with pytest.raises(mtreg.InputError, match="exact=True"):
        mtreg.to_onnx(bare)
    assert mtreg.to_onnx(mtreg.models.LinearRegressor().fit(X, Y)).graph.node
