"""Input past each limit is refused quickly and in little memory; input at the limit is read."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from mtreg import InputError, make_model, read_table
from mtreg.base import limits

ROOT = Path(__file__).parents[3]
CAUSES = {
    "cell.csv": "Line 1000002 has a cell of more than 100,000",
    "cells.parquet": "50,000,000 cells",
    "columns.arff": "20,000 columns",
    "columns.csv": "20,000 columns",
    "columns.parquet": "20,000 columns",
    "far-cell.xlsx": "50,000,000 cells",
    "line.csv": "Line 1 is longer than 2 MB",
    "open-quote.csv": "Line 2 has a cell",
    "repeated-text.xlsx": "unpacks to more than",
    "sparse.arff": "50,000,000 cells",
    "unpacked.csv.gz": "unpacks to more than",
    "unpacked.xlsx": "unpacks to more than",
}


@pytest.mark.skipif(sys.platform != "linux", reason="caps and measures memory as Linux does")
def test_input_past_a_limit_is_refused_within_5_seconds_and_2_gb(tmp_path):
    benchmark = runpy.run_path(str(ROOT / "benchmarks" / "past_limits.py"))
    refusals = benchmark["refusals"](tmp_path)
    assert refusals.keys() == CAUSES.keys()
    for name, (seconds, message) in refusals.items():
        assert CAUSES[name] in message, name
        assert seconds < 5, name


def test_input_at_the_limits_is_read(saved):
    cell = "é" * limits.MAX_CELL_CHARACTERS
    assert read_table(saved(f'a,b\n1,"{cell}"\n2,x\n'))["b"][0] == cell
    names = ",".join(f"x{i}" for i in range(limits.MAX_COLUMNS)) + "\n"
    row = ",".join(["1"] * limits.MAX_COLUMNS) + "\n"
    assert read_table(saved(names + 3 * row)).shape == (3, limits.MAX_COLUMNS)


def test_too_many_targets():
    with pytest.raises(InputError, match="2,001 targets"):
        make_model("mean").fit(np.eye(3), np.ones((3, limits.MAX_SEPARATE_TARGETS + 1)))


def test_the_docs_state_each_limit():
    page = "".join(
        (ROOT / "docs" / name).read_text("utf-8") for name in ("limits.md", "serving.md")
    )
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            assert (f"{value >> 20:,} MB" if name.endswith("BYTES") else f"{value:,}") in page
