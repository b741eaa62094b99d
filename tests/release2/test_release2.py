"""The second release's programs run, and its files give what they gave."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from command_line import run
from examples import run_examples
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from released import check_flags_and_methods, check_name, manual_pages, read_interface, views
from sklearn.cross_decomposition import PLSRegression

import mtreg

pytestmark = pytest.mark.filterwarnings("ignore::mtreg.DataWarning")

HERE = Path(__file__).parent
RELEASED = read_interface(HERE)
PAGES = manual_pages(HERE)
MODELS = sorted(file.stem for file in HERE.glob("*.mtr") if file.stem != "scikit-learn")
# These views ignored a target's bounds, or that it is a count, and so disagreed with its draws.
SPREADS = {"std", "noise_std", "model_std"}
CORRECTED = {"coverage": SPREADS, "counts": SPREADS | {"interval", "joint_interval"}}


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Work in a copy of this folder, since some commands write."""
    monkeypatch.chdir(shutil.copytree(HERE, tmp_path / "copy"))


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_released_name_takes_what_it_took(name):
    check_name(name, RELEASED["names"][name])


def test_the_released_flags_and_methods_remain():
    check_flags_and_methods(RELEASED)


@pytest.mark.parametrize("line", RELEASED["json_keys"])
def test_the_released_json_keys_remain(line, copy):
    assert set(RELEASED["json_keys"][line]) <= set(run(f"{line} --json").json())


@pytest.mark.parametrize("page", PAGES)
def test_the_programs_in_the_released_manual_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    run_examples(PAGES[page], page, request)


@pytest.mark.parametrize("name", MODELS)
def test_a_released_file_predicts_as_it_did_in_python(name):
    then = json.loads((HERE / f"{name}.json").read_text())
    new = mtreg.read_table(HERE / "new.csv")
    now = views(mtreg.load(HERE / f"{name}.mtr"), new, new)
    now["rrmse"] = mtreg.load_evaluation(HERE / f"{name}.mtr").rrmse
    for view, values in then.items():
        if view not in CORRECTED.get(name, ()):
            assert_allclose(now[view], values, rtol=1e-6, atol=1e-9, err_msg=view)


@pytest.mark.parametrize("name", CORRECTED)
def test_a_corrected_spread_is_that_of_the_draws(name):
    p = mtreg.load(HERE / f"{name}.mtr").predict_distribution(mtreg.read_table(HERE / "new.csv"))
    assert_allclose(p.std, p.sample(20_000, random_state=0).std(axis=0), rtol=0.03)


@pytest.mark.parametrize("name", MODELS)
def test_a_released_file_predicts_as_it_did_on_the_command_line(name, monkeypatch):
    monkeypatch.chdir(HERE)
    now = run(f"predict {name}.mtr new.csv --coverage 0.8 --std --flag").frame()
    then = pl.read_csv(f"{name}-predicted.csv")
    suffixes = {"std": "^.*_std$", "interval": "^.*_(lower|upper)$"}
    same = pl.exclude([suffixes[view] for view in suffixes if view in CORRECTED.get(name, ())])
    assert now.columns == then.columns
    assert_frame_equal(now.select(same), then.select(same), rel_tol=1e-6)


def test_a_released_scikit_learn_model_predicts_as_a_refit_does():
    plant = mtreg.read_table(HERE / "plant.csv")
    X, y = plant["heat", "a"].to_numpy(), plant["strength"].to_numpy()
    refit = PLSRegression(1).fit(X, y)
    assert_allclose(mtreg.load(HERE / "scikit-learn.mtr").predict(X), refit.predict(X))


def test_the_released_benchmark_folder_opens_whole(copy):
    assert mtreg.rank("benchmark").ranks == {"br": 1, "mean": 2}
    run("benchmark dataset:demo -m pls --folds 2 -o benchmark")
    for name in ("scores", "scores_per_fold", "scores_std", "cpu_seconds"):
        now = pl.read_csv(f"benchmark/{name}.csv")
        assert now["pls"].is_null().to_list() == [False, True]
        assert_frame_equal(now.drop("pls"), pl.read_csv(HERE / "benchmark" / f"{name}.csv"))
    then = pl.read_csv(HERE / "benchmark" / "scores_per_target.csv")
    now = pl.read_csv("benchmark/scores_per_target.csv").filter(pl.col("model") != "pls")
    assert_frame_equal(now.select(then.columns), then)
