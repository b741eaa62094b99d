import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from stored_models import FOLDER, outputs, recipes, table

import mtreg
from mtreg import InputError
from mtreg.storage import model_file
from mtreg.storage.archive import VERSION, read_archive, write_archive
from mtreg.storage.packing import Packer, Unpacker

X, Y = table(40)
MODEL = mtreg.make_model("br").fit(X, Y)
STORED = sorted(FOLDER.glob("*/*.mtr"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mtr"


def reloaded(model, path):
    mtreg.save(model, path)
    return mtreg.load(path)


@pytest.mark.parametrize("name", recipes())
def test_a_model_reloads_to_the_same_numbers(name, path):
    model, _ = recipes()[name]()
    loaded = reloaded(model, path)
    assert type(loaded) is type(model)
    assert outputs(loaded) == outputs(model)
    if hasattr(model, "describe"):
        assert loaded.describe() == model.describe()
    first = path.read_bytes()
    mtreg.save(model, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize("stored", STORED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_released_files_still_predict_the_same(stored):
    expected = json.loads(stored.with_suffix(".json").read_text())
    model = mtreg.load(stored)
    assert model.target_names_[:2] == ["ph", "gain"]
    found = outputs(model)
    if stored.parts[-2:] == ("v2", "bounds.mtr"):  # its `std` ignored the bounds
        assert (np.array(found["std"]) <= np.array(expected.pop("std")) + 1e-9).all()
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-5, atol=1e-5)


def test_every_method_and_wrapper_has_a_stored_file():
    names = {file.stem for file in STORED if file.parent.name == f"v{VERSION}"}
    assert names >= set(recipes()), "run tests/stored_models.py"


def test_boosting_is_in_a_stored_file():
    blend = mtreg.load(FOLDER / f"v{VERSION}" / "auto-boosting.mtr").regressor_
    assert blend.weights_[blend.members_.index("boosting")].any()


def test_a_fresh_process_knows_every_storable_class():
    script = """
import importlib, pathlib, sys, mtreg
from mtreg.base.storable import STORABLE
mtreg.load(sys.argv[1])
known, root = set(STORABLE), pathlib.Path(mtreg.__file__).parent
for file in root.rglob("*.py"):
    if "@storable(" in file.read_text("utf-8"):
        importlib.import_module(".".join(file.relative_to(root.parent).with_suffix("").parts))
assert set(STORABLE) == known, set(STORABLE) - known
"""
    subprocess.run([sys.executable, "-c", script, STORED[0]], check=True)


@pytest.mark.parametrize("stored", STORED[:3], ids=lambda file: file.stem)
def test_a_file_is_json_and_plain_arrays(stored):
    with np.load(stored, allow_pickle=False) as members:
        assert all(members[name].dtype.kind in "biuf" for name in members if name.isdigit())
    with zipfile.ZipFile(stored) as archive:
        assert b"sklearn" not in archive.read("model.json")


def test_a_bare_method_keeps_its_column_names(path):
    numbers = X.select("load", "night").to_pandas()
    model = mtreg.models.LinearRegressor().fit(numbers, Y["ph"])
    loaded = reloaded(model, path)
    assert_array_equal(loaded.predict(numbers), model.predict(numbers))
    assert loaded.feature_names_in_.tolist() == ["load", "night"]


def test_the_evaluation_travels_with_the_model(path):
    evaluation = mtreg.evaluate(MODEL, X, Y, cv=3)
    mtreg.save(MODEL, path, evaluation=evaluation)
    stored = mtreg.load_evaluation(path)
    assert stored.scores.to_dict() == evaluation.scores.to_dict()
    assert_array_equal(stored.residuals, evaluation.residuals)
    mtreg.save(MODEL, str(path))
    assert mtreg.load_evaluation(path) is None


@pytest.mark.parametrize("random_state", [np.random.RandomState(0), np.random.default_rng(0)])
def test_a_splitter_or_a_generator_does_not_block_saving(random_state, path):
    model = mtreg.make_model("br", cv=KFold(3), random_state=random_state).fit(X, Y)
    loaded = reloaded(model, path)
    assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(InputError, match=r"KFold\(n_splits=3.*set_params"):
        clone(loaded).fit(X, Y)
    assert_allclose(
        loaded.set_params(regressor__cv=KFold(3)).fit(X, Y).predict(X), model.predict(X)
    )


def test_a_loaded_model_refits_as_the_original(path):
    model = mtreg.make_model("br", cv=3, random_state=1, bounds={"ph": (-9, None)}).fit(X, Y)
    assert_array_equal(clone(reloaded(model, path)).fit(X, Y).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("model", "evaluation", "message"),
    [
        (mtreg.TableRegressor(Ridge()).fit(X, Y), None, "holds a Ridge.*joblib.dump"),
        (mtreg.make_model("st", estimator=Ridge()).fit(X, Y), None, "holds a Ridge"),
        (Ridge().fit([[0], [1]], [0, 1]), None, "holds a Ridge"),
        (GridSearchCV(Ridge(), {}, cv=2).fit(np.eye(4), range(4)), None, "best_estimator_"),
        (mtreg.make_model("br"), None, "not fitted"),
        ("model.mtr", None, "a model and then a path"),
        (MODEL, {"rmse": 1}, "what mtreg.evaluate returned"),
    ],
)
def test_what_cannot_be_stored_is_refused(model, evaluation, message, path):
    path.write_text("the old model")
    with pytest.raises(InputError, match=message):
        mtreg.save(model, path, evaluation=evaluation)
    assert path.read_text() == "the old model"


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    def write_a_part(scratch, *_):
        scratch.write_bytes(b"PK")
        raise KeyboardInterrupt

    path.write_text("the old model")
    monkeypatch.setattr(model_file, "write_archive", write_a_part)
    with pytest.raises(KeyboardInterrupt):
        mtreg.save(MODEL, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["the old model"]


NUMBER_TYPES = arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.floating_dtypes()
ARRAYS = arrays.arrays(NUMBER_TYPES, arrays.array_shapes(min_dims=0, min_side=0))
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
VALUES = st.recursive(
    SCALARS | ARRAYS | ARRAYS.map(np.transpose),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=6,
)


@given(VALUES)
def test_plain_values_come_back_as_they_were(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "values.mtr"
    packer = Packer()
    write_archive(path, {"value": packer.pack(value)}, packer.arrays)
    with path.open("rb") as file:
        document, stored = read_archive(file)
    found = Unpacker([], stored).unpack(document["value"])
    assert type(found) is type(value)
    assert_equal(found, value)
