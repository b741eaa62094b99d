"""Writing a file so that it is either complete or untouched."""

import os
import shutil
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mtreg.base.errors import InputError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that cannot take a file, before long work is spent on its contents."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{str(target)!r} is a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise InputError(f"There is no folder {str(target.parent)!r}. Create it first.")
    is_device = target.exists() and not target.is_file()
    places = [target] if target.exists() else []
    if not is_device:
        places.append(target.resolve().parent)  # the scratch file goes there
    for place in places:
        if not os.access(place, os.W_OK):
            raise InputError(f"{str(place)!r} is read-only. Choose another place for the file.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path to write to. It takes the place of `path` if the block succeeds."""
    check_writable(path)
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # a device or a pipe takes the bytes as they come
        return
    target = Path(path).resolve()  # write through a link, not over it
    prefix = f".mtreg-{zlib.crc32(os.fsencode(target.name)):08x}-"
    _remove_abandoned(target.parent, prefix)
    scratch = target.with_name(f"{prefix}{uuid.uuid4().hex}{target.suffix}")
    try:
        with scratch.open("xb") as held:
            with suppress(OSError):  # some network drives have no locks
                _lock(held)
            yield scratch
            os.fsync(held.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            if sys.platform == "win32":  # it cannot rename an open file
                held.close()
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Remove the scratch files that killed processes left, and the folders named after them."""
    for scratch in folder.glob(f"{prefix}*"):
        with suppress(OSError):  # it is in use, is a folder, or is not ours to remove
            with scratch.open("rb+") as file:
                _lock(file)
            scratch.unlink()
            for pieces in folder.glob(f"{scratch.name}-*"):
                shutil.rmtree(pieces)


def _lock(file: BinaryIO) -> None:
    """Mark a file as in use until it is closed.

    Windows needs no lock, because it does not remove an open file.
    """
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
