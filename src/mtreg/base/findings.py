"""What mtreg notices in the data, kept as values on the results that it concerns."""

import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from mtreg.base.errors import DataWarning
from mtreg.base.storable import storable


@storable("finding")
@dataclass(frozen=True)
class Finding:
    """Something in the data that may make a result misleading.

    The remedy names a setting as Python does, such as `groups=`. It is kept apart from the message,
    which may quote the user's own text, so that a front end can reword it in its own terms.
    """

    kind: str  # the cause in a word or two, such as "outliers"
    message: str
    remedy: str = ""
    columns: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()  # positions in the table, from 0

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".rstrip()


def first_of_each(findings: Iterable[Finding]) -> list[Finding]:
    """Keep the first finding for each kind and set of columns, since every fold repeats them."""
    firsts: dict[tuple[str, tuple[str, ...]], Finding] = {}
    for finding in findings:
        firsts.setdefault((finding.kind, finding.columns), finding)
    return list(firsts.values())


def warn_of(findings: Iterable[Finding]) -> None:
    """Raise each finding as a `DataWarning`, at the line of the user's program that led to it.

    Only public functions call this, once, as they return. All others hand their findings back.
    """
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("mtreg."):
        frame, level = frame.f_back, level + 1
    for finding in findings:
        warning = DataWarning(str(finding), kind=finding.kind, columns=finding.columns)
        warning.finding = finding
        warnings.warn(warning, stacklevel=level)
