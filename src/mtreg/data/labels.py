"""What an encoded input means, so that a model can describe itself in the user's terms."""

from dataclasses import dataclass


@dataclass(frozen=True)
class InputLabel:
    name: str  # the original column, or a phrase such as "date (sine of the time of year)"
    level: str | None = None  # set if the input is 1 for this category of the column, else 0
    origin: float | None = None  # set if the input counts days from this Unix time
