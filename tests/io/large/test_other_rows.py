"""The sample and the other rows hold every measured cell, once."""

from functools import reduce
from itertools import starmap

import numpy as np
import pytest

from mtreg import InputError
from mtreg.io.large import parts as sampling
from mtreg.io.large.other_rows import split
from mtreg.io.large.parts import Rows

N_ROWS, SAMPLE_ROWS, RARE_CELLS = 5_000, 500, 100


class InMemory:
    def __init__(self, rows):
        self.parts = [rows.take(part) for part in np.array_split(np.arange(len(rows.Y)), 7)]

    def map_reduce(self, function, combine, label):
        return reduce(combine, starmap(function, enumerate(self.parts)))


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_ROWS", SAMPLE_ROWS)
    monkeypatch.setattr(sampling, "_LEAST_CELLS_PER_TARGET", RARE_CELLS)


def numbered(**others):
    """X is the row's number. The targets are measured always, in 1 row of 10, and in 1 of 100."""
    number = np.arange(N_ROWS)
    Y = np.where(number[:, None] % [1, 10, 100] == 0, 1.0, np.nan)
    return Rows(number[:, None].astype(float), Y, **others)


def batches_of(other_rows, training):
    batches = other_rows.map_reduce(lambda batch: [batch], list.__add__, training)
    return [batch for batch in batches if len(batch.Y)]


def test_each_cell_that_has_weight_is_met_once():
    weights = np.arange(N_ROWS) % 3 * 2.0
    rows = numbered(weights=weights)
    sample, other_rows, n_rows, _ = split(InMemory(rows), 0)
    met = np.zeros(rows.Y.shape)
    met[sample.X[:, 0].astype(int)] += np.nan_to_num(sample.Y) * sample.weights[:, None]
    for batch in batches_of(other_rows, np.arange(len(sample.Y))):
        as_given = batch.weights * sample.weights.mean()
        met[batch.X[:, 0].astype(int)] += np.nan_to_num(batch.Y) * as_given[:, None]
    assert n_rows == N_ROWS
    np.testing.assert_allclose(met, np.nan_to_num(rows.Y) * weights[:, None])


def test_the_sample_is_even_and_serves_rare_targets():
    sample = split(InMemory(numbered()), 0).sample
    assert (~np.isnan(sample.Y)).sum(axis=0).tolist() == [SAMPLE_ROWS, RARE_CELLS, N_ROWS // 100]
    per_fifth = np.bincount(sample.X[~np.isnan(sample.Y[:, 0]), 0].astype(int) // 1000)
    assert per_fifth.min() > 70 and per_fifth.max() < 130


@pytest.mark.parametrize("kind", ["groups", "time"])
def test_rows_that_would_give_held_out_ones_away(kind):
    """They are barred from a fold's fit, and marked for a fit that tunes itself."""
    labels = np.arange(N_ROWS) // 250
    rows = numbered(**{kind: labels.astype(str) if kind == "groups" else labels})
    sample, other_rows, _, _ = split(InMemory(rows), 0)
    training = np.flatnonzero(sample.X[:, 0] < 4_000)

    in_fold = batches_of(other_rows.for_rows(training), np.arange(len(training)))
    assert 3_990 < max(batch.X.max() for batch in in_fold) < 4_000
    for batch in batches_of(other_rows, training):
        np.testing.assert_array_equal(batch.is_held_out, batch.X[:, 0] >= 4_000)


def test_a_short_table_is_its_own_sample():
    sample, other_rows, _, _ = split(InMemory(numbered().take(np.arange(SAMPLE_ROWS))), 0)
    assert other_rows is None
    np.testing.assert_array_equal(sample.X[:, 0], np.arange(SAMPLE_ROWS))


def test_a_table_without_weight_is_refused():
    with pytest.raises(InputError, match="weight above 0"):
        split(InMemory(numbered(weights=np.zeros(N_ROWS))), 0)
