"""Every command that reads a table gives the same numbers for a re-saved copy of it."""

from pathlib import Path

import openpyxl
import polars as pl
import pytest
from command_line import run

SCORES = pl.DataFrame(
    {
        "dataset": ["andro", "edm", "enb", "jura", "slump"],
        "fca": [0.41, 0.75, 0.1, 0.6, 0.55],
        "br": [0.82, 0.71, 0.3, 0.65, 0.7],
        "mean": [1.05, 1.0, 1.0, 1.01, 1.02],
    }
)
FIT = "-t PH -t Yield -m br --folds 2"
COMMANDS = [
    "inspect {} --json",
    f"fit {{}} {FIT} --json",
    "predict plant.mtr {}",
    "score {} --model plant.mtr --json",
    "explain plant.mtr {} --json",
]


def german(table, path):
    text = table.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    path.write_bytes(("sep=;\r\nMessreihe März\r\n\r\n" + text + ";;\r\n").encode("cp1252"))


def unicode_text(table, path):
    path.write_bytes(table.write_csv(separator="\t").replace("-", "−").encode("utf-16"))


def workbook(table, path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("data")
    for row in (["Results"], [], table.columns, *table.rows()):
        sheet.append([None, *row])
    book.save(path)


def results(table, scores):
    outputs = [run(command.format(table)).out for command in COMMANDS]
    outputs.append(run(f"compare {table} {FIT} -m mean --json").json()["models"]["br"]["targets"])
    run(f"benchmark {table} {FIT} -o {table}.runs")
    outputs.append(pl.read_csv(f"{table}.runs/scores.csv")["br"].to_list())
    return [*outputs, run(f"rank {scores} --json").out]


@pytest.mark.parametrize("resave", [german, unicode_text, workbook])
def test_a_resaved_table_gives_the_same_numbers(plant, resave):
    SCORES.write_csv("scores.csv")
    resave(plant, Path("copy.dat"))
    resave(SCORES, Path("scores.dat"))
    assert results("copy.dat", "scores.dat") == results("plant.csv", "scores.csv")


def test_scores_may_have_their_names_last_and_a_column_of_remarks():
    SCORES.write_csv("scores.csv")
    SCORES.select("fca", "br", "mean", "dataset", remarks=pl.lit("checked")).write_csv("other.csv")
    other = run("rank other.csv --json")
    assert other.json()["ranks"] == run("rank scores.csv --json").json()["ranks"]
    assert "'remarks' holds no scores" in other.err


def test_air_quality_fits(real_files):
    targets = ["CO(GT)", "NMHC(GT)", "C6H6(GT)", "NOx(GT)", "NO2(GT)"]
    flags = [word for target in targets for word in ("-t", target)]
    fit = run("fit --na -200 -m br --folds 2 --json", real_files / "AirQualityUCI.csv", *flags)
    assert list(fit.json()["targets"]) == targets
    assert all(scores["rrmse"] < 0.6 for scores in fit.json()["targets"].values())
