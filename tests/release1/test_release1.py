"""The first release's programs run, and its files give what they gave."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import attempt
from examples import run_examples
from released import check_flags_and_methods, check_name, manual_pages, read_interface

HERE = Path(__file__).parent
RELEASED = read_interface(HERE)
PAGES = manual_pages(HERE)


def run(line):
    outcome = attempt(line)
    assert outcome.status == 0, outcome.err
    return outcome.out


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_released_name_takes_what_it_took(name):
    check_name(name, RELEASED["names"][name])


def test_the_released_flags_and_methods_remain():
    check_flags_and_methods(RELEASED)


@pytest.mark.parametrize("page", PAGES)
def test_the_programs_in_the_released_manual_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    run_examples(PAGES[page], page, request)


@pytest.mark.parametrize(
    "line",
    [
        "fit plant.csv -t u -t v -m br --na -200",
        "predict plant.mtr new.csv",
        "score plant.csv --model plant.mtr",
        "explain plant.mtr",
        "inspect plant.csv",
        "compare plant.csv -t u -t v -m br -m mean",
        "models",
        "datasets",
    ],
)
def test_the_released_json_keys_remain(line, monkeypatch):
    monkeypatch.chdir(HERE)
    assert set(RELEASED["json_keys"][line.split()[0]]) <= set(json.loads(run(f"{line} --json")))


@pytest.mark.parametrize(
    ("model", "flags", "written"),
    [
        ("plant", "--coverage 0.8", "boxes"),
        ("plant", "--use-known", "known"),
        ("bare", "", "bare"),
        ("bare-intervals", "--coverage 0.8", "bare-intervals"),
    ],
)
def test_a_released_file_predicts_as_it_did(model, flags, written, monkeypatch):
    monkeypatch.chdir(HERE)
    now = pl.read_csv(run(f"predict {model}.mtr new.csv {flags}").encode())
    then = pl.read_csv(f"{written}.csv")
    assert now.columns == then.columns
    np.testing.assert_allclose(now.to_numpy(), then.to_numpy(), rtol=1e-9)
