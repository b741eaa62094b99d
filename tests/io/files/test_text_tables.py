"""One small table, saved in each of the ways that programs and people save it."""

import gzip
import io
import os
import threading
import zipfile
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from mtreg import DataWarning, InputError, read_table
from mtreg.io.reading import load_table

HEADER = "site,day,temp,load\n"
BODY = """\
Zürich,2024-01-15,21.5,1234.5
south,2024-02-03,-3.25,22000.75
"east, upper",2024-03-28,,987.25
south,2024-04-09,0.125,15000.5
"""
CLEAN = HEADER + BODY
TABLE = pl.DataFrame(
    {
        "site": ["Zürich", "south", "east, upper", "south"],
        "day": [date(2024, 1, 15), date(2024, 2, 3), date(2024, 3, 28), date(2024, 4, 9)],
        "temp": [21.5, -3.25, None, 0.125],
        "load": [1234.5, 22000.75, 987.25, 15000.5],
    }
)


def parted_by(separator):
    return CLEAN.replace(",", separator).replace(f"east{separator} ", "east, ")


SAME = {
    "clean": CLEAN,
    "semicolons": parted_by(";"),
    "tabs": parted_by("\t"),
    "bars": parted_by("|"),
    "spaces after commas": parted_by(", "),
    "spaces around semicolons": parted_by(" ; "),
    "runs of spaces": parted_by("   ").replace("28      ", "28 NA\t").replace("\ns", "\n  s"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": HEADER.replace("\n", "\r\n") + BODY,
    "no last line end": CLEAN.rstrip(),
    "DOS end of file": CLEAN + "\x1a",
    "NUL padding": CLEAN + "\0" * 50,
    "sep line": "sep=;\n" + parted_by(";"),
    "all quoted": TABLE.write_csv(quote_style="always"),
    "title": "Trial runs, spring\n\n" + CLEAN,
    "title saved by a spreadsheet": "Trial runs,,,\n,,,\n" + CLEAN,
    "title with a quotation": '"Plant A" results\n' + CLEAN,
    "comments": "# exported, by, the, logger\n# version 2\n" + CLEAN + "# end\n",
    "comment between rows": CLEAN.replace("south", "# recalibrated\nsouth", 1),
    "settings": "Operator,Kim\nSamples,4\nDate,2024-05-01\n\n" + CLEAN,
    "settings saved by a spreadsheet": "Operator,Kim,,\nSamples,4,,\n" + CLEAN,
    "more settings than rows": "".join(f"gain {i}: on\n" for i in range(30)) + parted_by(";"),
    "header in a comment": "# " + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "Markdown": "".join(f"|{line}|\n" for line in parted_by("|").splitlines()).replace(
        "load|\n", "load|\n|---|---|--:|--:|\n"
    ),
    "units": HEADER + ",,°C,kN/m²\n" + BODY,
    "units in brackets": HEADER + "[-],[date],[deg],(tonnes)\n" + BODY,
    "dashes for units": HEADER + ",,-,-\n" + BODY,
    "group names": "Where,,Readings,\n" + CLEAN,
    "empty rows": "\n" + HEADER + "\n" + BODY.replace("\ns", "\n,,,\n  \ns") + ",,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "rows end in a separator": HEADER + BODY.replace("\n", ",\n"),
    "header ends in a separator": HEADER.replace("\n", ",\n") + BODY,
    "padded names": ' site ,day\u00a0,temp\u200b," load\n"\n' + BODY,
    "decimal commas": parted_by(";").replace(".", ","),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("22000.75", '"22,000.75"'),
    "thousands points": parted_by(";").replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": parted_by(";").replace(".", ",").replace("22000", "22\u202f000"),
    "day first": TABLE.write_csv(date_format="%d/%m/%Y"),
    "month first": TABLE.write_csv(date_format="%-m/%-d/%y"),
    "no-break spaces": CLEAN.replace("east, upper", "east,\u00a0upper"),
    "a long list of settings": "".join(f"gain {i},{i}\n" for i in range(200)) + CLEAN,
    "a station's line": "TOA5,mast,CR1000,1234\n" + CLEAN,
    "the header again": CLEAN.replace('"east', HEADER + '"east'),
    "header and units again": (HEADER + BODY.replace("south", HEADER + "south", 1)).replace(
        "load\n", "load\n,,°C,kN\n"
    ),
    "a database's frame": "+---+---+\n".join(
        ["", *(f"| {line} |\n" for line in parted_by(" | ").splitlines()), ""]
    ),
    "aligned, with spaces in cells": parted_by("   ").replace('"', "").replace("28   ", "28  NA"),
    "aligned by tabs": parted_by("\t\t").replace("28\t\t", "28\tNA").replace("\t\t1", "\t1"),
    "lines quoted whole": "".join(
        '"{}"\n'.format(line.replace('"', '""')) for line in CLEAN.splitlines()
    ),
    "saved again with commas": parted_by(";").replace(".", ",").replace("\n", ",,\n"),
    "numbers guarded as text": CLEAN.replace("21.5", "'21.5").replace("987.25", '="987.25"'),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("kind", SAME)
def test_a_resaved_table_is_the_same_table(saved, kind):
    assert_frame_equal(read_table(saved(SAME[kind])), TABLE, check_exact=True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_windows_encodings(saved, encoding):
    text = parted_by("\t").replace("\n", "\r\n")
    assert_frame_equal(read_table(saved(text, ".txt", encoding)), TABLE)


def test_chinese_encoding(saved):
    table = read_table(saved("产地,2019年温度\n北京,1.5\n上海,2.5\n", encoding="gbk"))
    assert table.to_dict(as_series=False) == {"产地": ["北京", "上海"], "2019年温度": [1.5, 2.5]}


def test_other_encodings_are_named(saved):
    path = saved("город,t\nТула,1\n", encoding="cp1251")
    assert read_table(path, encoding="cp1251").row(0, named=True) == {"город": "Тула", "t": 1}
    with pytest.raises(InputError, match=r"Line 1 .*--encoding"):
        read_table(path, encoding="utf-8")


@pytest.mark.parametrize("n_rows", [1, 5])
def test_utf8_with_a_stray_byte_keeps_its_numbers(saved, n_rows):
    path = saved(("site,t\n" + "Köln,1\n" * n_rows).encode() + b"at 5\xb0,2\n")
    assert read_table(path)["t"].to_list() == [1] * n_rows + [2]
    with pytest.raises(InputError, match=f"Line {n_rows + 2} is not text in utf-8"):
        read_table(path, encoding="utf-8")


def test_the_first_accent_may_come_late(saved, small_blocks):
    path = saved("site,t\n" + "north,1\n" * 2000 + "Zürich,2\n", encoding="cp1252")
    assert read_table(path).row(-1) == ("Zürich", 2)


@pytest.mark.parametrize("suffix", [".xlsx", ".tsv", ".arff", ".parquet", ""])
def test_the_extension_does_not_matter(saved, suffix):
    assert_frame_equal(read_table(saved(CLEAN, suffix)), TABLE)


def test_packed_files(saved):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("runs/table.csv", CLEAN)
    packed = gzip.compress(CLEAN.encode())
    assert_frame_equal(read_table(saved(archive.getvalue(), ".zip")), TABLE)
    assert_frame_equal(read_table(saved(packed, ".csv.gz")), TABLE)
    with pytest.raises(InputError, match="cut short"):
        read_table(saved(packed[:-12], ".csv.gz"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert_frame_equal(read_table(pipe), TABLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Total,,18.375,39223\n", r"Line 6 \('Total'\)"),
        (CLEAN + "\nSource: plant log\n", r"Line 7 \('Source: plant log'\)"),
        (CLEAN + ",,,\nMeasured by Kim,,,\nSee page 2,,,\n", "Line 7"),
        (CLEAN + "Measured twice on the same day,,,\n", "Line 6"),
        (CLEAN + "\nChecked by,Kim\nOn,Monday\n", "Line 7"),
        (CLEAN + "\nMean,,6,9805\nStd. dev.,,13,10400\nCV (%),,216,106\n", "Line 7"),
        (HEADER + ",,°C,kN\n,,Avg,Avg\n" + BODY, "Line 3 has only words"),
        ("By,On,Serial,Mode\nKim,2024-05-01,12,5\n\n" + CLEAN, "values above it, as on line 2"),
        ("Samples,2024-05-01,4,4\n\n" + CLEAN, "values above it, as on line 1"),
        (HEADER + "place,when,oven heat,peak force\n" + BODY, "Line 2 has only words"),
    ],
)
def test_a_row_that_is_left_out_is_named(saved, text, message):
    with pytest.warns(DataWarning, match=message):
        assert_frame_equal(read_table(saved(text)), TABLE)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a,a,,b\n1,2,3,4\n", {"a": [1], "a_2": [2], "column_3": [3], "b": [4]}),
        ("a,b,c\n1,,2\n", {"a": [1], "b": [None], "c": [2]}),
        (",x\n0,1.5\n1,2.5\n", {"column_1": [0, 1], "x": [1.5, 2.5]}),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', {"column_1": [1, 2], "x": [5, 7], "y": [6, 8]}),
        ("0,1\n0.5,1.5\n2.5,3.5\n", {"0": [0.5, 2.5], "1": [1.5, 3.5]}),
        (
            "id,400,410\nA,0.5,0.6\nB,0.7,0.8\n",
            {"id": ["A", "B"], "400": [0.5, 0.7], "410": [0.6, 0.8]},
        ),
        ("400,410,420,fat\n1,2,3,4\n", {"400": [1], "410": [2], "420": [3], "fat": [4]}),
        ("id,2024-01-01\nA,5\nB,6\n", {"id": ["A", "B"], "2024-01-01": [5, 6]}),
        ("id,Load,\n,7,28\nA,1,2\n", {"id": ["A"], "Load 7": [1], "Load 28": [2]}),
        ("id,Content,\n,C,N\nA,1,2\n", {"id": ["A"], "C": [1], "N": [2]}),
        ("Time (s) Force [kN]\n1 2\n3 4\n", {"Time (s)": [1, 3], "Force [kN]": [2, 4]}),
        ("% x   dry weight\n1   2\n", {"x": [1], "dry weight": [2]}),
        ("#u v\n#m/s m/s\n1 2\n", {"u": [1], "v": [2]}),
        ("By,Kim\nStep,10\nnm,abs\n1,2\n3,4\n5,6\n", {"nm": [1, 3, 5], "abs": [2, 4, 6]}),
        ("Gain,1,2\nx,y,z\n1,2,3\n4,5,6\n", {"x": [1, 4], "y": [2, 5], "z": [3, 6]}),
        ("x,y,Comment\n1,2\n3,4,odd\n", {"x": [1, 3], "y": [2, 4], "Comment": [None, "odd"]}),
        ("7d,28d\n1,2\n", {"7d": [1], "28d": [2]}),
        ("m,s\n1,2\n", {"m": [1], "s": [2]}),
        ("#,% fat\n1,2\n", {"#": [1], "% fat": [2]}),
        ("% fat,y\n1,2\n", {"% fat": [1], "y": [2]}),
        ("# x y\n1.0e+00 2.0e+00\n", {"x": [1], "y": [2]}),
        ("id,y\n#1,2\n#2,3\n", {"id": ["#1", "#2"], "y": [2, 3]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("dry weight\n1.5\n2.5\n", {"dry weight": [1.5, 2.5]}),
        ("name\nAda King\nBo Li\n", {"name": ["Ada King", "Bo Li"]}),
        ("x y\n1,5 2,5\n3,5 4,5\n", {"x": [1.5, 3.5], "y": [2.5, 4.5]}),
        ("x, mm;y, mm\n1,5;2,5\n", {"x, mm": [1.5], "y, mm": [2.5]}),
        ("tags,y\na;b,1\nc;d,2\n", {"tags": ["a;b", "c;d"], "y": [1, 2]}),
        ("a,b\nx,y\nz,\n", {"a": ["x", "z"], "b": ["y", None]}),
        ('a,b\n"say ""hi""\nnow",1\n5" pipe,2\n', {"a": ['say "hi"\nnow', '5" pipe'], "b": [1, 2]}),
        ("a,b\nx^,1\n", {"a": ["x^"], "b": [1]}),
        ("a,b\nNA,NA\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
        ("q,y\ngood,1\naverage,2\n", {"q": ["good", "average"], "y": [1, 2]}),
        ("id,y\nA 1,1\nA 2,\n", {"id": ["A 1", "A 2"], "y": [1, None]}),
        ("Operator,Kim\n\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        (
            "id,Heat,,Load,\n,low,high,low,peak\n1,2,3,4,5\n",
            {"id": [1], "Heat low": [2], "high": [3], "Load low": [4], "peak": [5]},
        ),
    ],
)
def test_headers_and_separators(saved, text, columns):
    assert read_table(saved(text)).to_dict(as_series=False) == columns


def test_a_closing_word_under_numbers_is_a_note(saved):
    with pytest.warns(DataWarning, match=r"Line 4 \('END'\)"):
        assert read_table(saved("x,y\n1,2\n3,4\nEND\n")).rows() == [(1, 2), (3, 4)]


@pytest.mark.parametrize("first", ["A,n.d.,bdl", "A,failed,failed", "A,1 mg,2 mg", "A,<1,<2"])
def test_a_first_sample_without_numbers_is_not_taken_for_units(saved, first):
    table = load_table(saved(f"id,x,y\n{first}\nB,1,2\nC,3,4\nD,5,6\n"))
    assert (table.frame.height, list(table.ambiguous)) == (4, ["x", "y"])


@pytest.mark.parametrize("text", [BODY, "Trial runs\n" + BODY])
def test_no_header(saved, text):
    with pytest.warns(DataWarning, match="--header-row"):
        table = read_table(saved(text))
    assert table.columns == ["column_1", "column_2", "column_3", "column_4"]
    assert table.rows() == TABLE.rows()


def test_options_overrule_the_guesses(saved):
    assert read_table(saved("a,b\nc,d\n"), header_row=0).rows() == [("a", "b"), ("c", "d")]
    assert read_table(saved('1,"2\n\n5,3\n7,8\n'), header_row=3).columns == ["5", "3"]
    assert read_table(saved("a:b\n1:20\n"), sep=":").rows() == [(1, 20)]
    assert read_table(saved("a§b\n1§2\n"), sep="§").rows() == [(1, 2)]


def test_rows_know_their_lines(saved):
    assert load_table(saved('title\n\na,b\n"x\ny",1\n\nz,2\n')).lines.tolist() == [4, 7]


ROWS = "1,2,3\n" * 400


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("1,2\n", "Line 402 has 2 cells"),
        ("1,2,3,4\n", "Line 402 has 4 cells"),
        ("1,2\n1,2,3,4\n", "Line 402 has 2 cells"),
        ("1\n", "Line 402 has 1 cell"),
        ('1,"2,3"\n', "Line 402 has 2 cells"),
        ('1,"2,3\n', "Line 402 opens a quotation mark"),
        ('1,"2,3\n1,2,3\n1,"x",3\n', "Line 402 opens a quotation mark"),
    ],
)
@pytest.mark.parametrize("rest", ["", ROWS], ids=["last", "within"])
def test_a_malformed_line_is_reported_by_its_number(saved, small_blocks, bad, rest, message):
    with pytest.raises(InputError, match=message):
        read_table(saved("a,b,c\n" + ROWS + bad + rest))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "empty"),
        ("\n \n", "no rows"),
        ("a,b\n", "no rows"),
        ("id,y\n1,2,5\n2,3,5\n", "Line 2 has 3 cells"),  # unquoted decimal commas
        ("a,b,c\n1,2\n3,4\n", "Line 2 has 2 cells"),
        ('[{"a": 1}]', "JSON"),
        ("<html><table>", "HTML"),
        (bytes(range(256)) * 4, "not text"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"PAR1\x15\x04\x15\x10 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0 and no more", "damaged"),
    ],
)
def test_what_is_no_table_is_refused(saved, contents, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(contents))


def test_a_missing_file_gets_a_suggestion(saved, tmp_path):
    saved(CLEAN)
    with pytest.raises(InputError, match=r"Did you mean 'table0\.csv'"):
        read_table(tmp_path / "tabel0.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)
