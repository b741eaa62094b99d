"""Proving that an outlier is an entry error. Until then, a measured value is trusted.

Distance alone cannot tell an error from a discovery. A far value is an error only if

- it is a code for a missing value, such as -999, or moving its decimal mark makes it agree with
  the rest of its row too closely for chance; and
- nothing confirms it: no repeat, no neighbour that is far in the same way, and no trend.
"""

import re
from typing import NamedTuple

import numpy as np
from scipy import stats

from mtreg.features.confirmation import (
    alike_groups,
    are_repeats,
    chance_of_equal_values,
    chance_of_gathering,
)
from mtreg.features.far_values import (
    SAMPLE_ROWS,
    Table,
    are_lognormal,
    far_values,
    on_scale,
    pilot_predictions,
    without_zeros,
)
from mtreg.features.pilot import linear_trend
from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean, spaced_rows
from mtreg.numerics.tails import FEWEST_VALUES, Bulk, FarCells, end_to_end

# Each move of the decimal mark, with its prior odds against a real extreme. Real values that are
# ten times the usual, or next to nothing, are common, so those moves need more evidence.
_FACTORS = np.array([1e-3, 1e-2, 1e-1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6])
_PRIOR_ODDS = np.array([0.3, 0.3, 0.01, 0.03, 2.0, 1.0, 0.3, 0.1, 0.1])
_PROOF = 0.8  # the posterior chance from which an error counts as proven
_PROOF_AGAIN = 0.5  # the chance that suffices if the table holds a proven error by the same factor
_SPOILED_COLUMNS = 0.05  # the prior share of columns that hold an error
_MISPREDICTED_ROWS = 0.15  # the share of rows of which the pilot model knows nothing
_ALIKE_LOGS = 0.7  # real extremes of one cause lie within this of each other, in logarithms
# A cell is clearly far if its column's tail would give fewer such cells than this.
_CLEARLY_FAR = 0.1
_PRECEDENT = 8.0  # the weight of a cell of the same column, against prior odds of 1
_SLACK = 1.3
_ROUNDS = 10
# The chance below which neighbours confirm a value. Errors by 100 that lay together by luck would
# ruin a fit, so those must lie together beyond doubt.
_CONFIRMS_TENFOLD, _CONFIRMS = 0.05, 0.002
_EQUAL_VALUES = 5  # an equal value confirms an outlier at this many times those chances
# A value is on trend if a line misses it by less than this share of its deviation.
_OFF_TREND = 0.25
# A column gets a pilot model if, judged alone, its odds of an error exceed the first of these.
_WORTH_A_PILOT, _MOST_PILOTS = 0.02, 10
_MOST_COMPARED_ROWS = 500
_MOST_RELATED_COLUMNS = 20

_NINES = re.compile(r"-9{2,}(\.9+)?|9{3,}(\.9+)?")
_TYPE_LIMITS = (-(2**15), 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1, 2**32 - 1)


class Verdicts(NamedTuple):
    """The far cells of a table, and which of them are entry errors."""

    cells: FarCells
    factors: Floats  # the power of ten by which a value is off: 0 for a code, NaN if it is no error


def judge_far_values(table: Table, is_measurement: Bools) -> Verdicts:
    """Return every far cell of a table, with the factor of those that are proven errors.

    `is_measurement` tells which columns may hold an error. The others, such as flags and dates,
    only help to judge.
    """
    code_rows, code_columns = _codes(table, is_measurement)
    table = table.without(code_rows, code_columns)
    far = far_values(table, is_measurement)
    factors: Floats = np.empty(0)
    if len(far.rows):
        factors = _DecimalMarkTest(table, far, int(is_measurement.sum())).factors()
    codes = FarCells(code_rows, code_columns, np.zeros(len(code_rows)))
    return Verdicts(end_to_end([codes, far]), np.concatenate([np.zeros(len(code_rows)), factors]))


def rows_with_company(far: FarCells, n_rows: int) -> Bools:
    """Tell for each far cell whether its row holds another far cell."""
    return _company(far, n_rows) > 1


def _codes(table: Table, is_measurement: Bools) -> tuple[Ints, Ints]:
    """Find the cells that hold a missing-value code which stands apart from its column."""
    least = np.r_[np.fmin.reduce(table.X), np.fmin.reduce(table.Y)]
    most = np.r_[np.fmax.reduce(table.X), np.fmax.reduce(table.Y)]
    found = [np.empty((2, 0), dtype=np.intp)]
    for column in np.flatnonzero(is_measurement & ((least <= -99) | (most >= 999))).tolist():
        codes = {float(end) for end in (least[column], most[column]) if _is_code(float(end))}
        if not codes:
            continue
        values = table.column(column)
        others = values[~np.isnan(values) & ~np.isin(values, list(codes))]
        for code in codes:
            rows = np.flatnonzero(values == code)
            if _stands_apart(code, others) and not _is_off_the_scale(table, column, rows):
                found.append(np.array([rows, np.full(len(rows), column)]))
    rows, columns = np.hstack(found)
    return rows, columns


