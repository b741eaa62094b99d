"""Errors and scores for several targets. A NaN in the truth is missing, and does not count.

`multioutput` is "uniform_average", "raw_values" (one figure per target), one weight per target,
or for `r2` and `evs` "variance_weighted". A target whose figure is undefined is NaN among the
raw values and is left out of every average. Two frames are matched by column name.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mtreg.base.errors import InputError, quoted
from mtreg.numerics.arrays import Floats, measured_mean

__all__ = ["bias", "crps", "energy_score", "evs", "mae", "mse", "r2", "rmse", "rpd", "rrmse"]

_Multioutput = str | ArrayLike


def mae(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: _Multioutput = "uniform_average",
) -> Any:
    """Return the mean absolute error.

    Examples
    --------
    >>> mae([[1, 2], [3, 4]], [[2, 2], [3, 7]], multioutput="raw_values")
    array([0.5, 1.5])
    """
    cells = _pair(y_true, y_pred, sample_weight)
    return _average(cells.mean(np.abs(cells.errors)), multioutput)


def mse(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: _Multioutput = "uniform_average",
) -> Any:
    """Return the mean squared error.

    Examples
    --------
    >>> mse([1, 2], [2, 5])
    5.0
    """
    cells = _pair(y_true, y_pred, sample_weight)
    return _average(cells.mean(cells.errors**2), multioutput)


def rmse(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: _Multioutput = "uniform_average",
) -> Any:
    """Return the root mean squared error.

    Several targets are averaged after taking the roots, or before if `multioutput` is
    "root_of_mean".

    Examples
    --------
    >>> rmse([[0, 0]], [[1, 7]]), rmse([[0, 0]], [[1, 7]], multioutput="root_of_mean")
    (4.0, 5.0)
    """
    squares = mse(y_true, y_pred, sample_weight=sample_weight, multioutput="raw_values")
    if isinstance(multioutput, str) and multioutput == "root_of_mean":
        return float(np.sqrt(_average(squares, "uniform_average")))
    return _average(np.sqrt(squares), multioutput)


def r2(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: _Multioutput = "uniform_average",
) -> Any:
    """Return the coefficient of determination, R².

    As in scikit-learn, a constant truth scores 1 if it is predicted exactly, and otherwise 0.

    Examples
    --------
    >>> r2([0, 4], [1, 5])
    0.75
    """
    cells = _pair(y_true, y_pred, sample_weight)
    return _explained(cells.mean(cells.errors**2), cells.variance(cells.truth), multioutput)


def evs(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: _Multioutput = "uniform_average",
) -> Any:
    """Return the explained variance score, which is R² without the penalty for a constant offset.

    Examples
    --------
    >>> evs([0, 4], [1, 5])
    1.0
    """
    cells = _pair(y_true, y_pred, sample_weight)
    return _explained(cells.variance(cells.errors), cells.variance(cells.truth), multioutput)


def rrmse(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    train_mean: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    multioutput: _Multioutput = "uniform_average",
) -> Any:
    """Return the RMSE over that of always guessing the mean. Its mean over targets is the aRRMSE.

    `train_mean` is that guess: one number per target, or one row per row of the truth to pool
    several folds. None takes the mean of `y_true`. Undefined where the guess is never wrong.

    Examples
    --------
    >>> rrmse([0, 4], [1, 5])
    0.5
    """
    cells = _pair(y_true, y_pred, sample_weight)
    if train_mean is None:
        baseline = cells.variance(cells.truth)
    else:
        guess = _as_guess(train_mean, y_true, cells.truth.shape)
        baseline = cells.spread_around(cells.truth, guess)
    ratios = cells.mean(cells.errors**2) / np.where(baseline > 0, baseline, np.nan)
    return _average(np.sqrt(ratios), multioutput)


def bias(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: _Multioutput = "uniform_average",
) -> Any:
    """Return the mean of prediction minus truth, which is positive if predictions are too high.

    Examples
    --------
    >>> bias([1, 2, 3], [2, 3, 7])
    2.0
    """
    cells = _pair(y_true, y_pred, sample_weight)
    return _average(0 - cells.mean(cells.errors), multioutput)


def rpd(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: _Multioutput = "uniform_average",
) -> Any:
    """Return the ratio of performance to deviation: the truth's standard deviation over the RMSE.

    It equals 1 / √(1 − R²), and is undefined for a constant truth and for exact predictions.

    Examples
    --------
    >>> rpd([0, 8], [1, 7])
    4.0
    """
    ratios = rrmse(y_true, y_pred, sample_weight=sample_weight, multioutput="raw_values")
    return _average(1 / np.where(ratios > 0, ratios, np.nan), multioutput)


def crps(
    y_true: ArrayLike,
    draws: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: _Multioutput = "uniform_average",
    fair: bool = False,
) -> Any:
    """Return the continuous ranked probability score, in each target's own unit. Lower is better.

    It is E|X − y| − ½ E|X − X′| for draws X and X′. `draws` has the shape (draws, rows, targets),
    as `Prediction.sample` gives. This scores the draws themselves, so a single draw scores its
    absolute error. `fair=True` scores the distribution that they came from, without the bias of
    a small sample: it leaves out the pairs of a draw with itself.

    Examples
    --------
    >>> crps([[0.0]], [[[-1.0]], [[1.0]]])
    0.5
    """
    truth, errors = _errors_of_draws(y_true, draws)
    weights = _as_weights(sample_weight, len(truth), "sample_weight")
    count = len(errors)
    # Once sorted, the k-th draw lies above k others and below count − 1 − k.
    signs = 2.0 * np.arange(count) - (count - 1)
    between_draws = np.tensordot(signs, np.sort(errors, axis=0), axes=1)
    scores = np.abs(errors).mean(axis=0) - between_draws / _n_pairs(count, fair)
    return _average(measured_mean(scores, weights), multioutput)


def energy_score(
    y_true: ArrayLike,
    draws: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    fair: bool = False,
) -> float:
    """Return the energy score: the CRPS of all targets together, which rewards their dependence.

    It is E‖X − y‖ − ½ E‖X − X′‖, averaged over the rows, and takes the arguments of `crps`. The
    norm mixes the targets' units, so divide each target by its spread first if they differ.
    A row with missing targets is scored on those that it has.

    Examples
    --------
    >>> energy_score([[0.0, 0.0]], [[[3.0, 4.0]], [[-3.0, -4.0]]])
    2.5
    """
    from scipy.spatial.distance import pdist  # slow to import, and needed by nothing else here

    truth, errors = _errors_of_draws(y_true, draws)
    weights = _as_weights(sample_weight, len(truth), "sample_weight")
    n_pairs = _n_pairs(len(errors), fair)
    scores = np.full((len(truth), 1), np.nan)
    for row, is_measured in enumerate(~np.isnan(truth)):
        if is_measured.any():
            own = errors[:, row, is_measured]
            scores[row] = np.linalg.norm(own, axis=1).mean() - pdist(own).sum() / n_pairs
    return float(measured_mean(scores, weights)[0])


def _errors_of_draws(y_true: Any, draws: ArrayLike) -> tuple[Floats, Floats]:
    """Return the truth as (rows, targets), and each draw minus the truth."""
    truth = _as_truth(y_true)
    values = np.asarray(draws, dtype=np.float64)
    has_shape = values.shape[1:] == truth.shape or (*values.shape[1:], 1) == truth.shape
    if not has_shape or not len(values):
        raise InputError(
            f"y_true has shape {truth.shape} but draws has {values.shape}. "
            "Give the draws as (draws, rows, targets)."
        )
    values = values.reshape(-1, *truth.shape)
    if not np.isfinite(values[:, ~np.isnan(truth)]).all():
        raise InputError("A draw is empty or infinite where the truth is known.")
    return truth, values - truth


def _n_pairs(n_draws: int, fair: bool) -> int:
    if fair and n_draws < 2:
        raise InputError("A fair score needs at least two draws.")
    return n_draws * (n_draws - 1) if fair else n_draws**2


class _Cells(NamedTuple):
    truth: Floats
    errors: Floats
    weights: Floats

    def mean(self, values: Floats) -> Floats:
        return measured_mean(values, self.weights)

    def variance(self, values: Floats) -> Floats:
        rough_mean = self.mean(values)
        return self.spread_around(values, rough_mean + self.mean(values - rough_mean))

    def spread_around(self, values: Floats, center: Floats) -> Floats:
        """Return the mean squared distance from `center`, or 0 where it is only rounding error."""
        spread = self.mean((values - center) ** 2)
        rounding = (32 * np.finfo(float).eps * self.mean(np.abs(values))) ** 2
        return np.where(spread <= rounding, 0.0, spread)


def _pair(y_true: Any, y_pred: Any, sample_weight: ArrayLike | None) -> _Cells:
    truth = _as_truth(y_true)
    predicted = _as_columns(_in_order_of(y_true, y_pred, "y_pred"), "y_pred")
    if truth.shape != predicted.shape:
        raise InputError(
            f"y_true has shape {truth.shape} but y_pred has {predicted.shape}. "
            "Give one prediction for each row and target."
        )
    if not np.isfinite(predicted[~np.isnan(truth)]).all():
        raise InputError(
            "y_pred is empty or infinite where the truth is known. Predict every measured cell."
        )
    return _Cells(truth, truth - predicted, _as_weights(sample_weight, len(truth), "sample_weight"))


def _as_truth(y_true: Any) -> Floats:
    truth = _as_columns(y_true, "y_true")
    if np.isinf(truth).any():
        raise InputError("y_true holds an infinite value. Mark a missing value with NaN.")
    return truth


def _in_order_of(y_true: Any, values: Any, name: str) -> Any:
    if not (hasattr(y_true, "columns") and hasattr(values, "columns")):
        return values
    targets = list(y_true.columns)
    if missing := [target for target in targets if target not in values.columns]:
        raise InputError(
            f"{name} has no column {quoted(missing)}. Rename its columns, "
            "or pass arrays to match them by position."
        )
    return values[targets]


def _as_columns(values: Any, name: str) -> Floats:
    if hasattr(values, "iloc"):  # pandas' nullable columns hold NA, which is not a float
        values = values.astype("float64")
    array = np.asarray(values, dtype=np.float64)
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"{name} has shape {array.shape}. Give (rows,) or (rows, targets).")
    return array.reshape(len(array), -1)


def _as_guess(train_mean: Any, y_true: Any, shape: tuple[int, ...]) -> Floats:
    is_series = hasattr(train_mean, "iloc") and train_mean.ndim == 1
    if is_series and train_mean.index.inferred_type == "string":  # what pandas' `mean` returns
        train_mean = train_mean.to_frame().T
    guess = np.asarray(_in_order_of(y_true, train_mean, "train_mean"), dtype=np.float64)
    if guess.shape not in ((), shape[1:], (1, *shape[1:]), shape):
        raise InputError(f"train_mean has shape {guess.shape}. Give one mean per target.")
    return guess


def _as_weights(weights: ArrayLike | None, count: int, name: str) -> Floats:
    if weights is None:
        return np.ones(count)
    array = np.asarray(weights, dtype=np.float64)
    if array.shape != (count,):
        raise InputError(f"{name} has shape {array.shape}. Give {count} weights.")
    if not np.isfinite(array).all() or (array < 0).any() or not array.any():
        raise InputError(f"The weights in {name} must be finite, not negative, and not all zero.")
    return array


def _explained(unexplained: Floats, variance: Floats, multioutput: _Multioutput) -> Any:
    constant = variance == 0
    scores = np.where(constant, unexplained == 0, 1 - unexplained / np.where(constant, 1, variance))
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        weights = np.nan_to_num(variance)
        multioutput = weights if weights.any() else "uniform_average"
    return _average(scores, multioutput)


def _average(per_target: Floats, multioutput: _Multioutput) -> Any:
    if not isinstance(multioutput, str):
        weights = _as_weights(multioutput, len(per_target), "multioutput")
    elif multioutput == "uniform_average":
        weights = np.ones(len(per_target))
    elif multioutput == "raw_values":
        return per_target
    else:
        raise InputError(
            f"This metric has no multioutput={multioutput!r}. "
            "Use 'uniform_average', 'raw_values' or one weight per target."
        )
    return float(measured_mean(per_target[:, None], weights)[0])
