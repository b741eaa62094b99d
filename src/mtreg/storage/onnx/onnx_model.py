"""Exporting a model: without its training rows unless asked, and only if it stays close."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.base.extras import import_extra
from mtreg.model.fitted import FittedModel, fitted_model
from mtreg.numerics.arrays import Floats
from mtreg.numerics.kernels import squared_distances
from mtreg.predictors.primitives import Predictor
from mtreg.storage.onnx import hiding

if TYPE_CHECKING:
    from onnx import ModelProto

# Distances from the model, each as a share of a target's held-out RMSE.
LARGEST_DISTANCE = 0.1
_DISTANCE_OF_LEAF_NOISE = 0.05
_TRIAL_NOISE, _MOST_NOISE = 0.05, 1.0  # in units of the spread among a forest's trees
_CENTERS_PER_ROW = (3, 8)  # more centres follow a kernel better, and hide its rows less well
_NEIGHBOURS = 5
_EXACT = (
    "To export it as it is, for those who may see the training rows, give exact=True (--exact)."
)


class Export(NamedTuple):
    graph: "ModelProto"
    distances: dict[str, float]  # by target: RMS difference from the model, over the held-out RMSE


def to_onnx(model: Any, exact: bool = False) -> "ModelProto":
    """Return a fitted model as an ONNX graph. This needs the extra `export`.

    Kernels and forests contain their training rows. By default the graph holds none, and so
    differs slightly from `predict`. If it would differ by over a tenth of a target's held-out
    error, this raises `InputError`. With `exact=True` the graph gives just what `predict` does,
    and whoever has it may be able to read the training rows from it.

    Each column is an input of shape (rows, 1) under its own name: double for numbers, booleans and
    durations, string for categories, and int64 seconds since 1970 for dates. NaN, "" and the least
    int64 are empty cells. The output `predictions` is (rows, targets).

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> onnx_model = mtreg.to_onnx(mtreg.make_model("br").fit(X["alcohol", "cultivar"], Y))
    >>> [column.name for column in onnx_model.graph.input]
    ['alcohol', 'cultivar']
    """
    return export(fitted_model(model), exact=exact).graph


def export(fitted: FittedModel, *, exact: bool) -> Export:
    """Return the graph, and how far it is from the model."""
    import_extra("onnx")
    from mtreg.storage.onnx.table import model_proto

    if fitted.history is not None:
        raise InputError(
            f"This model has history: it reads {quoted(fitted.history.columns)} from earlier rows "
            "by their times, whereas a graph predicts each row on its own. Run it with `mtreg "
            "serve` or `mtreg predict`, or fit it without history."
        )
    names = fitted.targets.names
    distances: Floats = np.zeros(len(names))
    if not exact and hiding.may_hold_rows(fitted.predictor):
        predictor, distances = _without_rows(fitted)
        fitted = replace(fitted, predictor=predictor)
    if not distances.max() <= LARGEST_DISTANCE:
        raise InputError(
            f"Without its training rows, the graph would differ from the model by "
            f"{distances.max():.2f} of the held-out error of {names[distances.argmax()]!r}, and "
            f"the limit is {LARGEST_DISTANCE}. {_EXACT}"
        )
    return Export(model_proto(fitted), dict(zip(names, distances.tolist(), strict=True)))


def _without_rows(fitted: FittedModel) -> tuple[Predictor, Floats]:
    """Return a predictor that holds no training row, and its distance from the model's."""
    if fitted.training is None or not fitted.has_errors:
        raise InputError(
            "This model may contain its training rows, and has no held-out errors by which to "
            f"judge a graph without them. Fit it again with mtreg.make_model. {_EXACT}"
        )
    original, rmse = fitted.predictor, fitted.error_sizes()
    inputs = fitted.encoding.expand(fitted.training.cells)
    probes = [inputs, _between_neighbours(inputs)]
    expected = [fitted.targets.constrain(original.predict(rows)) for rows in probes]

    def distances(predictor: Predictor) -> Floats:
        """Return the greater of the distances at the training rows and between them."""
        squares = [
            np.mean((fitted.targets.constrain(predictor.predict(rows)) - values) ** 2, axis=0)
            for rows, values in zip(probes, expected, strict=True)
        ]
        rounding = 1e-9 * np.abs(expected[0]).max(axis=0) + np.finfo(float).tiny
        return np.sqrt(np.max(squares, axis=0)) / np.maximum(rmse, rounding)

    # The leaves get as much noise as their share of the distance allows.
    seed = hiding.secret_seed(fitted.training.cells, fitted.training.Y)
    size = _TRIAL_NOISE
    for _ in range(2):  # the distance is only roughly in proportion to the noise
        trial = distances(hiding.with_noisy_leaves(original, inputs, size, seed)).max()
        size = min(size * _DISTANCE_OF_LEAF_NOISE / max(trial, 1e-12), _MOST_NOISE)
    for count in _CENTERS_PER_ROW:
        predictor = hiding.without_rows(
            original, inputs, centers_per_row=count, leaf_noise=size, seed=seed
        )
        # New rows can lie farther out than the probes, so a result near the limit is improved on.
        if (found := distances(predictor)).max() <= 0.75 * LARGEST_DISTANCE:
            break
    return predictor, found


def _between_neighbours(inputs: Floats) -> Floats:
    """Return the point halfway from each row to a near one. These stand in for new rows."""
    spread = inputs.std(axis=0)
    scaled = (inputs - inputs.mean(axis=0)) / np.where(spread > 0, spread, 1)
    squares = squared_distances(scaled, scaled)
    squares[squares < 1e-9] = np.inf
    places = np.arange(len(inputs))
    neighbours = squares.argsort(axis=1)[places, places % min(_NEIGHBOURS, len(inputs))]
    return (inputs + inputs[neighbours]) / 2