def _is_code(value: float) -> bool:
    """Tell whether a number is one that loggers and people write in place of a missing value."""
    is_greatest_float = abs(value) >= 1e30 and f"{abs(value):.3g}"[:3] in ("1e+", "3.4", "9.9")
    return bool(_NINES.fullmatch(f"{value:.7g}")) or value in _TYPE_LIMITS or is_greatest_float


def _stands_apart(code: float, others: Floats) -> bool:
    if len(others) < FEWEST_VALUES // 2:
        return False
    # The quantiles leave room for other errors in the same column.
    low, high = np.quantile(others, [0.02, 0.98], method="nearest")
    gap = max(low - code, code - high)
    is_the_only_negative = code < 0 <= others.min()
    return bool(is_the_only_negative or gap > 3 * (high - low) + 0.5 * max(abs(low), abs(high)))


def _is_off_the_scale(table: Table, column: int, rows: Ints) -> bool:
    """Tell whether a target's 9999, say, is a real large value, as it occurs in one region only."""
    if column < table.n_inputs or table.column(column)[rows[0]] < 0:
        return False
    others = np.setdiff1d(spaced_rows(len(table.X), SAMPLE_ROWS), rows)
    return chance_of_gathering(table.X[rows], table.X[others]) < _CONFIRMS


