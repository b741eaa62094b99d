from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import refusal, run

from mtreg.io.names import find_columns

NAMES = ["id", "T [K] in", "T [K] out", "a:b", "nm_1", "nm_2", "nm_3", "nm_*", "y"]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("nm_1:nm_3", ["nm_1", "nm_2", "nm_3"]),
        ("NM_2:a:b", ["nm_2", "nm_1", "a:b"]),
        ("a:b", ["a:b"]),
        ("nm_*", ["nm_*"]),
        ("NM_?", ["nm_1", "nm_2", "nm_3", "nm_*"]),
        ("T [K]*", ["T [K] in", "T [K] out"]),
    ],
)
def test_ranges_and_patterns_yield_to_a_column_of_that_name(typed, found):
    assert find_columns([typed], NAMES) == found


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-x a:c", "no column 'c'"),
        ("--drop z*", "No column matches 'z*'"),
        ("-x line:ph --transform ph", "Write COL=NAME"),
        ("--transform a=log", "--transform is for targets, and 'a' is none"),
        ("--total ph+yield", "Write it as in"),
        ("--total ph+a=3", "--total is for targets, and 'a' is none"),
        ("--spectrum a:line", "A spectrum is made of numbers, unlike 'line'"),
    ],
)
def test_mistakes_are_named(flags, message):
    assert message in refusal(f"fit plant.csv -t ph:yield -m br {flags}")


def test_an_entry_error_is_named_once_and_kept_from_the_spread(plant):
    plant.with_columns(plant["ph"].clone().scatter(30, 712)).write_csv("t.csv")
    fit = "fit t.csv -t ph -t yield -m auto:members=linear -o t.mtr --time b --json"
    outcome = run(fit)
    assert outcome.err.count("712 in row 31 ") == 1
    assert any("Without them the RMSE is 0." in text for text in outcome.json()["warnings"])
    assert outcome.json()["targets"]["ph"]["rmse"] > 10
    assert run("predict t.mtr plant.csv --std").frame()["ph_std"].median() < 1
    assert "712 in row 31 " in run(fit, "--folds", 0).json()["warnings"][0]
    compared = run("compare t.csv -t ph -m br -m auto:members=linear --folds 3")
    assert compared.err.count("decimal mark") == compared.err.count("712 in row 31 ") == 1


def test_limits_transforms_and_a_total_as_people_write_them(plant):
    parts = np.exp(0.3 * plant.select("a", "b", c=0).to_numpy())
    parts = (100 * parts / parts.sum(axis=1, keepdims=True)).round(1)
    lead = [f"{value:.2f}" if value > 6.5 else "< 6.5" for value in plant["ph"]]
    table = pl.DataFrame(parts, schema=["Na+", "K+", "rest"]).with_columns(
        plant["a"], plant["b"], lead=pl.Series(lead)
    )
    Path("t.csv").write_text(table.write_csv(separator=";").replace(".", ","))
    fit = "fit t.csv -t Na+:rest -t lead -m br --folds 3"
    assert "--total Na++K++rest=100" in run(fit).err
    outcome = run(fit, "--total", "Na++K++rest=100", "--transform", "K+=log", "-o", "t.mtr")
    assert "Transforms: log(K+)\nTotal: Na+ + K+ + rest = 100\n" in outcome.out
    predicted = run("predict t.mtr t.csv").frame()
    assert np.abs(predicted[:, :3].sum_horizontal().to_numpy() - 100).max() < 1e-9
    assert (predicted["lead"] - plant["ph"]).std() < 0.33
    assert run("score t.csv --model t.mtr --json").json()["targets"]["lead"]["rmse"] < 0.33
    assert run("predict t.mtr t.csv --use-known").frame()["lead"].min() < 6


def test_importance_is_drawn_along_the_spectrum():
    rng = np.random.default_rng(0)
    channels, amounts = np.arange(100), rng.random((80, 2))
    curves = amounts @ np.exp(-(((channels - np.array([[25], [70]])) / 3) ** 2))
    curves += rng.normal(0, 3, (80, 1)) * (1 + channels / 100)  # a sloping baseline
    names = [f"nm_{1000 + channel}" for channel in channels]
    table = pl.DataFrame(curves + rng.normal(0, 0.01, curves.shape), schema=names)
    table.with_columns(fat=amounts[:, 1], heat=rng.random(80)).write_csv("t.csv")
    flags = "--spectrum nm_* --drop nm_1095:nm_1099 --folds 2 -o t.mtr --report t.html"
    shown = run(f"fit t.csv -t fat -m br {flags}").out
    assert "Inputs: nm_1000 to nm_1094 (95 columns), heat\nSpectrum: nm_1000 to nm_1094" in shown
    line = next(line for line in run("explain t.mtr").out.splitlines() if line.startswith("fat"))
    _, curve, peaks = line.split("|")
    assert abs(int(peaks.split(",")[0].strip()[3:]) - 1070) <= 2
    assert abs(curve.index("█") / len(curve) - 0.74) < 0.06
    assert "," not in peaks
    assert 'class="area"' in Path("t.html").read_text(encoding="utf-8")
