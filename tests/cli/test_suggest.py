from xml.etree import ElementTree

import polars as pl
import pytest
from command_line import refusal, run
from polars.testing import assert_frame_equal

import mtreg

ASK = "suggest plant.mtr --spec ph=7:9 -n 2"


def test_the_command_gives_the_rows_of_python():
    rows = run(ASK, "--maximize", "yield", "--vary", "b=-1:1", "--vary", "line=north").frame()
    expected = mtreg.suggest(
        mtreg.load("plant.mtr"),
        spec={"ph": (7, 9)},
        maximize=["yield"],
        vary={"b": (-1, 1), "line": "north"},
        n=2,
        random_state=0,
    )
    assert_frame_equal(rows, expected)
    assert rows["b"][0] == 1 and 7 < rows["ph"][0] < 9


def test_candidates_pending_rows_and_json(folder):
    (folder / "new.csv").write_text("id;a;b;line\n01;1,0;0;north\n02;1,2;0;east\n03;-2;0;north\n")
    (folder / "busy.csv").write_text("a,b,line\n1,0,north\n")
    answer = run(ASK, "--from", "new.csv", "--pending", "busy.csv", "--json").json()
    assert [(row["id"], row["line"]) for row in answer["rows"]] == [("02", "east"), ("03", "north")]
    assert "'east' in column 'line'" in answer["warnings"][0]
    assert "The limit that binds is 'ph'" in answer["warnings"][-1]


def test_the_plot_shows_the_objectives_and_the_spec():
    more = ["--minimize", "2*b + a", "--vary", "b=-1,0,0.5", "-o", "rows.parquet"]
    run(ASK, "--maximize", "yield", "--explore", "--plot", "front.svg", *more)
    assert set(pl.read_parquet("rows.parquet")["b"]) <= {-1, 0, 0.5}
    texts = set(ElementTree.parse("front.svg").getroot().itertext())
    assert {"yield (higher is better)", "2*b + a (lower is better)", "within the spec"} <= texts


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--vary a", "--vary takes"),
        ("--vary a=1:2:3:4", "takes a number"),
        ("--vary a=1:2:3", "a step of 3, which is larger than its range"),
        ("--vary a=0:2:log", "above zero"),
        ("--match ph=sour", "Give one number"),
        ("--tolerance line=1", "not a number"),
        ("--vary a=1 --vary A=2", "twice"),
        ("--vary lien=north", "Did you mean 'line'"),
        ("--where 'sin(a) <= 1'", "no function"),
        ("--plot front.docx", "kind of picture"),
        ("--from plant.csv -o plant.csv", "plant.csv"),
    ],
)
def test_refusals(options, cause):
    assert cause in refusal(f"{ASK} {options}")


def test_a_table_of_rows_may_be_empty_and_is_named_if_it_lacks_a_column(folder):
    (folder / "none.csv").write_text("a,b,line\n")
    assert run(ASK, "--pending", "none.csv").frame().height == 2
    (folder / "part.csv").write_text("a,line\n1,north\n")
    assert "'part.csv': The table lacks column 'b'" in refusal(f"{ASK} --pending part.csv")


def test_fit_counts_only_the_rows_that_have_results(folder):
    lines = [f"{at / 3},{at % 7},{at if at % 3 == 0 else ''}" for at in range(48)]
    (folder / "plan.csv").write_text("\n".join(["a,b,y", *lines]))
    assert "Fitted br to 16 rows." in run("fit plan.csv -t y -m br").out
