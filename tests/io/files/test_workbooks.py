import struct
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter

from mtreg import DataWarning, InputError, read_table
from mtreg.io.loaded import Upload
from mtreg.io.reading import load_table

ROWS = [["site", "x", "y"], ["north", 1.5, 2], ["south", 2.5, 3], ["east", 3.5, 4]]
NOTES = [["About this file"], ["Author", "Kim"], ["Date", date(2024, 1, 31)], ["Version", 2]]


@pytest.fixture
def workbook(tmp_path):
    def save(merged=(), hidden=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def as_rows(table):
    return [table.columns, *map(list, table.rows())]


def test_the_one_sheet_with_a_table_is_found(workbook):
    path = workbook(notes=NOTES, blank=[], old=ROWS[:3], data=ROWS, hidden=["old"])
    assert as_rows(read_table(path)) == ROWS


def test_several_tables_are_listed(workbook):
    path = workbook(notes=NOTES, spring=ROWS[:3], autumn=ROWS)
    with pytest.raises(InputError, match=r"table: 'spring', 'autumn'\. Give --sheet"):
        read_table(path)
    assert as_rows(read_table(path, sheet="Autumn")) == ROWS
    with pytest.raises(InputError, match="Did you mean 'autumn'"):
        read_table(path, sheet="autum")


def test_a_second_table_of_one_row_is_listed_too(workbook):
    with pytest.raises(InputError, match="Several sheets"):
        read_table(workbook(train=ROWS, new=ROWS[:2]))


def test_a_table_away_from_the_corner(workbook):
    path = workbook(data=[[], [None, "Trial runs"], [], *([None, None, *row] for row in ROWS)])
    assert as_rows(read_table(path)) == as_rows(read_table(path, header_row=4)) == ROWS
    assert load_table(path).lines.tolist() == [5, 6, 7]


def test_merged_headers(workbook):
    rows = [
        ["id", "Heat", None, "Load", None],
        [None, "low", "high", "low", "high"],
        [1, 2, 3, 4, 5],
    ]
    table = read_table(workbook(data=rows, merged=["A1:A2", "B1:C1", "D1:E1"]))
    assert table.columns == ["id", "Heat low", "Heat high", "Load low", "Load high"]
    assert table.rows() == [(1, 2, 3, 4, 5)]


def test_a_cell_merged_down_belongs_to_each_row(workbook):
    rows = [ROWS[0], ["north", 1, 2], [None, None, 3], [None, 4, 5], [None, 6, 7]]
    table = read_table(workbook(notes=NOTES, data=rows, merged=["A2:A4", "B2:B3"]), sheet="data")
    assert table.rows() == [("north", 1, 2), ("north", 1, 3), ("north", 4, 5), (None, 6, 7)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([1 / 3, 1e-20, 1e22, -123456.789012345], None),
        ([True, False], None),
        ([date(2024, 1, 2), date(1999, 12, 31)], None),
        ([datetime(2024, 1, 2), datetime(2024, 1, 2, 3, 4, 5)], None),
        ([time(3, 4, 5), time(23, 0)], None),
        ([timedelta(hours=3), timedelta(hours=30)], None),
        (["NA", "EU"], None),
        ([1.5, "2.5", " 3 ", "4,5"], [1.5, 2.5, 3, 4.5]),
        ([1.234, "2,5", "1.234"], [1.234, 2.5, 1234]),
        ([1.5, "#DIV/0!", "#N/A", "n/a"], [1.5, None, None, None]),
        ([date(2024, 1, 2), "2024-01-03"], [date(2024, 1, 2), date(2024, 1, 3)]),
    ],
)
def test_cells_lose_nothing(workbook, cells, values):
    path = workbook(data=[["n", "x"], *enumerate(cells)])
    assert read_table(path)["x"].to_list() == (values or cells)


