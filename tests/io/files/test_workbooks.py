import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter

from mtreg import DataWarning, InputError, read_table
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


def test_open_document_sheets_are_read_up_to_the_limit(tmp_path):
    def row(*values, empty=1, repeats=1):
        cells = f'<table:table-cell table:number-columns-repeated="{empty}"/>' + "".join(
            f'<table:table-cell office:value-type="float" office:value="{x}"/>' for x in values
        )
        return f'<table:table-row table:number-rows-repeated="{repeats}">{cells}</table:table-row>'

    def read(rows):
        with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
            book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            book.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
        return read_table(tmp_path / "book.ods", header_row=0)

    table = row(1.5, 2, repeats=2) + row(empty=1024, repeats=10**6)
    assert read(table).rows() == [(1.5, 2), (1.5, 2)]
    with pytest.raises(InputError, match="stray cells"):
        read(table + row(1, empty=80))


def test_empty_and_damaged_workbooks(workbook, saved):
    with pytest.raises(InputError, match="no rows"):
        read_table(workbook(one=[], two=[]))
    with pytest.raises(InputError, match="damaged"):
        read_table(saved(workbook(data=ROWS).read_bytes()[:-100], ".xlsx"))
