import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from command_line import run
from odd_regressors import Crashes, FailsOnNarrowTables, WaitsAtGate, wait_until, waiting_at
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

import mtreg
from mtreg import DataWarning, InputError
from mtreg.data.dataset import Dataset
from mtreg.data.folds import Fold
from mtreg.evaluation.benchmark import dispatch, fingerprints
from mtreg.evaluation.benchmark import run as benchmarking
from mtreg.evaluation.benchmark.folder import BenchmarkFolder
from mtreg.io import datasets

TESTS = Path(__file__).parents[2]
FIRST_FORMAT = Path(__file__).with_name("benchmark-v1")
RELEASED = TESTS / "release1" / "benchmark"

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 5))
Y = np.sin(X[:, :2]) + 0.1 * rng.normal(size=(40, 2))
TABLES = {"wide": (X, Y), "narrow": (X[:, :3], Y)}


def test_scores_are_the_two_forms_of_arrmse(tmp_path):
    result = mtreg.benchmark({"ridge": Ridge()}, TABLES, tmp_path / "new" / "folder", cv=KFold(4))
    errors = ((Y - cross_val_predict(Ridge(), X, Y, cv=KFold(4))) ** 2).reshape(4, 10, 2).sum(1)
    guesses = np.array([((Y[b] - Y[a].mean(0)) ** 2).sum(0) for a, b in KFold(4).split(X)])
    pooled = pl.read_csv(result.folder / "scores.csv")
    assert pooled["dataset"].to_list() == ["wide", "narrow"]
    assert pooled["ridge"][0] == pytest.approx(np.sqrt(errors.sum(0) / guesses.sum(0)).mean())
    per_fold = pl.read_csv(result.folder / "scores_per_fold.csv")
    assert per_fold["ridge"][0] == pytest.approx(np.sqrt(errors / guesses).mean())
    for name in ("scores.md", "scores.tex"):
        assert f"{pooled['ridge'][0]:.4f}" in (result.folder / name).read_text()
    assert json.loads(json.dumps(result.to_dict()))["scores"]["wide"] == {"ridge": pooled[0, 1]}


def test_each_targets_errors_and_the_spread_over_folds(tmp_path):
    result = mtreg.benchmark({"ridge": Ridge()}, {"t": (X, Y)}, tmp_path, cv=KFold(4))
    residuals = Y - cross_val_predict(Ridge(), X, Y, cv=KFold(4))
    guesses = np.array([((Y[b] - Y[a].mean(0)) ** 2).sum(0) for a, b in KFold(4).split(X)])
    ratios = np.sqrt((residuals**2).reshape(4, 10, 2).sum(1) / guesses)
    targets = pl.read_csv(tmp_path / "scores_per_target.csv")
    assert targets[:, :3].rows() == [("t", "ridge", "y0"), ("t", "ridge", "y1")]
    np.testing.assert_allclose(targets["mae"], np.abs(residuals).mean(0))
    np.testing.assert_allclose(targets["rrmse_per_fold"], ratios.mean(0))
    np.testing.assert_allclose(targets["rrmse_std"], ratios.std(0, ddof=1))
    spread = pl.read_csv(tmp_path / "scores_std.csv")["ridge"][0]
    assert spread == result.scores_std[0, 1] == pytest.approx(ratios.mean(1).std(ddof=1))


def test_runs_into_one_folder_add_up_to_the_tables_of_one_run(tmp_path):
    models = {"=br, 1": "br", "007": "mean"}
    whole = mtreg.benchmark(models, TABLES, tmp_path / "whole", cv=2)
    for name in TABLES:
        for label in [*models, "=br, 1"]:
            part = mtreg.benchmark({label: models[label]}, {name: TABLES[name]}, tmp_path, cv=2)
    assert part.scores.shape == (1, 2)
    for name in ("scores.csv", "scores.tex", "scores_std.csv", "scores_per_target.csv"):
        assert (tmp_path / name).read_bytes() == (whole.folder / name).read_bytes()


