"""Reading ARFF, the format of Weka, Mulan and MEKA."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain

import polars as pl

from mtreg.base import limits
from mtreg.base.errors import InputError, quoted
from mtreg.io.files import grid
from mtreg.io.files.decoding import Lines, TextFile
from mtreg.io.files.grid import CellBlock, Row
from mtreg.io.files.regular import split_regular
from mtreg.io.files.request import Request, declared_table
from mtreg.io.files.survey import check_cell_lengths
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import distinct_names, tidy
from mtreg.io.text.dates import parse_dates

_START = re.compile(rb"(?:\s|%.*+)*+@(?:relation|attribute)\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}},]|[^\s{{}},%'"][^\s{{}},%]*|['"]""")
_ATTRIBUTE = re.compile(rf"""@attribute\s+({_QUOTED}|[^\s{{'"][^\s{{]*+)\s*(.*)""", re.IGNORECASE)
_NUMERIC = re.compile(r"(numeric|real|integer)\b", re.IGNORECASE)  # a range may follow
_TARGET_COUNT = re.compile(r"(?:^|[\s:])-C\s+(-?[0-9]{1,9})\b")
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_EXPECTED = {
    "numeric": "a number",
    "date": "a date in its declared format, with any zone as UTC or an offset",
}
_SPARSE_ROW = re.compile(rb"\n[ \t]*\{")

_DATE_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
_DATE_FIELDS = {  # Java's letters in the terms of strftime
    **{"yyyy": "%Y", "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "DDD": "%j", "D": "%j", "EEEE": "%A", "EEE": "%a", "E": "%a"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p", "mm": "%M", "m": "%M"},
    **{"ss": "%S", "s": "%S", "SSS": "%f", "Z": "%z", "X": "%z", "XXX": "%z", "z": "%z"},
    "%": "%%",
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str  # numeric, nominal, string or date
    labels: tuple[str, ...] = ()
    date_format: str | None = None


def is_arff(start: Lines) -> bool:
    return bool(_START.match(start.data))


def read_arff(file: TextFile, request: Request) -> Iterator[LoadedTable]:
    relation, attributes, first_line = _read_header(file.lines())
    targets = _meka_targets(relation, [attribute.name for attribute in attributes])
    n_sparse = sum(
        len(_SPARSE_ROW.findall(b"\n" + lines.data))
        for lines in file.lines(first_line)
        if b"{" in lines.data
    )
    file.source.check_span(n_sparse, len(attributes))

    for block in _blocks(file.lines(first_line), attributes, request):
        table = declared_table(_typed(block, attributes, targets), block.lines, request)
        yield replace(table, targets=targets)


def _read_header(blocks: Iterable[Lines]) -> tuple[str, list[_Attribute], int]:
    relation, attributes = "", []
    numbered = (enumerate(lines.texts(), start=lines.first) for lines in blocks)
    for line, padded in chain.from_iterable(numbered):
        text = padded.strip()
        if not text or text.startswith("%"):
            continue
        if text.lower().startswith("@relation"):
            relation = text[len("@relation") :].strip().strip("'\"")
        elif found := _ATTRIBUTE.fullmatch(text):
            attributes.append(_attribute(tidy(_unquoted(found[1])), found[2], line))
            limits.check_column_count(len(attributes))
        elif attributes and text.partition("%")[0].strip().lower() == "@data":
            names = distinct_names([attribute.name for attribute in attributes])
            named = [replace(a, name=name) for a, name in zip(attributes, names, strict=True)]
            return relation, named, line + 1
        else:
            raise _fault(line, f"should be @attribute with a name and a type, not {text[:40]!r}")
    raise InputError("The ARFF file has no @data line. It may have been cut short.")


def _attribute(name: str, declared: str, line: int) -> _Attribute:
    if _NUMERIC.match(declared):
        return _Attribute(name, "numeric")
    kind, *rest = _tokens(declared, line) or [""]
    if kind == "{" and rest[-1:] == ["}"]:
        labels = dict.fromkeys(_unquoted(token) for token in _values(rest[:-1], None))
        return _Attribute(name, "nominal", tuple(labels))
    if kind.lower() == "string":
        return _Attribute(name, "string")
    if kind.lower() == "date":
        pattern = " ".join(map(_unquoted, rest))
        return _Attribute(name, "date", date_format=_date_format(pattern, line))
    raise _fault(
        line,
        f"gives {name!r} the type {declared[:40]!r}, which is not numeric, string, date or {{a,b}}",
    )


def _date_format(pattern: str, line: int) -> str | None:
    def translate(field: re.Match[str]) -> str:
        if field[1] is not None:
            return field[1].replace("%", "%%") or "'"
        if field[0] not in _DATE_FIELDS:
            raise _fault(line, f"has {field[0][:9]!r} in its date format, which mtreg cannot read")
        return _DATE_FIELDS[field[0]]

    return _DATE_FIELD.sub(translate, pattern) or None


def _meka_targets(relation: str, names: list[str]) -> tuple[str, ...]:
    """Return the targets that MEKA's option -C declares in the relation.

    `-C 3` makes the first three attributes the targets, and `-C -3` the last three.
    """
    found = _TARGET_COUNT.search(relation.partition(":")[2])
    count = int(found[1]) if found else 0
    if abs(count) > len(names):
        raise InputError(
            f"The relation declares {abs(count)} targets with -C, but there are {len(names)} "
            "attributes. Correct the @relation line."
        )
    return tuple(names[:count] if count >= 0 else names[count:])


def _fault(line: int, cause: str) -> InputError:
    return InputError(f"Line {line} {cause}. Correct that line.")


def _tokens(text: str, line: int) -> list[str]:
    tokens = _TOKEN.findall(text)
    if "'" in tokens or '"' in tokens:
        raise _fault(line, "opens a quotation mark that is not closed")
    return [token for token in tokens if not token.startswith("%")]


def _values(tokens: list[str], width: int | None) -> list[str]:
    """Group tokens into values, at commas or spaces.

    Between commas, a value may hold unquoted spaces.
    """
    words = [token for token in tokens if token != ","]
    if len(words) == width or "," not in tokens:
        return words
    groups: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            groups.append([])
        else:
            groups[-1].append(token)
    is_quoted = any(len(group) > 1 and group[0][0] in "'\"" for group in groups)
    return words if is_quoted else [" ".join(group) for group in groups if group or width]


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"":
        return token

    def unescape(found: re.Match[str]) -> str:
        code = found[1]
        if len(code) > 1:
            return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))
        return _ESCAPED.get(code, code)

    return _ESCAPE.sub(unescape, token[1:-1])