class _DecimalMarkTest:
    """A test of two hypotheses for each far cell: a moved decimal mark, and a real extreme.

    All densities are per unit of a value's logarithm, which a move leaves as it is.
    """

    def __init__(self, table: Table, far: FarCells, n_columns: int) -> None:
        self._table, self._ordinary = table, table.without(far.rows, far.columns)
        self._far, self._n_columns = far, n_columns
        self._values = table.values(far.rows, far.columns)
        self._sample = spaced_rows(len(table.X), SAMPLE_ROWS)

        # The arrays below have one entry for each column that holds a far cell.
        self._columns, starts, self._place_of = np.unique(
            far.columns, return_index=True, return_inverse=True
        )
        self._cells = np.split(np.arange(len(far.rows)), starts[1:])
        self._usual = without_zeros(self._ordinary.values(self._sample[:, None], self._columns))
        self._is_logged = are_lognormal(self._usual)
        self._bulk = Bulk.of(on_scale(self._usual, self._is_logged))
        self._medians = Bulk.of(self._usual).center

    def factors(self) -> Floats:
        """Return the factor by which each far cell is proven to be off, or NaN."""
        places, company = self._place_of, _company(self._far, len(self._table.X))
        centers, scales = self._bulk.center[places], self._bulk.scale[places]
        as_error = self._density_as_error(np.arange(len(places)), centers, scales, tail=10)
        as_real = self._density_as_real()

        odds = as_error @ _PRIOR_ODDS / (as_real * company + 1e-300)
        best_odds = np.array([odds[cells].max() for cells in self._cells])
        judged = [at for at in np.argsort(-best_odds).tolist() if best_odds[at] > _WORTH_A_PILOT]
        for place in judged[:_MOST_PILOTS]:
            as_error[self._cells[place]] *= _MISPREDICTED_ROWS
            as_error[self._cells[place]] += (1 - _MISPREDICTED_ROWS) * self._density_in_row(place)

        chances = self._chances_of_error(judged, as_error, as_real, company)
        moves, chance = chances.argmax(axis=1), chances.sum(axis=1)
        is_known_move = np.isin(moves, moves[chance > _PROOF])
        is_proven = chance > np.where(is_known_move, _PROOF_AGAIN, _PROOF)
        factors = np.where(is_proven, _FACTORS[moves], np.nan)
        for place in np.unique(places[~np.isnan(factors)]).tolist():
            cells = self._cells[place]
            is_confirmed = self._are_shared(place, factors[cells])
            proven = cells[is_proven[cells]]
            is_known_elsewhere = np.isin(moves[proven], moves[is_proven & (places != place)]).any()
            together = _odds_together(self._values[proven], as_error[proven], as_real[proven])
            if is_known_elsewhere:
                together *= _PRECEDENT
            is_confirmed |= together < _PROOF / (1 - _PROOF)
            if (has_company := company[cells] > 1).any():
                is_confirmed |= has_company & self._are_on_trend(place)
            factors[cells[is_confirmed]] = np.nan
        return factors

    def _density_as_real(self) -> Floats:
        """Return each value's density as part of its column's tail, or as a real extreme.

        The prior of the latter falls in proportion to a value above the column's usual size, and
        slowly below it.
        """
        sizes = Bulk.of(np.abs(self._usual))
        ratios = np.abs(self._values) / ((sizes.center + sizes.scale)[self._place_of] + 1e-150)
        as_extreme = np.where(ratios > 1, 0.5 / ratios, 0.3 * ratios**0.2)
        # Among many columns, some tails look too heavy by chance.
        return as_extreme + self._far.expected * max(1 / _SPOILED_COLUMNS, self._n_columns)

    def _density_as_error(self, cells: Ints, centers: Floats, scales: Floats, tail: int) -> Floats:
        """Return densities as (cells, moves), if the true values follow Student's t."""
        moved = self._values[cells, None] / _FACTORS
        is_logged = self._is_logged[self._place_of[cells], None]
        scales = np.where(scales > 0, scales, np.inf)[:, None]
        deviations = (on_scale(moved, is_logged) - centers[:, None]) / scales
        slopes = np.where(is_logged, 1.0, np.abs(moved))
        return stats.t.pdf(deviations.clip(-1e6, 1e6), tail) * slopes / scales

    def _density_in_row(self, place: int) -> Floats:
        """Return a column's densities as errors, given what the rest of each row predicts."""
        cells = self._cells[place]
        rows, known = self._rows_to_learn_from(place)
        known = on_scale(known, self._is_logged[place])
        context = self._ordinary.context(self._columns[place], rows)
        predictions = pilot_predictions(_most_related(context, known), known)
        noise = max(Bulk.of(known - predictions).scale[0], 0.01 * self._bulk.scale[place])
        centers = predictions[: len(cells), 0]
        return self._density_as_error(cells, centers, np.full(len(cells), noise), tail=5)

    def _rows_to_learn_from(self, place: int) -> tuple[Ints, Floats]:
        """Return a column's far rows and then the sample, with its values (NaN if far)."""
        far_rows = self._far.rows[self._cells[place]]
        known = np.r_[np.full(len(far_rows), np.nan), self._usual[:, place]]
        return np.r_[far_rows, self._sample], known[:, None]

    def _chances_of_error(
        self, judged: list[int], as_error: Floats, as_real: Floats, company: Floats
    ) -> Floats:
        """Return the posterior chance of each move for each cell, as (cells, moves).

        The far cells of a table bear on each other. Each likely error makes the same move likelier
        in other rows, and each likely real value makes real values of its size likelier in its
        column. A few rounds settle that.
        """
        as_error = as_error * np.isin(self._place_of, judged)[:, None]
        row_of = np.unique(self._far.rows, return_inverse=True)[1]
        odds, real = np.broadcast_to(_PRIOR_ODDS, as_error.shape), as_real
        for _ in range(_ROUNDS if judged else 1):
            weights = odds * as_error
            chances = weights / (weights.sum(axis=1) + real * company + 1e-300)[:, None]
            # Squares keep a few cells that are half in doubt from vouching for each other.
            total = chances.sum(axis=1)
            errors, extremes = chances * total[:, None], (1 - total) ** 2
            in_row = np.column_stack([np.bincount(row_of, move) for move in errors.T])
            others = (errors.sum(axis=0) - in_row[row_of]) / self._n_columns
            real = as_real.copy()
            for cells in (self._cells[place] for place in judged):
                others[cells] += errors[cells].sum(axis=0) - errors[cells]
                real[cells] += _PRECEDENT * _density_of_others(self._values[cells], extremes[cells])
            odds = _PRIOR_ODDS + _PRECEDENT * np.sqrt(_PRIOR_ODDS) * others
        return chances

    def _are_shared(self, place: int, factors: Floats) -> Bools:
        """Tell which far cells of a column are confirmed by an equal value or by nearby rows."""
        column, cells, usual = self._columns[place], self._cells[place], self._usual[:, place]
        is_shared = np.zeros(len(cells), dtype=bool)
        is_ordinary = ~np.isnan(self._ordinary.values(self._sample, np.array(column)))
        ordinary = self._ordinary.context(column, self._sample)
        for group in alike_groups(self._values[cells] - self._medians[place]):
            if len(group) < 2 or np.isnan(factors[group]).all():
                continue
            factor = 10 ** np.round(np.nanmedian(np.log10(factors[group])))
            level = _CONFIRMS_TENFOLD if factor in (0.1, 10) else _CONFIRMS
            values = self._values[cells[group]]
            far = self._ordinary.context(column, self._far.rows[cells[group]])
            # Rows with similar true values lie near each other anyway, so only those are compared.
            is_similar = _are_similar(usual, values / factor)
            is_shared[group] = chance_of_gathering(far, ordinary[is_similar]) < level
            is_shared[group] |= chance_of_equal_values(values, usual) < _EQUAL_VALUES * level
            if len(group) <= _MOST_COMPARED_ROWS and len(self._sample) == len(self._table.X):
                is_shared[group] |= are_repeats(far, ordinary[is_ordinary])
        return is_shared

    def _are_on_trend(self, place: int) -> Bools:
        """Tell which of a column's far values a straight line predicts from their rows as given."""
        column, cells = self._columns[place], self._cells[place]
        rows, known = self._rows_to_learn_from(place)
        usual = self._ordinary.context(column, self._sample)
        inputs = np.vstack([self._table.context(column, rows[: len(cells)]), usual])
        inputs = np.where(np.isnan(inputs), Bulk.of(usual).center, inputs)
        weights = (np.arange(len(known)) >= len(cells)).astype(float)
        trend, values = linear_trend(inputs, known, weights)[: len(cells), 0], self._values[cells]
        return np.abs(trend - values) < _OFF_TREND * np.abs(values - self._medians[place])