def test_a_method_left_from_an_earlier_run_does_not_keep_the_last_from_being_ranked(tmp_path):
    mtreg.benchmark({"ridge": Ridge()}, {"wide": TABLES["wide"]}, tmp_path, cv=2)
    last = mtreg.benchmark(["br", "mean"], TABLES, tmp_path, cv=2)
    with pytest.warns(DataWarning, match="'ridge', from earlier ones"):
        assert mtreg.rank(tmp_path).ranks == mtreg.rank(last).ranks
    assert run("rank --json", tmp_path / "scores.csv").json()["ranks"] == mtreg.rank(last).ranks


def test_scores_on_other_folds_leave_the_tables(tmp_path):
    mtreg.benchmark("br", TABLES, tmp_path, cv=2)
    with pytest.warns(DataWarning, match="folds of 'wide' are not those on which 'br' ran"):
        mtreg.benchmark("mean", {"wide": TABLES["wide"]}, tmp_path, cv=3)
    scores = pl.read_csv(tmp_path / "scores.csv")
    assert scores.filter(pl.col("br").is_not_null())["dataset"].to_list() == ["narrow"]


def test_a_released_folder_keeps_its_methods(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "old")
    with pytest.warns(DataWarning, match="'br', 'mean' on 'demo' are kept from an earlier release"):
        mtreg.benchmark({"ridge": Ridge()}, "demo", folder, cv=2)
    for name in ("scores.csv", "scores_per_fold.csv", "cpu_seconds.csv"):
        assert pl.read_csv(folder / name).drop("ridge").equals(pl.read_csv(RELEASED / name))


def test_a_released_folder_is_fitted_anew_since_the_methods_have_changed(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "old")
    resumed = mtreg.benchmark(["br", "mean"], "demo", folder, cv=2)
    assert (resumed.n_run, resumed.n_reused) == (4, 0)
    refitted = mtreg.benchmark(["br", "mean"], "demo", tmp_path / "new", cv=2)
    assert resumed.scores.equals(refitted.scores)
    assert len(list((folder / "folds").iterdir())) == 8


def test_standard_sets_get_their_folds_and_can_be_ranked(standard_sets, tmp_path):
    result = mtreg.benchmark(["mean", "br"], ["dataset:slump", "demo"], tmp_path)
    assert result.scores["dataset"].to_list() == ["slump", "demo"]
    slump = mtreg.read_xy("dataset:slump")
    alone = mtreg.evaluate(mtreg.make_model("br", random_state=0), *slump, cv=mtreg.MulanKFold(10))
    assert result.scores["br"][0] == alone.rrmse
    assert mtreg.rank(result).ranks == mtreg.rank(tmp_path).ranks == {"br": 1, "mean": 2}


