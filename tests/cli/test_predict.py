import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import refusal, run
from polars.testing import assert_frame_equal

import mtreg
from mtreg.cli import saved
from mtreg.models import LinearRegressor

PREDICT = "predict plant.mtr plant.csv"


def test_columns_are_matched_by_name(plant):
    plant.select("line", B="b", extra=1, a="a").write_csv("new.csv")
    expected = mtreg.load("plant.mtr").predict_table(plant)
    assert_frame_equal(run("predict plant.mtr new.csv").frame(), expected)


@pytest.mark.parametrize("name", ["p.csv", "p.tsv", "p.xlsx", "p.parquet"])
def test_each_format_holds_the_same_numbers(name):
    assert run(PREDICT, "-o", name, "--json").json()["rows"] == 120
    assert_frame_equal(mtreg.read_table(name), run(PREDICT).frame())


def test_too_many_rows_for_a_sheet_are_refused_before_any_is_predicted(plant, monkeypatch):
    plant[np.zeros(2**20, dtype=int)].write_parquet("long.parquet")
    monkeypatch.delattr("mtreg.cli.predictions.predict_checked")
    assert "do not fit a sheet" in refusal("predict plant.mtr long.parquet -o p.xlsx")


def test_json_holds_the_rows():
    answer = run(PREDICT, "--json", "--keep", "line").json()
    rows = run(PREDICT, "--keep", "line").frame().to_dicts()
    assert answer == {"rows": 120, "predictions": rows, "warnings": []}


@pytest.mark.parametrize("output", ["", "-o p.csv"])
def test_json_holds_the_warnings(plant, output):
    plant.head(2).with_columns(line=pl.lit("east")).write_csv("new.csv")
    (warning,) = run(f"predict plant.mtr new.csv --json {output}").json()["warnings"]
    assert "'east'" in warning


def test_all_additions_combine_and_are_those_of_python(plant):
    new = plant.drop("yield").with_columns(pl.when(pl.col("a") > pl.col("a").median()).then("ph"))
    new.write_csv("new.csv")
    flags = "--coverage 0.8 --use-known --std --spec yield=45: --spec PH=6:8 --flag"
    frame = run(f"predict plant.mtr new.csv {flags}").frame()
    p = mtreg.load("plant.mtr").predict_distribution(new, known=new.select("ph"))
    np.testing.assert_allclose(frame["ph", "yield"], p.mean)
    np.testing.assert_allclose(frame["ph_std", "yield_std"], p.std)
    np.testing.assert_allclose(frame["ph_lower", "yield_lower"], p.interval(0.8)[0])
    np.testing.assert_allclose(frame["p_pass"], p.probability({"yield": (45, None), "ph": (6, 8)}))
    assert frame["unusual"].to_list() == p.unusual.tolist()
    widths, is_known = frame["yield_upper"] - frame["yield_lower"], new["ph"].is_not_null()
    assert widths.filter(is_known).max() < 0.5 * widths.filter(~is_known).min()


def test_kept_columns_come_first_and_as_written(plant):
    plant.head(2).with_columns(id=pl.Series(["007", "010"])).write_csv("new.csv")
    lines = run("predict plant.mtr new.csv --keep ID --keep ph").out.splitlines()
    assert lines[0] == "id,ph_measured,ph,yield"
    assert lines[1].startswith(f"007,{plant['ph'][0]},")


def test_intervals_are_those_of_the_model(plant):
    frame = run(PREDICT, "--coverage", 0.8).frame()
    assert frame.columns == ["ph", "ph_lower", "ph_upper", "yield", "yield_lower", "yield_upper"]
    lower, upper = mtreg.load("plant.mtr").predict_interval(plant, coverage=0.8)
    np.testing.assert_allclose(frame["ph_lower", "yield_lower"].to_numpy(), lower)
    np.testing.assert_allclose(frame["ph_upper", "yield_upper"].to_numpy(), upper)


