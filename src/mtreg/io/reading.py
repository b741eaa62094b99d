"""Reading a table from a text file, a workbook, Parquet or ARFF. See docs/files.md."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from mtreg.base.errors import InputError, quoted, suggestion
from mtreg.base.findings import Finding, warn_of
from mtreg.base.limits import check_target_count
from mtreg.io import datasets
from mtreg.io.files.arff import is_arff, read_arff
from mtreg.io.files.columns import read_grid
from mtreg.io.files.decoding import TextFile
from mtreg.io.files.delimited import TextGrid
from mtreg.io.files.grid import no_rows_error
from mtreg.io.files.npz import is_npz, read_npz
from mtreg.io.files.parquet import is_parquet, read_parquet
from mtreg.io.files.request import Request
from mtreg.io.files.source import DAMAGED_ARCHIVE, Source
from mtreg.io.files.workbook import is_workbook, open_sheet
from mtreg.io.loaded import LoadedTable, ReadOptions, Upload
from mtreg.io.names import find_column

_Path = str | os.PathLike[str]
_Codes = str | float | Sequence[str | float]


def read_table(
    source: _Path,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    na: _Codes | None = None,
    date_order: str | None = None,
) -> pl.DataFrame:
    r"""Read a text table, a workbook, a Parquet or ARFF file, "dataset:NAME", or "-" for stdin.

    The options are needed only where the file is ambiguous. A column that could be read only
    by guessing stays text, with a `DataWarning` that names its cells and the remedy.

    Parameters
    ----------
    sep
        One character, "tab", or "space" for runs of spaces.
    decimal
        "." or ",". It settles cells such as 1,234.
    encoding
        Any name that Python knows, such as "shift_jis".
    sheet
        The name of a workbook's sheet.
    header_row
        The line of the column names, from 1. 0 says that there are none.
    na
        One or more further spellings of a missing value, such as -200.
    date_order
        "dmy", "mdy" or "ymd". It settles dates such as 01/02/2024 and 24-01-15.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("plant.csv").write_text("heat;ph\n700;6,5\n710;-200\n")
    >>> read_table("plant.csv", na=-200).rows()
    [(700, 6.5), (710, None)]
    """
    options = ReadOptions(
        sep=sep,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header_row=header_row,
        na=na,
        date_order=date_order,
    )
    table = load_table(source, options)
    causes = dict.fromkeys(table.ambiguous.values())
    ambiguous = [Finding("ambiguous", f"{cause} For now it is read as text.") for cause in causes]
    warn_of([*table.findings, *ambiguous])
    return table.frame


def read_xy(
    source: _Path, targets: str | Iterable[str] | None = None, **options: Any
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Read a table as its inputs and its targets. The options are those of `read_table`.

    MEKA files and "dataset:NAME" know their targets. A column that could be read only by
    guessing is an `InputError` here, since every column is going to be used. A target with
    detection limits comes as text, such as "1.25", "<0.5" and "<LOD".

    Examples
    --------
    >>> X, Y = read_xy("dataset:demo", targets=["alcohol", "proline"])
    >>> Y.shape
    (178, 2)
    """
    table = load_table(source, ReadOptions(**options))
    warn_of(table.findings)
    columns = table.frame.columns
    wanted = table.targets if targets is None else targets
    if isinstance(wanted, str):
        wanted = [wanted]
    names = list(dict.fromkeys(find_column(str(name), columns) for name in wanted))
    if not names:
        raise InputError(
            f"Name the targets, as in targets=[...]. The columns are {quoted(columns)}."
        )
    check_target_count(len(names))
    # A column of words may hold grades. Their order is given to the model.
    texts = [table.frame[name] for name in names if table.frame[name].dtype == pl.String]
    words = [text.name for text in texts if not text.str.contains("[0-9]").any()]
    Y = table.measurements(names, graded=words)
    table.check(name for name in columns if name not in names)
    if len(names) == len(columns):
        raise InputError("Every column is a target. Leave at least one as an input.")
    return pl.DataFrame([column for column in table.frame if column.name not in names]), Y


