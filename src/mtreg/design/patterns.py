"""The rules that all of a table's rows keep, which a search then keeps without being asked.

These are columns that occur only in fixed combinations, the number of ingredients in a recipe, and
totals. Each must be too regular for chance. Such a rule is dropped if `where` has a rule about the
same inputs, or if it conflicts with anything that the user states.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from mtreg.base.errors import quoted
from mtreg.design.feasibility import is_feasible
from mtreg.design.rules import Combinations, CountRule, LinearConstraint, Rule
from mtreg.design.search import is_new
from mtreg.design.space import Space
from mtreg.numerics.arrays import Bools, Floats, Ints

_LOG_CHANCE = math.log(0.002)  # a pattern must be rarer than this among independent columns
_EXCEPTIONS = 0.03  # the share of rows that may break a total or a count, as by an entry error
_TOTAL_SLACK = 0.015  # a sum may be off by this share of the total, since its parts were rounded
_CANCELLATION = 0.1  # the most that a total may vary, against a sum of independent parts
_MOST_SUMMED_COLUMNS = 200
_LEAST_ZERO_SHARE = 0.2  # an ingredient is left out of at least this share of the rows
_ROWS_PER_COMBINATION = 5


def keep_patterns(space: Space, cells: Floats, *, private: bool = False) -> Space:
    """Return the space with the rules that these rows keep added to its own.

    With `private`, combinations are kept only where they are a small part of a row, since a
    suggestion would reveal them.
    """
    cells = cells[is_new(cells, cells[:0])]  # duplicate rows are no evidence
    stated = space.rules
    for rule in _combinations(space, cells, private=private):
        space = _if_feasible(_with_combinations(space, rule), space)

    is_open = np.array([one.kind in ("number", "flag") for one in space.inputs])
    is_open &= ~space.named_in(space.combinations) & (np.isnan(cells).mean(axis=0) < 0.5)
    cells = cells[~np.isnan(cells[:, is_open]).any(axis=1)]
    if len(cells) < 2:
        return space
    is_open &= np.ptp(cells, axis=0) > 0
    is_counted = space.named_in([rule for rule in stated if isinstance(rule, CountRule)])
    for count in _counts(space, cells, is_open):
        if not is_counted[count.columns].any():
            space = _if_feasible(replace(space, rules=[*space.rules, count]), space)
        space = _if_feasible(_with_least_amounts(space, count, cells), space)
    for total in _totals(space, cells, is_open):
        if not any(_is_about(rule, total) for rule in stated):
            space = _if_feasible(replace(space, rules=[*space.rules, total]), space)
    return space


def _if_feasible(narrowed: Space | None, space: Space) -> Space:
    return narrowed if narrowed is not None and is_feasible(narrowed) else space


def _is_about(rule: Rule, total: Rule) -> bool:
    """Tell whether a rule restricts a plain sum that includes all the parts of a total."""
    if not isinstance(rule, LinearConstraint) or np.ptp(rule.coef) > 0:
        return False
    return set(total.columns) <= set(rule.columns)


def _combinations(space: Space, cells: Floats, *, private: bool) -> Iterator[Combinations]:
    """Find the inputs whose values determine those of others, as a name does its descriptors."""
    n_rows, n_columns = cells.shape
    counts = [np.unique(column, return_counts=True)[1] for column in cells.T]
    n_values = np.array([len(count) for count in counts])
    # The chance that two random rows agree in each column.
    agreement = np.array([((count / n_rows) ** 2).sum() for count in counts])
    # An input that `vary` gives a range is meant to move on its own.
    is_open = (n_values > 1) & ~(space.is_stated & ~space.is_listed) & ~np.isnan(cells).any(axis=0)
    # A numeric key needs many rows per value, or a few recipes that were each tested at several
    # ages would look like fixed combinations.
    is_common = n_rows >= _ROWS_PER_COMBINATION * n_values
    can_be_key = is_common | (space.is_category & (not private))
    for key in np.lexsort((-n_values, ~space.is_category)):
        if not (is_open[key] and can_be_key[key]):
            continue
        _, first, level = np.unique(cells[:, key], return_index=True, return_inverse=True)
        others = np.flatnonzero(is_open & (np.arange(n_columns) != key))
        for rows in (np.arange(n_rows)[-50:], np.arange(n_rows)):  # a few rows rule out most
            agrees = cells[np.ix_(rows, others)] == cells[np.ix_(first[level[rows]], others)]
            others = others[agrees.all(axis=0)]
        log_chance = (n_rows - n_values[key]) * math.log(agreement[others].min(initial=1))
        is_most_of_a_row = (n_values > 1).sum() - len(others) - 1 < 2
        if log_chance + 2 * math.log(n_columns) > _LOG_CHANCE or (private and is_most_of_a_row):
            continue
        columns = np.r_[key, others]
        is_open[columns] = False
        text = f"{quoted(space.names[c] for c in columns)} only in the table's combinations"
        yield Combinations(text, columns, None, cells[np.ix_(first, columns)])


def _with_combinations(space: Space, rule: Combinations) -> Space | None:
    is_allowed = np.ones(len(rule.allowed), dtype=bool)
    for column, values in zip(rule.columns, rule.allowed.T, strict=True):
        if space.is_listed[column]:
            is_allowed &= np.isin(values, space.choices[column])
    if not is_allowed.any():
        return None
    rule, inputs = replace(rule, allowed=rule.allowed[is_allowed]), list(space.inputs)
    for column, values in zip(rule.columns, rule.allowed.T, strict=True):
        inputs[column] = inputs[column].among(values)
    return Space(inputs, [*space.rules, rule])


def _counts(space: Space, cells: Floats, is_open: Bools) -> Iterator[CountRule]:
    """Find groups of which each row uses a fixed number, and a maximum count for the others."""
    is_used = cells != 0
    is_sparse = ((~is_used).mean(axis=0) >= _LEAST_ZERO_SHARE) & (cells.min(axis=0) == 0)
    is_flag = np.isin(cells, [0, 1]).all(axis=0)  # a count of flags is a total
    columns = np.flatnonzero(is_open & is_sparse & ~is_flag)

    def counted(group: Ints) -> str:
        return f"count({', '.join(_as_written(space.names[column]) for column in group)})"

    for group, total in _constant_sums(is_used.astype(float), columns, agreement=0.5):
        columns = np.setdiff1d(columns, group)
        yield CountRule(f"{counted(group)} = {total:g}", group, None, int(total), int(total))
    if len(columns) > 1:
        most = int(is_used[:, columns].sum(axis=1).max())
        chances = np.ones(1)  # of each count, if the ingredients were used independently
        for share in is_used[:, columns].mean(axis=0):
            chances = np.convolve(chances, [1 - share, share])
        if len(cells) * math.log(chances[: most + 1].sum()) < _LOG_CHANCE:
            yield CountRule(f"{counted(columns)} <= {most}", columns, None, 0, most)


def _with_least_amounts(space: Space, count: CountRule, cells: Floats) -> Space:
    """Return the space in which each counted ingredient is 0 or at least its least used amount."""
    inputs = list(space.inputs)
    for column in count.columns[~space.is_stated[count.columns]]:
        amounts = cells[:, column]
        inputs[column] = replace(inputs[column], least_amount=float(amounts[amounts > 0].min()))
    return replace(space, inputs=inputs)


def _totals(space: Space, cells: Floats, is_open: Bools) -> Iterator[LinearConstraint]:
    for group, total in _constant_sums(cells, np.flatnonzero(is_open), agreement=0.1):
        text = f"{' + '.join(_as_written(space.names[c]) for c in group)} = {total:.12g}"
        yield LinearConstraint(text, group, None, True, np.ones(len(group)), total)


def _constant_sums(values: Floats, columns: Ints, agreement: float) -> Iterator[tuple[Ints, float]]:
    """Find disjoint groups of columns whose sum is the same in nearly every row, and those sums.

    `agreement` is the chance that a row has a group's usual sum by accident.
    """
    while 1 < len(columns) <= _MOST_SUMMED_COLUMNS:
        for is_member in _likely_groups(values[:, columns]):
            group = columns[is_member]
            n_such_groups = math.comb(len(columns), len(group))
            log_chance = (len(values) - 1) * math.log(agreement) + math.log(n_such_groups)
            total = _total_of(values[:, group]) if len(group) > 1 else None
            if total is not None and log_chance < _LOG_CHANCE:
                yield group, total
                columns = columns[~is_member]
                break
        else:
            return


def _likely_groups(values: Floats) -> Iterator[Bools]:
    """Propose groups whose sum may be constant: by non-negative least squares, or all columns."""
    centred, stds = values - values.mean(axis=0), values.std(axis=0)
    # The weights, summing to one, under which the standardised columns cancel best.
    system = np.vstack([centred / stds / math.sqrt(len(values)), np.ones(len(stds))])
    shares = nnls(system, np.r_[np.zeros(len(values)), 1], maxiter=50 * len(stds))[0]
    weights = shares / stds
    alike = np.abs(weights / weights[shares.argmax()] - 1) < 0.3
    covariance = centred.T @ centred
    for start in (alike, np.ones(len(stds), dtype=bool)):
        is_member = start.copy()
        # Take in or leave out one column at a time, while that clearly steadies the sum.
        for _ in range(len(stds)):
            pulls = covariance @ is_member
            variance = pulls @ is_member
            changes = np.diag(covariance) + np.where(is_member, -2, 2) * pulls
            if changes.min() > -0.1 * abs(variance) or is_member.sum() < 2:
                break
            is_member[changes.argmin()] ^= True
        yield is_member


def _total_of(parts: Floats) -> float | None:
    """Return the roundest number that the rows' sums agree on, or None if they do not."""
    sums = parts.sum(axis=1)
    middle = float(np.median(sums))
    deviation = float(np.quantile(np.abs(sums - middle), 1 - _EXCEPTIONS, method="higher"))
    independent_std = math.sqrt(parts.var(axis=0).sum())
    if middle <= 0 or deviation > min(_TOTAL_SLACK * middle, 2 * _CANCELLATION * independent_std):
        return None
    roundings = (float(f"{middle:.{digits}g}") for digits in range(1, 13))
    return next(
        total for total in roundings if abs(total - middle) <= deviation / 2 + 1e-11 * middle
    )


def _as_written(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"
