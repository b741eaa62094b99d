"""Trees and rules as text, in the names and units of the user's table."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from mtreg.base.text import printable
from mtreg.data.labels import InputLabel
from mtreg.methods.learners.clustering_tree import ClusteringTree
from mtreg.numerics.arrays import Floats
from mtreg.predictors.scaling import Scaler

_MOST_LINES = 1000
_MOST_LEVELS = 30
_INDENT = "|   "
_DAY_SECONDS = 86_400


def rounded(value: float, precision: float) -> str:
    """Return a value as text, with only the digits that it takes to be within `precision`."""
    if precision <= 0:
        return f"{value:.15g}"
    value = round(float(value), max(0, -math.floor(math.log10(precision))))
    return f"{value:z.15g}"


def input_value(label: InputLabel, value: float, precision: float) -> str:
    """Return an input's value as text, as its column would hold it: a number, or a date."""
    number = rounded(value, precision)
    if label.origin is None:
        return number
    time = np.datetime64(round(label.origin + float(number) * _DAY_SECONDS), "s")
    return str(np.datetime_as_string(time, unit="auto"))


def condition(label: InputLabel, threshold: float, margin: float, above: bool) -> str:
    """Return a split's condition as text, such as "age ≤ 41.5" or "soil is not clay".

    No training row lies within `margin` of the threshold, which decides how it is rounded.
    """
    name = printable(label.name)
    if label.level is not None:
        return f"{name} {'is' if above else 'is not'} {printable(label.level)}"
    return f"{name} {'>' if above else '≤'} {input_value(label, threshold, margin / 100)}"


def outcome(standardised: Floats, targets: Sequence[str], scaler: Scaler) -> str:
    """Return text such as "ph = 6.8, yield = 41.2", from a prediction of the targets that vary."""
    values = np.zeros(len(targets))
    values[scaler.varies] = standardised
    cells = zip(targets, scaler.inverse_transform(values), scaler.scale, strict=True)
    return ", ".join(
        f"{printable(name)} = {rounded(value, scale / 1000)}" for name, value, scale in cells
    )


def changes(standardised: Floats, targets: Sequence[str], scaler: Scaler) -> str:
    """Return text such as "+0.2 to ph, -3.125 to yield", without the targets that do not change."""
    names = (name for name, varies in zip(targets, scaler.varies, strict=True) if varies)
    amounts = standardised * scaler.scale[scaler.varies]
    return ", ".join(
        f"{float(f'{amount:.4g}'):+g} to {printable(name)}"
        for name, amount in zip(names, amounts, strict=True)
        if amount
    )


def constant_text(targets: Sequence[str], scaler: Scaler) -> str:
    """Return the description of a model whose targets are all constant."""
    return f"Always {outcome(np.zeros(0), targets, scaler)}"


def share_of_rows(share: float) -> str:
    return f"{rounded(100 * share, min(1, 10 * share))}% of rows"


def tree_text(
    tree: ClusteringTree, inputs: Sequence[InputLabel], targets: Sequence[str], scaler: Scaler
) -> str:
    """Return a tree as text, with a line for each branch. A very large tree is cut off."""
    depths = np.zeros(len(tree.values), dtype=int)
    for split, parent in enumerate(tree.parents):
        depths[2 * split + 1 : 2 * split + 3] = depths[parent] + 1
    lines_to_depth = np.bincount(depths)[1 : _MOST_LEVELS + 1].cumsum()
    shown_depth = max(1, np.count_nonzero(lines_to_depth <= _MOST_LINES))

    def prediction(node: int) -> str:
        return f"{outcome(tree.values[node], targets, scaler)} ({share_of_rows(tree.shares[node])})"

    def branches(split: int) -> Iterator[str]:
        label = inputs[tree.inputs[split]]
        for above, child in ((False, 2 * split + 1), (True, 2 * split + 2)):
            test = condition(label, tree.thresholds[split], tree.margins[split], above=above)
            if not tree.splits_of(child):
                yield f"{test}: {prediction(child)}"
            elif depths[child] == shown_depth:
                yield f"{test}: … on average {prediction(child)}"
            else:
                yield test
                yield from (_INDENT + line for line in subtree(child))

    def subtree(node: int) -> Iterator[str]:
        splits = tree.splits_of(node)
        if len(splits) == 1:
            yield from branches(splits[0])
            return
        for number, split in enumerate(splits, start=1):
            yield f"option {number} of {len(splits)}"
            yield from (_INDENT + line for line in branches(split))

    if not len(tree.parents):
        return f"No split passed the test. Always {outcome(tree.values[0], targets, scaler)}"
    n_divided = len(np.unique(tree.parents))
    heading = f"A tree of depth {depths.max()} with {len(depths) - n_divided:,} leaves."
    if n_divided < len(tree.parents):
        heading += " Where there are options, it predicts their mean."
    if shown_depth < depths.max():
        heading += f" It is cut off at … here; max_depth={shown_depth} fits one of this size."
    return "\n".join([heading, "", *subtree(0)])
