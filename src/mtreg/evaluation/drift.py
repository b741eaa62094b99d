"""The check of a model in service: its errors on new rows, beside those at fitting."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import fdtri, stdtrit

from mtreg.base.errors import quoted
from mtreg.base.text import counted, json_number, number
from mtreg.evaluation.periods import periods
from mtreg.evaluation.results import Evaluation, Scores
from mtreg.io.validation import as_weights
from mtreg.model.fitted import FittedModel
from mtreg.numerics.arrays import Bools, Floats, Ints, autocorrelation, measured_mean

_FALSE_ALARMS = 0.005  # the false alarm rate of each of the two tests, over all targets and periods
_LEAST_GROWTH = 1.25
_LEAST_SHIFT = 0.5  # in units of the RMSE at fitting
# Errors are clipped to this many RMSEs, so that an outlier or two are not drift.
_MOST_COUNTED = 3.0
_DEGREES_PER_ROW = 0.6  # real errors have longer tails than normal ones
_MOST_TARGETS_DESCRIBED = 3


class Reference(NamedTuple):
    """The held-out errors at fitting."""

    rmse: Floats
    residuals: Floats  # (rows, targets), NaN where missing; in time order, if that is known

    @classmethod
    def of(cls, model: FittedModel, folds: Evaluation | None, targets: list[int]) -> Self | None:
        """Return the errors that `mtreg fit` showed, or else the model's own, if it has any."""
        if folds is not None:
            order = slice(None) if folds.moments is None else np.argsort(folds.moments, stable=True)
            return cls(folds.scores.rmse[targets], folds.residuals[order][:, targets])
        if model.errors is None:
            return None
        rmse, residuals = model.errors.rmse[targets], model.errors.residuals[:, targets]
        # The model's residuals may be on a transformed scale, so rescale them to the RMSE.
        size = np.sqrt(measured_mean(residuals**2, np.ones(len(residuals))))
        return cls(rmse, residuals * rmse / np.where(size > 0, size, 1))

    def drifted(self, residuals: Floats, weights: Floats, n_looks: int = 1) -> Bools:
        """Return which targets' new errors are larger or more biased, by much and beyond chance."""
        unit = np.maximum(self.rmse, np.finfo(float).tiny)
        with np.errstate(over="ignore"):
            new, old = (
                (errors / unit).clip(-_MOST_COUNTED, _MOST_COUNTED)
                for errors in (residuals, self.residuals)
            )
        # Errors that were autocorrelated at fitting will be so again, and count as fewer rows.
        persistence = autocorrelation(old).clip(0, 0.95)
        n_new, n_old = (
            np.maximum(count * (1 - persistence) / (1 + persistence), 1)
            for count in (_effective_rows(new, weights), (~np.isnan(old)).sum(axis=0))
        )
        level = 1 - _FALSE_ALARMS / (len(unit) * n_looks)
        by_chance = fdtri(_DEGREES_PER_ROW * n_new, _DEGREES_PER_ROW * n_old, level)
        has_grown = measured_mean(new**2, weights) > np.maximum(by_chance, _LEAST_GROWTH**2)

        shift = np.abs(measured_mean(new, weights)) - np.abs(measured_mean(old, np.ones(len(old))))
        by_chance = stdtrit(n_old, (1 + level) / 2) * np.sqrt(1 / n_new + 1 / n_old)
        return has_grown | ((shift > np.maximum(by_chance, _LEAST_SHIFT)) & (n_new > 2))


def _effective_rows(values: Floats, weights: Floats) -> Floats:
    """Return Kish's effective sample size of each column's measured rows."""
    is_measured, weights = ~np.isnan(values), weights / weights.max()
    return (weights @ is_measured) ** 2 / np.maximum(weights**2 @ is_measured, 1e-300)


class Figures(NamedTuple):
    """The figures of all the new rows, or of one period. None means that they are not known."""

    scores: Scores
    # The share of rows whose measured targets lie in the joint prediction interval.
    inside: float | None
    unusual: float | None
    drifted: list[str] | None

    def to_dict(self) -> dict[str, Any]:
        return self.scores.to_dict() | {name: getattr(self, name) for name in self._fields[1:]}


class Replayed(NamedTuple):
    """The delay of a replay, and the scores that the model would have had without updates."""

    delay: str  # from a sample to its result, in words
    without_updates: Scores


