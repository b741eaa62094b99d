"""A file's bytes, from a path, a pipe or an upload, and from within a .gz or .zip."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from mtreg.base import limits
from mtreg.base.errors import InputError, quoted
from mtreg.io.loaded import Upload

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
DAMAGED_ARCHIVE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)


class Source:
    """A file that can be read more than once, even if it is a pipe."""

    contents: Path | bytes
    max_bytes, max_cells = limits.MAX_UNPACKED_BYTES, limits.MAX_EXPANDED_CELLS

    def __init__(self, file: Path | Upload) -> None:
        if isinstance(file, Upload):
            _, self.contents, self.max_bytes, self.max_cells = file
        else:
            self.contents = file if file.is_file() else file.read_bytes()
        with self.open() as opened:
            self.start = opened.read(8)

    def open(self) -> IO[bytes]:
        if isinstance(self.contents, bytes):
            return io.BytesIO(self.contents)
        return self.contents.open("rb")

    @contextmanager
    def archive(self) -> Iterator[zipfile.ZipFile]:
        with self.open() as file, zipfile.ZipFile(file) as archive:
            self.check_size(sum(member.file_size for member in archive.infolist()))
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise InputError("The file needs a password. Save a copy without one.")
            yield archive

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        if self.start.startswith(ZIP):
            with self.archive() as archive, archive.open(_only_file(archive)) as member:
                yield member
        else:
            with self.open() as file:
                is_packed = self.start.startswith(GZIP)
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_packed else file

    def check_size(self, n_unpacked_bytes: int) -> None:
        limits.check_unpacked_size(n_unpacked_bytes, self.max_bytes)

    def check_span(self, n_rows: int, n_columns: int) -> None:
        limits.check_expanded_cells(n_rows, n_columns, self.max_cells)


def _only_file(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
    if len(names) != 1:
        raise InputError(f"The archive holds {quoted(names)}. Unpack it, and name one table.")
    return names[0]
