import io
from pathlib import Path

import polars as pl
import pytest
from command_line import attempt, refusal, run

import mtreg


@pytest.mark.parametrize("table", ["", "plant.csv"])
def test_explain_finds_what_drives_each_target(table):
    importance = run(f"explain plant.mtr {table} --json").json()["importance"]
    assert list(importance["ph"]) == ["a", "b", "line"]
    assert {t: max(row, key=row.get) for t, row in importance.items()} == {"ph": "a", "yield": "b"}


def test_explain_prints_the_model_in_the_tables_names():
    run("fit plant.csv --last 2 -m fca --folds 2 -o m.mtr")
    assert mtreg.load("m.mtr").describe() in run("explain m.mtr").out


def test_explain_without_importance_asks_for_a_table():
    run("fit plant.csv --last 2 -m br --folds 0 -o m.mtr")
    assert "Give a table" in refusal("explain m.mtr --json")


def test_inspect_describes_each_column():
    Path("t.csv").write_text(
        "x;flag;ok;day;pb\n1,5;0;true;2024-01-31;1,1\n;1;false;2024-02-01;2,5\n"
    )
    answer = run("inspect t.csv --json").json()
    columns = [(c["name"], c["kind"], c["missing"], c.get("mean")) for c in answer["columns"]]
    assert answer["rows"] == 2
    assert columns == [
        ("x", "number", 1, 1.5),
        ("flag", "number", 0, 0.5),
        ("ok", "category", 0, None),
        ("day", "date", 0, None),
        ("pb", "number", 0, 1.8),
    ]


def test_inspect_takes_a_target_with_detection_limits_for_numbers():
    Path("t.csv").write_text("x;y\n1;<0,5\n2;2,5\n3;n.d.\n")
    answer = run("inspect t.csv -t y --json").json()
    assert (answer["columns"][1]["low"], answer["columns"][1]["high"]) == (0.5, 2.5)
    assert answer["warnings"] == []


def test_inspect_blames_a_second_header_and_finds_no_duplicates():
    rows = "".join(f"run,{row},{row % 3}\n" for row in range(20))
    Path("t.csv").write_text("kind,a,b\nTYPE,DATA,DATA\n" + rows)
    (warning,) = run("inspect t.csv --json").json()["warnings"]
    assert warning.startswith("Line 2 has words such as 'DATA'")


def test_a_dash_reads_either_table_from_standard_input(monkeypatch):
    Path("t.csv").write_text("y;z\n1,5;1\n2,5;4\n")
    for tables in ("- t.csv", "t.csv -"):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"y,z\n1.5,1\n2.5,4\n")))
        assert run(f"score {tables} --json").out == run("score t.csv t.csv --json").out


def test_inspect_warns_where_fit_refuses(plant):
    censored = plant["a"].cast(pl.String).scatter(5, "<0.05")
    plant.with_columns(censored, acid=pl.col("ph") * 2).write_csv("t.csv")
    told = run("inspect t.csv -t ph").err
    assert "<0.05" in told and "'acid' is a copy of target 'ph'" in told
    assert "<0.05" in refusal("fit t.csv -t ph -m mean")
    run("fit t.csv -t ph -m mean --drop a")


def test_compare_gives_each_method_the_figures_of_fit():
    label = "fca:n_centers=5"
    answer = run(f"compare plant.csv --last 2 --folds 3 -m br -m {label} --json --report r.html")
    models = answer.json()["models"]
    alone = run(f"fit plant.csv --last 2 --folds 3 -m {label} --json").json()
    assert list(models) == ["br", label, "mean"]
    assert all(models[label][key] == alone[key] for key in ("rows", "targets", "overall"))
    assert label in Path("r.html").read_text(encoding="utf-8")


def test_compare_lists_the_best_first():
    lines = run("compare plant.csv --last 2 -m mean -m br --folds 3").out.splitlines()
    assert [line.split()[0] for line in lines[2:4]] == ["br", "mean"]


def test_benchmark_then_rank(plant):
    plant.head(60).write_csv("half.csv")
    line = "benchmark plant.csv dataset:demo half.csv --last 2 -m br -m mean --folds 2 -o out"
    run(line)
    scores = pl.read_csv("out/scores.csv")
    assert scores[:, 0].to_list() == ["plant", "demo", "half"]
    assert scores["br"].max() < 0.7
    for source in ("out/scores.csv", "out"):
        answer = run(f"rank {source} --json --plot ranks.svg").json()
        assert answer["ranks"] == {"br": 1, "mean": 2}
    assert answer.keys() >= {"chi2", "f", "f_critical", "p", "cd_nemenyi", "cd_bonferroni_dunn"}
    assert ">br" in Path("ranks.svg").read_text(encoding="utf-8")


def test_benchmark_reports_a_failed_cell_and_keeps_the_rest(monkeypatch):
    monkeypatch.setattr(mtreg.models.LinearRegressor, "_fit", lambda *_: 1 / 0)
    outcome = attempt("benchmark dataset:demo -m br -m mean --folds 2 -o out")
    assert outcome.status == 1 and "division by zero" in outcome.err
    assert pl.read_csv("out/scores.csv").row(0) == ("demo", None, pytest.approx(1))


def test_benchmark_never_replaces_an_input():
    Path("plant.csv").rename("scores.csv")
    assert "another folder" in refusal("benchmark scores.csv --last 2 -m mean -o .")


def test_rank_takes_its_options():
    Path("s.csv").write_text("set;A;B\nu;0,9;0,1\nv;0,8;0,2\nw;n.m.;0,3\n")
    assert "'w'" in refusal("rank s.csv --na n.m.")
    flags = "--na n.m. --complete-only --higher-is-better --control B --alpha 0.1 --json"
    answer = run(f"rank s.csv {flags}").json()
    assert (answer["ranks"], answer["control"], answer["alpha"]) == ({"A": 1, "B": 2}, "B", 0.1)


def test_listings():
    assert list(run("models --json").json()["models"]) == mtreg.model_names()
    assert all(f"\n{name} " in run("models").out for name in mtreg.model_names())
    sets = run("datasets --json").json()["datasets"]
    assert (len(sets), sets["rf1"]["folds"], sets["demo"]["available"]) == (19, 5, True)
    assert "Yeh" in run("datasets").out


@pytest.mark.parametrize("flags", ["", "-t a", "-t b"])
def test_inspect_warns_of_infinity(flags):
    Path("t.csv").write_text("a,b\n1,2\ninf,3\n4,7\n")
    (warning,) = run(f"inspect t.csv --json {flags}").json()["warnings"]
    assert "Line 3 has an infinite value in 'a'" in warning


def test_a_model_is_not_taken_for_a_table():
    assert "a model, not a table" in refusal("inspect plant.mtr")
