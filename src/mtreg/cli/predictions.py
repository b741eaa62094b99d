"""The table that `mtreg predict` writes, made batch by batch."""

import inspect
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted, warn
from mtreg.cli.saved import SavedModel
from mtreg.core.progress import track
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import distinct_names
from mtreg.numerics.arrays import Floats
from mtreg.preprocessing.surprises import tallying_surprises


class Predictions:
    """Refuses at once what the model cannot give, and counts the rows that pass."""

    def __init__(self, saved: SavedModel, *, coverage: float | None, use_known: bool) -> None:
        model = saved.model
        has_intervals = hasattr(model, "predict_interval") and getattr(model, "coverage_", True)
        if coverage is not None and not has_intervals:
            raise InputError(
                "This model was fitted without intervals. "
                f"Refit it with `mtreg fit --coverage {coverage:g}`."
            )
        if use_known and "known" not in inspect.signature(model.predict).parameters:
            raise InputError(
                "This model holds no held-out errors, which --use-known needs. "
                "Refit it with `mtreg fit`, without --folds 0."
            )
        self._saved, self._coverage, self._use_known = saved, coverage, use_known
        self._has_known = False
        self.n_rows = 0

    def frames(self, batches: Iterable[LoadedTable]) -> Iterator[pl.DataFrame]:
        for batch in track(batches, "Batches predicted"):
            self.n_rows += batch.frame.height
            yield _side_by_side(batch.kept, self._columns(batch))
        if self._use_known and not self._has_known:
            warn("No target is measured in any row, so --use-known changed nothing.")

    def _columns(self, batch: LoadedTable) -> list[tuple[str, Floats]]:
        saved = self._saved
        inputs = saved.inputs_in(batch)
        options = {"known": self._known(batch)} if self._use_known else {}
        by_suffix = {"": saved.predict(inputs, **options)}
        if self._coverage is not None:
            with tallying_surprises():  # these rows are counted already
                limits = saved.model.predict_interval(inputs, coverage=self._coverage)
            by_suffix["_lower"], by_suffix["_upper"] = map(saved.as_matrix, limits)
        return [
            (target + suffix, values[:, column])
            for column, target in enumerate(saved.targets)
            for suffix, values in by_suffix.items()
        ]

    def _known(self, batch: LoadedTable) -> Floats:
        targets, found = self._saved.targets, self._saved.targets_in(batch)
        if not found:
            raise InputError(
                f"--use-known needs a column for at least one of {quoted(targets)}. "
                "Add it, with an empty cell where it was not measured."
            )
        known = np.full((batch.frame.height, len(targets)), np.nan)
        known[:, [name in found for name in targets]] = batch.numbers(found.values()).to_numpy()
        self._has_known |= not np.isnan(known).all()
        return known


def _side_by_side(kept: pl.DataFrame, predicted: list[tuple[str, Floats]]) -> pl.DataFrame:
    """The kept columns, then the predicted. A kept target is told apart as NAME_measured."""
    taken = {name for name, _ in predicted}
    kept_names = [f"{name}_measured" if name in taken else name for name in kept.columns]
    names = distinct_names([*(name for name, _ in predicted), *kept_names])
    columns = [*(values for _, values in predicted), *kept]
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
    return frame[names[len(predicted) :] + names[: len(predicted)]]
