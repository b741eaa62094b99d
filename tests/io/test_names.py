import pytest

from mtreg import InputError
from mtreg.io.names import distinct_names, find_column


def test_a_name_is_found_however_it_is_typed():
    columns = ["Dry weight", "pH", "PH", "10 µm"]
    typed = ["dry  WEIGHT ", "PH", "10 μm"]  # a Greek mu for the micro sign
    assert [find_column(name, columns) for name in typed] == ["Dry weight", "PH", "10 µm"]
    with pytest.raises(InputError, match="any of 'pH', 'PH'"):
        find_column("ph", columns)


def test_a_made_up_name_never_takes_a_written_one():
    assert distinct_names(["a", "a", "a_2", "", "column_4"]) == [
        *("a", "a_3", "a_2", "column_4_2", "column_4")
    ]
