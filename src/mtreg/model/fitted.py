"""All that a prediction needs, as plain data. It runs without scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from mtreg.base.deferred import Deferred, resolved
from mtreg.base.errors import InputError
from mtreg.base.storable import require, storable
from mtreg.features.encoding import EncodedRows
from mtreg.features.outliers import WildCells
from mtreg.features.spectra import Pretreatment
from mtreg.model.calibration import Calibration
from mtreg.model.point_model import PointModel, wants_points_only
from mtreg.model.prediction import Prediction
from mtreg.model.review import review
from mtreg.model.training_rows import TrainingRows
from mtreg.numerics.arrays import Floats
from mtreg.uncertainty.conditioning import ErrorCorrelation
from mtreg.uncertainty.domain import Domain
from mtreg.uncertainty.error_model import ErrorModel
from mtreg.uncertainty.extent import Extent


@storable("fitted-model")
@dataclass(frozen=True)
class FittedModel(PointModel):
    training: TrainingRows | None = None
    learned_domain: Domain | Extent | Deferred | None = None
    learned_errors: ErrorModel | Deferred | None = None
    calibration: Calibration | None = None  # the folds behind a box with a guarantee
    correlation: ErrorCorrelation | None = None  # all that file format 1 kept of the errors
    pretreatment: Pretreatment | None = None  # of the spectrum, which `predictor` includes
    wild_cells: list[WildCells] = field(default_factory=list)  # of the training table

    def __post_init__(self) -> None:
        shape = len(self.encoding.columns), len(self.targets.names)
        if (rows := self.training) is not None:
            require((rows.cells.shape[1], rows.Y.shape[1]) == shape, "the training rows")
        if self.pretreatment is not None:
            inputs = range(len(self.encoding.labels))
            require(set(self.pretreatment.channels) <= set(inputs), "the spectrum")

    @property
    def spectrum(self) -> list[str]:
        """The columns that are one curve, in order."""
        channels = [] if self.pretreatment is None else self.pretreatment.channels.tolist()
        return [self.encoding.labels[channel].name for channel in channels]

    @property
    def domain(self) -> Any:
        return resolved(self.learned_domain)

    @property
    def errors(self) -> ErrorModel | None:
        return resolved(self.learned_errors)

    @property
    def has_errors(self) -> bool:
        return self.learned_errors is not None

    def distribution(self, cells: Floats, known: Floats | None = None) -> Prediction:
        """With no warning."""
        return Prediction(self, EncodedRows(self.encoding, cells=cells), known)

    def predict_distribution(
        self, X: Any, known: Any = None, *, with_spread: bool = True, like_y: bool = False
    ) -> Prediction:
        """For a user's table, with a warning of rows that should not be trusted.

        `with_spread=False` says that only the mean will be looked at.
        """
        rows = self.rows(X)
        if known is not None:
            known = self.targets.read(known, len(rows), self.encoding)
        prediction = Prediction(self, rows, known, like_y=like_y)
        if not wants_points_only():
            review(
                self, rows, with_spread=with_spread, is_far_known=prediction.is_far_known
            ).report()
        return prediction

    def point_model(self) -> PointModel:
        return PointModel(self.encoding, self.predictor, self.targets, self.takes_table)

    def with_missing(self, codes: Sequence[str]) -> Self:
        """A code for an empty cell stays with the model: forgotten later, it would be a number."""
        return replace(self, encoding=replace(self.encoding, missing=list(codes)))

    def error_correlation(self) -> ErrorCorrelation:
        return self.correlation or self.require_errors("known targets").correlation

    def require_training(self, purpose: str) -> TrainingRows:
        if self.training is None:
            raise InputError(
                f"This model lacks what is needed for {purpose}: it comes from an older mtreg, or "
                "is a bare method. Fit it again, with `mtreg fit` or mtreg.make_model."
            )
        return self.training

    def require_errors(self, purpose: str = "intervals and probabilities") -> ErrorModel:
        self.require_training(purpose)
        if self.errors is None:
            raise InputError(
                f"This model has no held-out errors, which {purpose} need. Ask for folds with "
                "model.set_params(cv=5), as in TableRegressor(regressor, cv=5), and fit it again."
            )
        return self.errors


def fitted_model(model: Any) -> FittedModel:
    """Of any fitted model of mtreg's."""
    if isinstance(model, FittedModel):
        return model
    from mtreg.model.estimator import adopt  # loads scikit-learn

    return adopt(model)
