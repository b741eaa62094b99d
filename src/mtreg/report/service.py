"""The report of a model in service, which first says whether each target can still be trusted."""

import os
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtreg.base.findings import Finding
from mtreg.base.text import counted, number
from mtreg.evaluation.drift import ServiceCheck
from mtreg.report import summary
from mtreg.report.page import write_page

_FEWEST_RESULTS = 10  # with fewer, finding no drift says next to nothing
_SUSPECT_GROWTH = 1.5  # a factor on the RMSE, even where chance or one outlier could explain it
_MOST_CARDS = 60
# The outcomes of a verdict, from the most urgent on, named as the style sheet colours them.
_URGENCY = ["worse", "undefined", "level", "better"]


class Period(NamedTuple):
    """One target's errors in one period."""

    name: str
    rmse: float
    has_drifted: bool


class Verdict(NamedTuple):
    """Whether the predictions of one target can still be trusted, and why."""

    target: str
    outcome: str  # one of _URGENCY
    headline: str
    detail: str
    rmse: float
    rmse_at_fitting: float
    rmse_without_updates: float | None  # if updates were replayed
    periods: list[Period]

    @property
    def largest_rmse(self) -> float:
        """The error that fills a bar, or 1 if there is none."""
        errors = [self.rmse, self.rmse_at_fitting, self.rmse_without_updates or 0.0]
        errors += [period.rmse for period in self.periods]
        return float(np.nan_to_num(errors).max()) or 1.0


def write_service_report(
    check: ServiceCheck,
    path: str | os.PathLike[str],
    *,
    title: str,
    model_name: str,
    findings: list[Finding],
) -> None:
    """Write what `mtreg score` found. Without a model's own errors, it only states the new ones."""
    evaluation = replace(
        check.evaluation, model=model_name, findings=findings, scheme="compared with measurements"
    )
    found = verdicts(check)
    write_page(
        "service.html",
        evaluation,
        path,
        title=title,
        headline=overall_verdict(check, found) if found else None,
        result=evaluation,
        check=check,
        verdicts=found[:_MOST_CARDS],
    )


def verdicts(check: ServiceCheck) -> list[Verdict]:
    """Judge each target, the most urgent first. There is no verdict without errors at fitting."""
    if check.reference is None:
        return []
    skills = summary.skills(check.overall.scores)
    found = [
        _verdict(check, column, skill, float(rmse))
        for column, (skill, rmse) in enumerate(zip(skills, check.reference.rmse, strict=True))
    ]
    return sorted(found, key=lambda verdict: _URGENCY.index(verdict.outcome))


def overall_verdict(check: ServiceCheck, found: list[Verdict]) -> str:
    outcomes = [verdict.outcome for verdict in found]
    if n_drifted := outcomes.count("worse"):
        return (
            f"The errors have drifted since fitting, on {summary.some_of(n_drifted, len(found))}."
        )
    if _is_mostly_training_rows(check):
        return "These are the training rows, so they cannot show whether the model still holds."
    if n_sound := outcomes.count("better"):
        subject = "The model" if check.replayed is None else "With updates, the model"
        return f"{subject} can still be trusted on {summary.some_of(n_sound, len(found))}."
    return "No drift was found, but these rows do not show that the model can be trusted."


def _verdict(check: ServiceCheck, column: int, skill: summary.Skill, at_fitting: float) -> Verdict:
    scores, target = check.overall.scores, skill.target
    rmse, count = float(scores.rmse[column]), int(scores.counts[column])
    periods = [
        Period(name, float(figures.scores.rmse[column]), target in (figures.drifted or []))
        for name, figures in check.by_period.items()
    ]
    # A lab may not have measured this target lately, so its own last period is what counts.
    measured = [period for period in periods if not np.isnan(period.rmse)]
    is_drifting = bool(measured) and measured[-1].has_drifted

    if is_drifting or target in (check.overall.drifted or []):
        outcome, headline = "worse", "Drifted: do not rely on it"
    elif _is_mostly_training_rows(check):
        outcome, headline = "undefined", "Cannot tell from training rows"
    elif count < _FEWEST_RESULTS:
        outcome, headline = "undefined", "Too few results to tell"
    elif rmse > _SUSPECT_GROWTH * at_fitting and not _is_rounding(check, column):
        outcome, headline = "undefined", "Larger errors, perhaps by chance"
    elif skill.outcome in ("level", "worse"):
        outcome, headline = "level", "No drift, but no better than the mean"
    else:
        outcome, headline = "better", "Still sound"

    facts = [f"Measured in {counted(count, 'row')}."]
    if count:
        bias = float(scores.bias[column])
        side = "high" if bias > 0 else "low"
        facts.append(f"On average it predicts {number(abs(bias), 2)} too {side}.")
    if drifted := [period.name for period in periods if period.has_drifted]:
        facts.append(f"Drift in {', '.join(drifted)}.")
    without = None if check.replayed is None else check.replayed.without_updates.rmse[column]
    return Verdict(target, outcome, headline, " ".join(facts), rmse, at_fitting, without, periods)


def _is_mostly_training_rows(check: ServiceCheck) -> bool:
    return 2 * check.n_training_rows > check.overall.scores.n_rows


def _is_rounding(check: ServiceCheck, column: int) -> bool:
    """Say whether a target is predicted exactly, so that the size of its errors means nothing."""
    return bool(check.overall.scores.rrmse[column] < 1e-9)
