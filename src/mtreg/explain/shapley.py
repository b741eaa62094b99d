"""Interventional Shapley values of any function of a row, exact or from sampled orders.

The value of a set of columns is the mean output for rows that take those columns from the
explained row, and the others from a background row. A column's Shapley value is what it adds to
that value, on average over the orders in which the columns can join.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtreg.base.progress import track
from mtreg.numerics.arrays import Floats, Ints, row_blocks

_BLOCK_CELLS = 2**20
_PILOT_ROWS = 256


@dataclass(frozen=True)
class Game:
    function: Callable[[Floats], Floats]  # from (rows, columns) to (rows, outputs)
    background: Floats  # (rows, columns)

    @cached_property
    def background_outputs(self) -> Floats:
        return self.function(self.background)

    @property
    def n_outputs(self) -> int:
        return self.background_outputs.shape[1]

    @property
    def block_rows(self) -> int:
        """How many rows to give the function at a time."""
        return max(_BLOCK_CELLS // (self.background.shape[1] + self.n_outputs), 1)


def exact_values(game: Game, own: Floats) -> Floats:
    """Return exact Shapley values as (columns, outputs), from every set of columns."""
    n_rows, n_columns = game.background.shape
    # The share of the orders in which a column finds a given set of this size before it.
    shares = np.array([1 / math.comb(n_columns - 1, size) for size in range(n_columns)] + [0])
    values = np.zeros((n_columns, game.n_outputs))
    blocks = list(row_blocks(2**n_columns, max(game.block_rows // n_rows, 1)))
    for sets in track(blocks, "Sets of columns", len(blocks)):
        is_taken = np.arange(sets.start, sets.stop)[:, None] >> np.arange(n_columns) & 1
        mixed = np.where(is_taken[:, None], own, game.background).reshape(-1, n_columns)
        set_values = game.function(mixed).reshape(len(is_taken), n_rows, -1).mean(axis=1)
        sizes = is_taken.sum(axis=1, keepdims=True)
        values += np.where(is_taken, shares[sizes - 1], -shares[sizes]).T @ set_values
    return values / n_columns


def sampled_values(
    game: Game, own: Floats, watched: Floats, most_rounds: int, rng: np.random.Generator
) -> Floats:
    """Return Shapley values as (columns, outputs), from rounds of random orders.

    A round takes one order for each background row. Two rounds on some pilot rows show how much a
    round varies. Then as many rounds follow as bring every standard error below 1, after it is
    multiplied by `watched`: a factor for each output, or a matrix with a row for each.
    """
    n_rows = len(game.background)
    pilot, others = np.split(rng.permutation(n_rows), [_PILOT_ROWS])
    if most_rounds == 1:
        return _sum_of_rounds(game, own, np.arange(n_rows), 1, rng) / n_rows

    first, second = (_contributions(game, own, pilot, rng) for _ in range(2))
    differences = (first - second) @ watched if watched.ndim == 2 else (first - second) * watched
    variance_of_a_round = np.mean(differences**2, axis=0).max() / (2 * n_rows)
    n_rounds = int(np.clip(np.ceil(np.nan_to_num(variance_of_a_round)), 1, most_rounds))

    further = max(n_rounds - 2, 0)
    of_pilot = (first + second).sum(axis=0) + _sum_of_rounds(game, own, pilot, further, rng)
    of_others = _sum_of_rounds(game, own, others, n_rounds, rng)
    return (of_pilot / (2 + further) + of_others / n_rounds) / n_rows


def _sum_of_rounds(
    game: Game, own: Floats, rows: Ints, n_rounds: int, rng: np.random.Generator
) -> Floats:
    """Sum the contributions over these background rows, each taken `n_rounds` times."""
    starts = np.tile(rows, n_rounds)
    blocks = list(row_blocks(len(starts), max(game.block_rows // len(own), 1)))
    total = np.zeros((len(own), game.n_outputs))
    for block in track(blocks, "Orders of the columns", len(blocks)):
        total += _contributions(game, own, starts[block], rng).sum(axis=0)
    return total


def _contributions(game: Game, own: Floats, rows: Ints, rng: np.random.Generator) -> Floats:
    """Return (rows, columns, outputs), from one random order for each of these background rows.

    An order is walked forward and backward, which is exact where columns interact only in pairs.
    """
    turns = rng.permuted(np.tile(np.arange(len(own)), (len(rows), 1)), axis=1)
    return (_walk(game, own, rows, turns) + _walk(game, own, rows, len(own) - 1 - turns)) / 2


def _walk(game: Game, own: Floats, rows: Ints, turns: Ints) -> Floats:
    """Return what each column adds when, in its turn, it takes the explained row's value."""
    n_columns = len(own)
    outputs = np.empty((len(rows), n_columns + 1, game.n_outputs))
    outputs[:, 0], outputs[:, -1] = game.background_outputs[rows], game.function(own[None])
    for block in row_blocks(len(rows) * (n_columns - 1), game.block_rows):
        walks, stops = np.divmod(np.arange(block.start, block.stop), n_columns - 1)
        has_joined = turns[walks] <= stops[:, None]
        mixed = np.where(has_joined, own, game.background[rows[walks]])
        outputs[walks, stops + 1] = game.function(mixed)
    return np.take_along_axis(np.diff(outputs, axis=1), turns[:, :, None], axis=1)
