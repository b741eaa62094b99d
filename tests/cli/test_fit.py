from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import refusal, run

import mtreg
from mtreg.models import LinearRegressor

FIT = "fit plant.csv -t ph -t yield -m br"
METRICS = {"mae", "mse", "rmse", "r2", "evs", "rrmse", "bias", "rpd"}


def test_errors_are_those_of_evaluate(plant):
    answer = run(FIT, "--json", "--seed", 3).json()
    model = mtreg.make_model("br", random_state=3)
    expected = mtreg.evaluate(model, plant[:, :3], plant[:, 3:], random_state=3).scores.to_dict()
    assert answer.items() >= expected.items()
    assert (answer["rows"], answer["baseline"]) == (120, "training")
    assert answer["targets"]["ph"].keys() == answer["overall"].keys() == METRICS
    assert answer["targets"]["ph"]["rmse"] == pytest.approx(0.3, rel=0.2)


def test_text_names_the_inputs_and_says_that_nothing_was_saved():
    outcome = run(FIT, "--quiet")
    assert "Inputs: a, b, line\n" in outcome.out
    assert "10 shuffled folds" in outcome.out
    assert "not saved" in outcome.out
    assert outcome.err == ""


@pytest.mark.parametrize(
    ("flags", "inputs", "folds"),
    [
        ("--last 2", ["a", "b", "line"], "10 shuffled folds"),
        ("-t PH -t ' Yield' -x B -x a --folds 3", ["b", "a"], "3 shuffled folds"),
        ("-t ph --drop yield --drop line", ["a", "b"], "10 shuffled folds"),
        ("--last 2 --group line", ["a", "b"], "2 grouped folds"),
        ("--last 2 --time a --folds 4", ["b", "line"], "4 time-ordered folds"),
        ("--last 2 --time a -x a -x b --folds 4", ["a", "b"], "4 time-ordered folds"),
        ("-t ph --weight yield", ["a", "b", "line"], "10 shuffled folds"),
    ],
)
def test_columns_get_their_roles(flags, inputs, folds):
    answer = run(f"fit plant.csv -m mean --json {flags}").json()
    assert (answer["inputs"], answer["folds"], answer["rows"]) == (inputs, folds, 120)


def test_weights_reach_the_model():
    Path("w.csv").write_text("x,w,y\n1,3,0\n2,1,8\n3,0,100\n")
    run("fit w.csv -t y --weight w -m mean --folds 0 -o w.mtr")
    assert run("predict w.mtr w.csv").frame()["y"].to_list() == pytest.approx([2, 2, 2])


def test_category_lets_a_linear_model_learn_codes():
    furnace = np.tile([1, 2, 3], 20)
    y = (furnace == 2) + np.random.default_rng(0).normal(0, 0.01, 60)
    pl.DataFrame({"furnace": furnace, "y": y}).write_csv("codes.csv")
    fit = "fit codes.csv -t y -m br --json"
    assert run(fit).json()["overall"]["rrmse"] > 0.9
    assert run(fit, "--category", "Furnace").json()["overall"]["rrmse"] < 0.05


def test_bounds_hold_predictions_and_intervals():
    outcome = run(f"{FIT} --bounds PH=6.5:7.5 --bounds yield=45: --coverage 0.9 -o m.mtr")
    assert "'ph' is outside its bounds" in outcome.err
    predicted = run("predict m.mtr plant.csv --coverage 0.9").frame()
    assert (predicted["ph_lower"].min(), predicted["ph_upper"].max()) == (6.5, 7.5)
    assert predicted["yield"].min() == 45


def test_no_folds_gives_a_model_and_null_figures():
    answer = run(f"{FIT} --folds 0 --json -o m.mtr").json()
    assert answer["targets"] == {name: dict.fromkeys(METRICS) for name in ("ph", "yield")}
    assert mtreg.load("m.mtr").target_names_ == ["ph", "yield"]


def test_constant_target_is_undefined_and_left_out_of_the_mean(plant):
    plant.with_columns(fixed=0.1).write_csv("plant.csv")
    answer = run("fit plant.csv -t ph -t fixed -m br --json").json()
    assert answer["targets"]["fixed"]["rrmse"] is None
    assert answer["overall"]["rrmse"] == answer["targets"]["ph"]["rrmse"]
    assert "undefined" in run("fit plant.csv -t ph -t fixed -m br").out


def test_one_pass_serves_errors_intervals_known_targets_and_importance(monkeypatch):
    fits, original = [], LinearRegressor._fit
    monkeypatch.setattr(LinearRegressor, "_fit", lambda *a: fits.append(1) or original(*a))
    run(f"{FIT} --folds 5 --coverage 0.9 --report r.html -o m.mtr")
    for line in ("explain m.mtr", "predict m.mtr plant.csv --use-known"):
        run(line)
    assert len(fits) == 5 + 1


def test_report_names_the_worst_row_by_its_line(plant):
    spoiled = plant.with_columns(plant["ph"].clone().scatter(40, 70.0))
    Path("plant.csv").write_text("Trial of May\n\n" + spoiled.write_csv())
    run(FIT, "--report", "r.html")
    worst = Path("r.html").read_text(encoding="utf-8").partition('id="worst"')[2]
    assert worst.partition('scope="row">')[2].startswith("44<")


