"""A fitted FCA-MTR model in words."""

from collections.abc import Sequence

import numpy as np

from mtreg.numerics.arrays import Floats

_MOST_TERMS = 5
_LEAST_WEIGHT = 0.005


def describe_layer(
    targets: Sequence[str], centers: Sequence[Floats], widths: Floats, S: Floats
) -> str:
    """One line per target: the models that it draws on, greatest weight first."""
    lines = [
        f"Each target has its own radial basis model. A layer of rank {np.linalg.matrix_rank(S)}"
        " mixes them, in standard deviations:",
        "",
    ]
    for name, own_centers, width, weights in zip(targets, centers, widths, S.T, strict=True):
        if not len(own_centers):
            lines.append(f"{name} is constant")
            continue
        lines.append(f"{name} = {_weighted_sum(weights, targets)}")
        lines.append(f"    its own model has {len(own_centers):,} centres of width {width:.3g}")
    return "\n".join(lines)


def _weighted_sum(weights: Floats, names: Sequence[str]) -> str:
    order = [at for at in np.argsort(-np.abs(weights)) if abs(weights[at]) >= _LEAST_WEIGHT]
    terms = [
        f"{'-' if weights[at] < 0 else '+'} {abs(weights[at]):.2f} model({names[at]})"
        for at in order[:_MOST_TERMS]
    ]
    if len(order) > _MOST_TERMS:
        terms.append(f"+ {len(order) - _MOST_TERMS} smaller terms")
    return " ".join(terms).removeprefix("+ ") or "its mean"