def test_a_table_of_ones_own_scores_as_in_compare(tmp_path):
    options = {"cv": 3, "groups": np.arange(40) // 4, "sample_weight": np.arange(40) % 3}
    result = mtreg.benchmark("br", mtreg.BenchmarkTable("t", X, Y, **options), tmp_path)
    assert result.scores["br"][0] == mtreg.compare("br", X, Y, **options)["br"].rrmse


def test_doubts_name_their_table_and_outlast_the_run(tmp_path):
    inputs = pl.DataFrame({"a": X[:, 0], "serial": [f"part {n}" for n in range(40)]})
    for _ in range(2):
        with pytest.warns(DataWarning, match=r"Data set 'parts': .*'serial'") as caught:
            mtreg.benchmark(["br", "mean"], {"parts": (inputs, Y)}, tmp_path, cv=2)
        assert len(caught) == 1


def test_only_what_is_missing_or_changed_is_fitted(tmp_path, monkeypatch):
    def counts(models=("br",), tables=TABLES, **options):
        (tmp_path / "scores.csv").unlink(missing_ok=True)  # so the tables show this call alone
        result = mtreg.benchmark(models, tables, tmp_path, **{"cv": 2} | options)
        return result.n_run, result.n_reused

    assert counts() == (4, 0)
    first = (tmp_path / "scores.csv").read_bytes()
    with monkeypatch.context() as patch:
        patch.delattr(dispatch, "run_fold")
        assert counts() == counts({"renamed": "br"}) == (0, 4)
    assert counts(["br", "mean"]) == (4, 4)
    changed = Y.copy()
    changed[7, 1] += 1e-9
    assert counts(tables=TABLES | {"wide": (X, changed)}) == (2, 2)
    assert counts({"m": Ridge(1)}) == counts({"m": Ridge(2)}) == (4, 0)
    assert counts(random_state=1) == (4, 0)
    assert counts(cv=3) == (6, 0)
    assert counts() == (0, 4)
    assert (tmp_path / "scores.csv").read_bytes() == first


def test_a_changed_default_or_rule_is_fitted_anew(tmp_path, monkeypatch):
    def n_run():
        return mtreg.benchmark("fca", {"t": (X, Y)}, tmp_path / "out", cv=2).n_run

    assert [n_run(), n_run()] == [2, 0]
    monkeypatch.setitem(mtreg.models.FCARegressor.__init__.__kwdefaults__, "n_centers", 5)
    assert n_run() == 2

    package = tmp_path / "mtreg"
    (package / "models").mkdir(parents=True)
    monkeypatch.setattr(mtreg, "__file__", str(package / "__init__.py"))
    monkeypatch.setattr(benchmarking, "code_fingerprint", fingerprints.code_fingerprint.__wrapped__)
    for most in (300, 400):
        (package / "models" / "rule.py").write_text(f"MOST_CENTERS = {most}")
        assert [n_run(), n_run()] == [2, 0]


def test_a_damaged_result_is_fitted_again(tmp_path):
    first = mtreg.benchmark("br", TABLES, tmp_path, cv=2)
    empty, cut, flipped, _ = (tmp_path / "folds").iterdir()
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:300])
    content = bytearray(flipped.read_bytes())
    content[300] ^= 1
    flipped.write_bytes(content)
    again = mtreg.benchmark("br", TABLES, tmp_path, cv=2)
    assert again.n_run == 3
    assert again.scores.equals(first.scores)


def test_a_folder_of_the_first_format_is_read_and_added_to(tmp_path):
    folder = shutil.copytree(FIRST_FORMAT, tmp_path / "old")
    (stored,) = (folder / "folds").iterdir()
    result = BenchmarkFolder(folder).read(stored.stem, (2, 2))
    assert result.predictions.tolist() == [[2, 15], [2, 15]]
    assert (result.train_mean.tolist(), result.warnings) == ([2, 15], [])
    assert mtreg.benchmark("mean", TABLES, folder, cv=2).n_run == 4
    assert stored.exists()


def test_a_failing_cell_is_reported_and_tried_again(tmp_path):
    models = {"picky": FailsOnNarrowTables(), "br": "br"}
    for n_run in (8, 2):
        with pytest.warns(DataWarning, match="'picky' failed on 'narrow': ZeroDivisionError"):
            result = mtreg.benchmark(models, TABLES, tmp_path, cv=2)
        assert result.n_run == n_run
    assert result.failures == [("narrow", "picky", "ZeroDivisionError: too narrow")]
    assert pl.read_csv(tmp_path / "scores.csv").null_count().row(0) == (0, 1, 0)
    assert pl.read_csv(tmp_path / "failures.csv").rows() == result.failures
    mtreg.benchmark("br", TABLES, tmp_path, cv=2)
    assert pl.read_csv(tmp_path / "failures.csv").rows() == result.failures
    mtreg.benchmark({"picky": "br"}, TABLES, tmp_path, cv=2)
    assert not (tmp_path / "failures.csv").exists()


