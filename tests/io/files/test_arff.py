import io
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from scipy.io import arff

from mtreg import DataWarning, InputError, read_table, read_xy

TWO_NUMBERS = "@relation r\n@attribute a numeric\n@attribute b integer [0,9]\n@data\n"


def test_sparse_rows_and_ranges(saved):
    table = read_table(saved(TWO_NUMBERS + "{1 2}\n{}\n{0 ?, 1 2.7}\n3,4\n"))
    assert table.rows() == [(0, 2), (0, 0), (None, 2.7), (3, 4)]


def test_a_sparse_row_leaves_out_the_first_label(saved):
    text = "@relation r\n@attribute c {low,high}\n@attribute s string\n@data\n{1 'a b'}\n{0 high}\n"
    assert read_table(saved(text)).rows() == [("low", "a b"), ("high", None)]


def test_quotes_escapes_and_comments(saved):
    text = r"""% about
    @RELATION 'two words'
    @Attribute 'dry weight' REAL % grams
    @attribute "it's"{'a,b', "c d", '?', NA}
    @attribute note STRING
    @DATA
    % a comment
    1.5, 'a,b', 'it\'s 5%\n\u00e9\\' % another

    ?, "c d", "{x}"
    2	'?'	?
    3, NA, two words
    """
    table = read_table(saved(text.replace("\n", "\r\n")))
    assert table.columns == ["dry weight", "it's", "note"]
    assert table.rows() == [
        (1.5, "a,b", "it's 5%\né\\"),
        (None, "c d", "{x}"),
        (2, "?", None),
        (3, "NA", "two words"),
    ]


@pytest.mark.parametrize(
    ("declared", "cell", "value"),
    [
        ("", "2024-01-31T14:05:00", datetime(2024, 1, 31, 14, 5)),
        ('"yyyy-MM-dd HH:mm:ss"', '"2024-01-31 14:05:00"', datetime(2024, 1, 31, 14, 5)),
        ("\"yyyy-MM-dd'T'HH:mmZ\"", "2024-01-31T15:05+0100", datetime(2024, 1, 31, 14, 5)),
        ("'d MMM yy h:mm a'", "'31 Jan 24 2:05 PM'", datetime(2024, 1, 31, 14, 5)),
        ("'yyyy-MM-dd HH:mm z'", "'2024-01-31 14:05 UTC'", datetime(2024, 1, 31, 14, 5)),
        ("'yyyy-MM-dd HH:mm z'", "'2024-01-31 06:05 GMT-08:00'", datetime(2024, 1, 31, 14, 5)),
        ("'yyyy-MM-dd hh:mm'", "'2024-01-31 12:05'", datetime(2024, 1, 31, 0, 5)),
        ("HH:mm:ss.SSS", "02:05:00.250", datetime(1970, 1, 1, 2, 5, 0, 250_000)),
        ("MM/dd/yyyy", "01/02/2024", date(2024, 1, 2)),
        ("yyyy-MM", "2024-03", date(2024, 3, 1)),
        ("yyyy", "2024", date(2024, 1, 1)),
    ],
)
def test_dates(saved, declared, cell, value):
    text = f"@relation r\n@attribute d date {declared}\n@data\n{cell}\n?\n"
    assert read_table(saved(text))["d"].to_list() == [value, None]


@pytest.mark.parametrize(("count", "targets"), [("2", ["a", "b"]), ("-1", ["c"])])
def test_meka_targets_are_numbers(saved, count, targets):
    attributes = "".join(f"@attribute {name} {{5,3,1}}\n" for name in "abc")
    X, Y = read_xy(saved(f"@relation 'r: -C {count} -x 1'\n{attributes}@data\n3,3,3\n"))
    assert Y.to_dict(as_series=False) == {name: [3.0] for name in targets}
    assert X.dtypes == [pl.Enum(["5", "3", "1"])] * (3 - len(targets))


def test_row_weights_are_not_dropped_silently(saved):
    with pytest.warns(DataWarning, match="weights, as on line 5"):
        assert read_table(saved(TWO_NUMBERS + "1,2,{5}\n{1 3}, {2}\n")).rows() == [(1, 2), (0, 3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO_NUMBERS + "\n1,2\n1\n", "Line 7 has 1 values"),
        (TWO_NUMBERS + "1,2,3\n", "Line 5 has 3 values"),
        (TWO_NUMBERS + "\n\n1,2\n1,x\n", "Line 8 has 'x' for 'b'"),
        (TWO_NUMBERS + "1,'2\n", "Line 5 opens a quotation mark"),
        (TWO_NUMBERS + "{2 1}\n", "Line 5 has '2' where a new index"),
        (TWO_NUMBERS + "{1 1, 1 2}\n", "Line 5 has '1' where a new index"),
        (TWO_NUMBERS + "{1 1\n", "Line 5 should be a sparse row"),
        (TWO_NUMBERS, "no rows"),
        ("@relation r\n@attribute d date 'HH:mm z'\n@data\n'12:00 PST'\n", "Line 4 .* any zone"),
        ("@relation r\n@attribute a {x,y}\n@data\nz\n", "Line 4 has 'z' .* one of 'x', 'y'"),
        ("@relation r\n@attribute a relational\n", "Line 2 gives 'a' the type 'relational'"),
        ("@relation r\n@attribute a numeric\n", "no @data"),
        ("@relation 'r: -C 3'\n@attribute a numeric\n@data\n1\n", "3 targets"),
    ],
)
def test_faults_name_their_line(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(text))


@pytest.mark.parametrize("name", ["jura", "scpf", "sf1"])
def test_standard_sets_agree_with_scipy(standard_sets, name):
    table = read_table(standard_sets / f"{name}.arff")
    text = (standard_sets / f"{name}.arff").read_text(encoding="utf-8").replace(", ", ",")
    expected, _ = arff.loadarff(io.StringIO(text))
    for column, field in zip(table, expected.dtype.names, strict=True):
        values = expected[field].astype(float if column.dtype.is_numeric() else str)
        np.testing.assert_array_equal(column.to_numpy(), values)
