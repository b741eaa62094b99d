"""Writing a file so that it is either complete or untouched."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
    scratch = target.with_name(f".mtreg-{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