def test_repeated_rows_warn_once_on_standard_error_and_in_the_report(plant):
    pl.concat([plant, plant]).write_csv("plant.csv")
    outcome = run(FIT, "--json", "--report", "r.html")
    assert outcome.err.count("--group") == 1
    assert any("--group" in warning for warning in outcome.json()["warnings"])
    assert "--group" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "-t COL"),
        ("-t yeild", "Did you mean 'yield'"),
        ("-t ph,yield", "Repeat the option"),
        ("-t ph yield", "Repeat an option"),
        ("-t line", "must hold numbers"),
        ("-t ph --last 1", "only one"),
        ("--last 5", "leaves no input"),
        ("-t ph -x ph", "is a target"),
        ("-t ph -x a --drop b", "only one"),
        ("--last 3 --drop a --drop b", "No column is left"),
        ("--last 3 --drop a --time b", "an input too with -x"),
        ("-t ph -m fac", "Did you mean 'fca'"),
        ("-t ph -m fca:n_center=3", "Did you mean 'n_centers'"),
        ("-t ph -m fca:n_centers=-3", "n_centers"),
        ("-t ph --folds 1", "--folds"),
        ("-t ph --folds 500", "has 120. Ask for fewer folds"),
        ("-t ph --coverage 90", "such as 0.9"),
        ("-t ph --coverage nan", "such as 0.9"),
        ("-t ph --coverage 0.999", "999"),
        ("-t ph --folds 0 --report r.html", "--folds 0"),
        ("-t ph --bounds ph=3", "COL=LOW:HIGH"),
        ("-t ph --bounds ph=3:1", "lower bound"),
        ("-t ph --bounds a=0:1", "for targets"),
        ("-t ph --weight a", "'a' is empty or negative on line 3"),
        ("-t ph --header-row 500", "line 500, but the table has ended"),
        ("-t ph --jobs 0", "jobs"),
        ("-t ph --seed -1", "--seed"),
        ("-t ph --reprot r.html", "--report"),
    ],
)
def test_a_fault_gets_one_message_and_leaves_the_old_model(flags, words):
    before = Path("plant.mtr").read_bytes()
    assert words in refusal(f"fit plant.csv -o plant.mtr {flags}")
    assert Path("plant.mtr").read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-o ./plant.csv", "is an input"),
        ("-o link.mtr", "is an input"),
        ("--report plant.csv", "is an input"),
        ("-o other.xlsx", "name of a table"),
        ("--report plant.mtr", "name of a model"),
        ("-o plant.html", "name of a report"),
        ("-o nowhere/m.mtr", "no folder"),
        ("-o .", "is a folder"),
        ("-o same --report ./same", "both"),
    ],
)
def test_a_bad_output_is_refused_before_the_table_is_read(flags, words):
    Path("link.mtr").symlink_to("plant.csv")
    assert words in refusal(f"fit plant.csv -t not-a-column {flags}")


def test_workbook_to_model_to_reordered_file(real_files):
    workbook = real_files / "ENB2012_data.xlsx"
    shown = run("fit -t Y1 -t Y2 -m br -o enb.mtr", workbook).out
    assert "\nY1 " in shown and "\nY2 " in shown
    table = mtreg.read_table(workbook)
    table[table.columns[::-1]].write_csv("reordered.csv")
    run("predict enb.mtr reordered.csv -o p.csv")
    assert run("predict enb.mtr", workbook).out == Path("p.csv").read_text()
    assert run("score reordered.csv p.csv --json").json()["overall"]["r2"] > 0.85


def test_hours_with_every_sensor_off_get_wider_boxes_and_a_warning(real_files):
    path = real_files / "AirQualityUCI.csv"
    inputs = "-x PT08.S3(NOx) -x PT08.S5(O3) -x T"
    run(f"fit --na -200 -t NOx(GT) {inputs} -m br --folds 2 --coverage 0.9 -o air.mtr", path)
    outcome = run("predict air.mtr --coverage 0.9", path)
    widths = outcome.frame()["NOx(GT)_upper"] - outcome.frame()["NOx(GT)_lower"]
    is_off = mtreg.read_table(path, na=-200)["T"].is_null()
    assert widths.filter(is_off).min() > 1.5 * widths.filter(~is_off).median()
    assert "366 of 9,357 rows have an empty cell" in outcome.err


def test_air_quality_fits_and_its_missing_code_stays_with_the_model(real_files):
    path = real_files / "AirQualityUCI.csv"
    targets = [f"{gas}(GT)" for gas in ("CO", "NMHC", "C6H6", "NOx", "NO2")]
    flags = [f"--target={name}" for name in targets]
    answer = run("fit --na -200 -m br --folds 2 --json -o air.mtr", path, *flags).json()
    assert (answer["rows"], list(answer["targets"])) == (9357, targets)
    assert answer["targets"]["C6H6(GT)"]["r2"] > 0.9
    assert run("score --model air.mtr --json", path).json()["targets"]["CO(GT)"]["mae"] < 1
