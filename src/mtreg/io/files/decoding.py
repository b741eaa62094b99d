"""A file as blocks of whole lines in UTF-8, whatever its packing, encoding and line ends."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, cast

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.base.limits import MAX_LINE_BYTES, check_unpacked_size

BLOCK_BYTES = 2**23
GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"

# Given every encoding to choose from, a detector misreads files that are mostly numbers.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
_LINE_BEYOND_ASCII = re.compile(rb"^[\x00-\x09\x0b-\x7f]*+[\x80-\xff].*", re.MULTILINE)
_PADDING = (b"\x00", b"\x1a")  # left by loggers, and by DOS at the end of a file
DAMAGED_ARCHIVE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)


class Lines(NamedTuple):
    """Whole lines, each ending in a line feed, perhaps after a carriage return."""

    data: bytes
    first: int  # the number of the first line in the file, from 1
    n_lines: int

    def texts(self, most: int | None = None) -> list[str]:
        lines = islice(io.BytesIO(self.data), most)
        return [line.decode().replace("\r\n", "\n") for line in lines]

    def from_line(self, line: int) -> "Lines":
        n_skipped = min(max(line - self.first, 0), self.n_lines)
        start = sum(map(len, islice(io.BytesIO(self.data), n_skipped)))
        return Lines(self.data[start:], self.first + n_skipped, self.n_lines - n_skipped)


class Source:
    """A file that can be read more than once, even if it is a pipe."""

    def __init__(self, path: Path) -> None:
        self.path = path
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

    def check_size(self) -> None:
        """Refuse a vast packed file before any work is spent on it. Zip files state their size."""
        if self.start.startswith(GZIP):
            with self.unpacked() as file:
                while file.read(2**18):
                    check_unpacked_size(file.tell())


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


def read_lines(source: Source, encoding: str | None, start: int = 1) -> Iterator[Lines]:
    """The text from line `start` on, in blocks of about BLOCK_BYTES."""
    first, rest = 1, b""
    try:
        for chunk in _with_line_feeds(_as_utf8(source, encoding)):
            data = rest + chunk
            _check_line_lengths(data, first)
            end = data.rfind(b"\n") + 1  # as a rule the end of the data, which is then not copied
            lines = Lines(data[:end], first, count_byte(data, "\n"))
            first, rest = first + lines.n_lines, data[end:]
            if lines.n_lines and first > start:
                yield lines.from_line(start)
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = first + before.count(b"\n")
        raise InputError(
            f"Line {line} is not text in {encoding or 'the encoding of the rest of the file'}. "
            "Name the right one with --encoding, such as cp1252, cp1251 or shift_jis."
        ) from None


def count_byte(data: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _as_utf8(source: Source, encoding: str | None) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    with source.unpacked() as file:
        while chunk := file.read(BLOCK_BYTES) + file.readline(MAX_LINE_BYTES):
            if decoder is None and (not chunk.isascii() or _is_wide(chunk)):
                decoder = codecs.getincrementaldecoder(_detect_encoding(chunk))()
            yield decoder.decode(chunk).removeprefix("\ufeff").encode() if decoder else chunk
    if decoder is not None:
        yield decoder.decode(b"", final=True).encode()


def _is_wide(chunk: bytes) -> bool:
    return chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or chunk[:8].count(0) > 2


def _detect_encoding(chunk: bytes) -> str:
    import chardet

    if not _is_wide(chunk):  # only the lines beyond ASCII tell encodings apart
        telling = islice(_LINE_BEYOND_ASCII.finditer(chunk), 200)
        chunk = b"\n".join(line[0] for line in telling).replace(b"\x00", b"")
    encoding = chardet.detect(chunk, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(
            "The file is not text, a workbook or Parquet. Save the table as CSV or xlsx, or "
            "name its --encoding."
        )
    return encoding


def _with_line_feeds(chunks: Iterator[bytes]) -> Iterator[bytes]:
    ended_with = b"\n"
    for chunk in chunks:
        for padding in _PADDING:
            if padding in chunk:
                chunk = chunk.replace(padding, b"")
        is_split_pair = ended_with == b"\r" and chunk.startswith(b"\n")
        ended_with = chunk[-1:] or ended_with
        if b"\r" in chunk and _has_lone_returns(chunk):
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield chunk[1:] if is_split_pair else chunk
    if ended_with not in b"\r\n":
        yield b"\n"


def _has_lone_returns(data: bytes) -> bool:
    characters = np.frombuffer(data, np.uint8)
    returns = np.flatnonzero(characters == ord("\r"))
    return bool((characters.take(returns + 1, mode="clip") != ord("\n")).any())


def _check_line_lengths(data: bytes, first: int) -> None:
    start = 0
    while len(data) - start > MAX_LINE_BYTES:
        end = data.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            line = first + data.count(b"\n", 0, start)
            raise InputError(
                f"Line {line} is longer than {MAX_LINE_BYTES // 2**20} MB, which is the limit. "
                "A table has one row a line; keep fewer columns or shorter cells."
            )
        start = end + 1
