"""Decoding a file into blocks of whole lines in UTF-8, whatever its encoding and line ends."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice

import chardet
import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_LINE_BYTES
from mtreg.io.files.source import GZIP, Source
from mtreg.numerics.arrays import Ints

BLOCK_BYTES = 2**23
_PIECES_PER_BLOCK = 32  # small pieces decode within the cache, and so twice as fast

# Given every encoding to choose from, a detector misreads files that are mostly numbers.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
_LINE_BEYOND_ASCII = re.compile(rb"^[\x00-\x09\x0b-\x7f]*+[\x80-\xff].*", re.MULTILINE)
_SAMPLE_LINES = 200
_PADDING = (b"\x00", b"\x1a")  # left by loggers, and by DOS at the end of a file


class Lines:
    """Whole lines, each ending in a line feed. The file's lines are numbered from 1."""

    def __init__(self, data: bytes, first: int) -> None:
        self.data, self.first = data, first
        self.starts = np.append(0, places(data, "\n") + 1)  # and the end of the last line
        self.numbers = first + np.arange(len(self.starts) - 1)

    def texts(self, most: int | None = None) -> list[str]:
        return [line.decode() for line in islice(io.BytesIO(self.data), most)]

    def from_line(self, line: int) -> "Lines":
        if line <= self.first:
            return self
        return Lines(self.data[self.starts[line - self.first] :], line)


class TextFile:
    def __init__(self, source: Source, encoding: str | None) -> None:
        sample = _sample(source)
        self.source = source
        self.encoding = encoding or _detected_encoding(sample)

    def lines(self, start: int = 1) -> Iterator[Lines]:
        """Yield the text from line `start` on, in blocks of about BLOCK_BYTES."""
        first = 1
        # An undecodable byte is escaped, so that it fails at `encode`, where its line is known.
        with (
            self.source.unpacked() as file,
            io.TextIOWrapper(file, self.encoding, "surrogateescape") as text,
        ):
            size = BLOCK_BYTES // _PIECES_PER_BLOCK
            pieces = iter(lambda: text.read(size) + text.readline(MAX_LINE_BYTES + 1), "")
            while block := self._encoded(islice(pieces, _PIECES_PER_BLOCK), first):
                lines = _as_lines(b"".join(block), first)
                first += len(lines.numbers)
                if first > start:
                    yield lines.from_line(start)

    def _encoded(self, pieces: Iterable[str], first: int) -> list[bytes]:
        block: list[bytes] = []
        try:
            for piece in pieces:
                block.append(piece.removeprefix("\ufeff").encode())
        except UnicodeError as error:
            line = first + sum(data.count(b"\n") for data in block)
            if isinstance(error, UnicodeEncodeError):
                line += error.object.count("\n", 0, error.start)
            raise InputError(
                f"Line {line} is not text in {self.encoding}. Correct it, or name the right "
                "encoding with --encoding, such as cp1252, cp1251 or shift_jis."
            ) from None
        return block


def _as_lines(data: bytes, first: int) -> Lines:
    for padding in _PADDING:
        if padding in data:  # far quicker than a `replace` that finds nothing
            data = data.replace(padding, b"")
    lines = Lines(data if data.endswith(b"\n") else data + b"\n", first)
    too_long = lines.numbers[np.diff(lines.starts) > MAX_LINE_BYTES + 1]
    if len(too_long):
        raise InputError(
            f"Line {too_long[0]} is longer than {MAX_LINE_BYTES >> 20} MB, which is the limit. "
            "A table has one row a line; keep fewer columns or shorter cells."
        )
    return lines


def _sample(source: Source) -> bytes:
    """Return the lines that tell encodings apart. They may come late, so all the file is read."""
    lines: list[re.Match[bytes]] = []
    with source.unpacked() as file:
        start = chunk = file.read(2**16) + file.readline(MAX_LINE_BYTES)
        while chunk:
            if source.start.startswith(GZIP):  # unlike a zip file, it does not state its size
                source.check_size(file.tell())
            if not chunk.isascii():
                lines += islice(_LINE_BEYOND_ASCII.finditer(chunk), _SAMPLE_LINES - len(lines))
            chunk = file.read(2**18) + file.readline(MAX_LINE_BYTES)
    if start[:8].count(0) > 2:  # two bytes to a character, so there are no lines to pick
        return start
    return b"\n".join(line[0] for line in lines).replace(b"\x00", b"")


def _detected_encoding(sample: bytes) -> str:
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(
            "The file is not text, a workbook or Parquet. Save the table as CSV or xlsx, or "
            "name its --encoding."
        )
    return encoding


def places(data: bytes, character: str) -> Ints:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord(character))
