"""A plan: the arguments of `next_runs` or `suggest`, kept in a TOML file."""

import os
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from mtreg.base.errors import InputError, suggestion
from mtreg.base.limits import MAX_PLAN_BYTES
from mtreg.design.question import Question
from mtreg.io.reading import local_path

_KEYS = [field.name for field in fields(Question)]


@dataclass(frozen=True)
class Plan:
    text: str  # as it was written, comments included
    arguments: dict[str, Any]  # with each table as a path
    files: list[Path]  # the plan itself, and the tables that it names

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        path = local_path(path)
        try:
            text = _read_text(path)
            arguments = tomllib.loads(text)
            _check_keys(arguments)
            tables = _resolve_paths(arguments, path.parent)
            Question(**arguments)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(
                f"{path.name!r} is not valid TOML: {error}. Text goes in straight quotes, as does "
                "a name with a space in it, and numbers have a decimal point."
            ) from None
        except InputError as error:
            raise InputError(f"{path.name!r}: {error}") from None
        return cls(text, arguments, [path, *tables])


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_PLAN_BYTES + 1)
    if len(data) > MAX_PLAN_BYTES:
        raise InputError(
            f"A plan may have {MAX_PLAN_BYTES:,} bytes. Is this file the table of runs?"
        )
    is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))  # as PowerShell writes it
    try:
        return data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            "A plan is a text file in UTF-8. Save it so, and name it before the runs."
        ) from None


def _check_keys(arguments: dict[str, Any]) -> None:
    for key, value in arguments.items():
        if key not in _KEYS:
            raise InputError(f"A plan has no key {key!r}. {suggestion(key, _KEYS)}")
        # In TOML, every line below a [heading] belongs to it, however far below.
        misplaced = value.keys() & _KEYS if isinstance(value, dict) else set()
        for inner in misplaced:
            if inner != "n" or (key == "vary" and isinstance(value[inner], int)):
                raise InputError(
                    f"{inner!r} stands under [{key}], where it would name a column. Move it above "
                    "the first [heading]."
                )


def _resolve_paths(arguments: dict[str, Any], folder: Path) -> list[Path]:
    """Make the path of each table relative to the plan's folder, and return them all."""
    descriptors = arguments.get("descriptors")
    places: list[tuple[dict[str, Any], str, str]]
    places = [(arguments, key, key) for key in ("candidates", "pending") if key in arguments]
    if isinstance(descriptors, dict):
        places += [(descriptors, name, f"descriptors.{name}") for name in descriptors]
    paths = []
    for holder, key, label in places:
        if not isinstance(holder[key], str):
            raise InputError(f'{label} takes the name of a file, such as "table.csv".')
        holder[key] = folder / local_path(holder[key])
        paths.append(holder[key])
    return paths
