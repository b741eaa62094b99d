"""Random rows inside a space: anywhere in it, or near given rows.

A row is proposed freely, and then moved onto the constraints. So the cost does not depend on how
little of the ranges the constraints leave, nor on the number of combinations of categories.
"""

import numpy as np

from mtreg.design.space import Space
from mtreg.numerics.arrays import Bools, Floats, row_blocks

_MOST_CORRECTIONS = 12
_BLOCK_CELLS = 2**21
_CATEGORY_CHANGES = 0.25  # per moved row
_JUMPS = 0.1  # likewise, of one input to anywhere in its range


def scatter(space: Space, count: int, rng: np.random.Generator) -> Floats:
    """Rows from all over the ranges. They may break the constraints."""
    half_step = space.is_whole / 2  # so that rounding favours no whole number
    cells = rng.uniform(space.low - half_step, space.high + half_step, (count, len(space.low)))
    for column, choices in space.choices.items():
        cells[:, column] = rng.choice(choices, count)
    return cells


def blend(space: Space, rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Rows between two of these, which keep any linear relation that they all keep."""
    first, second = rows[rng.integers(len(rows), size=(2, count))]
    shares = rng.random((count, 1)) / 2
    return np.where(space.is_category, first, first + shares * (second - first))


def move(
    space: Space, parents: Floats, guides: Floats, scale: float, rng: np.random.Generator
) -> Floats:
    """A row near each parent, at about `scale` times the ranges.

    Half move along some of the inputs. The others follow the difference between two `guides`, and
    so stay in whatever thin slice of the space those lie in.
    """
    count, n_free = len(parents), int(np.count_nonzero(space.span)) or 1
    shares_moved = np.exp(rng.uniform(-np.log(n_free), 0, (count, 1)))
    along_inputs = rng.standard_normal(parents.shape) * space.span
    along_inputs *= rng.random(parents.shape) <= shares_moved
    first, second = guides[rng.integers(len(guides), size=(2, count))]
    along_guides = 2 * rng.standard_normal((count, 1)) * (first - second)
    steps = np.where(rng.random((count, 1)) < 0.5, along_inputs, along_guides)
    steps *= scale * rng.lognormal(0, 0.7, (count, 1))
    steps += space.is_whole * rng.uniform(-0.5, 0.5, parents.shape)  # a short step may round up
    moved = np.where(space.is_category, parents, parents + steps)

    is_listed = space.is_discrete & (space.span > 0) & (space.is_category | ~space.is_whole)
    chances = np.where(is_listed, _CATEGORY_CHANGES / max(is_listed.sum(), 1), _JUMPS / n_free)
    return np.where(rng.random(parents.shape) < chances, scatter(space, count, rng), moved)


def cross(space: Space, parents: Floats, mates: Floats, rng: np.random.Generator) -> Floats:
    """Rows that pool what several good rows have found, as in differential evolution."""
    count = len(parents)
    mate, first, second = mates[rng.integers(len(mates), size=(3, count))]
    along_line = parents + rng.normal(0, 0.7, (count, 1)) * (parents - mate)
    along_line += rng.normal(0, 0.4, (count, 1)) * (first - second)
    mixed = np.where(rng.random(parents.shape) < 0.5, parents, mate)
    return np.where(space.is_category | (rng.random((count, 1)) < 0.3), mixed, along_line)


def repair(space: Space, cells: Floats, rng: np.random.Generator) -> Floats:
    """Each row moved to a nearby one that lies in the space. One that finds none is dropped."""
    cells = space.snap(cells)
    broken = np.flatnonzero(space.broken(cells).any(axis=1))
    for block in row_blocks(len(broken), max(1, _BLOCK_CELLS // max(space.matrix.size, 1))):
        cells[broken[block]] = _meet_constraints(space, cells[broken[block]], rng)
    return cells[space.contains(cells)]


def project(space: Space, cells: Floats, is_free: Bools) -> Floats:
    """Meet the constraints by the least change of the free inputs, which may leave their steps.

    A broken constraint is held as an equality from then on, and an input that reaches the end of
    its range stays there.
    """
    cells = cells.copy()
    scaled = space.matrix * space.span
    norms = np.linalg.norm(scaled, axis=1)
    norms[norms == 0] = 1
    free = np.tile(is_free, (len(cells), 1))
    held = np.tile(space.is_equality, (len(cells), 1))
    for _ in range(_MOST_CORRECTIONS):
        broken = space.broken(cells)
        rows = np.flatnonzero(broken.any(axis=1) & free.any(axis=1))
        if not len(rows):
            break
        held |= broken
        # (rows, constraints, inputs)
        system = scaled / norms[:, None] * held[rows, :, None] * free[rows, None, :]
        gram = system @ system.transpose(0, 2, 1) + 1e-12 * np.eye(len(norms))
        pulls = np.linalg.solve(gram, (space.excess(cells[rows]) / norms * held[rows])[:, :, None])
        corrected = cells[rows] - (pulls * system).sum(axis=1) * space.span
        free[rows] &= (space.low <= corrected) & (corrected <= space.high)
        cells[rows] = np.clip(corrected, space.low, space.high)
    return cells


def _meet_constraints(space: Space, cells: Floats, rng: np.random.Generator) -> Floats:
    is_free = space.matrix.any(axis=0) & (space.span > 0)
    cells = project(space, cells, is_free)
    cells = _round_in_turn(space, cells, is_free & space.is_discrete, is_free, rng)
    is_free &= ~space.is_discrete
    tidy = _round_in_turn(space, cells, is_free, is_free, rng)
    return np.where(space.broken(tidy).any(axis=1, keepdims=True), cells, tidy)


def _round_in_turn(
    space: Space, cells: Floats, to_round: Bools, is_free: Bools, rng: np.random.Generator
) -> Floats:
    """Round a few inputs at a time, and let those that are still free make up for it."""
    cells, is_free = cells.copy(), is_free.copy()
    waiting = rng.permutation(np.flatnonzero(to_round))
    waiting = waiting[np.argsort(~np.isin(waiting, list(space.choices)), kind="stable")]
    while len(waiting):
        columns, waiting = np.split(waiting, [max(1, len(waiting) // 5)])
        # Round away from an inequality that rounding toward it would break.
        is_tight = (
            space.excess(cells) > -np.abs(space.matrix[:, columns]) @ space.steps[columns] / 2
        )
        pressure = np.sign((is_tight & ~space.is_equality) @ space.matrix)
        cells[:, columns] = space.snap(cells - 0.499 * pressure * space.steps)[:, columns]
        is_free[columns] = False
        cells = project(space, cells, is_free)
    return cells
