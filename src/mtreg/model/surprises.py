"""What a table holds at prediction that training never saw, told once however it is batched."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from mtreg.base.errors import DataWarning, quoted, warn

_MOST_LEVELS_KEPT = 1000  # a stream of identifiers must not fill the memory
_MOST_COLUMNS_SHOWN = 5
_ORDINARY_SHARE = 0.05  # well above the share of ordinary rows that are unusual


@dataclass
class Surprises:
    n_rows: int = 0
    n_rows_with_new_levels: int = 0
    new_levels: dict[str, list[str]] = field(default_factory=dict)  # by column
    n_unusual_rows: int = 0
    n_far_rows: int = 0  # those of them that are so by far
    unusual_columns: list[str] = field(default_factory=list)
    n_rows_with_gaps: int = 0  # in inputs that matter
    gap_columns: list[str] = field(default_factory=list)
    n_rows_with_far_known: int = 0
    far_known_targets: list[str] = field(default_factory=list)

    @property
    def are_many_unusual(self) -> bool:
        """Whether they are more than chance would give, as a few ordinary rows are unusual too."""
        expected = _ORDINARY_SHARE * self.n_rows
        return self.n_unusual_rows > expected + 2 * expected**0.5

    def add(self, other: "Surprises") -> None:
        self.n_rows += other.n_rows
        self.n_rows_with_new_levels += other.n_rows_with_new_levels
        self.n_far_rows += other.n_far_rows
        self.n_unusual_rows += other.n_unusual_rows
        self.n_rows_with_gaps += other.n_rows_with_gaps
        self.n_rows_with_far_known += other.n_rows_with_far_known
        self.unusual_columns = _union(self.unusual_columns, other.unusual_columns)
        self.gap_columns = _union(self.gap_columns, other.gap_columns)
        self.far_known_targets = _union(self.far_known_targets, other.far_known_targets)
        for name, levels in other.new_levels.items():
            merged = _union(self.new_levels.get(name, []), levels)
            self.new_levels[name] = merged[:_MOST_LEVELS_KEPT]

    def warnings(self) -> Iterator[DataWarning]:
        if self.new_levels:
            found = [
                f"{quoted(levels, most=3)} in column {name!r}"
                for name, levels in self.new_levels.items()
            ]
            if len(found) > _MOST_COLUMNS_SHOWN:
                found[_MOST_COLUMNS_SHOWN:] = ["and more in other columns"]
            yield DataWarning(
                f"A new category, which training never saw, is in {self.n_rows_with_new_levels:,} "
                f"of {self.n_rows:,} rows: {'; '.join(found)}. It counts as an average category.",
                kind="new category",
                columns=self.new_levels,
            )
        if count := self.n_unusual_rows if self.are_many_unusual else self.n_far_rows:
            drift = ", and look for drift since fitting" if self.are_many_unusual else ""
            yield DataWarning(
                f"{count:,} of {self.n_rows:,} rows {'lies' if count == 1 else 'lie'} far outside "
                f"the training data, above all in {quoted(self.unusual_columns)}. Predictions of "
                f"such unusual rows are unreliable; check the values and their units{drift}.",
                kind="unusual",
                columns=self.unusual_columns,
            )
        if count := self.n_rows_with_gaps:
            yield DataWarning(
                f"{count:,} of {self.n_rows:,} rows {'has' if count == 1 else 'have'} an empty "
                f"cell in {quoted(self.gap_columns)}, which the prediction depends on. It counts "
                "as an average value, which is far less certain. Fill it in if you can.",
                kind="empty input",
                columns=self.gap_columns,
            )
        if count := self.n_rows_with_far_known:
            yield DataWarning(
                f"In {count:,} of {self.n_rows:,} rows, the known {quoted(self.far_known_targets)} "
                "is far from anything that the model expects, so the other targets are "
                "unreliable. Check the values and their units.",
                kind="far known",
                columns=self.far_known_targets,
            )

    def messages(self) -> list[str]:
        return list(map(str, self.warnings()))

    def report(self) -> None:
        """Warn now, or add to the tally of the enclosing `tallying_surprises` block."""
        if (tally := _tally.get()) is not None:
            tally.add(self)
            return
        for warning in self.warnings():
            warn(str(warning), kind=warning.kind, columns=warning.columns)


def _union(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys(first + second))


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
