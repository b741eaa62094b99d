"""Many targets that move together, as the points of a curve do, written as a few components.

The table is approximated by `mean + scores @ basis`. The first components are the principal ones
in the targets' common unit, since a field's error is judged in that unit. The others are the
principal components of what is left, with each target in units of its own spread. So a target
counts however small its unit is.
"""

from typing import NamedTuple

import numpy as np

from mtreg.base.limits import MAX_SEPARATE_TARGETS
from mtreg.numerics.arrays import Floats
from mtreg.predictors.scaling import Scaler

FEWEST_TARGETS = 50  # fewer are fitted and shown one by one
LEAST_SHARE = 0.5  # the share of the variance that a few components must explain in a field
N_LEADING = 8  # the components that `auto` fits; the others share one smoother
_IN_COMMON_UNIT = 6
_MOST_COMPONENTS = 256
_NEGLIGIBLE = 1e-5  # a singular value, relative to the norm of the table
_LARGEST_GRAM = 1500  # beyond this many rows and targets, a randomised decomposition is quicker

_JUDGED_COMPONENTS, _JUDGED_ROWS, _JUDGED_TARGETS, _JUDGING_FOLDS = 16, 300, 1000, 5

_HIDDEN_SHARE = 0.02
_SWEEPS_PER_THRESHOLD, _MOST_THRESHOLDS = 5, 12
_THRESHOLD_RATIO = 0.4


class Components(NamedTuple):
    mean: Floats  # (targets,)
    spread: Floats  # (targets,): standard deviations, 0 for a constant target
    basis: Floats  # (components, targets), in the targets' units
    scores: Floats  # (rows, components), uncorrelated and of variance 1; NaN for an empty row

    @property
    def standardised_basis(self) -> Floats:
        return self.basis / np.where(self.spread > 0, self.spread, 1)


def decompose(Y: Floats) -> Components:
    """Find the components of a table of targets, which may have missing values."""
    has_values = ~np.isnan(Y).all(axis=1)
    n_rows = int(has_values.sum())
    scaler = Scaler.fit(Y, np.ones(len(Y)))
    standardised = completed(scaler.transform(Y[has_values]))
    offsets = standardised.mean(axis=0)  # not zero if there were missing values
    standardised -= offsets
    norm = np.linalg.norm(standardised)

    in_common_unit = standardised * (scaler.scale / scaler.scale.max())
    first, sizes = left_singular_vectors(in_common_unit, _IN_COMMON_UNIT)
    first = first[:, sizes > _NEGLIGIBLE * sizes[0]]
    remainder = np.subtract(standardised, first @ (first.T @ standardised), out=in_common_unit)
    others, sizes = left_singular_vectors(remainder, _MOST_COMPONENTS - first.shape[1])
    vectors = np.hstack([first, others[:, sizes > _NEGLIGIBLE * norm]])

    scores = np.full((len(Y), vectors.shape[1]), np.nan)
    scores[has_values] = vectors * np.sqrt(n_rows)
    basis = vectors.T @ standardised
    basis *= scaler.scale / np.sqrt(n_rows)
    return Components(scaler.inverse_transform(offsets), scaler.scale, basis, scores)


def is_field(Y: Floats) -> bool:
    """Tell whether a table's targets are best shown as one field, and not one by one."""
    if Y.shape[1] < FEWEST_TARGETS:
        return False
    return Y.shape[1] > MAX_SEPARATE_TARGETS or low_rank_share(Y) >= LEAST_SHARE


