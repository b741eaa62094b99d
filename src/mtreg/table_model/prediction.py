"""One prediction of some rows. Every answer about them is a view of it."""

from typing import TYPE_CHECKING

import numpy as np

from mtreg.base.errors import InputError
from mtreg.io.names import distinct_names
from mtreg.numerics.arrays import Floats
from mtreg.preprocessing.encoding import EncodedRows

if TYPE_CHECKING:
    from mtreg.table_model.fitted import FittedModel


class Prediction:
    def __init__(self, model: "FittedModel", rows: EncodedRows, known: Floats | None) -> None:
        self._model, self._rows, self._known = model, rows, known
        self.mean = model.predict_rows(rows)
        if known is not None:
            if model.correlation is None:
                raise InputError(
                    "This model holds no held-out errors, which known targets need. Refit it "
                    "with `mtreg fit`, without --folds 0, or in Python with mtreg.KnownTargets."
                )
            shifted = self.mean + model.correlation.shifts(known - self.mean)
            self.mean = np.where(np.isnan(known), model.targets.constrain(shifted), known)

    def interval(self, coverage: float, *, joint: bool = True) -> tuple[Floats, Floats]:
        if self._known is not None:
            raise InputError("Intervals do not take known targets. Give --coverage or --use-known.")
        box = self._model.require_calibration().box(self._rows, self.mean, coverage, joint=joint)
        lower, upper = map(self._model.targets.clip, box)
        return lower, upper

    def columns(self, coverage: float | None = None) -> dict[str, np.ndarray]:
        """The table that `mtreg predict` writes."""
        by_suffix = {"": self.mean}
        if coverage is not None:
            by_suffix["_lower"], by_suffix["_upper"] = self.interval(coverage)
        names = [name + suffix for name in self._model.targets.names for suffix in by_suffix]
        values = [part[:, at] for at in range(self.mean.shape[1]) for part in by_suffix.values()]
        return dict(zip(distinct_names(names), values, strict=True))
