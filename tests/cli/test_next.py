from pathlib import Path

import polars as pl
import pytest
import python_calamine
from command_line import refusal, run
from polars.testing import assert_frame_equal

import mtreg

PLAN = """\
maximize = ["yield"]  # of the <b>product</b>
spec = { stable = true }
where = ["a + b = 10"]

[vary]
a = { low = 0, high = 10, step = 0.5 }
b = { low = 0, high = 10, step = 0.5 }
solvent = ["01", "=DMAc"]
"""
INPUTS = ["a", "b", "solvent"]


@pytest.fixture
def plan(folder):
    (folder / "plan.toml").write_text(PLAN, encoding="utf-8-sig")


def filled_in(rows):
    return rows.with_columns((pl.col("a") * pl.col("b")).alias("yield"), stable=pl.col("a") < 8)


def test_a_run_sheet_is_filled_in_and_given_back(plan):
    run("next plan.toml -o one.xlsx")
    book = python_calamine.CalamineWorkbook.from_path("one.xlsx")
    assert book.sheet_names == ["Runs", "Plan"]
    assert "\n".join(row[0] for row in book.get_sheet_by_name("Plan").to_python()) == PLAN.strip()
    header, *cells = book.get_sheet_by_name("Runs").to_python()
    assert header == [*INPUTS, "yield", "stable"] and {row[2] for row in cells} == {"01", "=DMAc"}
    first = pl.DataFrame(cells, header, orient="row")

    under_way = pl.DataFrame(run("next plan.toml one.xlsx --json").json()["rows"])
    assert pl.concat([first[INPUTS], under_way[INPUTS]]).n_unique() == 16

    filled_in(first).write_excel("one.xlsx")
    before = Path("one.xlsx").read_bytes()
    rows = run("next plan.toml one.xlsx -n 2 --report out.html --json").json()["rows"]
    assert rows[0]["yield"] is None and rows[0]["yield_predicted"] > 20 and "p_pass" in rows[0]
    page = Path("out.html").read_text()
    assert "The best yield is" in page and "chance of meeting the spec" in page
    assert page.count("<img") == 2 and "<b>product" not in page
    assert "is an input" in refusal("next plan.toml one.xlsx -o one.xlsx")
    assert "holds results" in refusal("next plan.toml -o one.xlsx")
    assert Path("one.xlsx").read_bytes() == before


@pytest.mark.parametrize("with_header", [False, True])
def test_output_appended_to_a_text_file_is_under_way(plan, with_header):
    Path("runs.csv").write_text("a,b,solvent,yield,stable\n")
    first = run("next plan.toml runs.csv --json").json()["rows"]
    filled_in(pl.DataFrame(first)).write_csv("runs.csv")
    second = run("next plan.toml runs.csv -n 3").out
    with Path("runs.csv").open("a") as file:
        file.write(second if with_header else second.partition("\n")[2])
    third = run("next plan.toml runs.csv -n 3").out
    recipes = [tuple(line.split(",")[:3]) for text in (second, third) for line in text.split()[1:]]
    assert len(set(recipes)) == 6


def test_a_file_as_people_save_it_gives_the_rows_of_python(folder):
    (folder / "lab").mkdir()
    (folder / "lab" / "mixes.csv").write_text("x\n" + "\n".join(str(at / 2) for at in range(20)))
    (folder / "lab" / "plan.toml").write_text('candidates = "mixes.csv"\nminimize = "y"\nn = 2\n')
    text = "Note;X;Y\nok;0,5;4,5\n;1,5;<0,5\n;3;1,25\n;4,5;2\n;6;7\n;7;8\nburnt;9;FAILED\n;2;\n"
    (folder / "runs.csv").write_bytes(text.encode("utf-16"))
    runs = {"x": [0.5, 1.5, 3, 4.5, 6, 7, 9, 2], "y": [4.5, "<0.5", 1.25, 2, 7, 8, "failed", None]}
    expected = mtreg.next_runs(runs, candidates="lab/mixes.csv", minimize="y", n=2, random_state=0)
    rows = run("next lab/plan.toml runs.csv").frame()
    assert_frame_equal(rows.drop("y"), expected.drop("y"))


def test_suggest_takes_a_plan_with_options_on_top(folder):
    (folder / "p.toml").write_text('match = { ph = 8 }\nn = 2\n[vary]\nline = ["north"]\n')
    rows = run("suggest plant.mtr --plan p.toml --vary b=-1:1:0.25 --tolerance a=0.01").frame()
    assert rows["line"].to_list() == ["north"] * 2 and (rows["b"] % 0.25 == 0).all()
    assert (rows["ph"] - 8).abs().max() < 0.1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAN.replace("maximize", "maximise"), "no key 'maximise'. Did you mean 'maximize'"),
        (PLAN + 'minimize = ["a"]', "'minimize' stands under [vary]"),
        (PLAN.replace("0.5", "0,5"), "not valid TOML"),
        (PLAN.replace('["yield"]', "3"), "maximize takes a list of texts"),
        ("candidates = 3\n" + PLAN, "candidates takes the name of a file"),
        (
            'descriptors = { solvent = "none.csv" }\n' + PLAN,
            "descriptors of 'solvent': There is no",
        ),
        (PLAN.replace('= 10"', '= 30"'), "misses it by 10"),
    ],
)
def test_a_fault_in_a_plan_is_named(folder, text, cause):
    (folder / "plan.toml").write_text(text)
    assert cause in refusal("next plan.toml")
