"""Several methods on one table, on the same folds."""

import textwrap
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import process_time
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from mtreg.base.errors import quoted
from mtreg.base.findings import Finding, warn_of
from mtreg.base.params import check_n_jobs, draw_seed
from mtreg.base.progress import track
from mtreg.data.dataset import Dataset
from mtreg.data.levels import declared_levels
from mtreg.data.splits import Plan
from mtreg.evaluation.benchmark.cells import CellScores, p_values_in_row
from mtreg.evaluation.benchmark.contestants import failure_message, labelled_models, suited_to
from mtreg.evaluation.benchmark.distributions import (
    COVERAGE,
    METRIC_NAMES,
    DistributionScores,
    check_metric,
    score_distribution,
    with_distribution,
)
from mtreg.evaluation.benchmark.repeats import check_repeats, repeated_plan
from mtreg.evaluation.benchmark.significance import ALPHA, held_out_ratio
from mtreg.evaluation.benchmark.typeset import typeset
from mtreg.evaluation.held_out import evaluate_dataset, findings_of_folds, summarise
from mtreg.evaluation.results import Evaluation, text_table
from mtreg.model.catalog import DEFAULT_METHOD
from mtreg.model.cross_fitting import fit_folds, typed_for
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
    metric: str = "rrmse"  # the metric that orders the methods
    distributions: dict[str, list[DistributionScores]] = field(default_factory=dict)  # per fold
    held_out_ratio: float = 0.0  # the test rows for each training row

    def __getitem__(self, label: str) -> Evaluation:
        return self.evaluations[label]

    @property
    def best(self) -> str:
        """The label with the least pooled score."""
        return self.to_frame()["model"][0]

    @property
    def p_values(self) -> dict[str, float]:
        """For each other method, the p-value of the hypothesis that it is as good as the best.

        This is Nadeau and Bengio's corrected t-test on the folds' scores, with Holm's correction.
        """
        return p_values_in_row(list(self._cells.values()), "scores", self.metric)

    @property
    def is_ahead(self) -> bool:
        """Whether the best method is significantly better than every other."""
        others = [label for label in self.evaluations if label != self.best]
        p_values = self.p_values
        return bool(others) and all(p_values.get(label, 1) < ALPHA for label in others)

    @property
    def verdict(self) -> str:
        """A statement in plain words of whether the best method is significantly ahead."""
        best, p_values = self.best, self.p_values
        lead = f"{best!r} has the least {METRIC_NAMES[self.metric]}"
        if not p_values:
            return f"{lead}. To test that lead takes two methods, and two folds or more."
        if self.is_ahead:
            greatest = max(p_values.values())
            return f"{lead}, and is significantly ahead of all others (p ≤ {greatest:.2g})."
        level = [f"{label!r} (p = {p:.2g})" for label, p in p_values.items() if p >= ALPHA]
        sentences = [f"{lead}, but these folds cannot tell it apart from {', '.join(level)}."]
        if beaten := [label for label, p in p_values.items() if p < ALPHA]:
            sentences.append(f"It is significantly ahead of {quoted(beaten, most=len(beaten))}.")
        return " ".join(sentences)

    @property
    def scheme(self) -> str:
        return self[self.best].scheme

    @property
    def targets(self) -> list[str]:
        return self[self.best].targets

    @property
    def warnings(self) -> list[str]:
        """The warnings about the data from all methods, each once."""
        return list(dict.fromkeys(w for each in self.evaluations.values() for w in each.warnings))

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `mtreg compare --json` prints."""
        figures = self.to_frame().drop("rrmse", "r2").rows_by_key("model", named=True, unique=True)
        return {
            "models": {
                label: evaluation.scores.to_dict() | figures[label]
                for label, evaluation in self.evaluations.items()
            },
            "metric": self.metric,
            "best": self.best,
            "is_ahead": self.is_ahead,
            "p_values": self.p_values,
            "verdict": self.verdict,
            "folds": self.scheme,
            "failures": dict(self.failures),
        }

    def to_frame(self) -> pl.DataFrame:
        """Return one row per method, the best first."""
        rows = []
        for label, evaluation in self.evaluations.items():
            row = {
                "model": label,
                "rrmse": evaluation.rrmse,
                "rrmse_per_fold": evaluation.rrmse_per_fold,
                "r2": evaluation.scores.overall["r2"],
                "cpu_seconds": evaluation.cpu_seconds,
            }
            if self.distributions:
                row |= DistributionScores.pooled(self.distributions[label]).overall()
            rows.append(row)
        return pl.DataFrame(rows).sort(self.metric, maintain_order=True).fill_nan(None)

    def to_latex(self, name: str = "table") -> str:
        """Return a `tabular` of the scores, with their spreads and marks of significance."""
        cells = [replace(cell, dataset=name) for cell in self._cells.values()]
        _, latex = typeset(cells, "scores", self.metric)
        return latex

    def __repr__(self) -> str:
        frame = self.to_frame()
        columns = {"rrmse": "pooled aRRMSE", "rrmse_per_fold": "per fold", "r2": "R²"}
        if self.distributions:
            columns = {
                self.metric: METRIC_NAMES[self.metric],
                "coverage": f"{COVERAGE:.0%} coverage",
                "rrmse": "pooled aRRMSE",
            }
        columns["cpu_seconds"] = "CPU seconds"
        figures = frame.select(list(columns)).to_numpy()
        lines = [
            f"Held-out errors on {self[self.best].n_rows:,} rows, from {self.scheme}:",
            text_table(frame["model"].to_list(), list(columns.values()), figures, spec=".3f"),
            *(f"{label!r} failed: {message}" for label, message in self.failures.items()),
            "",
            textwrap.fill(self.verdict, 88, break_long_words=False, break_on_hyphens=False),
        ]
        return "\n".join(lines)

    @cached_property
    def _cells(self) -> dict[str, CellScores]:
        return {
            label: CellScores.of(
                "",
                None,
                replace(evaluation, model=label),
                self.distributions.get(label, []),
                self.held_out_ratio,
            )
            for label, evaluation in self.evaluations.items()
        }


def compare(
    models: Any,
    X: Any,
    Y: Any,
    *,
    cv: Any = None,
    repeats: int = 1,
    metric: str = "rrmse",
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
        A text may begin with its label, as in "Ours=lab.models:Net". None takes the default method
        and a few diverse ones.
    repeats : int
        How often the cross-validation is repeated, each time with another shuffle.
    metric : "rrmse", "crps" or "energy"
        What orders the methods. The last two score each method's predictive distribution, on
        targets divided by their standard deviations, and add the coverage of 90% intervals.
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
    return compare_dataset(
        models,
        dataset,
        cv=cv,
        repeats=repeats,
        metric=metric,
        random_state=random_state,
        n_jobs=n_jobs,
    )


def compare_dataset(
    models: Any,
    dataset: Dataset,
    *,
    cv: Any,
    repeats: int,
    metric: str,
    random_state: Any,
    n_jobs: int | None,
) -> Comparison:
    """Do what `compare` does, for a dataset that has already been read."""
    check_n_jobs(n_jobs)
    asked = labelled_models(DEFAULT_MODELS if models is None else models, random_state)
    check_metric(metric)
    check_repeats(repeats)
    plan = repeated_plan(dataset, cv, draw_seed(random_state), repeats)

    everyone = asked if BASELINE in asked else asked | {BASELINE: make_model(BASELINE)}
    evaluations, distributions, errors = {}, {}, {}
    for label, model in track(everyone.items(), "Methods", len(everyone)):
        try:
            model = suited_to(dataset, model)
            if metric == "rrmse":
                dataset = typed_for(model, dataset)
                evaluation = evaluate_dataset(model, dataset, plan, n_jobs)
            else:
                evaluation, distributions[label] = _evaluate_distribution(
                    with_distribution(model), dataset, plan, n_jobs
                )
            evaluations[label] = replace(evaluation, model=label)
        except Exception as error:
            errors[label] = error
    if errors.keys() >= asked.keys():
        raise next(iter(errors.values()))

    causes = {label: failure_message(error) for label, error in errors.items()}
    comparison = Comparison(evaluations, causes, metric, distributions, held_out_ratio(plan.folds))
    failures = [f"{label!r} failed: {why}" for label, why in comparison.failures.items()]
    found = [finding for each in evaluations.values() for finding in each.findings]
    warn_of([*dict.fromkeys(found), *(Finding("failed method", text) for text in failures)])
    return comparison


def _evaluate_distribution(
    model: Any, dataset: Dataset, plan: Plan, n_jobs: int | None
) -> tuple[Evaluation, list[DistributionScores]]:
    """Fit each fold's whole model, and score both its predictions and its distribution."""
    started, dataset = process_time(), typed_for(model, dataset)
    fits, distributions = [], []
    for fit in fit_folds(model, dataset, plan.folds, n_jobs, points_only=False):
        distributions.append(score_distribution(fit, dataset))
        fits.append(fit.without_model())
    seconds = process_time() - started
    findings = findings_of_folds(fits, dataset, plan.folds)
    return summarise("", dataset, plan, fits, seconds, findings), distributions
