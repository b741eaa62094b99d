"""Which methods differ over several data sets, by the rank tests of Demšar (JMLR, 2006)."""

import math
import os
import textwrap
from dataclasses import asdict, dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from mtreg.base.errors import InputError, quoted, suggestion
from mtreg.base.findings import Finding, warn_of
from mtreg.base.params import check_choice
from mtreg.base.text import json_number
from mtreg.evaluation.benchmark.distributions import METRIC_NAMES
from mtreg.evaluation.benchmark.folder import last_call
from mtreg.evaluation.benchmark.friedman import MOST_CELLS, permutation_p
from mtreg.evaluation.benchmark.score_table import ScoreTable, as_score_table
from mtreg.evaluation.benchmark.significance import holm, signed_rank_test
from mtreg.evaluation.results import text_table
from mtreg.numerics.arrays import Bools, Floats

TESTS = ("nemenyi", "wilcoxon")
_FEW_DATASETS = 5
_FOLDER_TABLES = {
    "scores.csv": "pooled {} (scores.csv); scores_per_fold.csv has the means over the folds",
    "scores_per_fold.csv": "{} per fold (scores_per_fold.csv); scores.csv has the pooled scores",
}


class Pair(NamedTuple):
    """Wilcoxon's signed-rank test of two methods."""

    better: str
    worse: str
    p: float  # two-sided
    p_holm: float  # adjusted for the number of pairs