def test_formulas_and_formats_give_their_stored_values(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["share", "twice", "blank", "spilled"])
        sheet.write(1, 0, 0.12, book.add_format({"num_format": "0%"}))
        sheet.write_formula(1, 1, "=2*A2", None, 0.24)
        sheet.write_formula(1, 2, "=1/0", None, "#DIV/0!")
        sheet.write_formula(1, 3, "=X1:X9", None, "#SPILL!")
    assert read_table(tmp_path / "book.xlsx").rows() == [(0.12, 0.24, None, None)]


def test_formulas_that_were_never_calculated_are_named(workbook):
    with pytest.warns(DataWarning, match="without a stored value"):
        read_table(workbook(data=[["a", "b"], [1, "=2*A2"]]))


def test_a_misfit_is_named_by_its_row(workbook):
    table = load_table(workbook(data=[*ROWS, ["west", "<0.05", 5]]))
    assert "'<0.05' on line 5" in table.ambiguous["x"]


def test_the_extension_does_not_matter(workbook, saved):
    assert as_rows(read_table(saved(workbook(data=ROWS).read_bytes(), ".csv"))) == ROWS


def open_document(folder, rows):
    with zipfile.ZipFile(folder / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    return folder / "book.ods"


def test_open_document_sheets_are_read_up_to_the_limit(tmp_path):
    def row(*values, empty=1, repeats=1):
        cells = f'<table:table-cell table:number-columns-repeated="{empty}"/>' + "".join(
            f'<table:table-cell office:value-type="float" office:value="{x}"/>' for x in values
        )
        return f'<table:table-row table:number-rows-repeated="{repeats}">{cells}</table:table-row>'

    def read(rows):
        return read_table(open_document(tmp_path, rows), header_row=0)

    table = row(1.5, 2, repeats=2) + row(empty=1024, repeats=10**6)
    assert read(table).rows() == [(1.5, 2), (1.5, 2)]
    with pytest.raises(InputError, match="stray cells"):
        read(table + row(1, empty=80))


def test_empty_and_damaged_workbooks(workbook, saved):
    with pytest.raises(InputError, match="no rows"):
        read_table(workbook(one=[], two=[]))
    with pytest.raises(InputError, match="damaged"):
        read_table(saved(workbook(data=ROWS).read_bytes()[:-100], ".xlsx"))


@pytest.mark.parametrize("left", [0, 1, 3])
def test_merges_are_found_wherever_the_table_starts(workbook, left):
    rows = [["group", "x"], *([label, 10 * i] for i, label in enumerate("a  b  ", start=1))]
    rows = [[None] * left + [label.strip() or None, x] for label, x in rows]
    letter = "ABCD"[left]
    path = workbook(data=[[], *rows], merged=[f"{letter}3:{letter}5", f"{letter}6:{letter}8"])
    assert read_table(path).rows() == list(zip("aaabbb", range(10, 70, 10), strict=True))


@pytest.mark.parametrize("is_1904", [False, True])
def test_times_and_durations_in_both_date_systems(tmp_path, is_1904):
    cells = {"hh:mm": 0.25, "[h]:mm": 32, "[mm]:ss": -0.125, "yyyy-mm-dd": date(2024, 1, 31)}
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"date_1904": is_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["start", "cure", "lag", "day"])
        for column, (pattern, value) in enumerate(cells.items()):
            sheet.write(1, column, value, book.add_format({"num_format": pattern}))
    expected = (time(6), timedelta(hours=768), timedelta(hours=-3), date(2024, 1, 31))
    assert read_table(tmp_path / "book.xlsx").rows() == [expected]


