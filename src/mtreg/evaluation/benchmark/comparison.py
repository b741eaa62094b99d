"""Several methods on one table, on the same folds."""

from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from mtreg.base.findings import Finding, warn_of
from mtreg.base.params import check_n_jobs, draw_seed
from mtreg.base.progress import track
from mtreg.base.text import json_number
from mtreg.data.dataset import Dataset
from mtreg.data.levels import declared_levels
from mtreg.evaluation.benchmark.contestants import failure_message, labelled_models, suited_to
from mtreg.evaluation.held_out import evaluate_dataset
from mtreg.evaluation.results import Evaluation, text_table
from mtreg.model.catalog import DEFAULT_METHOD
from mtreg.model.cross_fitting import typed_for
from mtreg.model.making import make_model

BASELINE = "mean"
DEFAULT_MODELS = tuple(dict.fromkeys([DEFAULT_METHOD, "fca", "morf", "br"]))


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """One evaluation per method, all on the same folds.

    Examples
    --------
    >>> import mtreg
    >>> comparison = mtreg.compare(["br"], *mtreg.read_xy("dataset:demo"), cv=2)
    >>> comparison.to_frame()["model"].to_list(), comparison["br"].n_folds
    (['br', 'mean'], 2)
    """

    evaluations: dict[str, Evaluation]  # by label, in the order given
    failures: dict[str, str] = field(default_factory=dict)  # why each other method has none

    def __getitem__(self, label: str) -> Evaluation:
        return self.evaluations[label]

    @property
    def best(self) -> str:
        """The label with the least pooled aRRMSE."""
        return self.to_frame()["model"][0]

    @property
    def scheme(self) -> str:
        return self[self.best].scheme

    @property
    def targets(self) -> list[str]:
        return self[self.best].targets

    @property
    def warnings(self) -> list[str]:
        """What may mislead in the data, each once."""
        return list(dict.fromkeys(w for each in self.evaluations.values() for w in each.warnings))

    def to_dict(self) -> dict[str, Any]:
        """The object that `mtreg compare --json` prints."""
        models = {
            label: {
                **evaluation.scores.to_dict(),
                "rrmse_per_fold": json_number(evaluation.rrmse_per_fold),
                "cpu_seconds": evaluation.cpu_seconds,
            }
            for label, evaluation in self.evaluations.items()
        }
        failures = dict(self.failures)
        return {"models": models, "best": self.best, "folds": self.scheme, "failures": failures}

    def to_frame(self) -> pl.DataFrame:
        """One row per method, the best first."""
        rows = [
            (label, e.rrmse, e.rrmse_per_fold, e.scores.overall["r2"], e.cpu_seconds)
            for label, e in self.evaluations.items()
        ]
        names = ["model", "rrmse", "rrmse_per_fold", "r2", "cpu_seconds"]
        frame = pl.DataFrame(rows, schema=names, orient="row")
        return frame.sort("rrmse", maintain_order=True).fill_nan(None)

    def __repr__(self) -> str:
        frame = self.to_frame()
        headings = ["pooled aRRMSE", "per fold", "R²", "CPU seconds"]
        lines = [
            f"Held-out errors on {self[self.best].n_rows:,} rows, from {self.scheme}:",
            text_table(frame["model"].to_list(), headings, frame[:, 1:].to_numpy(), spec=".3f"),
            *(f"{label!r} failed: {message}" for label, message in self.failures.items()),
        ]
        return "\n".join(lines)


def compare(
    models: Any,
    X: Any,
    Y: Any,
    *,
    cv: Any = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Score several methods on the same folds, beside the `mean` baseline.

    A method that fails is named in a warning and in `failures`, unless all of them fail.

    Parameters
    ----------
    models : list, {label: model} or None
        Each is a name, a text such as "sst:inputs=train" or "sklearn.svm:SVR", or any regressor.
        None takes the default method and a few unlike ones.
    cv, groups, time, sample_weight, n_jobs
        As in `evaluate`.
    random_state : int
        Shuffles the folds, and seeds every model that has no seed of its own.

    Examples
    --------
    >>> import mtreg
    >>> mtreg.compare(["br"], *mtreg.read_xy("dataset:demo"), cv=2).best
    'br'
    """
    dataset = Dataset.of(X, Y, sample_weight, groups, time, levels=declared_levels(models))
    return compare_dataset(models, dataset, cv=cv, random_state=random_state, n_jobs=n_jobs)


def compare_dataset(
    models: Any, dataset: Dataset, *, cv: Any, random_state: Any, n_jobs: int | None
) -> Comparison:
    """Do what `compare` does, for rows that are read already."""
    check_n_jobs(n_jobs)
    asked = labelled_models(DEFAULT_MODELS if models is None else models, random_state)
    plan = dataset.plan(cv, draw_seed(random_state))

    everyone = asked if BASELINE in asked else asked | {BASELINE: make_model(BASELINE)}
    evaluations, errors = {}, {}
    for label, model in track(everyone.items(), "Methods", len(everyone)):
        try:
            model = suited_to(dataset, model)
            dataset = typed_for(model, dataset)
            evaluations[label] = replace(
                evaluate_dataset(model, dataset, plan, n_jobs), model=label
            )
        except Exception as error:
            errors[label] = error
    if errors.keys() >= asked.keys():
        raise next(iter(errors.values()))

    comparison = Comparison(evaluations, {k: failure_message(e) for k, e in errors.items()})
    failures = [f"{label!r} failed: {why}" for label, why in comparison.failures.items()]
    found = [finding for each in evaluations.values() for finding in each.findings]
    warn_of([*dict.fromkeys(found), *(Finding("failed method", text) for text in failures)])
    return comparison
