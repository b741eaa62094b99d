"""The options that several commands share. A command takes a whole group as one parameter."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mtreg.base.errors import InputError

if TYPE_CHECKING:
    from mtreg.io.loaded import ReadOptions


def option(flags: str, text: str, section: str | None = None, **settings: Any) -> Any:
    """Return a Typer option from flags that are written as in the help: "-t --target COL"."""
    words = flags.split()
    metavar = None if words[-1].startswith("-") else words.pop()
    return typer.Option(*words, metavar=metavar, help=text, rich_help_panel=section, **settings)


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text, show_default=False)


Table = Annotated[
    str,
    argument("TABLE", "A CSV, text, Excel, Parquet or ARFF file, dataset:NAME, or - for stdin."),
]
Model = Annotated[str, argument("MODEL", "A file from `mtreg fit -o` or mtreg.save.")]
Methods = Annotated[
    list[str] | None,
    option(
        "-m --method METHOD",
        "A name from `mtreg models` or MODULE:CLASS, then :KEY=VALUE,... Prefix LABEL= to name "
        "it. Repeatable.",
    ),
]
Metric = Annotated[
    str, option("--metric NAME", "rrmse, or for the predictive distribution crps or energy.")
]
Repeats = Annotated[int, option("--repeats N", "Repeat the folds with other shuffles.", min=1)]
Report = Annotated[str | None, option("--report FILE.html", "Write a report to read in a browser.")]
Targets = Annotated[
    list[str] | None,
    option(
        "-t --target COL", "A column to predict, or FIRST:LAST, or 'nm_*'. Repeatable.", "Columns"
    ),
]
# A list, like --group, so that a second one is refused and does not replace the first.
Weight = Annotated[list[str] | None, option("--weight COL", "How much each row counts.", "Columns")]
Lab = Annotated[
    str | None, option("--lab FILE", "Join these results to the log by time.", "A process log")
]
Time = Annotated[
    list[str] | None,
    option("--time COL", "The time column, if not the one used in fitting.", "A process log"),
]
Seed = Annotated[
    int, option("--seed N", "The same seed gives the same result.", "Running", min=0, max=2**32 - 1)
]
Jobs = Annotated[int | None, option("--jobs N", "Cores to use; -1 for all.", "Running")]
Json = Annotated[bool, option("--json", "Print one JSON object.", "Running")]


@dataclass(frozen=True)
class Columns:
    targets: Targets = None
    last: Annotated[
        int | None, option("--last N", "The last N columns are the targets.", "Columns", min=1)
    ] = None
    inputs: Annotated[
        list[str] | None,
        option("-x --input COL", "Use only these inputs, named as for -t. Repeatable.", "Columns"),
    ] = None
    drop: Annotated[
        list[str] | None,
        option("--drop COL", "Leave these inputs out, named as for -t. Repeatable.", "Columns"),
    ] = None
    categories: Annotated[
        list[str] | None,
        option(
            "--category COL", "Its numbers are codes, as in furnace 1, 2. Repeatable.", "Columns"
        ),
    ] = None
    weight: Weight = None


@dataclass(frozen=True)
class Scored:
    targets: Annotated[
        list[str] | None,
        option("-t --target COL", "Score only this target. Repeatable.", "Columns"),
    ] = None
    weight: Weight = None
    time: Annotated[
        list[str] | None,
        option("--time COL", "Also score each period. Twice: date and time.", "Columns"),
    ] = None


@dataclass(frozen=True)
class Modelling:
    bounds: Annotated[
        list[str] | None,
        option(
            "--bounds COL=LOW:HIGH",
            "Bounds of a target; a side may be left out. Repeatable.",
            "What is known",
        ),
    ] = None
    transforms: Annotated[
        list[str] | None,
        option(
            "--transform COL=NAME",
            "Fit a target's log, sqrt or logit; none keeps auto from choosing. Repeatable.",
            "What is known",
        ),
    ] = None
    total: Annotated[
        list[str] | None,
        option("--total A+B+C=100", "These targets always add up to this.", "What is known"),
    ] = None
    levels: Annotated[
        list[str] | None,
        option(
            "--levels COL=A,B,C",
            "A target's grades, from the lowest to the highest. Repeatable.",
            "What is known",
        ),
    ] = None
    outliers: Annotated[
        str | None,
        option(
            "--outliers WHICH",
            "auto sets aside only proven entry errors; keep, nothing; drop, every outlier.",
            "What is known",
        ),
    ] = None
    spectrum: Annotated[
        list[str] | None,
        option("--spectrum FIRST:LAST", "These inputs are one curve, in order.", "What is known"),
    ] = None
    history: Annotated[
        bool, option("--history", "Find dead time and averaging. Needs --time.", "A process log")
    ] = False
    lab: Lab = None


@dataclass(frozen=True)
class Folds:
    count: Annotated[
        int | None,
        option(
            "--folds K",
            "By default 10 up to 1,000 rows, 5 up to 20,000, then one held-out part.",
            "Held-out rows",
        ),
    ] = None
    group: Annotated[
        list[str] | None,
        option("--group COL", "Keep rows together that share this value.", "Held-out rows"),
    ] = None
    time: Annotated[
        list[str] | None,
        option(
            "--time COL",
            "Train on earlier rows, test on later. Twice: date and time.",
            "Held-out rows",
        ),
    ] = None


@dataclass(frozen=True)
class Reading:
    sep: Annotated[
        str | None, option("--sep CHAR", "The separator: a character, tab or space.", "Reading")
    ] = None
    decimal: Annotated[
        str | None, option("--decimal CHAR", "The decimal mark: . or ,", "Reading")
    ] = None
    encoding: Annotated[
        str | None, option("--encoding NAME", "Such as cp1252 or shift_jis.", "Reading")
    ] = None
    sheet: Annotated[str | None, option("--sheet NAME", "A workbook's sheet.", "Reading")] = None
    header_row: Annotated[
        int | None,
        option("--header-row N", "The line of the names, from 1; 0 if there is none.", "Reading"),
    ] = None
    na: Annotated[
        list[str] | None,
        option("--na VALUE", "A code for a missing value, such as -200. Repeatable.", "Reading"),
    ] = None
    date_order: Annotated[
        str | None,
        option("--date-order dmy|mdy|ymd", "What 01/02/2024 or 24-01-15 means.", "Reading"),
    ] = None

    def options(self, also_missing: Iterable[str] = ()) -> "ReadOptions":
        from mtreg.io.loaded import ReadOptions

        codes = list(dict.fromkeys([*(self.na or []), *also_missing]))
        return replace(ReadOptions(**asdict(self)), na=codes or None)


@dataclass(frozen=True)
class Output:
    as_json: Json = False
    quiet: Annotated[
        bool, option("-q --quiet", "Show no progress. Warnings still show.", "Running")
    ] = False


def check_coverage(coverage: float | None) -> None:
    if coverage is not None and not 0 < coverage < 1:
        raise InputError(
            f"--coverage takes a share between 0 and 1, such as 0.9, not {coverage:g}."
        )


def parse_range(text: str, flag: str, both: str, one: str) -> tuple[str, Any, Any]:
    """Return the name, low and high of COL=LOW:HIGH, with None for an open side."""
    name, _, ends = text.rpartition("=")
    try:
        low, high = (float(side) if side.strip() else None for side in ends.split(":"))
    except ValueError:
        low = high = None
    if not name or (low is None and high is None):
        raise InputError(
            f"Cannot read {flag} {text!r}. Write COL=LOW:HIGH, such as {both}, "
            f"or {one} for one side."
        )
    return name, low, high
