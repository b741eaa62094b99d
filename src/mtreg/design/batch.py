"""Choosing a batch of rows for a task: experiments, best guesses, or some of each."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mtreg.design.acquisition import find_experiments
from mtreg.design.best_guesses import BestGuesses
from mtreg.design.posterior import WithTolerance
from mtreg.design.question import Question
from mtreg.design.search import Search, SpaceSearch, TableSearch
from mtreg.design.task import Task
from mtreg.numerics.arrays import Bools, Floats

_SEARCH_DRAWS, _FINAL_DRAWS = 16, 256  # the number of draws of the errors in setting the inputs
# If no row is usual, the domain distance may reach this multiple of the least unusual rows'.
_DOMAIN_MARGIN = 1.25


def choose_batch(
    task: Task,
    question: Question,
    *,
    candidates: Floats | None,
    guides: Floats,
    is_tried: Callable[[Floats], Bools],
    pending: Floats,
    tolerance: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Return up to `question.n` new rows, from the candidates or else from the whole space.

    A search of the space starts near `guides`. Usual rows come first. If there are too few, the
    others are the best among the unusual ones, and not merely the least unusual.
    """
    posterior = WithTolerance.around(task.posterior, task.space, tolerance, _SEARCH_DRAWS)
    task = replace(task, posterior=posterior)
    search: Search
    if candidates is None:
        size = _population_size(task.measured, question, has_tolerance=bool(tolerance.any()))
        search = SpaceSearch(task.space, guides, is_tried, rng, size)
        caution = _caution(task)
    else:
        search, caution = TableSearch(candidates[~is_tried(candidates)], question.n), 0.0

    def find(task: Task, chosen: Floats) -> Floats:
        if question.explore:
            planned = np.vstack([pending, chosen])
            more = find_experiments(task, search, planned, question.n - len(chosen), rng)
            chosen = np.vstack([chosen, more])
        if len(chosen) < question.n:  # best guesses also fill a batch with nothing left to gain
            guesses = BestGuesses(task, question.confidence, caution)
            more = guesses.find(search, np.vstack([pending, chosen]), question.n - len(chosen))
            chosen = np.vstack([chosen, more])
        return chosen

    cells = find(task, pending[:0])
    distances = task.domain_distance(cells) if len(cells) else np.empty(0)
    if (is_usual := distances <= task.farthest).all():
        return cells
    farthest = _DOMAIN_MARGIN * distances.max() if candidates is None else np.inf
    return find(replace(task, farthest=farthest), cells[is_usual])


def chances_of_passing(task: Task, cells: Floats, tolerance: Floats) -> Floats:
    """Return each row's chance of meeting the spec, given the errors in setting its inputs."""
    posterior = WithTolerance.around(task.posterior, task.space, tolerance, _FINAL_DRAWS)
    if tolerance.any():  # row by row, so that a model with many targets fits in memory
        return np.concatenate([posterior.forecast(row[None]).chance for row in cells])
    return posterior.forecast(cells).chance


def _population_size(measured: Floats, question: Question, *, has_tolerance: bool) -> int:
    """Return the rows to score in each round. A larger model scores a row more slowly."""
    share = np.clip(5 / question.n, 0.3, 0.6) if question.explore else 1
    largest = 100 if has_tolerance else 300
    return int(share * np.clip(40_000 / max(measured.shape), 80, largest))


def _caution(task: Task) -> float:
    """Return by how many model standard deviations a best guess must allow for model error.

    It grows with the free inputs per measured row, as a search then finds more of the model's
    errors.
    """
    return min(0.6 + 4 * int(np.count_nonzero(task.space.span)) / len(task.measured), 2.5)
