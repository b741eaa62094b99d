"""Moving freely proposed rows onto the rules of their space.

The combinations are settled first, then which ingredients a row has, and then their amounts. So
the cost does not depend on how little of the ranges the rules leave.
"""

import numpy as np

from mtreg.design.space import Space
from mtreg.numerics.arrays import Bools, Floats, row_blocks

_MOST_CORRECTIONS = 12
_BLOCK_CELLS = 2**21


def repair(space: Space, cells: Floats, rng: np.random.Generator) -> Floats:
    """Move each row to a nearby one that lies in the space, or drop it if none is found."""
    cells = space.snap(cells)
    for rule in space.combinations:
        cells[:, rule.columns] = rule.nearest(cells)
    bounds = _bounds_of_ingredients(space, cells, rng)
    cells = np.clip(cells, *bounds)

    broken = np.flatnonzero(_broken(space, cells).any(axis=1))
    size = max(len(space.constraints), 1) * len(space.inputs)
    for block in row_blocks(len(broken), max(1, _BLOCK_CELLS // size)):
        rows = broken[block]
        cells[rows] = _meet_constraints(space, cells[rows], bounds[:, rows], rng)
    return cells[space.contains(cells)]


def project(space: Space, cells: Floats, bounds: Floats) -> Floats:
    """Meet the constraints by the least change, within `bounds` (2, rows, inputs).

    These are Gauss-Newton steps, so one is enough for linear constraints. A broken constraint is
    held as an equality from then on, and an input that reaches a bound stays there. Inputs may
    leave their steps.
    """
    cells, (low, high) = cells.copy(), bounds
    is_free = low < high
    is_held = np.tile([rule.is_equality for rule in space.constraints], (len(cells), 1))
    rows = np.arange(len(cells))
    for _ in range(_MOST_CORRECTIONS):
        is_broken = _broken(space, cells[rows])
        is_open = is_broken.any(axis=1) & is_free[rows].any(axis=1)
        rows = rows[is_open]
        if not len(rows):
            break
        is_held[rows] |= is_broken[is_open]
        scales = space.scales(cells[rows])
        excess, slopes = _linearised(space, cells[rows])
        system = slopes * (scales * is_free[rows])[:, None] * is_held[rows, :, None]
        norms = np.linalg.norm(system, axis=2)
        norms[norms == 0] = np.inf
        system /= norms[:, :, None]
        gram = system @ system.transpose(0, 2, 1) + 1e-12 * np.eye(norms.shape[1])
        multipliers = np.linalg.solve(gram, (excess / norms)[:, :, None])
        change = (multipliers * system).sum(axis=1) * scales
        corrected = cells[rows] - change
        is_free[rows] &= (low[rows] <= corrected) & (corrected <= high[rows])
        cells[rows] = np.clip(corrected, low[rows], high[rows])
        # Where the constraints contradict each other, or nothing can move them, a row is given up.
        missed = excess - (slopes @ change[:, :, None])[:, :, 0]
        largest = np.abs(excess / norms).max(axis=1, keepdims=True)
        is_stuck = (np.abs(missed / norms) > largest / 10) | (is_broken[is_open] & np.isinf(norms))
        rows = rows[~is_stuck.any(axis=1)]
    return cells


def _bounds_of_ingredients(space: Space, cells: Floats, rng: np.random.Generator) -> Floats:
    """Choose each row's ingredients, and return the bounds that follow, as (2, rows, inputs)."""
    low, high = np.tile(space.low, (len(cells), 1)), np.tile(space.high, (len(cells), 1))
    is_ingredient = space.named_in(space.counts) | (space.least_amount > 0)
    if not is_ingredient.any():
        return np.array([low, high])

    is_used = np.abs(cells) > space.least_amount / 2
    # With too many ingredients the largest shares stay, and with too few the rest are drawn at
    # random.
    merit = np.abs(cells) / np.where(space.span > 0, space.span, 1) + 1e-9 * rng.random(cells.shape)
    merit[:, ~space.can_be_zero] = np.inf
    merit[:, space.can_be_zero & (space.span == 0)] = -np.inf
    for rule in space.counts:
        used = is_used[:, rule.columns]
        n_used = used.sum(axis=1, keepdims=True).clip(rule.fewest, rule.most)
        ranks = np.lexsort((-merit[:, rule.columns], ~used)).argsort(axis=1)
        is_used[:, rule.columns] = np.where(rule.applies(cells)[:, None], ranks < n_used, used)

    is_unused = is_ingredient & ~is_used & space.can_be_zero
    low = np.where(is_ingredient & is_used, least_amounts(space), low)
    return np.where(is_unused, 0.0, [low, high])


def least_amounts(space: Space) -> Floats:
    """Return the lowest value of each input in a row that uses it.

    That is above zero if a rule asks for at least some ingredients, or if the input has a least
    amount of its own.
    """
    smallest = np.minimum(space.resolution(space.low), space.high)
    for column, choices in space.choices.items():
        smallest[column] = choices[choices > 0].min(initial=choices[-1])
    is_needed = space.named_in([rule for rule in space.counts if rule.fewest]) & (space.low == 0)
    least = np.where(is_needed, smallest, space.low)
    return np.where(space.least_amount > 0, space.least_amount, least)


def _meet_constraints(
    space: Space, cells: Floats, bounds: Floats, rng: np.random.Generator
) -> Floats:
    is_free = space.named_in(space.constraints) & (space.span > 0)
    is_free &= ~space.is_category & ~space.named_in(space.combinations)
    bounds = np.where(is_free, bounds, cells)
    cells = project(space, cells, bounds)
    cells = _round_in_turn(space, cells, is_free & space.is_discrete, bounds, rng)
    bounds = np.where(space.is_discrete, cells, bounds)
    tidy = _round_in_turn(space, cells, is_free & ~space.is_discrete, bounds, rng)
    return np.where(_broken(space, tidy).any(axis=1, keepdims=True), cells, tidy)


def _round_in_turn(
    space: Space, cells: Floats, to_round: Bools, bounds: Floats, rng: np.random.Generator
) -> Floats:
    """Round a few inputs at a time, and let those that are still free make up for it."""
    cells, bounds = cells.copy(), bounds.copy()
    is_inequality = np.array([not rule.is_equality for rule in space.constraints])
    waiting = rng.permutation(np.flatnonzero(to_round))
    # The coarsest go first, so that finer ones are left to make up for them.
    coarseness = np.where(space.is_listed, np.inf, space.step)
    waiting = waiting[np.argsort(-coarseness[waiting], kind="stable")]
    while len(waiting):
        # A row that still breaks a constraint is given up, and stays as it is.
        is_given_up = _broken(space, cells).any(axis=1, keepdims=True)
        bounds = np.where(is_given_up, cells, bounds)
        columns, waiting = np.split(waiting, [max(1, len(waiting) // 5)])
        # Round away from an inequality that rounding toward it would break.
        steps = np.broadcast_to(space.resolution(cells), cells.shape)
        excess, slopes = _linearised(space, cells)
        reach = (np.abs(slopes[:, :, columns]) * steps[:, None, columns]).sum(axis=2) / 2
        is_tight = (excess > -reach) & is_inequality
        pressure = np.sign((is_tight[:, :, None] * slopes).sum(axis=1))
        rounded = np.clip(space.snap(cells - 0.499 * pressure * steps), *bounds)
        cells[:, columns] = bounds[:, :, columns] = rounded[:, columns]
        cells = project(space, cells, bounds)
    return cells


def _broken(space: Space, cells: Floats) -> Bools:
    """Tell for each row and constraint whether it is broken."""
    is_broken = np.zeros((len(cells), len(space.constraints)), dtype=bool)
    for place, rule in enumerate(space.constraints):
        is_broken[:, place] = rule.is_broken(cells)
    return is_broken


def _linearised(space: Space, cells: Floats) -> tuple[Floats, Floats]:
    """Return the excess (rows, constraints) and its slopes (rows, constraints, inputs).

    Both are zero where a constraint does not apply.
    """
    excess = np.zeros((len(cells), len(space.constraints)))
    slopes = np.zeros((*excess.shape, len(space.inputs)))
    scales = space.scales(cells)
    for place, rule in enumerate(space.constraints):
        applies = rule.applies(cells)
        own = rule.excess(cells)
        excess[:, place] = np.where(applies & np.isfinite(own), own, 0)
        slopes[:, place, rule.columns] = applies[:, None] * rule.gradient(cells, scales)
    return excess, slopes