def _cell(token: str) -> str:
    return "" if token == "?" else _unquoted(token)


def _blocks(
    blocks: Iterable[Lines], attributes: list[_Attribute], request: Request
) -> Iterator[CellBlock]:
    weighted: list[int] = []
    for lines in blocks:
        if (block := _plain_block(lines, len(attributes))) is not None:
            yield block
            continue
        for block in grid.in_blocks(_rows(lines, attributes, weighted), len(attributes)):
            if weighted:
                request.note(
                    "row weights",
                    f"Rows have weights, as on line {weighted[0]}, which are not read. To use "
                    "them, make them a column and name it with --weight.",
                )
            yield block


def _rows(lines: Lines, attributes: list[_Attribute], weighted: list[int]) -> Iterator[Row]:
    """Yield the dense or sparse rows, and append the line of each weighted row to `weighted`."""
    width = len(attributes)
    # What a sparse row means by leaving an attribute out.
    omitted = ["0" if a.kind == "numeric" else next(iter(a.labels), "") for a in attributes]
    for line, text in enumerate(lines.texts(), start=lines.first):
        tokens = _tokens(text, line)
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            tokens = tokens[:-4] if tokens[-4] == "," else tokens[:-3]
            weighted.append(line)
        if tokens[:1] == ["{"]:
            yield Row(line, _sparse_row(tokens, omitted, line))
        elif tokens:
            cells = [_cell(value) for value in _values(tokens, width)]
            if len(cells) != width:
                raise _fault(line, f"has {len(cells):,} values, but there are {width:,} attributes")
            yield Row(line, cells)


