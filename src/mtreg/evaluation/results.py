"""What an evaluation leaves behind: plain arrays that reports and model files can hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from mtreg import metrics
from mtreg.base.findings import Finding
from mtreg.base.storable import require, storable
from mtreg.base.text import aligned, json_number
from mtreg.data.levels import Levels
from mtreg.evaluation.field_scores import FieldScores, worst_places
from mtreg.numerics.arrays import Floats, Ints, measured_mean

METRICS = ("mae", "mse", "rmse", "r2", "evs", "rrmse", "bias", "rpd")
LEVEL_METRICS = ("brier", "accuracy")  # given only if a target is pass/fail or graded

_KEPT_ROWS = 20_000
_KEPT_CELLS = 400_000
_KEPT_WORST_ROWS = 100
_KEPT_FIELD_CELLS, _KEPT_FIELD_ROWS = 50_000, 20


@storable("scores")
@dataclass(frozen=True, repr=False, eq=False)
class Scores:
    """Every metric, as one figure per target. An undefined figure is NaN.

    Examples
    --------
    >>> scores = Scores.of(np.array([[0.0], [4.0]]), np.array([[1.0], [5.0]]), ["ph"])
    >>> scores.rmse, scores.overall["r2"]
    (array([1.]), 0.75)
    """

    targets: list[str]
    n_rows: int  # the rows that were scored
    baseline: str  # which mean `rrmse` is measured against: "training" or "truth"
    mae: Floats
    mse: Floats
    rmse: Floats
    r2: Floats
    evs: Floats
    rrmse: Floats
    baseline_mae: Floats  # the errors of always guessing that mean
    baseline_rmse: Floats
    counts: Ints  # the measured cells behind each target's figures
    bias: Floats = field(default_factory=lambda: np.empty(0))  # prediction minus truth
    # The Brier score of a pass/fail target's predicted probability.
    brier: Floats = field(default_factory=lambda: np.empty(0))
    # The share of rows whose nearest predicted level is right.
    accuracy: Floats = field(default_factory=lambda: np.empty(0))
    as_field: FieldScores | None = None  # if the targets are one curve or field

    def __post_init__(self) -> None:
        for name in ("bias", *LEVEL_METRICS):
            if not getattr(self, name).size:  # an older file did not keep it
                object.__setattr__(self, name, np.full(len(self.targets), np.nan))
        shapes = {value.shape for value in vars(self).values() if isinstance(value, np.ndarray)}
        require(shapes == {(len(self.targets),)}, "scores that do not match their targets")

    @classmethod
    def of(
        cls,
        truth: Floats,
        predictions: Floats,
        targets: Sequence[str],
        *,
        train_mean: ArrayLike | None = None,
        sample_weight: Floats | None = None,
        levels: Mapping[int, Levels] | None = None,
        is_field: bool = False,
    ) -> Self:
        """Score two (rows, targets) arrays. `train_mean` is as in `metrics.rrmse`.

        `levels` are those of the pass/fail and graded targets, by position.
        """
        weights = np.ones(len(truth)) if sample_weight is None else sample_weight
        options: dict[str, Any] = {"sample_weight": weights, "multioutput": "raw_values"}
        mse = metrics.mse(truth, predictions, **options)
        # Against the truth's own mean, the ratio is undefined exactly where the truth is constant.
        own_ratio = metrics.rrmse(truth, predictions, **options)
        guess = measured_mean(truth, weights) if train_mean is None else np.asarray(train_mean)
        counted = ~np.isnan(truth) & (weights > 0)[:, None]
        brier, accuracy = np.full((2, len(targets)), np.nan)
        for column, own in (levels or {}).items():
            true, predicted = truth[:, [column]], predictions[:, [column]]
            is_right = np.where(np.isnan(true), np.nan, own.nearest(predicted) == true)
            (accuracy[column],) = measured_mean(is_right, weights)
            if own.is_pass_fail:
                (brier[column],) = measured_mean((predicted.clip(0, 1) - true) ** 2, weights)
        return cls(
            targets=list(targets),
            n_rows=int(counted.any(axis=1).sum()),
            baseline="truth" if train_mean is None else "training",
            mae=metrics.mae(truth, predictions, **options),
            mse=mse,
            rmse=np.sqrt(mse),
            r2=1 - own_ratio**2,
            evs=np.where(np.isnan(own_ratio), np.nan, metrics.evs(truth, predictions, **options)),
            rrmse=metrics.rrmse(truth, predictions, train_mean=train_mean, **options),
            baseline_mae=measured_mean(np.abs(truth - guess), weights),
            baseline_rmse=np.sqrt(measured_mean((truth - guess) ** 2, weights)),
            counts=counted.sum(axis=0),
            bias=metrics.bias(truth, predictions, **options),
            brier=brier,
            accuracy=accuracy,
            as_field=FieldScores.of(truth, predictions, guess, weights) if is_field else None,
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the metrics that apply to these targets."""
        return METRICS if np.isnan(self.accuracy).all() else (*METRICS, *LEVEL_METRICS)

    @property
    def rpd(self) -> Floats:
        """The truth's standard deviation over the RMSE."""
        return 1 / np.sqrt(np.where(self.r2 < 1, 1 - self.r2, np.nan))

    @property
    def overall(self) -> dict[str, float]:
        """Each metric's mean over the targets for which it is defined."""
        return {name: defined_mean(getattr(self, name)) for name in self.names}

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `mtreg fit --json` prints, with None for what is undefined."""
        figures = {name: getattr(self, name) for name in self.names}
        return self._field_dict() | {
            "rows": self.n_rows,
            "targets": {
                target: {name: json_number(values[column]) for name, values in figures.items()}
                for column, target in enumerate(self.targets)
            },
            "overall": {name: json_number(value) for name, value in self.overall.items()},
            "baseline": self.baseline,
        }

    def to_frame(self) -> pl.DataFrame:
        """Return a frame with one row per target and one column per metric."""
        columns = {name: getattr(self, name) for name in self.names}
        return pl.DataFrame({"target": self.targets, **columns}, nan_to_null=True)

    def __repr__(self) -> str:
        figures = np.column_stack([getattr(self, name) for name in self.names])
        figures = np.vstack([figures, list(self.overall.values())])
        if self.as_field is None:
            table = text_table([*self.targets, "overall"], self.names, figures)
        else:
            worst = worst_places(self.rmse).tolist()
            labels = [*(self.targets[place] for place in worst), "overall"]
            table = text_table(labels, self.names, figures[[*worst, -1]])
            table = f"{self.as_field}\nThe worst places:\n{table}"
        return f"Scores on {self.n_rows:,} rows, rrmse against the {self.baseline} mean\n{table}"

    def _field_dict(self) -> dict[str, Any]:
        if self.as_field is None:
            return {}
        figures = {name: json_number(value) for name, value in vars(self.as_field).items()}
        worst = [self.targets[place] for place in worst_places(self.rmse)]
        return {"field": figures | {"worst": worst}}


@storable("importance")
@dataclass(frozen=True, repr=False, eq=False)
class Importance:
    """How much each target's held-out RRMSE rises when one input column is shuffled.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> importance = mtreg.importance(mtreg.make_model("br"), X, Y, cv=2)
    >>> importance.values.shape == (Y.width, X.width)
    True
    """

    targets: list[str]
    columns: list[str]  # the table's own columns, before any encoding
    values: Floats  # (targets, columns); NaN for a target whose RRMSE is undefined
    spectrum: list[str] = field(default_factory=list)  # the columns that are one curve, in order

    def __post_init__(self) -> None:
        shape = (len(self.targets), len(self.columns))
        require(np.shape(self.values) == shape, "importances that do not match their names")
        require(set(self.spectrum) <= set(self.columns), "a spectrum without importances")

    def to_dict(self) -> dict[str, dict[str, float | None]]:
        """Return {target: {column: value}}, with None for what is undefined."""
        return {
            target: dict(zip(self.columns, map(json_number, row), strict=True))
            for target, row in zip(self.targets, self.values, strict=True)
        }

    def to_frame(self) -> pl.DataFrame:
        """Return a frame with one row per target: its name, then one column per input."""
        heading = "target"
        while heading in self.columns:
            heading += "_"
        columns = dict(zip(self.columns, self.values.T, strict=True))
        return pl.DataFrame({heading: self.targets, **columns}, nan_to_null=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        order = np.argsort(-np.nan_to_num(self.values).mean(axis=0), kind="stable")
        names = [self.columns[column] for column in order]
        table = text_table(names, self.targets, self.values.T[order].round(3))
        return f"Rise in held-out RRMSE when a column is shuffled\n{table}"


@storable("evaluation-3")
@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Held-out predictions, their folds, and their scores.

    The arrays have one entry per row of the table, in its order, until `compact` thins them.
    A row that no fold tested has fold -1 and NaN predictions. A row that several folds tested
    shows the first, and the scores pool them all.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> evaluation = mtreg.evaluate(mtreg.make_model("br"), X, Y, cv=3)
    >>> evaluation.n_folds, evaluation.residuals.shape == Y.shape
    (3, True)
    """

    model: str  # a label
    inputs: list[str]
    scheme: str  # the folds in words, such as "10 shuffled folds"
    n_rows: int  # in the whole table
    scores: Scores  # pooled over the folds, against each fold's training mean
    fold_rrmse: Floats  # (folds, targets)
    fold_means: Floats  # (folds, targets): the training means
    rows: Ints  # the position of each entry in the table, from 0
    folds: Ints  # the fold that tested it
    truth: Floats  # (entries, targets), NaN where a value is missing
    predictions: Floats
    cpu_seconds: float  # spent on fitting and predicting the folds
    weights: Floats | None = None
    lines: Ints | None = None  # each entry's line in the file, if there was one
    importance: Importance | None = None
    findings: list[Finding] = field(default_factory=list)  # what may make the scores mislead
    moments: Floats | None = None  # each entry's time, if one was given
    has_dates: bool = False  # whether those are seconds since 1970
    # The levels of pass/fail and graded targets.
    levels: dict[int, Levels] = field(default_factory=dict)

    def __post_init__(self) -> None:
        n_targets = len(self.scores.targets)
        shape = (len(self.rows), n_targets)
        require(self.truth.shape == self.predictions.shape == shape, "held-out predictions")
        per_fold = (len(self.fold_means), n_targets)
        require(self.fold_rrmse.shape == self.fold_means.shape == per_fold, "figures per fold")
        for values in (self.rows, self.folds, self.weights, self.lines, self.moments):
            require(values is None or values.shape == shape[:1], "figures per row")
        require(self.moments is None or np.isfinite(self.moments).all(), "the times")
        require(set(self.levels) <= set(range(n_targets)), "the levels")
        is_whole = self.folds.dtype.kind == "i"
        require(is_whole and np.all((self.folds >= -1) & (self.folds < self.n_folds)), "folds")

    @property
    def targets(self) -> list[str]:
        return self.scores.targets

    @property
    def warnings(self) -> list[str]:
        """The findings as text."""
        return list(map(str, self.findings))

    @property
    def n_folds(self) -> int:
        return len(self.fold_means)

    @property
    def rrmse(self) -> float:
        """Pooled aRRMSE: squared errors summed over all folds, then one ratio per target."""
        return self.scores.overall["rrmse"]

    @property
    def rrmse_per_fold(self) -> float:
        """The aRRMSE as papers print it: one ratio per fold and target, then the mean."""
        return defined_mean(measured_mean(self.fold_rrmse, np.ones(self.n_folds)))

    @property
    def baseline(self) -> Floats:
        """The training mean that each prediction competes with: (entries, targets)."""
        return np.where((self.folds >= 0)[:, None], self.fold_means[self.folds], np.nan)

    @property
    def residuals(self) -> Floats:
        """The truth minus the prediction, or NaN where either is missing."""
        return self.truth - self.predictions

    @property
    def times(self) -> np.ndarray | None:
        """Each entry's time, as a number or a datetime64; None if no time was given."""
        if self.moments is None or not self.has_dates:
            return self.moments
        return np.rint(1e3 * self.moments).astype("datetime64[ms]")

    def with_times(self, times: np.ndarray | None) -> Self:
        if times is None:
            return self
        has_dates = times.dtype.kind == "M"
        values = times - np.datetime64("1970-01-01") if has_dates else times
        if values.dtype.kind == "m":
            values = values / np.timedelta64(1, "s")
        return replace(self, moments=np.nan_to_num(values.astype(float)), has_dates=has_dates)

    @property
    def misses(self) -> Floats:
        """Each error's size in units of its target's RMSE; 0 where that is undefined."""
        has_unit = (self.scores.rmse > 0) & ~np.isnan(self.scores.rrmse)
        return np.nan_to_num(np.abs(self.residuals) / np.where(has_unit, self.scores.rmse, np.nan))

    def worst(self, count: int) -> Ints:
        """Return the entries with the largest of the `misses`, worst first."""
        errors = self.misses.max(axis=1)
        order = np.argsort(-errors, kind="stable")[:count]
        return order[errors[order] > 0]

    def sampled(self) -> Ints:
        """Return a bounded number of the entries that were scored, in random order."""
        is_scored = self.folds >= 0
        if self.weights is not None:
            is_scored &= self.weights > 0
        size = min(_KEPT_ROWS, max(_KEPT_CELLS // len(self.targets), 500))
        if self.scores.as_field is not None:
            size = max(_KEPT_FIELD_CELLS // len(self.targets), _KEPT_FIELD_ROWS)
        return np.random.default_rng(0).permutation(np.flatnonzero(is_scored))[:size]

    def compact(self) -> Self:
        """Return the evaluation with only a bounded sample of its entries and the worst ones."""
        if self.truth.size <= _KEPT_CELLS and len(self.rows) <= _KEPT_ROWS + _KEPT_WORST_ROWS:
            return self
        n_worst = _KEPT_WORST_ROWS if self.scores.as_field is None else 0
        kept = np.union1d(self.sampled(), self.worst(n_worst))
        per_row = ("rows", "folds", "truth", "predictions", "weights", "lines", "moments")
        arrays = {name: getattr(self, name) for name in per_row}
        arrays["folds"] = self.folds.astype(np.int32)
        return replace(self, **{name: a[kept] for name, a in arrays.items() if a is not None})

    def __repr__(self) -> str:
        return f"Evaluation of {self.model} on {self.scheme}\n{self.scores!r}"


def defined_mean(values: Floats) -> float:
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    return float(measured_mean(values[:, None], np.ones(len(values)))[0])


def text_table(
    names: Sequence[str], headings: Sequence[str], figures: Floats, *, spec: str = ".4g"
) -> str:
    rows = [
        [name, *("-" if np.isnan(x) else format(x, spec) for x in row)]
        for name, row in zip(names, figures, strict=True)
    ]
    return aligned([["", *headings], *rows])
