"""Several methods on one table, on the same folds."""

from dataclasses import dataclass, field
from time import process_time
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from mtreg.base.errors import collecting_warnings, warn
from mtreg.benchmarking.contestants import failure_message, labelled_models, suited_to
from mtreg.core.estimator import MultiTargetRegressor
from mtreg.core.fold_plans import Plan
from mtreg.core.params import check_n_jobs, draw_seed
from mtreg.core.progress import track
from mtreg.core.results import Evaluation, json_number, text_table
from mtreg.evaluation.held_out import summarise
from mtreg.table_model.catalog import DEFAULT_METHOD, make_model
from mtreg.table_model.cross_fitting import Sample, fit_folds

BASELINE = "mean"
DEFAULT_MODELS = tuple(dict.fromkeys([DEFAULT_METHOD, "fca", "morf", "br"]))


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """One evaluation per method, all on the same folds."""

    evaluations: dict[str, Evaluation]  # by label, in the order given
    failures: dict[str, str] = field(default_factory=dict)  # why each other method has none

    def __getitem__(self, label: str) -> Evaluation:
        return self.evaluations[label]

    @property
    def best(self) -> str:
        """The label with the least pooled aRRMSE."""
        return self._by_error()[0]

    @property
    def scheme(self) -> str:
        return self[self.best].scheme

    @property
    def targets(self) -> list[str]:
        return self[self.best].targets

    @property
    def warnings(self) -> list[str]:
        """The warnings about the data, each once."""
        messages = (text for each in self.evaluations.values() for text in each.warnings)
        return list(dict.fromkeys(messages))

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
        return {
            "models": models,
            "best": self.best,
            "folds": self.scheme,
            "failures": dict(self.failures),
        }

    def to_frame(self) -> pl.DataFrame:
        """One row per method, the best first."""
        labels = self._by_error()
        evaluations = [self[label] for label in labels]
        columns = {
            "model": labels,
            "rrmse": [each.rrmse for each in evaluations],
            "rrmse_per_fold": [each.rrmse_per_fold for each in evaluations],
            "r2": [each.scores.overall["r2"] for each in evaluations],
            "cpu_seconds": [each.cpu_seconds for each in evaluations],
        }
        return pl.DataFrame(columns).fill_nan(None)

    def __repr__(self) -> str:
        frame = self.to_frame()
        figures = frame.drop("model")
        lines = [
            f"Held-out errors on {self.scheme}, best first",
            text_table(frame["model"].to_list(), figures.columns, figures.to_numpy(), spec=".3f"),
            *(f"{label!r} failed: {message}" for label, message in self.failures.items()),
        ]
        return "\n".join(lines)

    def _by_error(self) -> list[str]:
        labels = list(self.evaluations)
        order = np.argsort([self[label].rrmse for label in labels], kind="stable")
        return [labels[position] for position in order]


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
        Each is a name, a text such as "sst:inputs=train", or any regressor. None takes the
        default method and a few unlike ones.
    cv, groups, time, sample_weight, n_jobs
        As in `evaluate`.
    random_state : int
        Shuffles the folds, and seeds every model that has no seed of its own.
    """
    check_n_jobs(n_jobs)
    asked = labelled_models(DEFAULT_MODELS if models is None else models, random_state)
    for model in asked.values():
        _check_settings(model)
    sample = Sample.of(X, Y, sample_weight, groups, time)
    plan = sample.plan(cv, draw_seed(random_state))

    everyone = asked if BASELINE in asked else asked | {BASELINE: make_model(BASELINE)}
    evaluations, errors = {}, {}
    for label, model in track(everyone.items(), "Methods", len(everyone)):
        try:
            evaluations[label] = _evaluate(label, suited_to(sample, model), sample, plan, n_jobs)
        except Exception as error:
            errors[label] = error
    if errors.keys() >= asked.keys():
        raise next(iter(errors.values()))

    comparison = Comparison(evaluations, {k: failure_message(e) for k, e in errors.items()})
    failures = [f"{label!r} failed: {why}" for label, why in comparison.failures.items()]
    warn(*comparison.warnings, *failures)
    return comparison


def _check_settings(model: Any) -> None:
    """Refuse a mistyped setting of the last method before time is spent on the first."""
    method = getattr(model, "regressor", model)
    if isinstance(method, MultiTargetRegressor):
        method._check_params()


def _evaluate(label: str, model: Any, sample: Sample, plan: Plan, n_jobs: int | None) -> Evaluation:
    started = process_time()
    with collecting_warnings() as messages:
        fits = [fit.without_model() for fit in fit_folds(model, sample, plan.folds, n_jobs)]
    return summarise(label, sample, plan, fits, process_time() - started, messages)