def load_table(
    source: _Path | Upload,
    options: ReadOptions | None = None,
    *,
    as_text: Iterable[str] = (),
    keep: Iterable[str] = (),
) -> LoadedTable:
    """Read the whole table. It raises no warning: what was noticed is in its `findings`.

    The `as_text` columns stay text, and the `keep` columns also come as they were written.
    """
    return LoadedTable.joined(
        list(read_batches(source, options, as_text=as_text, keep=keep, is_whole=True))
    )


def read_batches(
    source: _Path | Upload,
    options: ReadOptions | None = None,
    *,
    as_text: Iterable[str] = (),
    keep: Iterable[str] = (),
    is_whole: bool = False,
) -> Iterator[LoadedTable]:
    """Yield what `load_table` returns, in batches and bounded memory. A workbook is read whole.

    A text file is read twice, since a column's type comes from all its rows, unless `is_whole`
    says that all the pieces are going to be held anyway.
    """
    if not isinstance(source, str | os.PathLike | Upload):
        raise InputError(
            f"Give the name of a file, or dataset:NAME, not a {type(source).__name__}."
        )
    is_dataset = isinstance(source, str) and source.lower().startswith(datasets.PREFIX)
    dataset = datasets.find_dataset(str(source)) if is_dataset else None
    file = datasets.dataset_path(dataset.name) if dataset else _file_of(source)
    path = file if isinstance(file, Path) else Path(file.name)
    name = dataset.name if dataset else Path(path.name.removesuffix(".gz")).stem
    request = Request(name, options or ReadOptions(), tuple(as_text), tuple(keep), is_whole)
    try:
        batch = None
        for batch in _read_file(Source(file), path.suffix, request):
            batch = replace(batch, findings=tuple(request.findings))
            yield _with_last_as_targets(batch, dataset.n_targets) if dataset else batch
        if batch is None:
            raise no_rows_error()
    except DAMAGED_ARCHIVE:
        raise InputError(f"{str(path)!r} is damaged or cut short. Copy or save it again.") from None
    except OSError as error:
        raise InputError(_cannot_open(path, error)) from None
    except InputError as error:
        raise type(error)(f"{path.name!r}: {error}") from None


def _file_of(source: _Path | Upload) -> Path | Upload:
    if source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("'-' stands for standard input. Pipe a table into the command.")
        return Upload("standard input", _read_once(sys.stdin.buffer))
    return source if isinstance(source, Upload) else local_path(source)


@lru_cache(maxsize=1)
def _read_once(stream: BinaryIO) -> bytes:
    """Read a stream and cache its bytes, since a command may read its table twice."""
    return stream.read()


def _read_file(source: Source, suffix: str, request: Request) -> Iterator[LoadedTable]:
    """Read a file in the format that its contents show, since extensions are often wrong."""
    if is_parquet(source):
        return read_parquet(source, request)
    if is_npz(source):
        return read_npz(source, request)
    if is_workbook(source):
        return read_grid(open_sheet(source, request), request)
    if suffix.lower() == ".mtr":
        raise InputError("The file is a model, not a table. `mtreg explain` shows what it holds.")
    file = TextFile(source, request.options.encoding)
    start = next(file.lines(), None)
    if start is None:
        raise InputError("The file is empty. Export or copy it again.")
    if is_arff(start):
        return read_arff(file, request)
    return read_grid(TextGrid(file, request.options, start), request)


def local_path(source: _Path) -> Path:
    return Path(os.path.expanduser(source))  # noqa: PTH111  (pathlib would refuse ~$book.xlsx)


def _with_last_as_targets(table: LoadedTable, count: int) -> LoadedTable:
    targets = tuple(table.frame.columns[-count:])
    return replace(table, frame=table.frame.with_columns(table.numbers(targets)), targets=targets)


def _cannot_open(path: Path, error: OSError) -> str:
    if isinstance(error, IsADirectoryError):
        return f"{str(path)!r} is a folder. Give the name of a file."
    if not isinstance(error, FileNotFoundError):
        return (
            f"Cannot read {str(path)!r}: {error.strerror or error}. Check the file and its rights."
        )
    if path.parts and path.parts[0] in ("http:", "https:"):
        return "mtreg reads files on this machine. Download the table first."
    beside = [file.name for file in path.parent.glob("*.*")]
    hint = suggestion(path.name, beside)
    hint = hint if hint.startswith("Did you") else "Check the name and the folder."
    return f"There is no file {str(path)!r}. {hint}"
