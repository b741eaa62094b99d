"""The command line, Python, folds and threads all take the same way from a table to a model."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from command_line import run
from numpy.testing import assert_allclose, assert_array_equal
from quiet import ignoring_warnings
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import mtreg
from mtreg.base.findings import Finding
from mtreg.cli.session import with_flags
from mtreg.data.cells import Cells
from mtreg.data.dataset import Dataset
from mtreg.data.schema import Schema

INPUTS, TARGETS = ["a", "b", "line"], ["u", "v"]


@pytest.fixture
def table(tmp_path, monkeypatch):
    """120 shuffled rows in 20 batches. One value of `u` is a code."""
    rng = np.random.default_rng(0)
    a, b, noise, other = rng.normal(size=(4, 120))
    u = 10 + 2 * a + 0.1 * noise
    u[17] = -999
    table = pl.DataFrame(
        {
            "a": a,
            "b": b,
            "line": rng.choice(["north", "south"], 120),
            "batch": rng.permutation(120) // 6,
            "day": rng.permutation(120) + 0.5,
            "u": u,
            "v": b + 0.2 * other,
        }
    )
    monkeypatch.chdir(tmp_path)
    table.write_csv("t.csv")
    return table


@pytest.mark.parametrize(
    ("method", "group", "time"),
    [("br", None, None), ("br", "batch", None), ("fca", None, "day"), ("auto", None, "day")],
)
def test_the_command_and_python_give_the_same_model(table, method, group, time):
    flags = ["--group", group] * bool(group) + ["--time", time] * bool(time)
    line = f"fit t.csv -t u -t v -x a -x b -x line -m {method} --folds 2 -o m.mtr --json"
    printed = run(line, *flags).json()["warnings"]
    saved = mtreg.load("m.mtr")

    with pytest.warns(mtreg.DataWarning) as caught:
        model = mtreg.make_model(method, random_state=0).fit(
            table[INPUTS + [time] * bool(time)],
            table[TARGETS],
            groups=group and table[group],
            time=time,
        )
    assert model.findings_ == saved.findings_ == [each.message.finding for each in caught]
    assert any(found.columns == ("u",) and found.rows == (17,) for found in model.findings_)
    assert {str(with_flags(finding)) for finding in model.findings_} <= set(printed)
    assert model.fitted_.time_columns == saved.fitted_.time_columns

    with ignoring_warnings():
        ours, theirs = (each.predict_distribution(table[:9]) for each in (model, saved))
    assert_array_equal(ours.mean, theirs.mean)
    assert_array_equal(ours.std, theirs.std)
    assert_array_equal(ours.interval(0.8), theirs.interval(0.8))
    assert_array_equal(ours.sample(3, random_state=0), theirs.sample(3, random_state=0))


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("command", ["fit -m br --coverage 0.8", "compare -m br -m pls"])
def test_a_command_types_and_reads_its_table_once(command, monkeypatch):
    calls = []
    for cls, name in ((Schema, "of"), (Cells, "read")):
        original = getattr(cls, name)
        monkeypatch.setattr(cls, name, lambda *a, f=original, n=name: calls.append(n) or f(*a))
    run(f"{command} t.csv -t u -t v --drop batch --folds 3")
    assert calls == ["of", "read"]


def test_a_fold_learns_what_a_fit_to_its_rows_alone_would():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {
            "a": rng.normal(size=40),
            "rare": [None] * 39 + [1.0],
            "line": [*rng.choice(["north", "south"], 37), "east", None, "west"],
        }
    )
    y = X["a"].to_numpy() + 3 * (X["line"] == "south").fill_null(True).to_numpy()
    train, test = np.arange(30), np.arange(30, 40)
    with ignoring_warnings():
        sliced = mtreg.evaluate(mtreg.make_model("br"), X, y, cv=[(train, test)]).predictions
        refitted = mtreg.make_model("br").fit(X[train], y[train]).predict(X[test])
    assert_allclose(sliced[test, 0], refitted)


def test_taking_rows_twice_keeps_their_places_in_the_table():
    dataset = Dataset.of(np.arange(10.0)[:, None], ["<1", *"123456789"], groups=[*"aabbccddee"])
    taken = dataset.typed().take(np.array([9, 0, 4, 5])).take(np.array([1, 3]))
    assert taken.ids.tolist() == taken.cells.values.ravel().tolist() == [0, 5]
    assert taken.groups.tolist() == [0, 1]
    assert taken.censored.sides.ravel().tolist() == [-1, 0]


def test_a_time_holds_out_later_rows_only_in_any_row_order():
    rng = np.random.default_rng(0)
    time = np.arange(200.0)
    X = rng.normal(size=(200, 2))
    y = X[:, 0] + time / 20 + 0.1 * rng.normal(size=200)
    order = rng.permutation(200)
    models = [mtreg.make_model("br").fit(X[at], y[at], time=time[at]) for at in (order, ...)]
    shuffled, ordered = (model.fitted_.errors.rmse for model in models)
    assert_allclose(shuffled, ordered)
    with ignoring_warnings():
        timeless = mtreg.make_model("br").fit(X, y).fitted_.errors.rmse
    assert ordered > 1.1 * timeless  # the trend lies beyond every earlier row


def test_evaluations_that_overlap_in_threads_leave_warnings_as_they_were(table):
    X, Y = table[INPUTS], table["v"]
    before = warnings.showwarning, list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda cv: mtreg.evaluate(mtreg.make_model("br"), X, Y, cv=cv), range(2, 10)))
    assert (warnings.showwarning, list(warnings.filters)) == before


def test_threads_keep_the_settings_of_scikit_learn(table):
    by_name = make_column_transformer(("passthrough", ["b"]))  # which needs a frame
    model = make_pipeline(StandardScaler(), by_name, Ridge())
    with config_context(transform_output="polars"):
        one, two = (mtreg.evaluate(model, table["a", "b"], table["v"], n_jobs=n) for n in (1, 2))
    assert_array_equal(one.predictions, two.predictions)


def test_the_cv_of_a_method_around_another_library_gives_a_distribution(table):
    model = mtreg.make_model("st", estimator=SVR(), cv=5).fit(table["a", "b"], table["v"])
    held_out = mtreg.evaluate(model, table["a", "b"], table["v"], cv=5).scores.rmse
    assert_allclose(model.predict_distribution(table[:20]).std.mean(), held_out, rtol=0.25)


@pytest.mark.parametrize(
    ("remedy", "reworded"),
    [
        ("Give groups=.", "Give --group."),
        ("Give time='day' or history=True.", "Give --time 'day' or --history."),
        ("Give total=(names, 100).", "Give --total a+b=100."),
    ],
)
def test_the_command_line_words_a_remedy_with_its_options(remedy, reworded):
    finding = Finding("odd", "Column 'time=' is odd.", remedy, ("a", "b"))
    assert str(with_flags(finding)) == f"Column 'time=' is odd. {reworded}"
