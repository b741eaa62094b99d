"""The largest input that mtreg accepts. docs/limits.md gives the reasons."""

from mtreg.base.errors import InputError

MAX_COLUMNS = 20_000
MAX_TARGETS = 100_000
MAX_SEPARATE_TARGETS = 2_000  # more can be fitted only as a field
MAX_CELL_CHARACTERS = 100_000
MAX_REPEATS = 100  # of a cross-validation
MAX_LINE_BYTES = 2**21
MAX_UNPACKED_BYTES = 2**30  # a workbook or a compressed table
MAX_EXPANDED_CELLS = 50_000_000  # rows × columns of a sheet or a sparse ARFF file
MAX_UPDATED_TARGETS = 500

# The size of a search by `suggest`.
MAX_SUGGESTIONS = 100
MAX_OBJECTIVES = 6
MAX_LIMITED_TARGETS = 50
MAX_CONSTRAINTS = 50
MAX_EXPRESSION_CHARACTERS = 10_000
MAX_NONLINEAR_TERMS = 200  # in one condition, or one rule that is not linear
MAX_SEARCH_INPUTS = 2_000
MAX_CANDIDATES = 100_000  # also the choices for one input
MAX_PENDING = 200
MAX_PLAN_BYTES = 2**20
# One request to `mtreg serve`.
MAX_REQUEST_BYTES = 2**24
MAX_UPLOAD_UNPACKED_BYTES = 2**26
MAX_REQUEST_CELLS = 2_000_000  # rows × (columns + targets)
MAX_REQUEST_SUGGESTIONS = 20
MAX_REQUEST_EFFECTS = 50


def check_column_count(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"The table has more than {MAX_COLUMNS:,} columns, which is the limit. "
            "Keep fewer, with one row for each sample."
        )


def check_target_count(count: int) -> None:
    if count > MAX_TARGETS:
        raise InputError(
            f"There are {count:,} targets, and the limit is {MAX_TARGETS:,}. Fit them in groups."
        )


def check_updated_targets(count: int) -> None:
    if count > MAX_UPDATED_TARGETS:
        raise InputError(
            f"The model has {count:,} targets, and update follows at most {MAX_UPDATED_TARGETS:,}. "
            "Fit it again with the new rows instead."
        )


def check_separate_target_count(count: int) -> None:
    if count > MAX_SEPARATE_TARGETS:
        raise InputError(
            f"There are {count:,} targets, and the limit is {MAX_SEPARATE_TARGETS:,}. Fit them in "
            f"groups, or as one field: auto takes up to {MAX_TARGETS:,} plain numbers, without "
            "transforms, a total, history, levels or detection limits."
        )


def check_expanded_cells(n_rows: int, n_columns: int, limit: int = MAX_EXPANDED_CELLS) -> None:
    """Refuse a table with too many cells, for formats in which a small file can expand vastly."""
    if n_rows * n_columns > limit:
        raise InputError(
            f"The table spans {n_rows:,} rows and {n_columns:,} columns, and the limit for this "
            f"format is {limit:,} cells. Delete stray cells, or save it as CSV."
        )


def check_unpacked_size(n_bytes: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    if n_bytes > limit:
        raise InputError(
            f"The file unpacks to more than {limit // 2**20:,} MB, which is the "
            "limit. Save the table as plain CSV or as Parquet."
        )


def long_cell_error(line: int) -> InputError:
    return InputError(
        f"Line {line} has a cell of more than {MAX_CELL_CHARACTERS:,} characters, which is the "
        "limit. Shorten it, or close its quotation mark."
    )


def check_search(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"The search has {count:,} {what}, and the limit is {limit:,}. Use fewer.")
