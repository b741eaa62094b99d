"""The rows that a search may weigh: those of a table, or ever finer ones in a space."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from mtreg.base.errors import InputError
from mtreg.design import sampling
from mtreg.design.feasibility import solved_rows
from mtreg.design.space import Space
from mtreg.numerics.arrays import Bools, Floats, Ints, row_blocks

# From rows to their scores, as (rows, scores); and from rows, scores and a count to the best rows.
Score = Callable[[Floats], Floats]
Select = Callable[[Floats, Floats, int], Ints]

_PARENTS = 24
_FIRST_SCALE, _LAST_SCALE = 0.2, 0.01
_FIRST_ROUNDS, _LATER_ROUNDS = 16, 5  # a later run starts from the best rows of the one before
_SOLVED_ROWS = 16
_BLOCK_ROWS = 300  # exploring holds a covariance for each row, target and tried row
_SHORTLIST = 1000


class Search(Protocol):
    def run(self, score: Score, select: Select, excluded: Floats) -> tuple[Floats, Floats]:
        """Distinct new rows and their scores, with the best that can be found among them."""


class TableSearch:
    """Scores every candidate. Later runs keep to those that the first found best."""

    def __init__(self, cells: Floats) -> None:
        self._cells = cells

    def run(self, score: Score, select: Select, excluded: Floats) -> tuple[Floats, Floats]:
        cells = self._cells[is_new(self._cells, excluded)]
        scores = _in_blocks(score, cells)
        if len(cells) > _SHORTLIST and scores.shape[1] == 1:
            self._cells = cells[select(cells, scores, _SHORTLIST)]
        return cells, scores


class SpaceSearch:
    """Scatters rows over a space, then tries rows near the best, in shrinking steps."""

    def __init__(
        self,
        space: Space,
        tried: Floats,
        is_tried: Callable[[Floats], Bools],
        rng: np.random.Generator,
        brood: int,  # the rows to score in each round
    ) -> None:
        self._space, self._is_tried, self._rng = space, is_tried, rng
        self._brood = brood
        self._tried = np.where(np.isnan(tried), sampling.scatter(space, len(tried), rng), tried)
        self._leads = self._tried[:0]  # good rows of the last run
        self._solved: Floats | None = None

    def run(self, score: Score, select: Select, excluded: Floats) -> tuple[Floats, Floats]:
        cells = self._fresh(self._starts(), excluded)
        scores = _in_blocks(score, cells)
        n_rounds = _LATER_ROUNDS if len(self._leads) else _FIRST_ROUNDS
        for scale in np.geomspace(_FIRST_SCALE, _LAST_SCALE, n_rounds) if len(cells) else []:
            best = cells[select(cells, scores, _PARENTS)]
            children = self._fresh(self._children(best, scale), np.vstack([excluded, cells]))
            if len(children):
                cells, scores = np.vstack([cells, children]), np.vstack([scores, score(children)])
        if len(cells):
            self._leads = cells[select(cells, scores, _PARENTS)]
        return cells, scores

    def _starts(self) -> Floats:
        space, rng, count = self._space, self._rng, self._brood
        near = self._tried[rng.integers(len(self._tried), size=count)]
        proposed = [
            sampling.scatter(space, count, rng),
            sampling.blend(space, self._tried, count, rng),
            sampling.move(space, near, self._tried, _FIRST_SCALE / 2, rng),
        ]
        starts = np.vstack([self._leads, sampling.repair(space, np.vstack(proposed), rng)])
        if len(starts) < _SOLVED_ROWS:
            if self._solved is None:
                self._solved = solved_rows(space, _SOLVED_ROWS, rng)
            starts = np.vstack([starts, self._solved])
        if not len(starts):
            raise InputError(
                "No row was found that meets the constraints to nine digits. Turn an equality "
                "into a narrow range, or free an input from whole numbers."
            )
        return starts

    def _children(self, best: Floats, scale: float) -> Floats:
        space, rng, half = self._space, self._rng, self._brood // 2
        # The better a row, the more children it has.
        parents = best[(len(best) * rng.random(2 * half) ** 2).astype(int)]
        proposed = [
            sampling.move(space, parents[:half], self._tried, scale, rng),
            sampling.cross(space, parents[half:], best, rng),
        ]
        return sampling.repair(space, np.vstack(proposed), rng)

    def _fresh(self, cells: Floats, excluded: Floats) -> Floats:
        return cells[is_new(cells, excluded) & ~self._is_tried(cells)]


def is_new(cells: Floats, others: Floats) -> Bools:
    """Which rows are neither among `others` nor a repeat of an earlier row."""
    rows = np.nan_to_num(np.vstack([others, cells]), nan=np.inf) + 0.0
    keys = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}")
    first = np.unique(keys, return_index=True)[1]
    return np.isin(np.arange(len(others), len(rows)), first)


def _in_blocks(score: Score, cells: Floats) -> Floats:
    blocks = [score(cells[block]) for block in row_blocks(len(cells), _BLOCK_ROWS)]
    return np.vstack(blocks) if blocks else np.empty((0, 1))
