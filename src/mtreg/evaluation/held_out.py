"""Held-out errors, for which every row is predicted by a model that never saw it."""

from collections.abc import Sequence
from dataclasses import replace
from time import process_time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mtreg import metrics
from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding, first_of_each, warn_of
from mtreg.base.params import draw_seed
from mtreg.data.dataset import Dataset
from mtreg.data.diagnostics import targets_among_inputs
from mtreg.data.folds import Fold
from mtreg.data.levels import declared_levels
from mtreg.data.splits import Plan
from mtreg.evaluation.leaks import leak_findings
from mtreg.evaluation.results import Evaluation, Scores
from mtreg.evaluation.series import series_findings
from mtreg.features.outliers import agreed_on
from mtreg.io import frames
from mtreg.model.catalog import METHODS
from mtreg.model.cross_fitting import FoldFit, fit_folds
from mtreg.model.held_out import HeldOut
from mtreg.model.regressor import TableRegressor
from mtreg.numerics.arrays import Floats, Ints
from mtreg.targets.field import is_field


def evaluate(
    model: Any,
    X: Any,
    Y: Any,
    *,
    cv: Any = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Return held-out predictions of any regressor, with their folds and their scores.

    Parameters
    ----------
    model : regressor
        Cloned for each fold, and left as it is.
    cv : None, int, splitter or pairs of training and test rows
        None is 10 folds up to 1,000 rows, 5 up to 20,000, then one held-out fifth.
    groups : one label per row, optional
        Rows of a group stay together, also where the model holds rows out to tune itself.
    time : one number or date per row, optional
        Each fold then trains on earlier rows only, and so does the model's own tuning.
    sample_weight : one weight per row, optional
        Counts in fitting and in scoring.
    random_state : int
        Shuffles the folds. The model has its own.
    n_jobs : int, optional
        The folds fitted at once. With None they run in turn, on the model's own threads.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> evaluation = mtreg.evaluate(mtreg.make_model("br"), X, Y, cv=3)
    >>> evaluation.scheme, evaluation.rrmse < 1
    ('3 shuffled folds', True)
    """
    dataset = Dataset.of(X, Y, sample_weight, groups, time, levels=declared_levels(model))
    plan = dataset.plan(cv, draw_seed(random_state))
    evaluation = evaluate_dataset(model, dataset, plan, n_jobs)
    warn_of(evaluation.findings)
    return evaluation


def evaluate_dataset(model: Any, dataset: Dataset, plan: Plan, n_jobs: int | None) -> Evaluation:
    """Do what `evaluate` does, for a dataset that is already read and cut into folds."""
    started = process_time()
    fits = [fit.without_model() for fit in fit_folds(model, dataset, plan.folds, n_jobs)]
    seconds = process_time() - started
    findings = findings_of_folds(fits, dataset, plan.folds)
    return summarise(model_label(model), dataset, plan, fits, seconds, findings)


def findings_of_folds(
    fits: Sequence[FoldFit], dataset: Dataset, folds: Sequence[Fold]
) -> list[Finding]:
    """Return the findings of the folds' models, each once. Most must agree on an outlier."""
    trained = dataset.ids[np.concatenate([fold.train for fold in folds])]
    outliers = agreed_on([fit.outliers for fit in fits], trained[trained >= 0])
    others = [finding for fit in fits for finding in fit.findings if not finding.rows]
    # This finding is counted on the whole table, and replaces those of the folds.
    censored = dataset.censored
    of_limits = [] if censored is None else censored.unstated_limits(dataset.Y, dataset.targets)
    return [
        *first_of_each([*dataset.findings, *of_limits, *others]),
        *(cells.finding() for cells in outliers),
    ]


def summarise(
    label: str,
    dataset: Dataset,
    plan: Plan,
    fits: Sequence[FoldFit],
    cpu_seconds: float,
    findings: Sequence[Finding] = (),
) -> Evaluation:
    """Score the folds, and add what may mislead in them to the `findings` of the model."""
    fold_means = np.array([fit.train_mean for fit in fits])
    tested = np.concatenate([fit.test for fit in fits])
    fold_of = np.repeat(np.arange(len(fits)), [len(fit.test) for fit in fits])
    pooled = np.concatenate([fit.predictions for fit in fits])
    truth = np.where(np.isnan(pooled), np.nan, dataset.Y[tested])
    weights = dataset.weights_of(tested)
    if not (weights @ ~np.isnan(truth)).any():
        raise InputError("No held-out row has a measured target. Give more rows, or other folds.")
    scores = Scores.of(
        truth,
        pooled,
        dataset.targets,
        train_mean=fold_means[fold_of],
        sample_weight=weights,
        levels=dataset.levels,
        is_field=not dataset.levels and is_field(dataset.Y),
    )

    rows, first = np.unique(tested, return_index=True)
    folds = np.full(dataset.n_rows, -1)
    predictions = np.full(dataset.Y.shape, np.nan)
    folds[rows], predictions[rows] = fold_of[first], pooled[first]
    # Only shuffled folds can hide a series, and a model that has found one has already warned of
    # it.
    is_shuffled = "shuffled" in plan.scheme
    may_hide_series = is_shuffled and not any(each.kind in ("series", "lots") for each in findings)
    found = [
        *findings,
        *_censored(dataset),
        *targets_among_inputs(dataset.X, dataset.Y, dataset.targets),
        *leak_findings(dataset, plan.folds),
        *(series_findings(dataset, folds, predictions) if may_hide_series else []),
        *_starved(dataset, plan),
        *_unscored(dataset, tested, scores),
    ]
    return Evaluation(
        model=label,
        levels=dataset.levels,
        inputs=frames.input_names(dataset.X),
        scheme=plan.scheme,
        n_rows=dataset.n_rows,
        scores=replace(scores, n_rows=len(np.unique(HeldOut.of(fits, dataset).rows))),
        fold_rrmse=np.array([_fold_rrmse(dataset, fit) for fit in fits]),
        fold_means=fold_means,
        rows=np.arange(dataset.n_rows),
        folds=folds,
        truth=dataset.Y.copy(),
        predictions=predictions,
        cpu_seconds=cpu_seconds,
        weights=dataset.weights,
        findings=list(dict.fromkeys(found)),
    ).with_times(dataset.times_as_given)


def model_label(model: Any) -> str:
    """Return a method's name in the catalog, or else the name of its class."""
    inner = model.regressor if isinstance(model, TableRegressor) else model
    params = inner.get_params(deep=False) if hasattr(inner, "get_params") else {}
    matches = {
        name: len(method.presets)
        for name, method in METHODS.items()
        if type(inner) is method.cls and all(params[k] == v for k, v in method.presets.items())
    }
    return max(matches, key=matches.__getitem__, default=type(inner).__name__)


def _fold_rrmse(dataset: Dataset, fit: FoldFit) -> Floats:
    weights = dataset.weights_of(fit.test)
    if not weights.any():
        return np.full(len(dataset.targets), np.nan)
    return metrics.rrmse(
        np.where(np.isnan(fit.predictions), np.nan, dataset.Y[fit.test]),
        fit.predictions,
        train_mean=fit.train_mean,
        sample_weight=weights,
        multioutput="raw_values",
    )


def _censored(dataset: Dataset) -> list[Finding]:
    if dataset.censored is None:
        return []
    names = np.array(dataset.targets)[dataset.censored.sides.any(axis=0)].tolist()
    message = (
        f"The errors of {quoted(names)} leave out {np.count_nonzero(dataset.censored.sides):,} "
        "values past a detection limit. Those were learned from, but their errors are not known."
    )
    return [Finding("unscored limits", message, columns=tuple(names))]


def _starved(dataset: Dataset, plan: Plan) -> list[Finding]:
    train, test = plan.folds[-1]
    n_others = dataset.n_rows - len(test)
    if dataset.groups is None or dataset.time is None or 2 * len(train) >= n_others:
        return []
    message = (
        f"The groups overlap in time, so even the last fold trains on {len(train):,} of "
        f"{n_others:,} rows, and the estimate is pessimistic."
    )
    return [Finding("overlapping groups", message, "Give either the groups or the time.")]


def _unscored(dataset: Dataset, tested: Ints, scores: Scores) -> list[Finding]:
    measured = (dataset.weights_of(tested) > 0).astype(int) @ ~np.isnan(dataset.Y[tested])
    is_short = (scores.counts < measured) | (scores.counts == 0)
    if not is_short.any():
        return []
    names = np.array(dataset.targets)[is_short].tolist()
    message = (
        f"Target {quoted(names)} is measured so rarely that some folds could not learn or test "
        "it. Its errors come from the other folds, if any."
    )
    return [Finding("rare target", message, columns=tuple(names))]
