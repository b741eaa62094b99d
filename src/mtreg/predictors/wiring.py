"""Chains and stacks, built from primitives. Old model files store these functions' arguments."""

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Ints
from mtreg.predictors.primitives import Composition, Extend, Predictor, Select, SideBySide


@storable("chain")
def chain(links: list[Predictor], order: Ints) -> Composition:
    """Return a chain in which link k predicts target `order[k]` from X and the earlier links."""
    require(np.array_equal(np.sort(order), range(len(links))), "the order of a chain")
    return Composition([*map(Extend, links), Select(np.argsort(order) - len(links))])


@storable("stack")
def stack(first: Predictor, second: list[Predictor]) -> Composition:
    """Return a stack in which `second[j]` predicts target j from X and `first`'s other outputs."""
    parts: list[Predictor] = [
        Composition([Select(np.array([target - len(second)]), inverted=True), model])
        for target, model in enumerate(second)
    ]
    return Composition([Extend(first), SideBySide.in_order(parts)])


@storable("with-features")
def with_features(features: Predictor, model: Predictor) -> Composition:
    """Return a predictor that gives `model` the inputs followed by `features` of them."""
    return Composition([Extend(features), model])
