"""The members of the blend. To add one, write a generator of fits and list it in `MEMBERS`."""

from collections.abc import Callable
from typing import NamedTuple

from mtreg.methods.auto import components, kernels, lines, target_kernels, trees
from mtreg.methods.auto.budget import Budget, Stages
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.network import BATCH_ROWS, NetworkTrainer

_NETWORK_STEPS = (200, 400, 800, 1600, 3200, 6400)
_MOST_EPOCHS = 400
_MOST_NETWORK_TARGETS = 200


class BlendMember(NamedTuple):
    """A source of ever better fits, and what the race needs to know about it."""

    stages: Callable[[Problem, Budget], Stages]  # yields nothing if it has nothing to add
    least_effort: float = 0.0
    is_specialist: bool = False  # started after the others, so that it can see if it is needed
    # With few rows, this is the expected error of the full fit over that of the quick fit before
    # it.
    forecast: float = 1.0
    cost: float = 1.0  # the relative cost of the full fit, by which its promised gain is divided
    is_local: bool = False  # its later stages can follow single rows


def network(problem: Problem, budget: Budget) -> Stages:
    """Train a small neural network, if rows are many. On few it adds nothing to the kernels."""
    if budget.hold_out is None or problem.n_targets > _MOST_NETWORK_TARGETS:
        return
    training, test = budget.hold_out
    trainer = NetworkTrainer(problem, training, width=min(max(16 * problem.n_targets, 64), 128))
    for n_steps in _NETWORK_STEPS:
        predictor = trainer.train(round(n_steps * budget.effort**0.5))
        yield Fit.of_rows(predictor, problem, test, predictor.predict(problem.X[test]))
        if 2 * n_steps * BATCH_ROWS > _MOST_EPOCHS * len(training):
            return


MEMBERS = {
    "extra-trees": BlendMember(trees.forest, forecast=0.93, cost=2, is_local=True),
    "kernel": BlendMember(kernels.metric_kernel, is_local=True),
    "gaussian": BlendMember(kernels.width_kernel, least_effort=0.4, forecast=0.8),
    "whitened-kernel": BlendMember(components.component_metric, least_effort=0.4, is_local=True),
    "whitened-gaussian": BlendMember(components.component_gaussian, forecast=0.8),
    "linear": BlendMember(lines.ridge),
    "weighted-linear": BlendMember(lines.weighted_ridge, least_effort=0.4),
    "network": BlendMember(network),
    "boosting": BlendMember(trees.boosting, forecast=1.0, cost=4),
    "target-kernels": BlendMember(
        target_kernels.target_kernels, least_effort=0.75, is_specialist=True, forecast=0.95
    ),
}
