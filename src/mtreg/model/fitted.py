"""The fitted model as plain data, which holds all that a prediction needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.findings import Finding
from mtreg.base.storable import require, storable
from mtreg.data.schema import Schema
from mtreg.features.encoding import EncodedRows, Encoding
from mtreg.features.outliers import Outliers
from mtreg.features.regridding import Grid, smooth_run
from mtreg.features.spectra import Pretreatment
from mtreg.io import frames
from mtreg.model.calibration import Calibration
from mtreg.model.correction import Correction
from mtreg.model.point_model import PointModel
from mtreg.model.prediction import Prediction
from mtreg.model.row_errors import RowErrors
from mtreg.model.timeline import Timeline, checked_times, times_of_rows, timing_of
from mtreg.model.training_rows import TrainingRows
from mtreg.numerics.arrays import Floats
from mtreg.targets.targets import Targets
from mtreg.uncertainty.conditioning import ErrorCorrelation
from mtreg.uncertainty.dependence import Dependence
from mtreg.uncertainty.domain import Domain, SpectrumDomain
from mtreg.uncertainty.doubts import Doubts
from mtreg.uncertainty.error_model import ErrorModel
from mtreg.uncertainty.extent import Extent


@storable("fitted-model-3")
@dataclass(frozen=True)
class FittedModel(PointModel):
    """A point model, with what it knows of its training rows and of its own errors."""

    training: TrainingRows | None = None
    domain: Domain | SpectrumDomain | Extent | None = None  # where the training rows lie
    errors: ErrorModel | None = None
    calibration: Calibration | None = None  # for intervals with a guarantee
    correlation: ErrorCorrelation | None = None  # of the errors, for a model that has no `errors`
    pretreatment: Pretreatment | None = None  # of the spectrum, which `predictor` includes
    outliers: list[Outliers] = field(default_factory=list)  # the outliers in the training table
    doubts: Doubts | None = None  # added variance around outliers that were kept
    dependence: Dependence | None = None  # if the training rows came in lots or in a series
    # The columns that held the training times.
    time_columns: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # about the training table
    timeline: Timeline | None = None  # if the training rows had times
    correction: Correction | None = None  # from `update`; the predictors include it

    def __post_init__(self) -> None:
        shape = len(self.encoding.columns), len(self.targets.names)
        if (rows := self.training) is not None:
            require((rows.cells.shape[1], rows.Y.shape[1]) == shape, "the training rows")
        if (doubts := self.doubts) is not None:
            widths = len(self.encoding.labels), shape[1]
            require(
                (len(doubts.metric), doubts.variances.shape[1]) == widths, "the values in doubt"
            )
        if self.pretreatment is not None:
            inputs = range(len(self.encoding.labels))
            require(set(self.pretreatment.channels) <= set(inputs), "the spectrum")
        require((self.history is None) == (self.dynamic is None), "the history")

    @property
    def spectrum(self) -> list[str]:
        """The columns that are one curve, in order."""
        channels = [] if self.pretreatment is None else self.pretreatment.channels.tolist()
        return [self.encoding.labels[channel].name for channel in channels]

    @property
    def has_errors(self) -> bool:
        return self.errors is not None

    @property
    def coverage(self) -> float | None:
        """The level of the intervals that was asked for at fitting, if any."""
        source = self.calibration or self.correction
        return None if source is None else source.coverage

    @property
    def delays(self) -> dict[str, float]:
        """For each input that has lags, the time in which half of its effect arrives."""
        if self.history is None:
            return {}
        return dict(zip(self.history.columns, self.history.delays.tolist(), strict=True))

    @property
    def uses_time(self) -> bool:
        """Whether a row's time changes its prediction or its spread."""
        return self.history is not None or self.correction is not None

    @cached_property
    def grid(self) -> Grid | None:
        """The wavelengths of the inputs that are a spectrum, if their names tell them."""
        names = self.spectrum
        if not names and self.training is not None:
            columns = self.encoding.columns
            names = [columns[place] for place in smooth_run(columns, self.training.cells)]
        return Grid.of(names)

    def rows(self, X: Any, time: Any = None, *, needs_time: bool = False) -> EncodedRows:
        """Return a table's rows, with a spectrum on the model's own grid of wavelengths.

        `time` holds their times or names a column. By default they are in the column that the model
        was fitted with, if X has it, and if the model has a use for them or `needs_time` says so.
        """
        table = frames.as_table(X)
        names = frames.column_names(table)
        times = None
        if time is not None or (names and (needs_time or self.uses_time)):
            times = times_of_rows(table, time, self.time_columns)
        if names and not set(self.encoding.columns) <= set(names) and self.grid is not None:
            table = self.grid.interpolated(table)
        rows = EncodedRows(self.encoding, table=table)
        if times is not None:
            numbers = checked_times(times, self.timeline)
            rows.timing = timing_of(rows, numbers, self.timeline, self.history)
        return rows

    def distribution(self, cells: Floats, known: Floats | None = None) -> Prediction:
        """Return the predictive distribution of rows that are given as cells."""
        return self.prediction(EncodedRows(self.encoding, cells=cells), known)

    def prediction(self, rows: EncodedRows, known: Floats | None, **options: Any) -> Prediction:
        """Return the predictive distribution of some rows. The options are `Prediction`'s."""
        return Prediction(self, rows, known, **options)

    @property
    def leading(self) -> "FittedModel":
        """The model whose errors tell how certain a row is: this one, unless it is a field."""
        return self

    def training_targets(self) -> Floats:
        """Return the targets of the training rows that the model keeps."""
        return self.require_training("its training targets").Y

    def target_spreads(self) -> Floats:
        """Return each target's standard deviation in the kept rows, or 0 if it is unmeasured."""
        return np.ma.masked_invalid(self.training_targets()).std(axis=0).filled(0)

    def error_sizes(self) -> Floats:
        """Return the held-out RMSE by which each target is judged."""
        return self.require_errors().rmse

    def point_model(self) -> PointModel:
        return PointModel(**{each.name: getattr(self, each.name) for each in fields(PointModel)})

    def uncorrected(self) -> Self:
        """Return the model without what `update` has learned from results."""
        if (correction := self.correction) is None:
            return self
        predictor, dynamic = correction.predictor, correction.dynamic
        return replace(self, predictor=predictor, dynamic=dynamic, correction=None)

    def widening(self, rows: EncodedRows) -> Floats | float:
        """Return the factors by which `update` has changed the spread of these rows."""
        if self.correction is None:
            return 1.0
        factors = self.correction.widening(None if rows.timing is None else rows.timing.times)
        # The factors were learned against the uncorrected spread, which may depend on the mean.
        before = RowErrors.of(self.uncorrected(), rows).own_spread
        after = RowErrors.of(replace(self, correction=None), rows).own_spread
        return factors * np.divide(before, after, out=np.ones(after.shape), where=after > 0)

    def with_training(self, cells: Floats, Y: Floats) -> Self:
        """Return the model with a sample and a summary of its rows of positive weight."""
        return replace(self, training=TrainingRows.of(cells, Y))

    def with_missing(self, codes: Sequence[str]) -> Self:
        """Return the model with these missing-value codes, which it never takes for numbers."""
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

    def require_domain(self) -> Domain | SpectrumDomain | Extent:
        self.require_training("judging unusual rows")
        assert self.domain is not None  # only a fold's model has rows and no domain
        return self.domain

    def require_errors(self, purpose: str = "intervals and probabilities") -> ErrorModel:
        self.require_training(purpose)
        if self.errors is None:
            raise InputError(
                f"This model has no held-out errors, which {purpose} need. Ask for folds with "
                "model.set_params(cv=5), as in TableRegressor(regressor, cv=5), and fit it again."
            )
        return self.errors


def fitted_model(model: Any) -> FittedModel:
    """Return the `FittedModel` of any fitted estimator of mtreg's, a bare method included."""
    if isinstance(model, FittedModel):
        return model
    if hasattr(type(model), "fitted_"):
        return model.fitted_
    if not hasattr(model, "lowered"):
        raise InputError(
            f"A {type(model).__name__} is not one of mtreg's models. Give one from "
            "mtreg.make_model, or wrap it in mtreg.TableRegressor, and fit that."
        )
    from sklearn.utils.validation import check_is_fitted  # which a bare method has loaded already

    check_is_fitted(model)
    names = [f"y{column}" for column in range(len(model.target_scaler_.mean))]
    targets = Targets(names, is_named=False, is_vector=model.y_ndim_ == 1)
    schema = Schema.of_numbers(model.n_features_in_, list(getattr(model, "feature_names_in_", [])))
    encoding = Encoding(schema, np.zeros(len(schema.names)), [], allows_gaps=False)
    return FittedModel(encoding, model.lowered(), targets)
