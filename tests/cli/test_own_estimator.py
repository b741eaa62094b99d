import sys
from pathlib import Path

import polars as pl
import pytest
from command_line import refusal, run
from sklearn.linear_model import Ridge

import mtreg
from mtreg.model.making import model_from_text

SOURCE = """
from sklearn.linear_model import Ridge

class Shrunk(Ridge):
    def predict(self, X):
        return 1.0 * super().predict(X)
"""
TABLE = "plant.csv --last 2 --folds 2"


@pytest.fixture(autouse=True)
def own_package(plant, monkeypatch):
    Path("lab").mkdir()
    Path("lab/__init__.py").write_text("__version__ = '1'")
    Path("lab/models.py").write_text(SOURCE)
    Path("lab/broken.py").write_text("import absent_library")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("lab", "lab.models"):
        sys.modules.pop(name, None)


def test_fit_compare_and_benchmark_score_it_as_python_does(plant):
    method = "lab.models:Shrunk:alpha=30"
    model = mtreg.TableRegressor(Ridge(30))
    expected = pytest.approx(mtreg.evaluate(model, plant[:, :-2], plant[:, -2:], cv=2).rrmse)
    assert run(f"fit {TABLE} -m {method} --json").json()["overall"]["rrmse"] == expected
    compared = run(f"compare {TABLE} -m {method} --json").json()
    assert compared["models"][method]["overall"]["rrmse"] == expected
    run(f"benchmark {TABLE} -m {method} -o out")
    assert pl.read_csv("out/scores.csv")[0, method] == expected


def test_an_edit_refits_its_folds_though_the_package_has_a_version():
    def n_run():
        return run(f"benchmark {TABLE} -m lab.models:Shrunk -o out --json").json()["n_run"]

    assert [n_run(), n_run()] == [2, 0]
    Path("lab/models.py").write_text(SOURCE.replace("1.0", "0.5"))
    assert n_run() == 2


def test_a_model_file_takes_no_code_of_ones_own():
    assert "Shrunk" in refusal(f"fit {TABLE} -m lab.models:Shrunk -o own.mtr")
    assert not Path("own.mtr").exists()


def test_the_seed_reaches_a_class_that_takes_one():
    tree = model_from_text("sklearn.tree:ExtraTreeRegressor:max_depth=2", random_state=7, n_jobs=2)
    assert (tree.regressor.random_state, tree.regressor.max_depth) == (7, 2)
    assert model_from_text("sklearn.svm:SVR,C=3", random_state=7).regressor.C == 3


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("lab.modles:Shrunk", "nor a Python module"),
        ("fcaa:width=2", "Did you mean 'fca'"),
        ("fca:Shrunk", "has no value"),
        ("lab.models:Shrink", "Did you mean 'Shrunk'"),
        ("lab.broken:Shrunk", "No module named 'absent_library'"),
        ("lab.models:Shrunk:alfa=1", "'alfa'"),
        ("pathlib:Path", "no scikit-learn estimator 'Path'"),
        (":Shrunk", "has no value"),
    ],
)
def test_faults(method, message):
    assert message in refusal(f"fit {TABLE} -m {method}")
