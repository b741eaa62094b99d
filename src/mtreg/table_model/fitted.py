"""All that a prediction needs, as plain data. It runs without scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.storable import storable
from mtreg.preprocessing.extent import Extent
from mtreg.preprocessing.surprises import Surprises
from mtreg.table_model.calibration import Calibration
from mtreg.table_model.point_model import PointModel
from mtreg.table_model.prediction import Prediction
from mtreg.uncertainty.conditioning import ErrorCorrelation


@storable("fitted-model")
@dataclass(frozen=True)
class FittedModel(PointModel):
    domain: Extent | None = None
    correlation: ErrorCorrelation | None = None
    calibration: Calibration | None = None

    def predict_distribution(self, X: Any, known: Any = None) -> Prediction:
        """For a user's table, with a warning of what training never saw."""
        rows = self.rows(X)
        if known is not None:
            known = self.targets.read(known, len(rows), self.encoding.missing)
        prediction = Prediction(self, rows, known)
        surprises = Surprises(len(rows), new_levels=rows.new_levels)
        if rows.new_levels:
            surprises.n_rows_with_new_levels = rows.count_new_levels()
        if self.domain is not None:
            surprises.n_far_rows, is_far = self.domain.beyond(rows.inputs)
            places = np.unique(self.encoding.sources[is_far])
            surprises.far_columns = [self.encoding.columns[place] for place in places]
        surprises.report()
        return prediction

    def point_model(self) -> PointModel:
        return PointModel(self.encoding, self.predictor, self.targets, self.takes_table)

    def with_missing(self, codes: Sequence[str]) -> Self:
        """A code for an empty cell stays with the model: forgotten later, it would be a number."""
        return replace(self, encoding=replace(self.encoding, missing=list(codes)))

    def require_calibration(self) -> Calibration:
        if self.calibration is None:
            raise InputError(
                "This model was fitted without intervals. Refit it with `mtreg fit --coverage "
                "0.9`, or in Python with mtreg.JointIntervals."
            )
        return self.calibration


def fitted_model(model: Any) -> FittedModel:
    """Of any fitted model of mtreg's."""
    if isinstance(model, FittedModel):
        return model
    from mtreg.table_model.estimator import adopt  # loads scikit-learn

    return adopt(model)
