"""The members of the blend. A new one is a file with a function, and a line here."""

from collections.abc import Callable
from typing import NamedTuple

from mtreg.core.problem import Fit, Problem
from mtreg.models.auto import boosting, components, forest, kernels, linear, target_kernels
from mtreg.models.auto.plan import Plan


class Member(NamedTuple):
    fit: Callable[[Problem, Plan], Fit | None]  # None where it has nothing to add
    least_effort: float = 0.0
    is_specialist: bool = False  # fitted after the others, so that it can see if it is needed


MEMBERS = {
    "extra-trees": Member(forest.forest),
    "kernel": Member(kernels.metric_kernel),
    "whitened-kernel": Member(components.component_metric, least_effort=0.4),
    "whitened-gaussian": Member(components.component_gaussian),
    "linear": Member(linear.ridge),
    "target-kernels": Member(target_kernels.target_kernels, least_effort=0.75, is_specialist=True),
    "boosting": Member(boosting.boosting, is_specialist=True),
}
