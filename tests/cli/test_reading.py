"""What every command that reads a table does with its arguments and its doubts."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.core
from command_line import run

from mtreg.cli import main

ROWS = "".join(f"{n},{n * 7 % 11},{n + n % 3}\n" for n in range(1, 30))


@pytest.mark.parametrize(
    "line",
    [
        "inspect plant.csv",
        "fit plant.csv -t yield_a -m br --folds 0",
        "compare plant.csv -t yield_a -m br --folds 2",
        "predict plant.mtr plant.csv",
        "score plant.csv --model plant.mtr",
    ],
)
def test_a_doubt_about_the_file_is_shown_once(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plant.csv").write_text(f"heat,load,yield_a\n{ROWS}Mean,5,16\n")
    run("fit plant.csv -t yield_a -m br --folds 0 -o plant.mtr")
    assert run(line).err.count("are taken for totals or notes") == 1


def test_a_column_pattern_is_not_expanded_to_file_names_on_windows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("yield_data.csv").write_text(f"heat,load,yield_a\n{ROWS}")
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["mtreg", "inspect", "yield_data.csv", "-t", "yield_*"])
    with pytest.raises(SystemExit) as end:
        main()
    assert end.value.code == 0, capsys.readouterr().err
