"""A file as blocks of whole lines in UTF-8, whatever its packing, encoding and line ends."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, cast

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.base.limits import MAX_LINE_BYTES, check_unpacked_size
from mtreg.numerics.arrays import Ints

BLOCK_BYTES = 2**23
GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"

# Given every encoding to choose from, a detector misreads files that are mostly numbers.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
_LINE_BEYOND_ASCII = re.compile(rb"^[\x00-\x09\x0b-\x7f]*+[\x80-\xff].*", re.MULTILINE)
_SAMPLE_LINES = 200
_PADDING = ("\x00", "\x1a")  # left by loggers, and by DOS at the end of a file
DAMAGED_ARCHIVE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)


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


class Source:
    """A file that can be read more than once, even if it is a pipe."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.given_encoding = path, encoding
        self.contents: Path | bytes = path if path.is_file() else path.read_bytes()
        with self.open() as file:
            self.start = file.read(8)

    def open(self) -> IO[bytes]:
        if isinstance(self.contents, bytes):
            return io.BytesIO(self.contents)
        return self.contents.open("rb")

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        with self.open() as file:
            if self.start.startswith(GZIP):
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file))
            elif self.start.startswith(ZIP):
                with open_archive(file) as archive, archive.open(_only_file(archive)) as member:
                    yield member
            else:
                yield file

    @cached_property
    def encoding(self) -> str:
        import chardet

        sample = self._sample()  # also when the encoding is given, for its check of the size
        found = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
        if (encoding := self.given_encoding or found) is None:
            raise InputError(
                "The file is not text, a workbook or Parquet. Save the table as CSV or xlsx, or "
                "name its --encoding."
            )
        return encoding

    def _sample(self) -> bytes:
        """The lines that tell encodings apart. They may come late, so the whole file is seen."""
        lines: list[re.Match[bytes]] = []
        with self.unpacked() as file:
            start = chunk = file.read(2**16) + file.readline(MAX_LINE_BYTES)
            while chunk:
                if self.start.startswith(GZIP):  # unlike a zip file, it does not state its size
                    check_unpacked_size(file.tell())
                if not chunk.isascii():
                    lines += islice(_LINE_BEYOND_ASCII.finditer(chunk), _SAMPLE_LINES - len(lines))
                chunk = file.read(2**18) + file.readline(MAX_LINE_BYTES)
        if start[:8].count(0) > 2:  # two bytes to a character, so there are no lines to pick
            return start
        return b"\n".join(line[0] for line in lines).replace(b"\x00", b"")


def open_archive(file: IO[bytes]) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(file)
    check_unpacked_size(sum(member.file_size for member in archive.infolist()))
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise InputError("The file needs a password. Save a copy without one.")
    return archive


def _only_file(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
    if len(names) != 1:
        raise InputError(f"The archive holds {quoted(names)}. Unpack it, and name one table.")
    return names[0]


def read_lines(source: Source, start: int = 1) -> Iterator[Lines]:
    """The text from line `start` on, in blocks of about BLOCK_BYTES."""
    first, encoding = 1, source.encoding
    # A byte that is no text is escaped, so that it fails at `encode`, where its line is known.
    with source.unpacked() as file, io.TextIOWrapper(file, encoding, "surrogateescape") as text:
        try:
            while chunk := text.read(BLOCK_BYTES) + text.readline(MAX_LINE_BYTES + 1):
                for padding in _PADDING:
                    chunk = chunk.replace(padding, "")
                data = chunk.removeprefix("\ufeff").encode()
                lines = Lines(data if data.endswith(b"\n") else data + b"\n", first)
                for line in lines.numbers[np.diff(lines.starts) > MAX_LINE_BYTES + 1][:1]:
                    raise InputError(
                        f"Line {line} is longer than {MAX_LINE_BYTES >> 20} MB, which is the "
                        "limit. A table has one row a line; keep fewer columns or shorter cells."
                    )
                first += len(lines.numbers)
                if first > start:
                    yield lines.from_line(start)
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeEncodeError) else ""
            line = first + before.count("\n")
            raise InputError(
                f"Line {line} is not text in {encoding}. Name the right encoding with "
                "--encoding, such as cp1252, cp1251 or shift_jis."
            ) from None


def places(data: bytes, character: str) -> Ints:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord(character))
