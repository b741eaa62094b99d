import pickle
import warnings

import pytest

from mtreg import make_model
from mtreg.base.errors import DataWarning
from mtreg.base.findings import Finding, warn_of
from mtreg.cli.session import collecting_warnings, warn


def test_a_warning_keeps_its_kind_and_columns_between_processes():
    copy = pickle.loads(pickle.dumps(DataWarning("Too high.", kind="bounds", columns=["ph"])))
    assert (str(copy), copy.kind, copy.columns) == ("Too high.", "bounds", ("ph",))


def test_warnings_merge_by_kind_and_columns_whatever_their_words():
    with pytest.warns(RuntimeWarning, match="not ours"), collecting_warnings() as messages:
        warn_of([Finding("bounds", "One row is too high.", columns=("a",))])
        warn_of([Finding("bounds", "Two rows are too low.", columns=("a",))])
        warn_of([Finding("bounds", "One row is too high.", columns=("b",))])
        warn("Line 3 is short.", "Line 4 is short.", "Line 3 is short.")
        warnings.warn("not ours", RuntimeWarning, stacklevel=1)
    assert messages == [*["One row is too high."] * 2, "Line 3 is short.", "Line 4 is short."]


def test_a_warning_points_at_the_users_line():
    with pytest.warns(DataWarning) as caught:
        make_model("mean", bounds={"y0": (0, 1)}).fit([[0], [1]], [0, 2])
    assert (caught[0].filename, caught[0].message.kind) == (__file__, "bounds")
