"""Refusing an output path before any long work, and before it can destroy something."""

from collections.abc import Iterable
from pathlib import Path

from mtreg.base.errors import InputError
from mtreg.io import datasets
from mtreg.io.writing import check_output

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xls", ".xlsx", ".xlsm", ".ods", ".parquet", ".arff"}
_KINDS = dict.fromkeys(_TABLE_SUFFIXES, "table") | {".mtr": "model", ".html": "report"}


def files_of(sources: Iterable[str]) -> list[Path]:
    """Return the files that these tables and models are read from."""
    return [
        datasets.dataset_path(source) if source.startswith(datasets.PREFIX) else Path(source)
        for source in sources
    ]


def check_outputs(
    source: str,
    *,
    model: str | None = None,
    report: str | None = None,
    graph: str | None = None,
    latex: str | None = None,
) -> None:
    outputs = [
        (model, "model", ".mtr"),
        (report, "report", ".html"),
        (graph, "graph", ".onnx"),
        (latex, "LaTeX file", ".tex"),
    ]
    for path, kind, suffix in outputs:
        if path is None:
            continue
        check_output(path, inputs=files_of([source]))
        if (named := _KINDS.get(Path(path).suffix.lower(), kind)) != kind:
            raise InputError(
                f"{path!r} is the name of a {named}, but a {kind} would be written there. "
                f"End its name with {suffix}."
            )
    if model is not None and report is not None and Path(model).resolve() == Path(report).resolve():
        raise InputError(f"The model and the report would both be {model!r}. Rename one.")