@dataclass(frozen=True, repr=False)
class Ranking:
    """Mean ranks, the test of whether any methods differ, and the tests that tell which do.

    Examples
    --------
    >>> import mtreg
    >>> ranking = mtreg.rank({"a": [1.0] * 7 + [3.0], "b": [2.0] * 8})
    >>> ranking.ranks, round(ranking.p, 3), ranking.significant
    ({'a': 1.125, 'b': 1.875}, 0.07, False)
    """

    ranks: dict[str, float]  # best first; rank 1 is the best
    n_datasets: int
    alpha: float
    chi2: float  # Friedman's statistic, without the correction for ties
    f: float  # Iman and Davenport's; infinite if every data set gives the same order
    f_critical: float
    p: float  # the chance that equal methods would differ this much
    p_method: str  # "exact", "permutation", or for a large table "F distribution"
    p_iman_davenport: float  # by the F distribution, as papers print it; too small on small tables
    cd_nemenyi: float  # the least difference in mean rank that counts between any two methods
    cd_bonferroni_dunn: float  # the same against one method that was chosen beforehand
    control: str | None
    left_out: list[str]  # the data sets that `complete_only` dropped
    test: str = "nemenyi"  # the test that tells which methods differ
    pairs: list[Pair] = field(default_factory=list)  # with test="wilcoxon"
    scores: str | None = None  # which of a benchmark's tables was ranked

    @property
    def significant(self) -> bool:
        """Whether Friedman's test finds any difference. Only then do mean ranks count."""
        return self.p < self.alpha

    @property
    def critical_difference(self) -> float:
        """The critical difference that applies: Bonferroni-Dunn's with a control, or Nemenyi's."""
        return self.cd_nemenyi if self.control is None else self.cd_bonferroni_dunn

    @property
    def differences(self) -> list[tuple[str, str]]:
        """Each (better, worse) pair that the test tells apart; with a control, only its pairs."""
        if self.test == "wilcoxon":
            return [(pair.better, pair.worse) for pair in self.pairs if pair.p_holm < self.alpha]
        return [
            pair
            for pair in combinations(self.ranks, 2)
            if self.significant
            and (self.control is None or self.control in pair)
            and self.ranks[pair[1]] - self.ranks[pair[0]] >= self.critical_difference
        ]

    @property
    def groups(self) -> list[list[str]]:
        """The longest runs of methods that are not told apart: the bars of the diagram."""
        different = {*self.differences, *((b, a) for a, b in self.differences)}
        names = list(self.ranks)
        runs: list[list[str]] = []
        for start, first in enumerate(names):
            run = [first]
            for name in names[start + 1 :]:
                if any((earlier, name) in different for earlier in run):
                    break
                run.append(name)
            is_longest = not runs or run[-1] != runs[-1][-1]
            if is_longest and (self.control is None or self.control in run):
                runs.append(run)
        return [run for run in runs if len(run) > 1]

    @property
    def verdict(self) -> str:
        """A statement in plain words of what the tests show."""
        if self.test == "wilcoxon":
            sentences = self._describe_differences()
        elif self.significant:
            sentences = [f"The methods differ (p = {self.p:.2g}).", *self._describe_differences()]
        else:
            sentences = [
                f"These {self.n_datasets} data sets do not show that the methods differ "
                f"(p = {self.p:.2g}, not below {self.alpha:g}). That does not make them equal."
            ]
        if self.n_datasets < _FEW_DATASETS:
            sentences.append("With so few data sets the tests can show little.")
        if self.left_out:
            sentences.append(f"Left out for lack of a score: {_listed(self.left_out)}.")
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `mtreg rank --json` prints. An infinite `f` is None."""
        return asdict(self) | {
            "f": json_number(self.f),
            "pairs": [pair._asdict() for pair in self.pairs],
            "significant": self.significant,
            "differences": [list(pair) for pair in self.differences],
            "verdict": self.verdict,
        }

    def __repr__(self) -> str:
        ranks = np.array(list(self.ranks.values()))[:, None]
        lines = [
            f"{len(self.ranks)} methods on {self.n_datasets} data sets; rank 1 is the best",
            *([f"Ranked by {self.scores}."] if self.scores else []),
            text_table(list(self.ranks), ["mean rank"], ranks, spec=".3f"),
            "",
            f"Friedman chi2 = {self.chi2:.3f}, p = {self.p:.2g} ({self.p_method})",
            f"Iman-Davenport F = {self.f:.3f} (critical {self.f_critical:.3f}), an approximation",
            self._describe_pairs() if self.pairs else self._describe_critical_differences(),
            "",
            textwrap.fill(self.verdict, 88, break_long_words=False, break_on_hyphens=False),
        ]
        return "\n".join(lines)

    def _describe_critical_differences(self) -> str:
        return (
            f"Critical difference at alpha = {self.alpha:g}: Nemenyi {self.cd_nemenyi:.3f}; "
            f"Bonferroni-Dunn {self.cd_bonferroni_dunn:.3f} (against one control)"
        )

    def _describe_pairs(self) -> str:
        names = [f"{pair.better} over {pair.worse}" for pair in self.pairs]
        p_values = np.array([(pair.p, pair.p_holm) for pair in self.pairs])
        return "\n" + text_table(names, ["Wilcoxon p", "with Holm"], p_values, spec=".3g")

    def _describe_differences(self) -> list[str]:
        subject = next(iter(self.ranks)) if self.control is None else self.control
        if self.test == "wilcoxon":
            rule = (
                "By Wilcoxon's signed ranks with Holm's correction, a pair counts if its p is "
                f"below {self.alpha:g}."
            )
            none = "No pair does, so it cannot say which method is better."
        else:
            test = "Nemenyi's test" if self.control is None else "the Bonferroni-Dunn test"
            rule = f"By {test} a gap of {self.critical_difference:.3f} in mean rank counts."
            none = "No gap is that wide, so it cannot say which method is better."
        pairs = self.differences
        if not pairs:
            return [rule, none]
        beaten = [worse for better, worse in pairs if better == subject]
        ahead = [better for better, worse in pairs if worse == subject]
        level = [name for name in self.ranks if name not in (subject, *beaten, *ahead)]
        relations = {
            "is significantly better than": beaten,
            "is significantly worse than": ahead,
            "cannot be told apart from": level,
        }
        clauses = [f"{relation} {_listed(names)}" for relation, names in relations.items() if names]
        sentences = [rule, f"{subject!r} {'; it '.join(clauses)}."]
        for name in self.ranks:
            beaten = [worse for better, worse in pairs if better == name]
            if beaten and name != subject and self.control is None:
                sentences.append(f"{name!r} is significantly better than {_listed(beaten)}.")
        return sentences


def rank(
    scores: Any,
    *,
    test: str = "nemenyi",
    control: str | None = None,
    higher_is_better: bool = False,
    alpha: float = 0.05,
    complete_only: bool = False,
) -> Ranking:
    """Rank the methods on each data set, and test whether their mean ranks differ.

    Parameters
    ----------
    scores : path, frame, mapping, array or the result of `benchmark`
        One row per data set, its name first, and one column per method.
    test : "nemenyi" or "wilcoxon"
        How pairs are told apart: by their mean ranks, or by Wilcoxon's signed ranks with
        Holm's correction, in which a pair's own p does not depend on the other methods.
    control : str, optional
        A method, chosen before seeing the scores, to which the others are compared.
    higher_is_better : bool
        True for scores such as R². By default the scores are errors.
    alpha : float
        The accepted chance of calling equal methods different.
    complete_only : bool
        Leave out each data set that lacks a score, instead of refusing the table.

    Examples
    --------
    >>> import mtreg
    >>> mtreg.rank({"a": [0.1, 0.2, 0.5], "b": [0.3, 0.4, 0.6]}).ranks
    {'a': 1.0, 'b': 2.0}
    """
    if not isinstance(alpha, float | np.floating) or not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, such as 0.05, not {alpha!r}.")
    check_choice("test", test, TESTS)
    table, source = _read_scores(scores, complete_only)
    warn_of(table.findings)
    if control is not None and control not in table.methods:
        raise InputError(
            f"There is no method {control!r} in the scores. "
            f"{suggestion(str(control), table.methods)}"
        )
    complete = _complete_rows(table, complete_only)
    values = table.values[complete]
    n, k = values.shape
    if n < 2 or k < 2:
        raise InputError(
            f"Ranking needs at least 2 methods and 2 data sets with all their scores, but the "
            f"table has {k} and {n}. On one data set, use compare."
        )

    errors = -values if higher_is_better else values
    ranks = stats.rankdata(errors, axis=1)
    rank_sums = ranks.sum(axis=0)
    chi2 = float(12 * np.sum((rank_sums - n * (k + 1) / 2) ** 2) / (n * k * (k + 1)))
    f, p_of_f = _iman_davenport(chi2, n, k)
    if math.isinf(f):
        p, p_method = p_of_f, "exact"
    else:
        p, p_method = permutation_p(ranks) if n * k <= MOST_CELLS else (p_of_f, "F distribution")
    standard_error = math.sqrt(k * (k + 1) / (6 * n))
    q_nemenyi = stats.studentized_range.ppf(1 - alpha, k, np.inf) / math.sqrt(2)
    q_bonferroni_dunn = stats.norm.isf(alpha / (2 * (k - 1)))
    order = np.argsort(rank_sums, kind="stable")
    by_rank = {table.methods[column]: errors[:, column] for column in order}
    return Ranking(
        ranks={table.methods[column]: float(rank_sums[column] / n) for column in order},
        n_datasets=n,
        alpha=float(alpha),
        chi2=chi2,
        f=f,
        f_critical=float(stats.f.isf(alpha, k - 1, (k - 1) * (n - 1))),
        p=p,
        p_method=p_method,
        p_iman_davenport=p_of_f,
        cd_nemenyi=float(q_nemenyi * standard_error),
        cd_bonferroni_dunn=float(q_bonferroni_dunn * standard_error),
        control=control,
        left_out=[name for name, kept in zip(table.datasets, complete, strict=True) if not kept],
        test=test,
        pairs=_signed_rank_pairs(by_rank, control) if test == "wilcoxon" else [],
        scores=source,
    )


def _read_scores(scores: Any, complete_only: bool) -> tuple[ScoreTable, str | None]:
    """Return the table and, if it is one of a benchmark's, the words that say which."""
    table = as_score_table(scores)
    if hasattr(scores, "scores_per_fold"):
        return table, f"pooled {METRIC_NAMES[scores.metric]}"
    record = last_call(scores) if isinstance(scores, str | os.PathLike) else None
    if record is None:
        return table, None
    if not complete_only:
        table = _without_unfinished_history(table, record.cells)
    words = _FOLDER_TABLES.get("scores.csv" if Path(scores).is_dir() else Path(scores).name)
    return table, words and words.format(METRIC_NAMES[record.metric])


