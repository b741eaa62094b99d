"""The exported graph, run by onnxruntime, against `predict`."""

import json
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest
from exported import run, session_of, untidy_rows
from numpy.testing import assert_allclose, assert_array_equal
from quiet import ignoring_warnings
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from stored_models import FOLDER, small_model, table

import mtreg
from mtreg.base.storable import STORABLE
from mtreg.cli import main
from mtreg.model.fitted import fitted_model
from mtreg.numerics.kernels import KERNELS
from mtreg.predictors import elementwise
from mtreg.predictors.forest import Forest
from mtreg.predictors.primitives import Foreign, KernelExpansion, Readable, SideBySide
from mtreg.storage.model_file import load_fitted
from mtreg.storage.onnx import predictors
from mtreg.storage.onnx.graph import Graph
from mtreg.storage.onnx.predictors import emit

RELEASE1 = Path(__file__).parents[2] / "release1"
STORED = sorted(FOLDER.glob("*/*.mtr"))


def assert_same(model, X, proto=None):
    with ignoring_warnings():
        expected = model.predict(X).reshape(len(X), -1)
    spread = expected.std(axis=0) + 1e-6
    found = run(proto or mtreg.to_onnx(model, exact=True), X)
    assert_allclose(found / spread, expected / spread, rtol=0, atol=1e-6)