def test_a_known_target_comes_back_and_sharpens_the_other(plant):
    plant.drop("yield").write_csv("new.csv")
    plain, sharp = (
        run(f"predict plant.mtr new.csv {flag}").frame() for flag in ("", "--use-known")
    )
    assert sharp["ph"].equals(plant["ph"])
    errors = [(frame["yield"] - plant["yield"]).abs().mean() for frame in (plain, sharp)]
    assert errors[1] < 0.3 * errors[0]


def test_surprises_are_told_once_with_their_count(plant):
    plant.head(3).with_columns(line=pl.lit("east"), a=pl.Series([0.0, 0, 900.5])).write_csv(
        "new.csv"
    )
    first, second = run("predict plant.mtr new.csv --coverage 0.9 -q").err.splitlines()
    assert "3 of 3 rows" in first and "'east'" in first
    assert "1 of 3 rows" in second and "'a'" in second


def test_a_category_of_digits_stays_a_category():
    rows = (f"01,1.0{i}\n1,5.0{i}\nx,9.0{i}\n" for i in range(5))
    Path("t.csv").write_text("grade,y\n" + "".join(rows))
    Path("new.csv").write_text("grade\n01\n1\n")
    run("fit t.csv -t y --category grade -m br --folds 0 -o m.mtr")
    assert run("predict m.mtr new.csv").frame()["y"].to_list() == pytest.approx([1, 5], abs=0.1)


def test_each_batch_is_written_before_the_next_is_read(monkeypatch):
    whole, written, original = run(PREDICT).out, [], saved.read_batches

    def twice(*args, **options):
        yield from original(*args, **options)
        written.append(sys.stdout.getvalue())
        yield from original(*args, **options)

    monkeypatch.setattr(saved, "read_batches", twice)
    assert run(PREDICT).out == whole + whole.partition("\n")[2]
    assert written == [whole]


def test_a_fault_in_a_late_row_leaves_the_old_output(folder):
    Path("plant.csv").write_text(Path("plant.csv").read_text() + "<0.05,1,north,7,50\n")
    Path("p.csv").write_text("earlier")
    assert "<0.05" in refusal(PREDICT, "-o", "p.csv")
    assert Path("p.csv").read_text() == "earlier"
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{PREDICT} -o plant.csv", "is an input"),
        (f"{PREDICT} -o plant.mtr", "is an input"),
        (f"{PREDICT} -o plain.mtr", "cannot be written as .mtr"),
        (f"{PREDICT} --keep lien", "Did you mean 'line'"),
        (f"{PREDICT} --spec yeild=1:", "Did you mean 'yield'"),
        (f"{PREDICT} --spec yield>1", "COL=LOW:HIGH"),
        (f"{PREDICT} --spec yield=9:1", "low not above high"),
        ("predict plant.csv plant.mtr", "plant.csv"),
        ("predict plant.mtr short.csv", "'b'"),
        ("predict plant.mtr inputs.csv --use-known", "'ph', 'yield'"),
        ("predict plain.mtr plant.csv --coverage 0.9", "Fit it again"),
        ("predict plain.mtr plant.csv --flag", "Fit it again"),
    ],
)
def test_a_fault_gets_one_message(plant, line, words):
    plant.drop("b").write_csv("short.csv")
    plant[:, :3].write_csv("inputs.csv")
    mtreg.save(LinearRegressor().fit(plant["a", "b"], plant["ph", "yield"]), "plain.mtr")
    assert words in refusal(line)


@pytest.mark.parametrize("as_arrays", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        LinearRegressor(),
        mtreg.make_model("br"),
        mtreg.JointIntervals(mtreg.make_model("br"), cv=2),
        mtreg.KnownTargets(LinearRegressor(), cv=2),
    ],
)
def test_models_saved_from_python_work_too(plant, model, as_arrays):
    X, Y = plant["a", "b"], plant["ph", "yield"]
    X.write_csv("new.csv")
    if as_arrays:
        X, Y = X.to_numpy(), Y.to_numpy()
    mtreg.save(model.fit(X, Y), "m.mtr")
    np.testing.assert_allclose(run("predict m.mtr new.csv").frame().to_numpy(), model.predict(X))
    if as_arrays:
        assert "without names" in refusal("predict m.mtr plant.csv")