def _signed_rank_pairs(errors: dict[str, Floats], control: str | None) -> list[Pair]:
    """Test every pair of methods, or with a control only its own pairs."""
    p_values = {}
    for first, second in combinations(errors, 2):
        if control in (None, first, second):
            p, is_first_better = signed_rank_test(errors[first] - errors[second])
            p_values[(first, second) if is_first_better else (second, first)] = p
    adjusted = holm(p_values)
    return [Pair(*names, p, adjusted[names]) for names, p in p_values.items()]


def _without_unfinished_history(table: ScoreTable, latest: list[tuple[str, str]]) -> ScoreTable:
    """Keep only the last call's cells, if those of earlier calls would leave some empty."""
    rows = np.flatnonzero(np.isin(table.datasets, [dataset for dataset, _ in latest]))
    columns = np.flatnonzero(np.isin(table.methods, [method for _, method in latest]))
    values = table.values[np.ix_(rows, columns)]
    if min(values.shape) < 2 or np.isnan(values).any() or not np.isnan(table.values).any():
        return table
    last = ScoreTable(
        [table.datasets[i] for i in rows], [table.methods[j] for j in columns], values
    )
    earlier = [n for n in table.methods + table.datasets if n not in last.methods + last.datasets]
    message = (
        f"Only the last benchmark in this folder is ranked: {quoted(earlier)}, from earlier ones, "
        "would leave empty cells. Run every method on every data set to rank them all."
    )
    return last._replace(findings=(*table.findings, Finding("earlier scores", message)))


def _complete_rows(table: ScoreTable, complete_only: bool) -> Bools:
    empty = np.isnan(table.values)
    if empty.any() and not complete_only:
        row, column = np.argwhere(empty)[0]
        others = f" ({empty.sum()} cells are empty in all)" if empty.sum() > 1 else ""
        raise InputError(
            f"Method {table.methods[column]!r} has no score on {table.datasets[row]!r}{others}. "
            "Fill it in, or rank only the complete data sets with --complete-only "
            "(complete_only=True)."
        )
    return np.logical_not(empty.any(axis=1))


def _iman_davenport(chi2: float, n: int, k: int) -> tuple[float, float]:
    """Return Iman and Davenport's F, and its p-value."""
    if chi2 >= n * (k - 1):
        # All sets agree. F's tail would say p = 0 even for two sets; this is the exact chance.
        return math.inf, math.exp((1 - n) * math.lgamma(k + 1))
    f = (n - 1) * chi2 / (n * (k - 1) - chi2)
    return f, float(stats.f.sf(f, k - 1, (k - 1) * (n - 1)))


def _listed(names: list[str]) -> str:
    return quoted(names, most=len(names))
