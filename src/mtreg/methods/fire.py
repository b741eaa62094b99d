"""FIRE: a fitted ensemble of rules (Aho, Ženko, Džeroski, Elomaa, 2012)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mtreg.base.params import check_choice, check_int
from mtreg.base.storable import require, storable
from mtreg.base.text import printable
from mtreg.data.labels import InputLabel
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.descriptions import (
    changes,
    condition,
    constant_text,
    input_value,
    outcome,
    share_of_rows,
)
from mtreg.methods.learners.rules import Rules, random_rules, stagewise_path
from mtreg.methods.learners.selection import best_stage
from mtreg.numerics.arrays import Floats
from mtreg.predictors.forest import Branch, Forest
from mtreg.predictors.primitives import Blend, Composition, Linear, Readable, Rescale
from mtreg.predictors.scaling import Scaler

_MOST_ROWS = 20_000
_TUNING_FOLDS = 3
_STOPS = (0, *np.geomspace(4, 2048, 19).round().astype(int))
_LINEAR_SCALE = 0.4  # about the standard deviation of a rule, so that the two compete evenly


@storable("rule-ensemble")
@dataclass(frozen=True)
class RuleEnsemble(Readable):
    """The effects of the rules that cover a row, plus a linear model of its centred inputs."""

    rules: Rules
    effects: Floats  # (rules, outputs)
    shares: Floats  # (rules,) of the training rows' weight
    centres: Floats  # (inputs,)
    linear: Linear

    def __post_init__(self) -> None:
        n_inputs, n_outputs = self.linear.coef.shape
        require(self.effects.shape == (len(self.rules), n_outputs), "the effects of rules")
        require(self.shares.shape == (len(self.rules),), "the sizes of rules")
        require(self.centres.shape == (n_inputs,), "the centres of linear terms")
        require((self.rules.inputs < n_inputs).all(), "a condition on no input")
        reals = (self.effects, self.shares, self.centres)
        require(all(np.isfinite(array).all() for array in reals), "the values of rules")

    def _lower(self) -> Blend:
        """Turn each rule into a tree in which every unmet condition leads to a leaf of zeros."""
        rules = self.rules
        n_inputs, n_outputs = self.linear.coef.shape
        zeros = ~len(rules)
        roots = [zeros]
        branches: list[Branch] = []
        for rule in range(len(rules)):
            link = ~rule
            for k in rules.conditions_of(rule):
                sides = (zeros, link) if rules.is_above[k] else (link, zeros)
                link = len(branches)
                branches.append((rules.inputs[k], rules.thresholds[k], *sides))
            roots.append(link)
        values = np.vstack([self.effects, np.zeros(n_outputs)])
        centring = Rescale(self.centres, np.ones(n_inputs), np.zeros(n_inputs))
        trees = Forest.summed(roots, branches, values, n_inputs)
        return Blend([Composition([centring, self.linear]), trees], np.ones((2, n_outputs)))


@storable("fire")
class RuleEnsembleRegressor(MultiTargetRegressor):
    """FIRE: a short sum of rules and linear terms, learned from at most 20,000 rows.

    The rules are leaves of small random trees. Each has one direction among the targets and one
    weight. The weights follow a sparse path, which stops where the held-out error is least.

    Parameters
    ----------
    max_rules : int
        The most rules and linear terms, together. A linear term is one input for one target.
    n_trees : int
        The trees that supply the rules to choose from.
    linear : bool
        Whether there may be linear terms.
    cv : None, int or splitter
        The hold-outs that stop the path. Each grows its own trees. None is 3 folds.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("fire", max_rules=3, n_trees=5, random_state=0).fit(X, Y)
    >>> print(model.describe())  # doctest: +ELLIPSIS
    Start from flavanoids = ...
    """

    _standardises_inputs = False
    predictor_: RuleEnsemble | None

    def __init__(
        self,
        *,
        max_rules: int = 50,
        n_trees: int = 100,
        linear: bool = True,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.max_rules = max_rules
        self.n_trees = n_trees
        self.linear = linear
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def describe(self, inputs: Sequence[InputLabel], targets: Sequence[str]) -> str:
        """Return the rules as text in the original units, those that matter most first."""
        model, scaler = self.predictor_, self.target_scaler_
        if model is None:
            return constant_text(targets, scaler)
        lines = [
            f"Start from {outcome(model.linear.intercept, targets, scaler)}",
            *_rule_lines(model, inputs, targets, scaler),
            *_linear_lines(model, inputs, targets, scaler),
        ]
        return "\n".join(lines)

    def _check_params(self) -> None:
        check_int("max_rules", self.max_rules)
        check_int("n_trees", self.n_trees)
        check_choice("linear", self.linear, (True, False))

    def _fit(self, problem: Problem) -> Fit:
        rows = problem.sample_index(_MOST_ROWS)
        sample = problem.rows(rows)
        best, held_out = best_stage(sample, self._path, len(_STOPS), _TUNING_FOLDS)
        return Fit.of_rows(next(self._path(sample, [_STOPS[best]])), problem, rows, held_out)

    def _path(self, problem: Problem, stops: Sequence[int] = _STOPS) -> Iterator[RuleEnsemble]:
        rules = random_rules(problem, self.n_trees)
        covered = rules.cover(problem.X)
        shares = np.einsum("n,nr->r", problem.weights, covered) / problem.weights.sum()
        scaler = Scaler.fit(problem.X, problem.weights)
        factors = _LINEAR_SCALE * scaler.factor if self.linear else np.zeros(problem.n_inputs)
        features = problem.with_inputs(np.hstack([covered, (problem.X - scaler.mean) * factors]))
        for model in stagewise_path(features, len(rules), self.max_rules, stops):
            effects, slopes = np.split(model.coef, [len(rules)])
            used = np.count_nonzero(effects, axis=1) > 0
            linear = Linear(slopes * factors[:, None], model.intercept)
            yield RuleEnsemble(rules.where(used), effects[used], shares[used], scaler.mean, linear)


def _rule_lines(
    model: RuleEnsemble, inputs: Sequence[InputLabel], targets: Sequence[str], scaler: Scaler
) -> Iterator[str]:
    rules, above = model.rules, model.rules.is_above
    variances = model.shares * (1 - model.shares) * (model.effects**2).sum(axis=1)
    for rule in np.argsort(-variances, kind="stable"):
        tests = (
            condition(inputs[rules.inputs[k]], rules.thresholds[k], rules.margins[k], above[k])
            for k in rules.conditions_of(rule)
        )
        yield f"if {' and '.join(tests)} ({share_of_rows(model.shares[rule])})"
        yield f"    add {changes(model.effects[rule], targets, scaler)}"


def _linear_lines(
    model: RuleEnsemble, inputs: Sequence[InputLabel], targets: Sequence[str], scaler: Scaler
) -> Iterator[str]:
    for label, centre, slopes in zip(inputs, model.centres, model.linear.coef, strict=True):
        if slopes.any():
            name = printable(label.name)
            if label.level is not None:
                name = f"[1 if {name} is {printable(label.level)}, else 0]"
            unit = "unit" if label.origin is None else "day"
            start = input_value(label, centre, 1e-4 / np.abs(slopes).max())
            yield f"for each {unit} of {name} above {start}"
            yield f"    add {changes(slopes, targets, scaler)}"
