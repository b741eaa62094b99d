"""Random tables in random dialects, and the fast route against the slow one."""

import csv
import io
import random
import warnings
from datetime import date, timedelta

import pytest

from mtreg import InputError, read_table
from mtreg.io.files import decoding, delimited
from mtreg.io.reading import load_table

LABELS = ["north", "Zürich", "a, b", "c;d", 'say "hi"', "two\nlines", "x|y", "NA", "tab\there"]
NAMES = ["temp", "dry weight", "load (kN)", "größe", "a, b", "x1", "pH value", "site;code"]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d"]


def random_columns(rng, n_rows):
    """Columns whose first value leaves no doubt of their spelling, and whose others may."""
    makers = [
        (1234.5, lambda: round(rng.gauss(0, 10 ** rng.randint(-2, 6)), rng.randint(0, 6))),
        (7, lambda: rng.randint(-99_999, 99_999)),
        ("west", lambda: rng.choice(LABELS)),
        (date(2024, 1, 31), lambda: date(2020, 1, 1) + timedelta(rng.randrange(2000))),
        (True, lambda: rng.random() < 0.5),
    ]
    columns = []
    for first, make in [makers[0], *rng.choices(makers, k=rng.randint(1, 6))]:
        gap_share = rng.choice([0, 0, 0.2]) if columns else 0
        columns.append(
            [first, *(None if rng.random() < gap_share else make() for _ in range(n_rows))]
        )
    rng.shuffle(columns)
    return dict(zip(rng.sample(NAMES, len(columns)), columns, strict=True))


def written_at_random(rng, columns):
    decimal, thousands = rng.choice(
        [(".", ""), (".", ""), (".", ","), (",", ""), (",", "."), (",", " ")]
    )
    date_format, gap = rng.choice(DATE_FORMATS), rng.choice(["", "N/A", "#N/A", "NaN"])
    marks = str.maketrans({".": decimal, ",": thousands})

    def spelled(value):
        if isinstance(value, date):
            return value.strftime(date_format)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return f"{value:,}".translate(marks)
        return gap if value is None else str(value)

    text = io.StringIO()
    separator = rng.choice(",;\t| ")
    must_quote = separator == " " and any("tab\there" in column for column in columns.values())
    writer = csv.writer(
        text,
        delimiter=separator,
        quoting=csv.QUOTE_ALL if must_quote or rng.random() < 0.3 else csv.QUOTE_MINIMAL,
        lineterminator=rng.choice(["\n", "\r\n"]),
    )
    gap = gap or ("N/A" if separator == " " else "")
    writer.writerows(rng.choice([[], [], [["Results"], []], [["# logger"]]]))
    writer.writerow(columns)
    writer.writerows(map(spelled, row) for row in zip(*columns.values(), strict=True))
    writer.writerows([[]] * rng.randint(0, 2))
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_table_in_a_random_dialect_reads_back(saved, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(decoding, "BLOCK_BYTES", rng.choice([2000, 2**20]))
    columns = random_columns(rng, rng.choice([2, 10, 80]))
    table = read_table(saved(written_at_random(rng, columns)))
    assert table.to_dict(as_series=False) == columns


PLAIN_CELLS = ["12", "0.25", "1.234", "true", "2024-01-31", "2024-01-31 10:00:00", "word"]
ODD_CELLS = [
    *("", " ", "NA", "NaN", "inf", " 1", "1 ", "+1", "007", "-0", "1.", "1e999", "9" * 20, "1_0"),
    *("TRUE", "t", "01/02/2024", "2024-02-30", "2024-1-5", "2024-01-31 24:00:00", "<1", "# x"),
    *('"1"', '""', '"1,5"', '"1,234"', '"a""b"', '"a\nb"', 'a"b', '"a"b', '"', ' "1"', ",", "\n"),
]


def outcome(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            table = load_table(path)
        except InputError as error:
            return str(error)
    messages = [str(warning.message) for warning in caught]
    return table.frame.schema, table.frame.rows(), table.lines.tolist(), table.ambiguous, messages


@pytest.mark.parametrize("seed", range(40))
def test_the_fast_route_agrees_with_the_slow_one(saved, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 700)
    usual = rng.choices(PLAIN_CELLS, k=3)
    rows = [list(usual) for _ in range(rng.choice([70, 150]))]
    for _ in range(rng.randint(1, 3)):
        rng.choice(rows)[rng.randrange(3)] = rng.choice(ODD_CELLS)
    text = rng.choice(["\n", "\r\n"]).join(map(",".join, [["a", "b", "c"], *rows]))
    is_german = rng.random() < 0.3
    path = saved(text.translate(str.maketrans(",.", ";,")) if is_german else text)
    fast = outcome(path)
    monkeypatch.setattr(delimited, "split_regular", lambda *_: None)
    assert fast == outcome(path)
