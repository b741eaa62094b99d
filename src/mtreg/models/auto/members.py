"""The members of the blend. A new one is a function, and a line here."""

from collections.abc import Callable
from typing import NamedTuple

from mtreg.core.problem import Fit, Problem
from mtreg.learners.linear import linear
from mtreg.models.auto import components, kernels, target_kernels, trees
from mtreg.models.auto.budget import Budget


class BlendMember(NamedTuple):
    fit: Callable[[Problem, Budget], Fit | None]  # None where it has nothing to add
    least_effort: float = 0.0
    is_specialist: bool = False  # fitted after the others, so that it can see if it is needed


MEMBERS = {
    "extra-trees": BlendMember(trees.forest),
    "kernel": BlendMember(kernels.metric_kernel),
    "whitened-kernel": BlendMember(components.component_metric, least_effort=0.4),
    "whitened-gaussian": BlendMember(components.component_gaussian),
    "linear": BlendMember(lambda problem, budget: budget.fit_on_at_most(50_000, linear, problem)),
    "target-kernels": BlendMember(
        target_kernels.target_kernels, least_effort=0.75, is_specialist=True
    ),
    "boosting": BlendMember(trees.boosting, is_specialist=True),
}
