"""What an encoded input means, so that a model can describe itself in the user's terms."""

from dataclasses import dataclass


@dataclass(frozen=True)
class InputLabel:
    name: str  # the original column, or a phrase such as "month of 'date' (sine)"
    level: str | None = None  # set if the input is 1 for this category of the column, else 0
