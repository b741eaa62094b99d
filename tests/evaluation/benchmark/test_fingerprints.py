import re
import runpy
import threading
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import mtreg
from mtreg.data.dataset import Dataset
from mtreg.evaluation.benchmark.fingerprints import dataset_fingerprint, fingerprint

OWN_CODE = """
from sklearn.base import BaseEstimator
SHRINK = 0.5
calls = []
def solve(y):
    calls.append(1)
    return [SHRINK * value + 1 for value in y]
class Mine(BaseEstimator):
    def __init__(self, depth=3):
        self.depth = depth
    def fit(self, X, y):
        self.value_ = solve(y)[0]
"""


@pytest.fixture
def own_model(tmp_path):
    """Each call edits the same script, and runs it."""

    def load(code):
        (tmp_path / "mine.py").write_text(code)
        return runpy.run_path(str(tmp_path / "mine.py"), run_name="__main__")["Mine"]()

    return load


def scaled_by(factor):
    return lambda y: y * factor


def with_one_change(position):
    values = np.zeros(5000)
    values[position] = 1
    return values


def variants():
    return [
        Ridge(),
        Lasso(),
        Ridge(alpha=1 + 1e-12),
        Ridge(alpha=with_one_change(2000)),
        Ridge(alpha=with_one_change(2001)),
        Ridge(random_state=1),
        Ridge(random_state=np.random.RandomState(1)),
        Ridge(random_state=np.random.RandomState(2)),
        make_pipeline(Ridge()),
        make_pipeline(Ridge(2)),
        *(GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=KFold(k)) for k in (3, 4)),
        GridSearchCV(Ridge(), {"alpha": [1, 3]}, cv=KFold(3)),
        *(RBF(1.0), RBF(2.0), re.compile("a"), re.compile("b"), threading.Lock()),
        *(mtreg.make_model(name, random_state=0) for name in ("fca", "tsf")),
        mtreg.make_model("fca", random_state=0, bounds={"y": (0, None)}),
        *(
            TransformedTargetRegressor(func=function)
            for function in (
                *(np.log, np.sqrt, np.mean, np.median, scaled_by(2), scaled_by(3)),
                *(partial(np.power, 2), partial(np.power, 3), lambda y: y + 1, lambda y: y + 2),
            )
        ),
    ]


def test_equal_settings_agree_and_all_others_differ():
    prints = list(map(fingerprint, variants()))
    assert prints == list(map(fingerprint, variants()))
    assert len(set(prints)) == len(prints)


def test_any_edit_to_ones_own_class_counts(own_model):
    edits = [("", ""), ("depth=3", "depth=4"), ("[0]", "[1]"), ("+ 1", "+ 2"), ("0.5", "0.6")]
    prints = [fingerprint(own_model(OWN_CODE.replace(*edit))) for edit in edits * 2]
    assert prints[:5] == prints[5:]
    assert len(set(prints)) == 5


def test_code_without_a_source_never_counts_as_unchanged():
    namespace = {"__name__": "__main__"}
    exec(OWN_CODE, namespace)
    assert fingerprint(namespace["Mine"]()) != fingerprint(namespace["Mine"]())


def test_threads_and_what_a_model_has_done_do_not_count(own_model):
    assert fingerprint(mtreg.make_model("fca", n_jobs=2)) == fingerprint(mtreg.make_model("fca"))
    model = own_model(OWN_CODE)
    before = fingerprint(model)
    model.fit(None, [1.0])
    assert fingerprint(model) == before


TABLE = {
    "X": pl.DataFrame({"a": [1.0, 2.0, None], "b": ["p", "q", "p"]}),
    "y": np.array([1.0, 2.0, 3.0]),
}


@pytest.mark.parametrize(
    "change",
    [
        {"X": TABLE["X"].with_columns(a=pl.Series([1.0, 2.0, 0.0]))},
        {"X": TABLE["X"].with_columns(b=pl.Series(["p", "q", "q"]))},
        {"X": TABLE["X"].cast({"b": pl.Categorical})},
        {"X": TABLE["X"].rename({"a": "c"})},
        {"y": np.array([1.0, 2.0, np.nan])},
        {"sample_weight": [1, 1, 2]},
        {"groups": [0, 0, 1]},
        {"time": [0, 0, 1]},
    ],
)
def test_any_change_in_the_table_counts(change):
    before = dataset_fingerprint(Dataset.of(**TABLE))
    assert dataset_fingerprint(Dataset.of(TABLE["X"].clone(), TABLE["y"].copy())) == before
    assert dataset_fingerprint(Dataset.of(**TABLE | change)) != before
