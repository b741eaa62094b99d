"""Pareto fronts and the volume that they dominate. More is better in every objective."""

from collections.abc import Callable, Sequence

import moocore
import numpy as np
from scipy.special import ndtri

from mtreg.numerics.arrays import Bools, Floats, Ints

_MOST_BOXES = 500
_DIRECTIONS = 256
_IRRATIONALS = np.sqrt([2, 3, 5, 7, 11, 13])  # their multiples fill a cube more evenly than chance


def open_boxes(points: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Return the two corners of disjoint boxes that fill what the points do not dominate.

    With many objectives the boxes multiply, and only the largest are kept.
    """
    n_objectives = len(reference)
    lower, upper = reference[None], np.full((1, n_objectives), np.inf)
    points = points[(points > reference).all(axis=1)]
    if len(points) > 1:
        points = points[is_front(points)]
    # A point cuts a box into one piece per objective: beyond it there, and short of it before.
    beyond = np.eye(n_objectives, dtype=bool)[:, None]
    before = np.tri(n_objectives, k=-1, dtype=bool)[:, None]
    for point in points[np.argsort(-points[:, 0])]:
        is_cut = (lower < point).all(axis=1)
        lows = np.where(beyond, point, lower[is_cut])
        highs = np.where(before, np.minimum(upper[is_cut], point), upper[is_cut])
        is_solid = (lows < highs).all(axis=2)
        lower = np.concatenate([lower[~is_cut], lows[is_solid]])
        upper = np.concatenate([upper[~is_cut], highs[is_solid]])
        if len(lower) > _MOST_BOXES:
            far = 2 * points.max(axis=0) - reference
            largest = np.argsort((np.minimum(upper, far) - lower).prod(axis=1))[-_MOST_BOXES:]
            lower, upper = lower[largest], upper[largest]
    return lower, upper


class OpenBoxes:
    """The volume that a front leaves open between a reference point and some ceilings."""

    def __init__(self, points: Floats, reference: Floats, ceilings: Floats) -> None:
        corners = np.minimum(open_boxes(points, reference), ceilings)  # (2, boxes, objectives)
        self._edges = []
        for sides, ceiling in zip(corners.transpose(2, 0, 1), ceilings, strict=True):
            edges = np.union1d(sides, [ceiling])
            self._edges.append((edges, np.searchsorted(edges, sides)))

    def expected_overlap(self, excesses: Sequence[Callable[[Floats], Floats]]) -> Floats:
        """Return the open volume that each of some new rows is expected to dominate.

        For each objective, a function takes edges and gives the expected excess of the rows over
        them, as (edges, rows). The overlap with a box is then a product over its sides.
        """
        overlaps: Floats = np.ones(1)
        for excess_over, (edges, (low, high)) in zip(excesses, self._edges, strict=True):
            below_ceiling = excess_over(edges[:-1])
            excess = np.vstack([below_ceiling, np.zeros(below_ceiling.shape[1])])
            overlaps = overlaps * (excess[low] - excess[high])
        return overlaps.sum(axis=0)


def is_front(points: Floats) -> Bools:
    """Tell which points no other dominates. Of equal points, only the first counts."""
    return moocore.is_nondominated(points, maximise=True)


def spread_order(front: Floats, count: int) -> Ints:
    """Return up to `count` points of a front, each adding most volume to those before it.

    The volume is a mean over rays from just below the front's worst corner, of how far each ray
    stays in the dominated region. That costs the same for any number of objectives.
    """
    n_objectives = front.shape[1]
    spans = np.ptp(front, axis=0)
    scaled = (front - front.min(axis=0)) / np.where(spans > 0, spans, 1) + 0.1
    evenly = np.outer(np.arange(1, _DIRECTIONS + 1), _IRRATIONALS[:n_objectives]) % 1
    rays = ndtri((1 + evenly) / 2)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    volumes = (scaled[:, None] / rays).min(axis=2) ** n_objectives  # (points, rays)
    order: list[int] = []
    covered = np.zeros(_DIRECTIONS)
    for _ in range(min(count, len(front))):
        gains = np.maximum(volumes - covered, 0).sum(axis=1)
        gains[order] = -1
        order.append(int(gains.argmax()))
        covered = np.maximum(covered, volumes[order[-1]])
    return np.array(order, dtype=np.intp)