def test_a_zero_that_stands_in_for_a_result_is_empty(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["a", "twice"], [0, "=A2*2"], [3, "=A3*2"]]):
            sheet.write_row(number, 0, row)
    with pytest.warns(DataWarning, match="2 formulas without a stored value"):
        assert read_table(tmp_path / "book.xlsx").rows() == [(0, None), (3, None)]
    calculated = rewritten(tmp_path / "book.xlsx", b' fullCalcOnLoad="1"', b"")
    assert read_table(calculated).rows() == [(0, 0), (3, 0)]


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as book, zipfile.ZipFile(path.with_stem("copy"), "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(old, new))
    return path.with_stem("copy")


@pytest.mark.parametrize("error", [b"#SPILL!", b"#CALC!"])
def test_newer_errors_are_empty_and_chart_sheets_silent(tmp_path, capfd, error):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=data!$B$2:$B$4"})
        book.add_chartsheet().set_chart(chart)
        sheet = book.add_worksheet("data")
        for number, row in enumerate(ROWS):
            sheet.write_row(number, 0, row)
        sheet.write_formula(1, 2, "=X1:X9", None, "#DIV/0!")
    table = read_table(rewritten(tmp_path / "book.xlsx", b"#DIV/0!", error))
    assert table["y"].to_list() == [None, 3, 4]
    assert capfd.readouterr() == ("", "")


def test_open_document_times(tmp_path):
    cell = '<table:table-cell office:value-type="time" office:time-value="PT{}H30M00S"/>'
    rows = "".join(
        f"<table:table-row>{cell.format(start)}{cell.format(length)}</table:table-row>"
        for start, length in [("07", "02"), ("23", "36")]
    )
    table = read_table(open_document(tmp_path, rows), header_row=0)
    assert table.rows() == [
        (time(7, 30), timedelta(hours=2.5)),
        (time(23, 30), timedelta(hours=36.5)),
    ]


def test_open_document_merges_and_days(tmp_path):
    label = '<table:table-cell table:number-rows-spanned="2" office:value-type="string" {}/>'
    day = '<table:table-cell office:value-type="date" office:date-value="2024-01-31T00:00:00"/>'
    firsts = [label.format('office:string-value="a"'), "<table:covered-table-cell/>"]
    rows = "".join(
        f"<table:table-row><table:table-cell/>{first}{day}</table:table-row>"
        for first in [*firsts, "<table:table-cell/>"]
    )
    table = read_table(open_document(tmp_path, rows), header_row=0)
    assert table.rows() == [(label, date(2024, 1, 31)) for label in ("a", "a", None)]


def test_a_binary_workbook_is_read_up_to_the_limit(tmp_path):
    def record(kind, body=b""):
        head = [kind] if kind < 128 else [kind & 127 | 128, kind >> 7]
        return bytes([*head, len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def read(cells):
        rows = b"".join(
            record(0, struct.pack("<I13x", row)) + record(5, struct.pack("<IId", column, 0, value))
            for row, column, value in cells
        )
        sheets = record(156, struct.pack("<II", 0, 1) + wide("rId1") + wide("data"))
        link = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
        kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"
        with zipfile.ZipFile(tmp_path / "book.xlsb", "w") as book:
            book.writestr("xl/workbook.bin", sheets + record(144) + record(132))
            book.writestr("xl/_rels/workbook.bin.rels", link.format(kind, "worksheets/sheet1.bin"))
            sheet = record(148, bytes(16)) + record(145) + rows + record(146)
            book.writestr("xl/worksheets/sheet1.bin", sheet)
        return read_table(tmp_path / "book.xlsb", header_row=0)

    assert read([(0, 0, 1.5), (1, 1, 2.5)]).rows() == [(1.5, None), (None, 2.5)]
    with pytest.raises(InputError, match="1,000,001 rows and 16,001 columns"):
        read([(0, 0, 1.5), (10**6, 16_000, 2.5)])


def test_an_upload_has_its_own_limits(workbook):
    data = workbook(data=ROWS).read_bytes()
    assert as_rows(load_table(Upload("runs.xlsx", data)).frame) == ROWS
    with pytest.raises(InputError, match=r"'runs\.xlsx': .* 11 cells"):
        load_table(Upload("runs.xlsx", data, max_cells=11))
    with pytest.raises(InputError, match="unpacks to more"):
        load_table(Upload("runs.xlsx", data, max_bytes=len(data)))