@pytest.mark.parametrize("stored", STORED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_every_stored_model_exports(stored):
    if load_fitted(stored).history is not None:
        with pytest.raises(mtreg.InputError, match="from earlier rows"):
            mtreg.to_onnx(load_fitted(stored), exact=True)
        return
    assert_same(mtreg.load(stored), untidy_rows(), mtreg.to_onnx(load_fitted(stored), exact=True))


def test_every_primitive_has_an_export():
    mtreg.load(STORED[0])  # registers every class
    classes = [cls for cls in STORABLE.values() if isinstance(cls, type)]
    predicting = [cls for cls in classes if hasattr(cls, "predict") and not hasattr(cls, "fit")]
    primitives = {cls for cls in predicting if not issubclass(cls, Readable)} - {Foreign}
    mtreg.to_onnx(load_fitted(STORED[0]), exact=True)  # registers every export
    assert Forest in primitives
    assert not [cls for cls in primitives if emit.dispatch(cls) is emit.dispatch(object)]
    assert set(predictors.KERNELS) == set(KERNELS)
    assert set(predictors.FUNCTIONS) == set(elementwise.FUNCTIONS)


def run_alone(predictor, X):
    graph = Graph({"x", "y"})
    result = emit(predictor, graph, predictors.Matrix("x", X.shape[1]))
    ends = [("x", onnx.TensorProto.DOUBLE, [None, X.shape[1]])]
    proto = graph.model(ends, ("y", onnx.TensorProto.DOUBLE, [None, result.width]), result.name)
    return session_of(proto).run(None, {"x": X})[0]


WIDTH = len(elementwise.FUNCTIONS)
NO_CENTERS = KernelExpansion(
    "matern", np.empty((0, WIDTH)), np.ones(WIDTH), np.empty((0, 1)), np.ones(1)
)


@pytest.mark.parametrize(
    "predictor",
    [
        elementwise.Elementwise(list(elementwise.FUNCTIONS)),
        elementwise.Elementwise(["tanh"]),
        elementwise.Clip(np.resize([-np.inf, 0], WIDTH), np.resize([0.5, np.inf], WIDTH)),
        elementwise.StandardiseRows(),
        SideBySide([NO_CENTERS], [np.array([1])], 3),
    ],
    ids=lambda predictor: type(predictor).__name__,
)
def test_the_rarer_primitives(predictor):
    X = np.random.default_rng(0).normal(size=(20, WIDTH))
    X[:3] = [[0.1], [900], [-900]]  # flat rows, and ones that would overflow
    assert_allclose(run_alone(predictor, X), predictor.predict(X), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    "model",
    [
        mtreg.make_model("opct", significance=1),
        mtreg.make_model("morf", n_trees=70),
        mtreg.make_model("fire", n_trees=5),
        mtreg.make_model("st", estimator="extra-trees"),
    ],
    ids=["opct", "morf", "fire", "standardised"],
)
def test_values_on_and_beside_a_threshold_take_the_same_branch(model):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"x": 1e6 + rng.random(30)})  # float32 could not tell these apart
    model.set_params(regressor__random_state=0).fit(X, rng.normal(size=(30, 2)) + (X > 1e6 + 0.5))
    thresholds = np.concatenate([f.thresholds for f in parts_of(model.fitted_.predictor, Forest)])
    if hasattr(model.regressor_, "input_scaler_"):
        thresholds = model.regressor_.input_scaler_.inverse_transform(thresholds[:, None])[:, 0]
    on = np.unique(thresholds)[:: len(thresholds) // 100 + 1]
    rows = pl.DataFrame({"x": np.r_[on, np.nextafter(on, 0), np.nextafter(on, np.inf)]})
    assert_same(model, rows)
    _, below, above = np.split(model.predict(rows), 3)
    assert np.abs(above - below).max() > 1e-3


def parts_of(value, cls):
    if isinstance(value, cls):
        return [value]
    parts = value if isinstance(value, list) else getattr(value, "__dict__", {}).values()
    return [found for part in parts for found in parts_of(part, cls)]


def test_codes_times_durations_and_odd_names():
    rng = np.random.default_rng(0)
    hours = rng.integers(24 * 800, size=80)
    X = pl.DataFrame(
        {
            "_0": rng.choice([1.0, 2.0, 8.8], 80),
            "when [UTC]": [
                datetime(1969, 1, 1, tzinfo=UTC) + timedelta(hours=int(h)) for h in hours
            ],
            "Dauer/ü": [timedelta(seconds=s) for s in rng.random(80) * 99],
            "note": [f"sample {row}" for row in range(80)],
        }
    )
    Y = np.c_[np.sin(hours * np.pi / 12) + X["_0"], X["Dauer/ü"].dt.total_seconds(), np.ones(80)]
    with pytest.warns(mtreg.DataWarning):
        model = small_model("fca").set_params(categories=["_0"]).fit(X, Y)
    proto = mtreg.to_onnx(model, exact=True)
    assert [column.name for column in proto.graph.input] == X.columns[:3]
    assert json.loads(proto.metadata_props[0].value) == ["y0", "y1", "y2"]
    assert_same(model, X, proto)  # the codes as "1.0"
    assert_same(model, X.with_columns(pl.col("_0").cast(pl.Int64)), proto)  # as "1", and a new "8"
    assert run(proto, X[:0]).shape == (0, 3)


def test_codes_for_missing_values_are_empty_cells():
    X, Y = table(60)
    X = X.with_columns(lot=pl.when(pl.col("load") > 0.2).then(pl.int_range(60) % 3 * 1.0))
    fitted = fitted_model(small_model("br").fit(X, Y)).with_missing(["-200", "?"])
    coded = X.with_columns(pl.col("lot").fill_null(-200), heat=-200.0, furnace=pl.lit("?"))
    empty = X.with_columns(heat=np.nan, furnace=pl.lit(None, pl.String))
    expected = fitted.predict(fitted.encoding.read(empty))
    assert_allclose(run(mtreg.to_onnx(fitted), coded), expected, rtol=1e-9)


def test_an_empty_category_may_come_as_none():
    X = pl.DataFrame({"line": ["east", "west", None] * 6})
    model = mtreg.make_model("br").fit(X, [1.0, 2.0, 10.0] * 6)
    feed = {"line": X["line"].to_numpy().reshape(-1, 1)}
    (found,) = session_of(mtreg.to_onnx(model)).run(None, feed)
    assert_allclose(found[:, 0], model.predict(X))


def test_bounds_hold_in_the_graph():
    X, Y = table(40)
    model = small_model("br", bounds={"gain": (-6, 66)}).fit(X, Y)
    far = X.with_columns(load=pl.col("load") * 20 - 10)
    assert_same(model, far)
    gain = run(mtreg.to_onnx(model), far)[:, 1]
    assert (gain.min(), gain.max()) == (-6, 66)


def test_transforms_and_a_total_hold_in_the_graph():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(rng.normal(size=(60, 3)), schema=list("abc"))
    amounts = np.exp(X.to_numpy() + 0.1 * rng.normal(size=(60, 3)))
    shares = 100 * amounts / amounts.sum(axis=1, keepdims=True)
    Y = pl.DataFrame(np.c_[amounts[:, 0], shares], schema=["count", "fat", "flour", "water"])
    model = mtreg.make_model(
        "br",
        transforms={"count": "log", "fat": "sqrt", "flour": "logit"},
        total=(["water", "fat", "flour"], 100),
        bounds=dict.fromkeys(["flour", "water"], (0, 100)),
    ).fit(X, Y)
    rows = pl.concat([X, X * 4])  # far enough to meet the bounds
    assert_same(model, rows)
    parts = run(mtreg.to_onnx(model), rows)[:, 1:]
    assert_allclose(parts.sum(axis=1), 100, rtol=0, atol=1e-9)
    assert parts.min() == 0


@pytest.mark.parametrize("unit", [1e-50, 1e50])
def test_one_target_in_an_extreme_unit_loses_no_digits(unit):
    X = pl.DataFrame({"a": np.arange(20.0) * unit})
    model = mtreg.make_model("br").fit(X, (np.arange(20) + np.sin(np.arange(20)) + 30) * unit)
    assert_allclose(run(mtreg.to_onnx(model), X)[:, 0], model.predict(X), rtol=1e-12)


def test_a_bare_method_gives_nan_for_a_row_with_a_gap():
    X = pl.DataFrame({"a": np.arange(9.0)})
    proto = mtreg.to_onnx(
        mtreg.models.ClusteringTreeRegressor(significance=1).fit(X, X["a"] > 4), exact=True
    )
    assert_array_equal(run(proto, pl.DataFrame({"a": [0.0, None, 8.0]})), [[0], [np.nan], [1]])


def test_other_libraries_models_export_only_if_they_lower():
    X, Y = table(40)
    X, Y = X["load", "night"], Y["ph"]
    pipeline = make_pipeline(StandardScaler(), PCA(), mtreg.make_model("br"))
    assert_same(mtreg.TableRegressor(pipeline).fit(X, Y), X)
    with pytest.raises(mtreg.InputError, match="holds a SVR, which cannot be exported"):
        mtreg.to_onnx(mtreg.TableRegressor(SVR()).fit(X, Y))


def test_what_cannot_be_exported_is_named():
    X = pl.DataFrame({"predictions": [1.0, 2, 4], "day": [date(2024, 1, d) for d in (1, 2, 3)]})
    with pytest.raises(mtreg.InputError, match="be named 'predictions'"):
        mtreg.to_onnx(mtreg.make_model("mean").fit(X, [1, 5, 3]))


def export(*args):
    with pytest.raises(SystemExit) as end:
        main(["export", *map(str, args)])
    return end.value.code


def test_the_command_exports_a_file_of_the_first_release(tmp_path, capsys):
    path = tmp_path / "plant.onnx"
    assert export(RELEASE1 / "plant.mtr", "-o", path, "--json") == 0
    answer = json.loads(capsys.readouterr().out)
    model = mtreg.load(RELEASE1 / "plant.mtr")
    assert answer["targets"] == model.target_names_
    assert list(answer["inputs"]) == model.encoding_.columns
    assert_same(model, mtreg.read_table(RELEASE1 / "new.csv"), onnx.load(path))


def test_the_command_destroys_no_model_and_names_its_extra(tmp_path, capsys, monkeypatch):
    assert export(RELEASE1 / "plant.mtr", "-o", tmp_path / "other.mtr") != 0
    assert "End its name with .onnx" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert export(RELEASE1 / "plant.mtr", "-o", tmp_path / "plant.onnx") != 0
    assert 'pip install ".[export]"' in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
