"""How quickly input past each limit is refused, with memory capped at 2 GB. Linux only.

python benchmarks/past_limits.py
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import polars as pl
import xlsxwriter

from mtreg.base import limits

READ_EACH = """
import json, pathlib, resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from mtreg import InputError, read_table
results = {}
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    started, message = time.process_time(), f"{path.name} was NOT REFUSED"
    try:
        read_table(path)
    except InputError as error:
        message = str(error)
    results[path.name] = time.process_time() - started, message
print(json.dumps(results))
"""
# Each thread reserves address space, which the cap counts although it is never used.
ONE_THREAD = dict.fromkeys(["POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


def sparse_arff(n_columns: int, n_rows: int) -> str:
    attributes = "".join(f"@attribute x{i} numeric\n" for i in range(n_columns))
    return f"@relation r\n{attributes}@data\n" + "{}\n" * n_rows


def write_files(folder: Path) -> None:
    width, piece = limits.MAX_COLUMNS + 1, b"1,2\n" * 2**20
    n_pieces = limits.MAX_UNPACKED_BYTES // len(piece) + 1
    (folder / "columns.csv").write_text((",".join(["0.5"] * width) + "\n") * 200)
    pl.DataFrame({f"x{i}": [0.5] for i in range(width)}).write_parquet(folder / "columns.parquet")
    (folder / "columns.arff").write_text(sparse_arff(10 * width, 1))
    (folder / "cell.csv").write_bytes(b"a,b\n" + b"1,x\n" * 10**6 + b"1," + b"x" * 200_000)
    (folder / "line.csv").write_bytes(b"1," * 20 * 10**6)
    (folder / "open-quote.csv").write_bytes(b'a,b\n1,"2\n' + piece * 10)
    (folder / "sparse.arff").write_text(sparse_arff(limits.MAX_COLUMNS, 10**6))
    (folder / "unpacked.csv.gz").write_bytes(gzip.compress(piece) * n_pieces)
    with (
        zipfile.ZipFile(folder / "unpacked.xlsx", "w", zipfile.ZIP_DEFLATED, True, 1) as book,
        book.open("xl/sharedStrings.xml", "w") as part,
    ):
        part.writelines([piece] * n_pieces)
    with xlsxwriter.Workbook(folder / "far-cell.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with xlsxwriter.Workbook(folder / "repeated-text.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["x" * 32_000] * 35_000)
    zeros = pl.select(pl.repeat(0.0, 10**6).alias("x"))
    pl.concat([zeros.lazy()] * 51).sink_parquet(folder / "cells.parquet")


def refusals(folder: Path) -> dict[str, tuple[float, str]]:
    """For each file, the CPU seconds until it was refused, and the message."""
    write_files(folder)
    command = [sys.executable, "-c", READ_EACH, str(folder)]
    return json.loads(subprocess.check_output(command, env=os.environ | ONE_THREAD))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for seconds, message in refusals(Path(scratch)).values():
            print(f"{seconds:.2f} s  {message}")
