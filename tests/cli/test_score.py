from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import refusal, run


def scored(truth, predictions, *flags):
    Path("t.csv").write_text(truth)
    Path("p.csv").write_text(predictions)
    return run("score t.csv p.csv --json", *flags).json()


def mae(answer):
    return {name: figures["mae"] for name, figures in answer["targets"].items()}


def test_worked_example_with_columns_in_another_order():
    answer = scored("a,b,c\n1,2,3\n3,4,5\n5,6,7\n", "C,a,b\n3.6,1.2,2\n5.7,3.3,4\n7.8,5.4,6\n")
    assert mae(answer) == pytest.approx({"a": 0.3, "b": 0, "c": 0.7})
    expected = {"mae": 0.333333, "mse": 0.197778, "rmse": 0.338553, "r2": 0.925833, "evs": 0.998333}
    assert {key: answer["overall"][key] for key in expected} == pytest.approx(expected, abs=1e-6)
    assert (answer["rows"], answer["baseline"]) == (3, "truth")


def test_gaps_in_the_truth_do_not_count():
    answer = scored("a,b\n1,\n2,4\n3,6\n", "a,b\n1,9\n2,5\n4,6\n")
    assert mae(answer) == pytest.approx({"a": 1 / 3, "b": 1 / 2})


def test_weights():
    assert mae(scored("y,w\n1,3\n2,1\n", "y,w\n2,3\n5,1\n", "--weight", "w")) == {"y": 1.5}


def test_reading_options_do_not_spoil_a_clean_table_of_predictions():
    flags = ["--sep", ";", "--decimal", ",", "--header-row", "2", "--na", "-200"]
    truth = "note\ny;z\n1,5;-200\n2,5;4\n"
    assert mae(scored(truth, "y,z\n1.5,0\n3.5,5\n", *flags)) == {"y": 0.5, "z": 1}
    assert mae(scored(truth, "note\ny;z\n1,5;0\n3,5;5\n", *flags)) == {"y": 0.5, "z": 1}


def test_a_model_is_measured_against_its_training_mean(plant):
    new = plant.filter(pl.col("a") > 0.5)
    new.write_csv("new.csv")
    answer = run("score new.csv --model plant.mtr -t PH --json").json()
    errors = (run("predict plant.mtr new.csv").frame()["ph"] - new["ph"]).to_numpy()
    expected = np.linalg.norm(errors) / np.linalg.norm(new["ph"] - plant["ph"].mean())
    assert (list(answer["targets"]), answer["baseline"]) == (["ph"], "training")
    assert answer["overall"]["rrmse"] == pytest.approx(expected)


def test_kept_identifiers_and_intervals_are_not_scored(plant):
    plant.with_row_index("id", offset=500).write_csv("new.csv")
    run("predict plant.mtr new.csv --keep id --keep line --coverage 0.9 -o p.csv")
    by_model = run("score new.csv --model plant.mtr --json").json()
    assert mae(run("score new.csv p.csv --json").json()) == pytest.approx(mae(by_model))
    pl.read_csv("p.csv").reverse().write_csv("p.csv")
    assert "different orders" in refusal("score new.csv p.csv")


def test_a_name_like_a_formula_is_found_again(plant):
    plant.rename({"ph": "-log H"}).write_csv("new.csv")
    run("fit new.csv --last 2 -m br --folds 0 -o m.mtr")
    run("predict m.mtr new.csv -o p.csv")
    assert list(run("score new.csv p.csv --json").json()["targets"]) == ["-log H", "yield"]


@pytest.mark.parametrize(
    ("arguments", "predictions", "words"),
    [
        ("t.csv", "", "either"),
        ("t.csv plant.mtr", "", "--model"),
        ("t.csv p.csv", "a,b\n1,2\n", "3 rows"),
        ("t.csv p.csv", "c,d\n1,2\n1,2\n1,2\n", "share no column"),
        ("t.csv p.csv -t b", "a,d\n1,2\n1,2\n1,2\n", "no column 'b'"),
        ("t.csv p.csv", "a,b\n1,2\n,2\n1,2\n", "Line 3"),
        ("t.csv p.csv", "a,b\n1,2\nlow,2\n1,2\n", "'low'"),
        ("t.csv --model plant.mtr", "", "'ph', 'yield'"),
        ("plant.csv --model plant.mtr -t a", "", "does not predict 'a'"),
    ],
)
def test_a_fault_gets_one_message(arguments, predictions, words):
    Path("t.csv").write_text("a,b\n1,2\n3,4\n5,6\n")
    Path("p.csv").write_text(predictions)
    assert words in refusal(f"score {arguments}")


@pytest.mark.parametrize("name", ["p\x1b[31mh", "p\x07h"])
def test_a_name_with_a_control_character_is_found_again(plant, name):
    plant.rename({"ph": name}).write_csv("new.csv")
    run("fit new.csv --last 2 -m br --folds 0 -o m.mtr")
    run("predict m.mtr new.csv -o p.csv")
    assert list(run("score new.csv p.csv --json").json()["targets"]) == [name, "yield"]


def test_a_prediction_without_a_partner_is_named():
    answer = scored("a,b\n1,2\n3,4\n", "a,a_std,bee\n1.5,0.1,2.5\n3,0.1,4\n")
    (message,) = answer["warnings"]
    assert "'bee' have no partner" in message


def test_a_date_and_a_time_of_day_are_joined():
    truth = "day,clock,y\n2024-03-01,23:30:00,1\n2024-03-01,9:05,2\n2024-03-01,09:05:30,4\n"
    answer = scored(truth, "y\n2\n2\n2\n", "--time", "clock", "--time", "day")
    periods = {each["period"]: each["targets"]["y"]["bias"] for each in answer["periods"]}
    assert periods == {"2024-03-01 09:05": -1, "2024-03-01 23:30": 1}


@pytest.mark.parametrize("flag", ["--time", "--group", "--weight"])
def test_a_second_column_never_replaces_the_first_silently(flag):
    assert "one column" in refusal(f"fit plant.csv --last 2 {flag} a {flag} b")