@dataclass(frozen=True)
class ServiceCheck:
    """New rows with their predictions, and whatever else the model says of them."""

    evaluation: Evaluation  # the evaluation of the new rows
    reference: Reference | None = None
    coverage: float | None = None
    is_inside: Bools | None = None  # for each row
    is_unusual: Bools | None = None
    n_training_rows: int = 0  # among the rows that are scored
    replayed: Replayed | None = None

    def with_intervals(self, coverage: float, lower: Floats, upper: Floats) -> Self:
        truth = self.evaluation.truth
        is_outside = (truth < lower) | (truth > upper)
        return replace(self, coverage=coverage, is_inside=is_outside.sum(axis=1) == 0)

    @cached_property
    def overall(self) -> Figures:
        return self._of(self._scored)

    @cached_property
    def by_period(self) -> dict[str, Figures]:
        """The figures of each period, which are none if the rows have no time."""
        return {name: self._of(self._scored[rows]) for name, rows in self._periods.items()}

    def warnings(self) -> list[str]:
        """Warn of training rows among those that are scored, and of drift."""
        if not self.n_training_rows:
            return self._drift_warnings()
        seen = (
            f"The model was fitted to {self.n_training_rows:,} of these rows, on which its errors "
            "look smaller than they are. Score rows that were measured since."
        )
        return [seen, *self._drift_warnings()]

    def _drift_warnings(self) -> list[str]:
        """Warn of drift in all the rows, or else in the last period, which the rest dilute."""
        if self.overall.drifted:
            return [self._message(f"these {counted(len(self._scored), 'row')}", self.overall)]
        if not self.by_period:
            return []
        name, figures = list(self.by_period.items())[-1]
        if not figures.drifted:
            return []
        return [self._message(f"the last period, {name}", figures)]

    def to_dict(self) -> dict[str, Any]:
        """Return the figures that `mtreg score --json` prints."""
        answer = self.overall.to_dict()
        for column, figures in enumerate(answer["targets"].values()):
            figures["rmse_at_fitting"] = self.reference and json_number(self.reference.rmse[column])
        replay = None
        if self.replayed is not None:
            replay = {
                "delay": self.replayed.delay,
                "without_updates": self.replayed.without_updates.to_dict(),
            }
        return answer | {
            "rows": self.evaluation.n_rows,
            "rows_scored": len(self._scored),
            "replay": replay,
            "training_rows": self.n_training_rows,
            "coverage": self.coverage,
            "periods": [{"period": name} | each.to_dict() for name, each in self.by_period.items()],
        }

    @cached_property
    def _weights(self) -> Floats:
        return as_weights(self.evaluation.weights, self.evaluation.n_rows)

    @cached_property
    def _scored(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.evaluation.truth).all(axis=1) & (self._weights > 0))

    @cached_property
    def _periods(self) -> dict[str, Ints]:
        times = self.evaluation.times
        return {} if times is None else periods(times[self._scored])

    def _of(self, rows: Ints) -> Figures:
        new, weights = self.evaluation, self._weights[rows]
        truth, predictions = new.truth[rows], new.predictions[rows]
        means = new.fold_means[0] if new.scores.baseline == "training" else None
        scores = Scores.of(
            truth,
            predictions,
            new.targets,
            train_mean=means,
            sample_weight=weights,
            levels=new.levels,
            is_field=new.scores.as_field is not None,
        )
        inside, unusual = (
            None if marks is None else float(np.average(marks[rows], weights=weights))
            for marks in (self.is_inside, self.is_unusual)
        )
        if self.reference is None:
            return Figures(scores, inside, unusual, None)
        # The errors of an exact model are rounding, whose size means nothing.
        errors = np.where(np.isclose(truth, predictions, rtol=1e-9, atol=0), 0, truth - predictions)
        has_drifted = self.reference.drifted(errors, weights, 1 + len(self._periods))
        return Figures(scores, inside, unusual, np.compress(has_drifted, new.targets).tolist())

    def _message(self, where: str, figures: Figures) -> str:
        assert self.reference is not None and figures.drifted
        scores, promised = figures.scores, self.reference.rmse
        columns = [scores.targets.index(name) for name in figures.drifted]
        columns.sort(key=lambda column: promised[column] / scores.rmse[column])
        facts = [
            f"{scores.targets[j]!r} is off by {number(scores.rmse[j], 3)} (bias "
            f"{number(scores.bias[j], 3)}), against {number(promised[j], 3)} at fitting"
            for j in columns[:_MOST_TARGETS_DESCRIBED]
        ]
        if others := [scores.targets[j] for j in columns[_MOST_TARGETS_DESCRIBED:]]:
            facts.append(f"likewise {quoted(others)}")
        if self.coverage is not None and figures.inside is not None:
            facts.append(
                f"the {100 * self.coverage:g}% joint prediction intervals hold "
                f"{figures.inside:.0%} of the rows"
            )
        return (
            f"The errors show drift in {where}: {'; '.join(facts)}. Check the instruments and "
            "the units, then update the model with the results, or fit it again with recent rows."
        )