def _plain_block(lines: Lines, width: int) -> CellBlock | None:
    """Split dense rows as CSV, which is much faster.

    Return None if the rows have quotes, comments, braces or inner spaces.
    """
    if any(character in lines.data for character in (b"'", b'"', b"%", b"{", b"}")):
        return None
    first = lines.first + lines.data.count(b"\n", 0, len(lines.data) - len(lines.data.lstrip()))
    lines = Lines(lines.data.strip() + b"\n", first)
    cells = split_regular(lines, ",", width, {})
    if cells is None or pl.concat(cells.get_columns()).str.contains(r"\s").fill_null(True).any():
        return None
    return CellBlock(cells.select(pl.all().replace("?", None)), lines.numbers)


def _sparse_row(tokens: list[str], omitted: list[str], line: int) -> list[str]:
    words = [token for token in tokens[1:-1] if token != ","]
    if tokens[-1] != "}" or len(words) % 2:
        raise _fault(line, "should be a sparse row such as {0 1.5, 3 x}")
    row, seen = omitted.copy(), set()
    for index, value in zip(words[::2], words[1::2], strict=True):
        position = int(index) if index.isascii() and index.isdigit() and len(index) < 10 else -1
        if not 0 <= position < len(row) or position in seen:
            raise _fault(
                line, f"has {index[:20]!r} where a new index from 0 to {len(row) - 1} belongs"
            )
        row[position] = _cell(value)
        seen.add(position)
    return row


def _typed(
    block: CellBlock, attributes: list[_Attribute], targets: tuple[str, ...]
) -> pl.DataFrame:
    texts = block.cells.get_columns()
    check_cell_lengths(texts, block.lines)
    keys = {i: (replace(a, name=""), a.name in targets) for i, a in enumerate(attributes)}
    columns = grid.parse_alike(block.cells, keys, lambda text, key: _parse(text, *key))
    for attribute, text, values in zip(attributes, texts, columns, strict=True):
        if values.null_count() > text.null_count():
            row = (values.is_null() & text.is_not_null()).arg_true()[0]
            expected = _EXPECTED.get(attribute.kind, f"one of {quoted(attribute.labels)}")
            cause = f"has {text[row][:40]!r} for {attribute.name!r}, which should be {expected}"
            raise _fault(int(block.lines[row]), cause)
    return pl.DataFrame({a.name: column for a, column in zip(attributes, columns, strict=True)})


def _parse(text: pl.Series, attribute: _Attribute, is_target: bool) -> pl.Series:
    """Parse text as the attribute's type, with null where the text does not fit."""
    if attribute.kind == "numeric":
        return text.cast(pl.Float64, strict=False)
    if attribute.kind == "date":
        return _parse_dates(text, attribute.date_format)
    if attribute.kind == "string":
        return text
    labels = pl.Series(attribute.labels, dtype=pl.String)
    values = text.cast(pl.Enum(labels), strict=False)
    are_numbers = not labels.cast(pl.Float64, strict=False).has_nulls()
    if are_numbers and (is_target or set(attribute.labels) == {"0", "1"}):
        return values.cast(pl.String).cast(pl.Float64)
    return values


def _parse_dates(text: pl.Series, date_format: str | None) -> pl.Series:
    if date_format is None:
        return parse_dates(text.set(~text.str.contains(r"^[0-9]{4}-").fill_null(True), None))
    moments = {cell: _moment(cell, date_format) for cell in text.drop_nulls().unique()}
    values = text.replace_strict(moments, default=None, return_dtype=pl.Datetime("us"))
    return values if re.search("%[HI]", date_format) else values.dt.date()


def _moment(text: str, date_format: str) -> datetime | None:
    if "%z" in date_format:  # other names, such as CST, stand for several zones
        text = re.sub(r"(UTC|GMT)([+-]?)", lambda found: found[2] or "Z", text)
    if "%y" not in date_format.lower():  # Java takes 1970 if the format has no year
        text, date_format = f"{text} 1970", f"{date_format} %Y"
    try:
        moment = datetime.strptime(text, date_format)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError, re.error):  # a format that repeats a field fits no cell
        return None
