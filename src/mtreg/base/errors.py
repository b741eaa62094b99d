"""The one error and the one warning that mtreg addresses to its users."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """A fault in the user's data, files or settings. The message names cause and remedy.

    Examples
    --------
    >>> import mtreg
    >>> try:
    ...     mtreg.make_model("fcaa")
    ... except mtreg.InputError as error:
    ...     "Did you mean 'fca'?" in str(error)
    True
    """


class DataWarning(UserWarning):
    """A warning about something in the data that may make a result misleading.

    `kind` names the cause and `columns` where it lies, so that a program need not read the message.

    Examples
    --------
    >>> DataWarning("Target 'ph' is outside its bounds.", kind="bounds", columns=["ph"]).columns
    ('ph',)
    """

    def __init__(
        self, message: str = "", *, kind: str | None = None, columns: Iterable[str] = ()
    ) -> None:
        super().__init__(message)
        self.kind, self.columns = kind, tuple(columns)
        self.finding: Any = None  # the `Finding` that this warning announces


def quoted(names: Iterable[object], *, most: int = 8) -> str:
    """List names for a message. `repr` keeps control characters out of the terminal."""
    shown = [repr(str(name)) for name in names]
    if len(shown) <= most:
        return ", ".join(shown)
    return f"{', '.join(shown[:most])} and {len(shown) - most:,} more"


def suggestion(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice closest to a mistyped name, or lists them all."""
    choices = list(choices)
    by_folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {quoted(choices, most=20)}."
