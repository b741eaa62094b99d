"""The model that `mtreg fit` saves: a table model that remembers its held-out errors."""

from typing import Any, Self

from mtreg.base.errors import InputError
from mtreg.base.storable import storable
from mtreg.io import frames
from mtreg.numerics.arrays import Floats
from mtreg.table_model.cross_fitting import shaped
from mtreg.table_model.known_targets import Coupling, as_known
from mtreg.table_model.regressor import TableRegressor
from mtreg.uncertainty.calibration import Calibration


@storable("calibrated-table")
class CalibratedRegressor(TableRegressor):
    """A `TableRegressor` that also predicts as `KnownTargets` and `JointIntervals` do.

    Fitting it again makes it an ordinary `TableRegressor`, as the old errors no longer apply.

    Attributes
    ----------
    coverage_ : the level that `mtreg fit --coverage` was given, or None
    """

    coupling_: Coupling
    calibration_: Calibration | None
    coverage_: float | None

    @classmethod
    def of(
        cls,
        fitted: TableRegressor,
        coupling: Coupling,
        calibration: Calibration | None,
        coverage: float | None,
    ) -> Self:
        model = cls(**fitted.get_params(deep=False))
        model.__dict__.update(vars(fitted))
        model.coupling_, model.calibration_, model.coverage_ = coupling, calibration, coverage
        return model

    def predict(self, X: Any, *, known: Any = None) -> Floats:
        """Predictions, sharpened by the targets in `known` as in `KnownTargets.predict`."""
        if known is None:
            return super().predict(X)
        predictions = super().predict(frames.as_table(X))
        if not hasattr(self, "coupling_"):
            raise InputError("This model was fitted again. Wrap it in mtreg.KnownTargets instead.")
        values = as_known(known, len(predictions), self.target_names_, self.has_target_names_)
        sharpened = self.coupling_.sharpen(predictions.reshape(values.shape), values, self.bounds_)
        return shaped(sharpened, self.y_ndim_)

    def predict_table(self, X: Any, *, known: Any = None) -> Any:
        """`predict` under the targets' names: pandas with X's index for pandas, else polars."""
        if known is None:
            return super().predict_table(X)
        return frames.table_like(X, self.predict(X, known=known), self.target_names_)

    def predict_interval(
        self, X: Any, *, coverage: float | None = None, joint: bool = True
    ) -> tuple[Floats, Floats]:
        """As `JointIntervals.predict_interval`. None is the coverage that it was fitted with."""
        calibration, coverage = self._intervals_at(coverage)
        predictions = self.predict(frames.as_table(X)).reshape(-1, len(self.target_names_))
        lower, upper = calibration.box(self, X, predictions, coverage, joint=joint)
        return shaped(lower, self.y_ndim_), shaped(upper, self.y_ndim_)

    def guarantee(self, coverage: float | None = None) -> str:
        """What the intervals promise, in words."""
        calibration, coverage = self._intervals_at(coverage)
        return calibration.guarantee(coverage)

    def _intervals_at(self, coverage: float | None) -> tuple[Calibration, float]:
        self._check_fitted()
        calibration = getattr(self, "calibration_", None)
        if calibration is None or self.coverage_ is None:
            raise InputError(
                "This model was fitted without intervals. Refit it with `mtreg fit --coverage "
                "0.9`, or in Python with mtreg.JointIntervals."
            )
        return calibration, self.coverage_ if coverage is None else coverage
