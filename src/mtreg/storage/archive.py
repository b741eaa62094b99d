"""The container of a model file: a zip of one JSON document, arrays, and their checksums."""

import hashlib
import io
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from mtreg import __version__
from mtreg.base.errors import InputError

FORMAT = "mtreg model"
VERSION = 3
DOCUMENT = "model.json"
CHECKSUMS = "SHA256SUMS"

MAX_DOCUMENT_BYTES = 2**26
# We write without compression, so only a file that someone has packed again expands at all.
_MOST_EXPANSION = 10
_SMALL_BYTES = 2**23


class Refusal(InputError):
    """Why a file will not be opened, as the rest of a sentence that starts with its name."""


def damaged(detail: str) -> Refusal:
    return Refusal(f"is damaged: {detail}. Get a fresh copy, or fit the model again.")


def write_archive(path: Path, document: Mapping[str, Any], arrays: list[np.ndarray]) -> None:
    """The same contents always give the same bytes."""
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    text = json.dumps(header | dict(document), allow_nan=False).encode()
    if len(text) > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"The model's names and categories take over {MAX_DOCUMENT_BYTES >> 20} MiB, more "
            "than a model file holds. Drop the columns with the most distinct values."
        )
    digests: dict[str, str] = {}
    with ZipFile(path, "w") as archive:

        def add(name: str, data: bytes) -> None:
            archive.writestr(ZipInfo(name), data)
            digests[name] = hashlib.sha256(data).hexdigest()

        add(DOCUMENT, text)
        for number, array in enumerate(arrays):
            buffer = io.BytesIO()
            npy.write_array(buffer, array, version=(1, 0), allow_pickle=False)
            add(_array_name(number), buffer.getvalue())
        add(CHECKSUMS, _checksum_list(digests))


def read_archive(file: BinaryIO) -> tuple[dict[str, Any], list[np.ndarray]]:
    """The document and the arrays, once their sizes, version and checksums are in order."""
    start = file.read(2)
    if start != b"PK":
        raise _not_a_model() if start else damaged("it is empty")
    file_size = file.seek(0, io.SEEK_END)
    digests: dict[str, str] = {}
    with ZipFile(file) as archive:
        _check_members(archive, file_size)

        def read(name: str) -> bytes:
            with archive.open(name) as member:
                # Without a size, zipfile unpacks all there is, whatever the directory declared.
                data = member.read(archive.getinfo(name).file_size)
            digests[name] = hashlib.sha256(data).hexdigest()
            return data

        document = json.loads(read(DOCUMENT))
        _check_version(document)
        names = [_array_name(number) for number in range(len(archive.namelist()) - 2)]
        if set(archive.namelist()) != {DOCUMENT, CHECKSUMS, *names}:
            raise damaged("parts were added to it or removed")
        arrays = [_parse_array(read(name)) for name in names]
        if _checksum_list(digests) != read(CHECKSUMS):
            raise damaged("it was altered after it was saved")
    return document, arrays


def _check_members(archive: ZipFile, file_size: int) -> None:
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    if unpacked > max(_SMALL_BYTES, _MOST_EXPANSION * file_size):
        raise damaged(f"its {file_size:,} bytes would expand to {unpacked:,}")
    if DOCUMENT not in archive.namelist():
        raise _not_a_model()
    if archive.getinfo(DOCUMENT).file_size > MAX_DOCUMENT_BYTES:
        raise damaged(f"its {DOCUMENT} is larger than any model's")
    # zipfile cannot bound what the other methods unpack.
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        raise damaged("it is compressed in a way that model files never are")


def _check_version(document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _not_a_model()
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise damaged("it has no format version")
    if version > VERSION:
        raise Refusal(
            f"comes from a newer mtreg: its format is version {version}, and mtreg "
            f"{__version__} reads up to {VERSION}. Upgrade {_upgrade(document)} to open it."
        )


def _upgrade(document: dict[str, Any]) -> str:
    """Name the release that wrote the file. Anything but a version number is not repeated."""
    release = str(document.get("written_by"))
    is_version = re.fullmatch(r"[0-9][0-9a-z.+]{0,30}", release)
    return f"to mtreg {release} or later" if is_version else "mtreg"


def _parse_array(data: bytes) -> np.ndarray:
    """numpy would set aside the memory that a header asks for, so the header is checked first."""
    stream = io.BytesIO(data)
    npy.read_magic(stream)
    shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
    if dtype.kind not in "biuf":
        raise damaged("an array holds something other than numbers")
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise damaged("an array does not have the size that it declares")
    cells = np.frombuffer(data, dtype, offset=stream.tell()).astype(dtype.newbyteorder("="))
    return cells.reshape(shape, order="F" if is_fortran else "C")


def _array_name(number: int) -> str:
    return f"{number}.npy"


def _checksum_list(digests: Mapping[str, str]) -> bytes:
    """As `sha256sum` prints it."""
    return "".join(f"{digest}  {name}\n" for name, digest in digests.items()).encode()


def _not_a_model() -> Refusal:
    return Refusal("is not an mtreg model file. Give a file from `mtreg fit -o` or `mtreg.save`.")
