"""The two searches for rows: through a table of candidates, and through a whole space."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from mtreg.base.progress import track
from mtreg.design import sampling
from mtreg.design.feasibility import feasible_rows
from mtreg.design.repair import repair
from mtreg.design.space import Space
from mtreg.numerics.arrays import Bools, Floats, Ints, row_blocks

# A `Score` maps rows to (rows, scores). A `Select` takes rows, their scores and a count, and
# returns the positions of the best rows.
Score = Callable[[Floats], Floats]
Select = Callable[[Floats, Floats, int], Ints]

_PARENTS = 24
_FIRST_SCALE, _LAST_SCALE = 0.2, 0.01
_FIRST_ROUNDS, _LATER_ROUNDS = 16, 5  # a later run starts from the best rows of the one before
_FEWEST_STARTS = 16
_BLOCK_ROWS = 300  # exploring holds a covariance for each row, target and tried row
_SHORTLIST_PER_RUN = 100


class Search(Protocol):
    def run(self, score: Score, select: Select, excluded: Floats) -> tuple[Floats, Floats]:
        """Return distinct new rows and their scores, among them the best that can be found."""


class TableSearch:
    """A search that scores every candidate. Later runs keep to those that the first found best."""

    def __init__(self, cells: Floats, n_runs: int) -> None:
        self._cells = self._shortlist = cells[is_new(cells, cells[:0])]
        self._shortlist_size = _SHORTLIST_PER_RUN * (n_runs + 2)
        self._select: Select | None = None

    def run(self, score: Score, select: Select, excluded: Floats) -> tuple[Floats, Floats]:
        # A run that selects in another way needs all the candidates again.
        cells = self._shortlist if select is self._select else self._cells
        cells = cells[is_new(cells, excluded)]
        scores = _in_blocks(score, cells)
        if len(cells) > self._shortlist_size and scores.shape[1] == 1:
            self._shortlist = cells[select(cells, scores, self._shortlist_size)]
            self._select = select
        return cells, scores


class SpaceSearch:
    """A search that scatters rows over a space, then tries rows near the best in smaller steps."""

    def __init__(
        self,
        space: Space,
        guides: Floats,  # rows near which good ones may lie, such as the measured rows
        is_tried: Callable[[Floats], Bools],
        rng: np.random.Generator,
        population_size: int,  # the rows to score in each round
    ) -> None:
        self._space, self._is_tried, self._rng = space, is_tried, rng
        self._population_size = population_size
        self._guides = np.where(np.isnan(guides), sampling.scatter(space, len(guides), rng), guides)
        self._leads = self._guides[:0]  # good rows of the last run
        self._spare_starts: Floats | None = None

    def run(self, score: Score, select: Select, excluded: Floats) -> tuple[Floats, Floats]:
        cells = self._fresh(self._starts(), excluded)
        scores = _in_blocks(score, cells)
        n_rounds = _LATER_ROUNDS if len(self._leads) else _FIRST_ROUNDS
        scales = np.geomspace(_FIRST_SCALE, _LAST_SCALE, n_rounds if len(cells) else 0)
        for scale in track(scales, "Rounds of the search", len(scales)):
            best = cells[select(cells, scores, _PARENTS)]
            children = self._fresh(self._children(best, scale), np.vstack([excluded, cells]))
            if len(children):
                cells, scores = np.vstack([cells, children]), np.vstack([scores, score(children)])
        if len(cells):
            self._leads = cells[select(cells, scores, _PARENTS)]
        return cells, scores

    def _starts(self) -> Floats:
        space, rng, count = self._space, self._rng, self._population_size
        near = self._guides[rng.integers(len(self._guides), size=count)]
        proposed = [
            sampling.scatter(space, count, rng),
            sampling.blend(space, self._guides, count, rng),
            sampling.move(space, near, self._guides, _FIRST_SCALE / 2, rng),
        ]
        starts = np.vstack([self._leads, repair(space, np.vstack(proposed), rng)])
        if len(starts) < _FEWEST_STARTS:
            if self._spare_starts is None:
                self._spare_starts = feasible_rows(space, count, np.random.default_rng(0))
            starts = np.vstack([starts, self._spare_starts])
        return starts

    def _children(self, best: Floats, scale: float) -> Floats:
        space, rng, half = self._space, self._rng, self._population_size // 2
        # The better a row, the more children it has.
        parents = best[(len(best) * rng.random(2 * half) ** 2).astype(int)]
        proposed = [
            sampling.move(space, parents[:half], self._guides, scale, rng),
            sampling.cross(space, parents[half:], best, rng),
        ]
        return repair(space, np.vstack(proposed), rng)

    def _fresh(self, cells: Floats, excluded: Floats) -> Floats:
        return cells[is_new(cells, excluded) & ~self._is_tried(cells)]


def is_among(cells: Floats, others: Floats) -> Bools:
    """Tell which rows occur among `others`."""
    return np.isin(row_keys(cells), row_keys(others))


def row_keys(cells: Floats) -> np.ndarray:
    """Return one value for each row, which is equal for equal rows, also where cells are empty."""
    rows = np.ascontiguousarray(np.nan_to_num(cells, nan=np.inf) + 0.0)  # adding 0 turns −0 into 0
    return rows.view(f"V{rows.itemsize * rows.shape[1]}")[:, 0]


def is_new(cells: Floats, others: Floats) -> Bools:
    """Tell which rows are neither among `others` nor a repeat of an earlier row."""
    is_first = np.zeros(len(others) + len(cells), dtype=bool)
    is_first[np.unique(row_keys(np.vstack([others, cells])), return_index=True)[1]] = True
    return is_first[len(others) :]


def _in_blocks(score: Score, cells: Floats) -> Floats:
    blocks = list(row_blocks(len(cells), _BLOCK_ROWS))
    scores = [score(cells[block]) for block in track(blocks, "Blocks scored", len(blocks))]
    return np.vstack(scores) if scores else np.empty((0, 1))