def _most_related(context: Floats, values: Floats) -> Floats:
    """Return the few columns of a wide table that correlate best with a column of values."""
    if context.shape[1] <= _MOST_RELATED_COLUMNS:
        return context
    ones = np.ones(len(values))
    others, own = (np.nan_to_num(each - measured_mean(each, ones)) for each in (context, values))
    strengths = np.abs(own[:, 0] @ others) / (np.linalg.norm(others, axis=0) + 1e-300)
    return context[:, np.argsort(-strengths, kind="stable")[:_MOST_RELATED_COLUMNS]]


def _company(far: FarCells, n_rows: int) -> Floats:
    """Return the factor by which other far cells in its row raise each cell's odds of being real.

    A large city is far out in many columns, and a third of real extremes are assumed to be like
    that. Errors meet in one row only as often as rows have so many far cells at all.
    """
    counts = far.expected < _CLEARLY_FAR
    per_row = np.bincount(far.rows[counts], minlength=n_rows)
    rows_with_at_least = np.cumsum(np.bincount(per_row)[::-1])[::-1]
    others = per_row[far.rows] - counts
    return np.where(others > 0, 1 + n_rows / rows_with_at_least[others] / 3, 1.0)


def _odds_together(values: Floats, as_error: Floats, as_real: Floats) -> float:
    """Return the odds that all these values of a column are errors, against all being real.

    Cells that each agree only loosely with their rows can vouch for each other as errors. If they
    agree better with each other, they are real extremes of one cause.
    """
    if len(values) < 2:
        return np.inf
    among_others = _density_of_others(values, np.ones(len(values))) / (len(values) - 1) + as_real
    # Where a row says nothing of the column, both hypotheses fit alike. `_SLACK` keeps many cells'
    # slight misfits from adding up.
    logs = np.log(_SLACK * as_error.max(axis=1) / among_others + 1e-300)
    # One of them has to be the first of its kind, as an error or as a real extreme.
    first = np.log(_PRIOR_ODDS[as_error.argmax(axis=1)] * among_others / as_real).mean()
    return float(np.exp(min(logs.sum() + first, 100)))


def _density_of_others(values: Floats, weights: Floats) -> Floats:
    """Return the weight of the other values near each one, per unit of the logarithm."""
    # The offset keeps the two signs apart: no logarithm of a float reaches it.
    logs = np.log(np.abs(values)) + 2000 * np.sign(values)
    order = np.argsort(logs)
    sums = np.r_[0, np.cumsum(weights[order])]
    first, last = (np.searchsorted(logs[order], logs + side * _ALIKE_LOGS) for side in (-1, 1))
    return np.maximum(sums[last] - sums[first] - weights, 0) / (2 * _ALIKE_LOGS)


def _are_similar(values: Floats, others: Floats) -> Bools:
    """Tell which values lie within the range of the others, or among the tenth on either side."""
    ranked = np.sort(values[~np.isnan(values)])
    first, last = np.searchsorted(ranked, [others.min(), others.max()])
    ends = np.clip([first - 1 - len(ranked) // 10, last + len(ranked) // 10], 0, len(ranked) - 1)
    return (values >= ranked[ends[0]]) & (values <= ranked[ends[1]])