def test_a_set_that_cannot_be_had_is_one_empty_row(tmp_path, monkeypatch):
    def no_network(dataset):
        raise InputError("Could not download it.")

    monkeypatch.delenv("MTREG_DATA", raising=False)
    monkeypatch.setattr(datasets, "_fetch", no_network)
    with pytest.warns(DataWarning, match="'br', 'mean' failed on 'scm1d': Could not download"):
        result = mtreg.benchmark(["br", "mean"], ["scm1d", "demo"], tmp_path, cv=2)
    assert result.scores["br"].is_null().to_list() == [True, False]
    with pytest.raises(InputError, match="Could not download"):
        mtreg.benchmark("br", "scm1d", tmp_path)


def test_a_crash_costs_one_fold_and_the_process_is_replaced():
    dataset, fold = Dataset.of(X, Y), Fold(np.arange(30), np.arange(30, 40))
    tasks = [dispatch.Task("", model, dataset, fold) for model in (Crashes(), Ridge())]
    (_, crashed), (_, fitted) = dispatch.run_in_processes(tasks, 1)
    assert "died" in crashed
    np.testing.assert_allclose(fitted.predictions, Ridge().fit(X[:30], Y[:30]).predict(X[30:]))


KILLED_RUN = """
import sys, mtreg
from odd_regressors import WaitsAtGate
from sklearn.ensemble import ExtraTreesRegressor
models = {"fca": "fca", "unseeded": ExtraTreesRegressor(2), "slow": WaitsAtGate(sys.argv[1])}
mtreg.benchmark(models, ["demo"], sys.argv[2], cv=3, n_jobs=2)
"""


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_parallel_run_leaves_no_process_and_resumes_to_the_serial_scores(tmp_path):
    command = [sys.executable, "-c", KILLED_RUN, tmp_path, tmp_path / "killed"]
    with subprocess.Popen(command, cwd=TESTS, stderr=subprocess.DEVNULL) as run:
        try:
            wait_until(lambda: len(waiting_at(tmp_path)) == 2 or run.poll() is not None)
        finally:
            run.kill()
    wait_until(lambda: all(map(has_ended, waiting_at(tmp_path))), seconds=60)
    (tmp_path / "open").touch()

    models = {"fca": "fca", "unseeded": ExtraTreesRegressor(2), "slow": WaitsAtGate(str(tmp_path))}
    resumed = mtreg.benchmark(models, ["demo"], tmp_path / "killed", cv=3)
    assert (resumed.n_reused, resumed.n_run) == (6, 3)
    undisturbed = mtreg.benchmark(models, ["demo"], tmp_path / "undisturbed", cv=3)
    for name in ("scores.csv", "scores_per_fold.csv"):
        assert (resumed.folder / name).read_bytes() == (undisturbed.folder / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("scores.csv", "mine", "would be lost"),
        ("benchmark.json", "[]", "is not mtreg's"),
        ("benchmark.json", '{"format": "mtreg-benchmark", "version": 2}', "newer mtreg"),
    ],
)
def test_other_peoples_files_are_left_alone(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        mtreg.benchmark("br", TABLES, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize(
    ("models", "tables", "message"),
    [
        ("bbr", TABLES, "Did you mean 'br'"),
        ("br", ["demo", "slmup"], "Did you mean 'slump'"),
        ("br", ["demo", "absent.csv"], "no file"),
        ("br", ["demo", "dataset:demo"], "Two data sets are called 'demo'"),
        ("br", [datasets.dataset_path("demo")], "which columns are its targets"),
        ("br", [(X, Y)], "cannot be a tuple"),
        ("br", [], "No data set"),
        ({"dataset": "br"}, TABLES, "another label"),
    ],
)
def test_faults_are_refused_before_anything_is_written(tmp_path, models, tables, message):
    with pytest.raises(InputError, match=message):
        mtreg.benchmark(models, tables, tmp_path / "out")
    assert not (tmp_path / "out").exists()
