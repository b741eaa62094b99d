"""What a table holds at prediction that training never saw, told once however it is batched."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from mtreg.base.errors import quoted, warn

_MOST_LEVELS_KEPT = 1000  # a stream of identifiers must not fill the memory
_MOST_COLUMNS_SHOWN = 5


@dataclass
class Surprises:
    n_rows: int = 0
    n_rows_with_new_levels: int = 0
    new_levels: dict[str, list[str]] = field(default_factory=dict)  # by column
    n_far_rows: int = 0
    far_columns: list[str] = field(default_factory=list)

    def add(self, other: "Surprises") -> None:
        self.n_rows += other.n_rows
        self.n_rows_with_new_levels += other.n_rows_with_new_levels
        self.n_far_rows += other.n_far_rows
        self.far_columns = list(dict.fromkeys(self.far_columns + other.far_columns))
        for name, levels in other.new_levels.items():
            merged = dict.fromkeys(self.new_levels.get(name, []) + levels)
            self.new_levels[name] = list(merged)[:_MOST_LEVELS_KEPT]

    def messages(self) -> list[str]:
        messages = []
        if self.new_levels:
            found = [
                f"{quoted(levels, most=3)} in column {name!r}"
                for name, levels in self.new_levels.items()
            ]
            if len(found) > _MOST_COLUMNS_SHOWN:
                found[_MOST_COLUMNS_SHOWN:] = ["and more in other columns"]
            messages.append(
                f"A new category, which training never saw, is in {self.n_rows_with_new_levels:,} "
                f"of {self.n_rows:,} rows: {'; '.join(found)}. It counts as an average category."
            )
        if self.n_far_rows:
            verb = "lies" if self.n_far_rows == 1 else "lie"
            messages.append(
                f"{self.n_far_rows:,} of {self.n_rows:,} rows {verb} far outside the training "
                f"data, in {quoted(self.far_columns)}. Predictions there are unreliable; "
                "check the values and their units."
            )
        return messages

    def report(self) -> None:
        """Warn now, or add to the tally of the enclosing `tallying_surprises` block."""
        if (tally := _tally.get()) is not None:
            tally.add(self)
            return
        warn(*self.messages())


_tally: ContextVar[Surprises | None] = ContextVar("surprises", default=None)


@contextmanager
def tallying_surprises() -> Iterator[Surprises]:
    """Inside this block predictions do not warn, but add to the tally that it yields.

    Call its `report()` after the block to give each warning once, with the total counts.
    """
    tally = Surprises()
    token = _tally.set(tally)
    try:
        yield tally
    finally:
        _tally.reset(token)