def low_rank_share(Y: Floats) -> float:
    """Return the share of the targets' variance that a few components explain in held-out rows.

    Each target counts alike, whatever its unit. Half of a held-out row's targets give its scores
    and the other half are judged, so that unrelated targets get a share of zero or less.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(~np.isnan(Y).all(axis=1)))[:_JUDGED_ROWS]
    sample = Y[np.ix_(rows, rng.permutation(Y.shape[1])[:_JUDGED_TARGETS])]
    sample = sample[:, ~np.isnan(sample).all(axis=0)]
    if not sample.size:
        return 0.0
    scaler = Scaler.fit(sample, np.ones(len(sample)))
    sample = scaler.transform(sample)[:, scaler.varies]
    if min(sample.shape) < _JUDGING_FOLDS:
        return 0.0
    filled, half = completed(sample), sample.shape[1] // 2

    squared_error = 0.0
    for test in np.array_split(np.arange(len(sample)), _JUDGING_FOLDS):
        training = np.delete(filled, test, axis=0)
        vectors, _ = left_singular_vectors(training, min(_JUDGED_COMPONENTS, half // 3 + 1))
        given, judged = np.split(vectors.T @ training, [half], axis=1)
        scores = np.linalg.lstsq(given.T, filled[test, :half].T, rcond=_NEGLIGIBLE)[0].T
        squared_error += float(np.nansum((sample[test, half:] - scores @ judged) ** 2))
    return float(1 - squared_error / np.nansum(sample[:, half:] ** 2))


def completed(values: Floats) -> Floats:
    """Fill the missing cells of a standardised table from its low-rank structure.

    This is iterative PCA with shrunken singular values (Josse and Husson, 2012). The threshold
    falls step by step, for as long as that brings some cells that were hidden nearer the truth.
    """
    is_missing = np.isnan(values)
    if not is_missing.any():
        return values
    is_hidden = ~is_missing & (np.random.default_rng(0).random(values.shape) < _HIDDEN_SHARE)
    hidden = values[is_hidden]
    unknown = np.flatnonzero(is_missing | is_hidden)
    filled = np.ascontiguousarray(values, dtype=np.float32).copy()
    filled.flat[unknown] = 0

    threshold = float(left_singular_vectors(filled, 1)[1][0])
    least_error, best = np.inf, filled[is_missing]
    for _ in range(_MOST_THRESHOLDS):
        threshold *= _THRESHOLD_RATIO
        _refill(filled, unknown, threshold)
        error = np.sum((filled[is_hidden] - hidden) ** 2)
        if error >= least_error:
            break
        least_error, best = error, filled[is_missing]
    result = values.copy()
    result[is_missing] = best
    return result


def _refill(filled: Floats, unknown: np.ndarray, threshold: float) -> None:
    """Move the unknown cells, in place, towards the table with its singular values shrunk."""
    cells = filled.reshape(-1)
    previous = cells[unknown]
    for sweep in range(_SWEEPS_PER_THRESHOLD):
        means = filled.mean(axis=0)
        centred = filled - means
        vectors, sizes = left_singular_vectors(centred, _MOST_COMPONENTS)
        vectors, sizes = vectors[:, sizes > threshold], sizes[sizes > threshold]
        shrunk = (vectors * (1 - (threshold / sizes) ** 2)) @ (vectors.T @ centred) + means
        estimate = shrunk.reshape(-1)[unknown]
        # Nesterov's momentum about halves the number of sweeps.
        cells[unknown] = estimate + sweep / (sweep + 3) * (estimate - previous)
        previous = estimate
    cells[unknown] = previous


def left_singular_vectors(table: Floats, count: int) -> tuple[Floats, Floats]:
    """Return at most `count` left singular vectors and their singular values, largest first."""
    if min(table.shape) > _LARGEST_GRAM:
        from sklearn.utils.extmath import randomized_svd  # a prediction must not import it

        return randomized_svd(table, count, n_iter=2, random_state=0)[:2]
    is_wide = table.shape[0] <= table.shape[1]
    squares, vectors = np.linalg.eigh(table @ table.T if is_wide else table.T @ table)
    sizes = np.sqrt(np.maximum(squares[::-1][:count], 0))
    vectors = np.ascontiguousarray(vectors[:, ::-1][:, :count])
    if not is_wide:
        vectors = table @ (vectors / np.where(sizes > 0, sizes, 1))
    return vectors, sizes
