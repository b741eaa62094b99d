"""Random rows for a search: anywhere in the ranges, or near given rows.

These rows may break the rules of their space. repair.py moves them onto the rules afterwards.
"""

import numpy as np

from mtreg.design.rules import LinearConstraint
from mtreg.design.space import Space
from mtreg.numerics.arrays import Bools, Floats

# The chances, for each moved row, of a change that is not a small step.
_CATEGORY_CHANGE = 0.25
_JUMP = 0.1  # one input jumps to anywhere in its range
_SWAP, _DROP = 0.25, 0.1  # one ingredient is swapped, or dropped
_LEFT_OUT = 0.3  # the chance of a zero, for an input that a rule may want left out


def scatter(space: Space, count: int, rng: np.random.Generator) -> Floats:
    """Return rows from all over the ranges. Ingredients are drawn independently of amounts."""
    # Draw up to half a step beyond each end, so that rounding favours no value.
    half_step = np.where(space.is_log, 0, space.step / 2)
    low = space.to_axes(np.where(space.least_amount > 0, space.least_amount, space.low)) - half_step
    high = space.to_axes(space.high) + half_step
    cells = space.from_axes(rng.uniform(low, high, (count, len(low))))
    for column, choices in space.choices.items():
        cells[:, column] = rng.choice(choices, count)

    if (is_optional := _are_optional(space)).any():
        cells[is_optional & (rng.random(cells.shape) < _LEFT_OUT)] = 0
    for rule in space.counts:
        # Take the larger of two draws, since there are more recipes with more ingredients.
        n_used = rng.integers(rule.fewest, max(rule.most, rule.fewest) + 1, (count, 2)).max(axis=1)
        draws = rng.random((count, len(rule.columns))) - ~space.can_be_zero[rule.columns]
        is_unused = draws.argsort(axis=1).argsort(axis=1) >= n_used[:, None]
        is_unused &= rule.applies(cells)[:, None]
        cells[:, rule.columns] = np.where(is_unused, 0, cells[:, rule.columns])
    return cells


def blend(space: Space, rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return rows between two of these. Off log axes, they keep the rows' linear relations."""
    first, second = space.to_axes(rows[rng.integers(len(rows), size=(2, count))])
    shares = rng.random((count, 1)) / 2
    return space.from_axes(np.where(space.is_category, first, first + shares * (second - first)))


def move(
    space: Space, parents: Floats, guides: Floats, scale: float, rng: np.random.Generator
) -> Floats:
    """Return a row near each parent, at about `scale` times the ranges.

    Half move along some of the inputs. The others follow the difference between two `guides`, and
    so stay in whatever thin slice of the space those lie in.
    """
    count, n_free = len(parents), int(np.count_nonzero(space.span)) or 1
    shares_moved = np.exp(rng.uniform(-np.log(n_free), 0, (count, 1)))
    along_inputs = rng.standard_normal(parents.shape) * space.axis_span
    along_inputs *= rng.random(parents.shape) <= shares_moved
    first, second = space.to_axes(guides[rng.integers(len(guides), size=(2, count))])
    along_guides = 2 * rng.standard_normal((count, 1)) * (first - second)
    shifts = np.where(rng.random((count, 1)) < 0.5, along_inputs, along_guides)
    shifts *= scale * rng.lognormal(0, 0.7, (count, 1))
    moved = space.from_axes(space.to_axes(parents) + shifts)
    moved += space.step * rng.uniform(-0.5, 0.5, parents.shape)  # a short move may round up
    moved = np.where(space.is_category, parents, moved)

    is_listed = space.is_listed & (space.span > 0)
    chances = np.where(is_listed, _CATEGORY_CHANGE / max(is_listed.sum(), 1), _JUMP / n_free)
    moved = np.where(rng.random(parents.shape) < chances, scatter(space, count, rng), moved)
    return _change_ingredients(space, moved, parents, rng)


def cross(space: Space, parents: Floats, mates: Floats, rng: np.random.Generator) -> Floats:
    """Return rows that pool what several good rows have found, as in differential evolution."""
    count, parents = len(parents), space.to_axes(parents)
    mate, first, second = space.to_axes(mates[rng.integers(len(mates), size=(3, count))])
    along_line = parents + rng.normal(0, 0.7, (count, 1)) * (parents - mate)
    along_line += rng.normal(0, 0.4, (count, 1)) * (first - second)
    mixed = np.where(rng.random(parents.shape) < 0.5, parents, mate)
    is_mixed = space.is_category | (rng.random((count, 1)) < 0.3)
    return space.from_axes(np.where(is_mixed, mixed, along_line))


def _are_optional(space: Space) -> Bools:
    """Tell which inputs are not counted, but may have a reason to be exactly zero.

    These are inputs in a condition, as in "a >= 5 if a > 0", or in a rule that is not linear.
    """
    is_optional = space.least_amount > 0
    for rule in space.rules:
        if rule.condition is not None:
            is_optional[list(rule.condition.columns())] = True
        if not isinstance(rule, LinearConstraint):
            is_optional[rule.columns] = True
    return is_optional & space.can_be_zero & ~space.is_listed & ~space.named_in(space.counts)


def _change_ingredients(
    space: Space, cells: Floats, parents: Floats, rng: np.random.Generator
) -> Floats:
    """In some rows, leave out one of the parent's ingredients, or put another in its place."""
    for rule in space.counts:
        draws = rng.random(len(cells))
        rows = np.flatnonzero(draws < _SWAP + _DROP)
        is_used = parents[np.ix_(rows, rule.columns)] != 0
        order = (is_used + rng.random(is_used.shape)).argsort(axis=1)
        entering, leaving = rule.columns[order[:, 0]], rule.columns[order[:, -1]]
        shares = cells[rows, leaving] / np.where(space.high == 0, 1, space.high)[leaving]
        cells[rows, entering] = np.where(draws[rows] < _SWAP, shares * space.high[entering], 0)
        cells[rows, leaving] = 0
    return cells
