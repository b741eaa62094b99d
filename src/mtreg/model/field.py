"""A fitted model whose many targets are one field, predicted through a few components."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.storable import require, storable
from mtreg.features.encoding import EncodedRows
from mtreg.model.field_prediction import FieldPrediction
from mtreg.model.fitted import FittedModel
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Composition, Linear, Select
from mtreg.targets.field import N_LEADING
from mtreg.targets.targets import Targets
from mtreg.uncertainty.error_model import ErrorModel
from mtreg.uncertainty.field_errors import FieldErrors


@storable("field-model")
@dataclass(frozen=True, kw_only=True)
class FieldModel(FittedModel):
    """Its predictor ends in a linear map from the components' scores to the targets.

    Nothing in it has a size of rows × targets. So `training.Y` holds the scores of the training
    rows, which `training_targets` expands, and `field_errors` takes the place of `errors`.
    """

    spreads: Floats  # each target's standard deviation over the training rows
    field_errors: FieldErrors | None = None
    leading_errors: ErrorModel | None = None  # those of `leading`

    def __post_init__(self) -> None:
        steps = getattr(self.predictor, "steps", [])
        require(len(steps) == 2 and isinstance(steps[1], Linear), "the components of the field")
        shape = self.expansion.intercept.shape
        require(self.spreads.shape == shape == (len(self.targets.names),), "the size of the field")
        require(self.training is not None and self.errors is None, "the parts of the field")
        require((self.field_errors is None) == (self.leading_errors is None), "the field's errors")
        errors = self.field_errors
        require(errors is None or errors.remainder.shape == shape, "the field's errors")
        super().__post_init__()

    @property
    def expansion(self) -> Linear:
        """The map from the scores to the targets."""
        return self.predictor.steps[1]  # type: ignore[attr-defined]

    @property
    def n_components(self) -> int:
        return len(self.expansion.coef)

    @property
    def n_training_columns(self) -> int:
        return self.n_components

    @property
    def has_errors(self) -> bool:
        return self.field_errors is not None

    @cached_property
    def standardised_basis(self) -> Floats:
        """The components in units of each target's spread, as (components, targets)."""
        return self.expansion.coef / np.where(self.spreads > 0, self.spreads, 1)

    @property
    def leading_basis(self) -> Floats:
        return self.standardised_basis[:N_LEADING]

    @cached_property
    def leading(self) -> FittedModel:
        """An ordinary model of the leading components, which tells how certain a row is."""
        count = min(self.n_components, N_LEADING)
        training = self.require_training("a distribution")
        return FittedModel(
            self.encoding,
            Composition([self.predictor.steps[0], Select(np.arange(count))]),  # type: ignore[attr-defined]
            Targets(component_names(count), is_named=False, is_vector=False),
            training=replace(training, Y=training.Y[:, :count]),
            domain=self.domain,
            errors=self.leading_errors,
        )

    def places(self, leading_scores: Floats) -> Floats:
        """Return coordinates in which the distance between two rows is that of their fields."""
        return leading_scores * np.linalg.norm(self.leading_basis, axis=1)

    def prediction(self, rows: EncodedRows, known: Floats | None, **options: Any) -> FieldPrediction:
        return FieldPrediction(self, rows, known, **options)

    def training_targets(self) -> Floats:
        """Return the fields of the kept training rows, as far as the components hold them."""
        return self.expansion.predict(self.require_training("its training targets").Y)

    def target_spreads(self) -> Floats:
        return self.spreads

    def with_training(self, cells: Floats, Y: Floats) -> Self:
        """Return the model as it is: it has its training rows already, as scores."""
        return self

    def require_field_errors(self) -> FieldErrors:
        if self.field_errors is None:
            super().require_errors()  # which says how to get them
        assert self.field_errors is not None
        return self.field_errors

    def require_errors(self, purpose: str = "this") -> ErrorModel:
        raise InputError(
            f"A model of a whole field keeps no errors for each target, which {purpose} would "
            "need. Fit the targets that matter on their own."
        )


def component_names(count: int) -> list[str]:
    return [f"component {number}" for number in range(1, count + 1)]
