"""A fitted model whose many targets are one field, predicted through a few components."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.storable import require, storable
from mtreg.base.text import counted
from mtreg.features.encoding import EncodedRows
from mtreg.model.field_prediction import FieldPrediction
from mtreg.model.fitted import FittedModel
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Composition, Linear
from mtreg.uncertainty.error_model import ErrorModel
from mtreg.uncertainty.field_errors import FieldErrors


@storable("field-model")
@dataclass(frozen=True, kw_only=True)
class FieldModel(FittedModel):
    """A model of a field, whose predictor ends in a linear map from component scores to targets.

    Nothing in it has a size of rows × targets. So `training.Y` holds the scores of the training
    rows, which `training_targets` expands, and `field_errors` takes the place of `errors`.
    """

    spreads: Floats  # each target's standard deviation over the training rows
    leading_model: FittedModel  # the ordinary model of the first few components
    leading_basis: Floats  # those components, as (components, targets) in units of the spreads
    field_errors: FieldErrors | None = None

    def __post_init__(self) -> None:
        shape = self.expansion.intercept.shape
        require(self.spreads.shape == shape == (len(self.targets.names),), "the size of the field")
        scores = self.require_training("a field").Y
        require(scores.shape[1] == self.n_components > 0, "the training rows")
        n_leading = len(self.leading_model.targets.names)
        require(self.leading_basis.shape == (n_leading, *shape), "the leading components")
        require(self.has_errors == self.leading_model.has_errors, "the field's errors")
        errors = self.field_errors
        require(errors is None or errors.remainder.shape == shape, "the field's errors")

    @property
    def expansion(self) -> Linear:
        """The map from the scores to the targets."""
        match self.predictor:
            case Composition([_, Linear() as expansion]):
                return expansion
        raise InputError("The model is inconsistent: the components of the field.")

    @property
    def n_components(self) -> int:
        return len(self.expansion.coef)

    @property
    def has_errors(self) -> bool:
        return self.field_errors is not None

    @cached_property
    def leading(self) -> FittedModel:
        """An ordinary model of the leading components, which tells how certain a row is."""
        return replace(self.leading_model, encoding=self.encoding, domain=self.domain)

    def describe(self) -> str:
        return (
            f"The {len(self.spreads):,} targets are one field, which is predicted through "
            f"{counted(self.n_components, 'component')}."
        )

    def places(self, leading_scores: Floats) -> Floats:
        """Return coordinates in which the distance between two rows is that of their fields."""
        return leading_scores * np.linalg.norm(self.leading_basis, axis=1)

    def prediction(
        self, rows: EncodedRows, known: Floats | None, **options: Any
    ) -> FieldPrediction:
        return FieldPrediction(self, rows, known, **options)

    def training_targets(self) -> Floats:
        """Return the fields of the kept training rows, as far as the components hold them."""
        return self.expansion.predict(self.require_training("its training targets").Y)

    def target_spreads(self) -> Floats:
        return self.spreads

    def error_sizes(self) -> Floats:
        """Return each target's RMSE, but at least that of the field, which is judged as one."""
        errors = self.require_field_errors()
        evenly = np.full((1, len(errors.units)), 1 / len(errors.units))
        variances = errors.variance(evenly)[0] * self.spreads**2
        return np.sqrt(np.maximum(variances, variances.mean()))

    def require_field_errors(self) -> FieldErrors:
        self.leading.require_errors()  # if it fails, its message says how to get the errors
        assert self.field_errors is not None
        return self.field_errors

    def require_errors(self, purpose: str = "these results") -> ErrorModel:
        raise InputError(
            f"A model of a whole field keeps no errors for each target, which {purpose} need. "
            "Fit it again with all the runs, or fit the targets that matter on their own."
        )
