"""Help, start-up, users' text on the screen, and the ways in which a run can end."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from command_line import attempt, refusal, run

from mtreg.base.progress import track
from mtreg.cli import progress
from mtreg.cli.app import COMMANDS
from mtreg.cli.terminal import show_table
from mtreg.models import LinearRegressor

MTREG = [sys.executable, "-m", "mtreg"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and signals")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_an_example(command):
    example = run(f"{command} --help").out.partition("Example:")[2]
    assert example.split("\n")[1].strip().startswith(f"mtreg {command}")


def imported_by(line):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import mtreg.cli"
    command = [sys.executable, "-c", f"{script}; mtreg.cli.main()", *line.split()]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    imported = set(output.splitlines()[-1].split())
    assert "typer" in imported
    return imported


def test_help_imports_nothing_heavy():
    for line in ("--help", "fit --help"):
        assert not imported_by(line) & {"numpy", "polars", "sklearn", "matplotlib", "rich"}


def test_a_plain_prediction_waits_for_no_library_of_fitting(plant):
    plant.drop_nulls().write_csv("full.csv")
    run("fit full.csv -t ph -t yield --folds 2 -o m.mtr")
    for line in ("predict m.mtr full.csv", "inspect full.csv"):
        assert not imported_by(line) & {"sklearn", "scipy.linalg", "scipy.sparse", "joblib"}


def test_names_are_never_markup_or_control_sequences(plant):
    names = {"a": "[red]a[/]:smile:", "b": "b\x1b]0;x\x07", "ph": "\x1b[2Jph", "yield": "[/bold]"}
    plant.rename(names).write_parquet("t.parquet")
    lines = [
        "fit t.parquet --last 2 -m br --folds 2 -o m.mtr",
        "inspect t.parquet",
        "explain m.mtr",
        "predict m.mtr t.parquet",
        "score t.parquet --model m.mtr",
        "compare t.parquet --last 2 -m br --folds 2",
        "fit t.parquet -t zzz",
    ]
    for outcome in map(attempt, lines):
        text = outcome.out + outcome.err
        assert "[/bold]" in text and r"\x1b[2Jph" in text
        assert "\x1b" not in text and "\x07" not in text


def test_wide_characters_keep_a_table_aligned(capsys):
    show_table(["name", "x"], [["抗压强度", "1"], ["ph", "22"]])
    assert capsys.readouterr().out.splitlines() == ["name       x", "抗压强度   1", "ph        22"]


def test_long_work_shows_progress_unless_quiet(monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_FIRST_LINE", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    fit = "fit plant.csv --last 2 -m mean --folds 3 --json"
    assert re.search(r"Folds: 2 of 3, about \d+ s left\n", run(fit).err)
    assert run(fit, "--quiet").err == ""


def test_bars_give_the_cursor_back(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with contextlib.suppress(KeyboardInterrupt), progress.showing_progress():
        for _ in track(range(3), "[b]Folds", 3):
            raise KeyboardInterrupt
    drawn = capsys.readouterr().err
    assert "[b]Folds" in drawn
    assert drawn.count("\x1b[?25l") == drawn.count("\x1b[?25h") == 1


@pytest.fixture
def interruptible():
    """A shell makes its background jobs ignore SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@on_linux
@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_while_writing_leaves_the_old_file(folder, monkeypatch, name, status):
    Path("p.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(getattr(signal, name)))
    assert attempt("predict plant.mtr plant.csv -o p.csv").status == status
    assert Path("p.csv").read_text() == "earlier"
    assert len(list(folder.iterdir())) == 3


def test_lack_of_memory_is_one_message(monkeypatch):
    monkeypatch.setattr(LinearRegressor, "_fit", lambda *_: bytearray(2**62))
    assert "memory" in refusal("fit plant.csv --last 2 -m br")


@on_linux
@pytest.mark.parametrize("name", ["full.csv", "full.xlsx", "full.parquet"])
def test_a_full_disk_is_one_message(name):
    Path(name).symlink_to("/dev/full")
    assert "No space left" in refusal("predict plant.mtr plant.csv -o", name)


@on_linux
def test_a_full_standard_output_is_one_message():
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run(
            [*MTREG, "--version"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert ended.returncode == 2
    assert ended.stderr.count("\n") == 1 and "No space left" in ended.stderr


@on_linux
def test_a_closed_pipe_ends_in_silence_and_gets_utf8_in_any_locale(plant):
    pl.concat([plant] * 100).with_columns(pl.lit("é").alias("批")).write_parquet("many.parquet")
    command = [*MTREG, "predict", "plant.mtr", "many.parquet", "--keep", "批", "--quiet"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, **pipes
    ) as child:
        assert child.stdout.readline().decode() == "批,ph,yield\n"
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def test_a_short_job_leaves_no_progress_in_a_log_however_slowly_it_starts(monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_FIRST_LINE", 0)
    assert run("predict plant.mtr plant.csv").err == ""


def test_the_time_left_follows_the_pace_so_far(monkeypatch, capsys):
    with progress.showing_progress():
        monkeypatch.setattr(progress, "monotonic", lambda: 1000.0)
        for step in track(range(1, 5), "Folds", 4):
            monkeypatch.setattr(progress, "monotonic", lambda now=1000.0 + 60 * step: now)
    assert capsys.readouterr().err.splitlines() == [
        "Folds: 1 of 4, about 3 min left",
        "Folds: 2 of 4, about 2 min left",
        "Folds: 3 of 4, about 60 s left",
    ]
