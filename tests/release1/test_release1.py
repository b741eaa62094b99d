"""The first release's programs run, and its files give what they gave."""

import inspect
import json
from functools import reduce
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import typer
from command_line import attempt

import mtreg
from mtreg.cli.app import app

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "interface.json").read_text())


def run(line):
    outcome = attempt(line)
    assert outcome.status == 0, outcome.err
    return outcome.out


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_released_name_takes_what_it_took(name):
    module, path = name.split(":")
    value = reduce(getattr, path.split("."), import_module(module))
    if RELEASED["names"][name] is None:
        return
    now = inspect.signature(value).parameters
    for place, (parameter, kind, default) in enumerate(RELEASED["names"][name]):
        if kind.startswith("VAR_"):
            continue
        assert parameter in now
        assert default is None or now[parameter].default is not inspect.Parameter.empty
        if kind == "POSITIONAL_OR_KEYWORD":
            assert list(now)[place] == parameter
    old = {parameter for parameter, _, _ in RELEASED["names"][name]}
    added = [p for p in now.values() if p.name not in old and not p.kind.name.startswith("VAR_")]
    assert all(p.default is not inspect.Parameter.empty for p in added)


def test_the_released_flags_and_methods_remain():
    commands = typer.main.get_command(app).commands
    for name, flags in RELEASED["flags"].items():
        assert set(flags) <= {flag for option in commands[name].params for flag in option.opts}
    assert set(RELEASED["methods"]) <= set(mtreg.model_names())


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
