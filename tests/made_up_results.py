"""Evaluations of any size, made up without fitting."""

from dataclasses import replace

import numpy as np

from mtreg.evaluation.results import Evaluation, Importance, Scores


def evaluation_of(truth, predictions, targets, **changes):
    means = np.nanmean(truth, axis=0, keepdims=True)
    scores = Scores.of(truth, predictions, targets, train_mean=means)
    rows = np.arange(len(truth))
    evaluation = Evaluation(
        model="fca",
        inputs=["a", "b"],
        scheme="10 shuffled folds",
        n_rows=len(truth),
        scores=scores,
        fold_rrmse=scores.rrmse[None],
        fold_means=means,
        rows=rows,
        folds=np.zeros_like(rows),
        truth=truth,
        predictions=predictions,
        cpu_seconds=1.5,
        lines=rows + 2,
    )
    return replace(evaluation, **changes)


def random_evaluation(n_rows, targets, inputs=("cement", "slag", "water"), seed=0, **changes):
    """Targets of unlike units and unlike difficulty, with correlated errors."""
    rng = np.random.default_rng(seed)
    m = len(targets)
    signal = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, m))
    noise = rng.normal(size=(n_rows, m)) + rng.normal(size=(n_rows, 1)) * rng.normal(size=m)
    units, offsets = 10.0 ** rng.integers(-5, 8, m), rng.uniform(-3, 20, m)
    truth = (signal + noise * 10 ** rng.uniform(-1, 0.7, m) + offsets) * units
    rises = rng.exponential(0.3, size=(m, len(inputs))) ** 2
    importance = Importance(list(targets), list(inputs), rises)
    changes = {"inputs": list(inputs), "importance": importance} | changes
    return evaluation_of(truth, (signal + offsets) * units, list(targets), **changes)
