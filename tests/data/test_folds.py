import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mtreg import MulanKFold
from mtreg.data.folds import shuffled_folds


def test_the_first_standard_fold_of_49_rows():
    _, test = next(MulanKFold(10).split(np.zeros((49, 1))))
    assert test.tolist() == [14, 9, 32, 10, 19]


@given(n_rows=st.integers(10, 200), n_folds=st.integers(2, 10))
def test_standard_folds_part_the_rows_and_the_first_are_longer(n_rows, n_folds):
    folds = list(MulanKFold(n_folds).split(np.zeros((n_rows, 1))))
    sizes = [n_rows // n_folds + (number < n_rows % n_folds) for number in range(n_folds)]
    assert [len(test) for _, test in folds] == sizes
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(n_rows))
    assert all(sorted([*train, *test]) == list(range(n_rows)) for train, test in folds)


@given(labels=st.lists(st.integers(0, 12), min_size=2).filter(lambda labels: len(set(labels)) > 1))
def test_shuffled_folds_keep_a_label_whole(labels):
    labels = np.array(labels)
    folds = shuffled_folds(labels, 5, np.random.default_rng(0))
    assert_array_equal(np.sort(np.concatenate([fold.test for fold in folds])), range(len(labels)))
    assert not any(set(labels[fold.train]) & set(labels[fold.test]) for fold in folds)
