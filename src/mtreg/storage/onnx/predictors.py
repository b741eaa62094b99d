"""The translation of each primitive into ONNX operators, in doubles.

Whatever can come before a tree's threshold is computed by the very steps of `predict`, since a
last digit may decide the branch.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from mtreg.base.errors import InputError
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.elementwise import (
    LARGEST_EXPONENT,
    LEAST_POSITIVE,
    Clip,
    Elementwise,
    StandardiseRows,
)
from mtreg.predictors.forest import Forest
from mtreg.predictors.lots import NewLot, Switch
from mtreg.predictors.primitives import (
    Blend,
    Composition,
    Distances,
    Extend,
    Foreign,
    KernelExpansion,
    Linear,
    Rescale,
    Select,
    SideBySide,
)
from mtreg.predictors.shifting_blend import ShiftingBlend
from mtreg.storage.onnx.graph import Graph

_TREES_AT_ONCE = 64  # bounds rows × trees × outputs held at once


class Matrix(NamedTuple):
    """A value of the graph, of shape (rows, width)."""

    name: str
    width: int


@singledispatch
def emit(predictor: object, graph: Graph, x: Matrix) -> Matrix:
    """Add the operators of `predictor.predict(x)` to the graph."""
    part = predictor.regressor if isinstance(predictor, Foreign) else predictor
    raise InputError(
        f"This model holds a {type(part).__name__}, which cannot be exported: only mtreg's own "
        "methods can. Use a built-in learner, as in make_model('st', estimator='bagged-trees')."
    )


@emit.register
def _linear(linear: Linear, graph: Graph, x: Matrix) -> Matrix:
    # onnxruntime would fold a factor beside a MatMul into it, as a float32.
    return Matrix(graph.op("Gemm", x.name, linear.coef, linear.intercept), len(linear.intercept))


@emit.register
def _rescale(rescale: Rescale, graph: Graph, x: Matrix) -> Matrix:
    scaled = graph.op("Mul", graph.op("Sub", x.name, rescale.center), rescale.factor)
    return Matrix(graph.op("Add", scaled, rescale.offset), x.width)


@emit.register
def _new_lot(model: NewLot, graph: Graph, x: Matrix) -> Matrix:
    distances = graph.op("Abs", graph.op("Sub", emit(model.projection, graph, x).name, model.keys))
    is_new = graph.op("Greater", graph.op("ReduceMin", distances, [1]), np.array([model.tolerance]))
    return Matrix(graph.op("Cast", is_new, to=TensorProto.DOUBLE), 1)


@emit.register
def _switch(switch: Switch, graph: Graph, x: Matrix) -> Matrix:
    is_set = graph.op("Greater", emit(switch.gate, graph, x).name, np.zeros(1))
    first, second = emit(switch.where_set, graph, x), emit(switch.otherwise, graph, x)
    return Matrix(graph.op("Where", is_set, first.name, second.name), first.width)


def _gaussian(graph: Graph, squares: str) -> str:
    return graph.op("Exp", graph.op("Mul", squares, -0.5))


def _matern(graph: Graph, squares: str) -> str:
    radii = graph.op("Sqrt", graph.op("Abs", graph.op("Mul", squares, 3.0)))
    return graph.op("Mul", graph.op("Add", radii, 1.0), graph.op("Exp", graph.op("Neg", radii)))


KERNELS = {"gaussian": _gaussian, "matern": _matern}


@emit.register
def _kernel_expansion(model: KernelExpansion, graph: Graph, x: Matrix) -> Matrix:
    if not len(model.centers):  # an SVR whose every row lay within ε
        return emit(Linear.constant(model.intercept, x.width), graph, x)
    whole = [model.centers] if model.added is None else [model.centers, model.added]
    rows, centers = (graph.op("Mul", m, model.metric) for m in (x.name, graph.side_by_side(whole)))
    own, theirs = (graph.row_sums(graph.op("Mul", m, m)) for m in (rows, centers))
    norms = graph.op("Add", own, graph.op("Transpose", theirs))
    squares = graph.op("Gemm", rows, centers, norms, alpha=-2.0, transB=1)
    features = Matrix(KERNELS[model.kernel](graph, squares), len(model.centers))
    return emit(Linear(model.coef, model.intercept), graph, features)


@emit.register
def _distances(model: Distances, graph: Graph, x: Matrix) -> Matrix:
    inputs = graph.columns(x.name, range(len(model.metric)))
    distances = []
    for medoid in model.medoids:
        offsets = graph.op("Mul", graph.op("Sub", inputs, medoid), model.metric)
        distances.append(graph.op("Sqrt", graph.row_sums(graph.op("Mul", offsets, offsets))))
    return Matrix(graph.side_by_side(distances), len(distances))


@emit.register
def _forest(forest: Forest, graph: Graph, x: Matrix) -> Matrix:
    """Add the operators of a forest, in which rows walk down the trees a level at a time.

    ONNX's tree operators will not do: they give float32, or a single output for each leaf.
    """
    n_splits, n_outputs = len(forest.inputs), forest.values.shape[1]
    values = np.vstack([forest.values, np.zeros(n_outputs)])  # a last leaf, for padding

    def nodes(links: Ints) -> Ints:
        """Number the nodes: the splits first, then each leaf as a split that leads to itself."""
        return np.where(links >= 0, links, n_splits + ~links).astype(np.int32)

    leaves = ~np.arange(len(values))
    children = nodes(np.concatenate([forest.children.ravel(), np.repeat(leaves, 2)]))
    inputs = np.pad(forest.inputs.astype(np.int32), (0, len(values)))
    thresholds: Floats = np.pad(forest.thresholds, (0, len(values)))
    size = min(forest.n_trees, _TREES_AT_ONCE)
    padded = np.pad(forest.roots, (0, -forest.n_trees % size), constant_values=leaves[-1])
    roots = nodes(padded).reshape(-1, size)

    def descend(_: str, at: str) -> str:
        cells = graph.op("GatherElements", x.name, graph.op("Gather", inputs, at), axis=1)
        is_above = graph.op("Greater", cells, graph.op("Gather", thresholds, at))
        side = graph.op("Cast", is_above, to=TensorProto.INT32)
        return graph.op("Gather", children, graph.op("Add", graph.op("Add", at, at), side))

    def add_trees(number: str, total: str) -> str:
        start = graph.for_each_row(graph.op("Gather", roots, number), x.name)
        reached = graph.loop(_depth(forest), start, TensorProto.INT32, descend)
        votes = graph.op("Gather", values, graph.op("Sub", reached, np.int32(n_splits)))
        return graph.op("Add", total, graph.op("ReduceSum", votes, [1], keepdims=0))

    zeros = graph.for_each_row(np.zeros(n_outputs), x.name)
    total = graph.loop(len(roots), zeros, TensorProto.DOUBLE, add_trees)
    divisor = float(forest.n_trees if forest.averaged else 1)
    return Matrix(graph.op("Div", total, divisor), n_outputs)


def _depth(forest: Forest) -> int:
    depth, links = 0, forest.roots
    while (links := np.unique(links[links >= 0])).size:
        depth, links = depth + 1, forest.children[links]
    return depth


@emit.register
def _side_by_side(model: SideBySide, graph: Graph, x: Matrix) -> Matrix:
    given = np.concatenate(model.columns)
    outputs = [emit(part, graph, x).name for part in model.parts]
    sources = np.full(model.n_outputs, len(given))
    sources[given] = np.arange(len(given))
    if len(given) < model.n_outputs:
        outputs.append(graph.for_each_row([0.0], x.name))
    return Matrix(graph.columns(graph.side_by_side(outputs), sources), model.n_outputs)


@emit.register
def _blend(blend: Blend, graph: Graph, x: Matrix) -> Matrix:
    pairs = zip(blend.parts, blend.weights, strict=True)
    terms = [graph.op("Mul", emit(part, graph, x).name, weights) for part, weights in pairs]
    return Matrix(graph.op("Sum", *terms), blend.weights.shape[1])


@emit.register
def _shifting_blend(blend: ShiftingBlend, graph: Graph, x: Matrix) -> Matrix:
    steps = graph.op("Sub", x.name, emit(Clip(blend.low, blend.high), graph, x).name)
    distances = graph.op("ReduceMean", graph.op("Mul", steps, steps), [1])
    shifts = graph.op("Div", graph.op("Sub", distances, blend.start), blend.end - blend.start)
    shifts = graph.op("Min", graph.op("Max", shifts, 0.0), 1.0)
    fading = graph.op("Div", blend.farthest, graph.op("Max", distances, blend.farthest))
    shifts = graph.op("Mul", shifts, fading)
    terms = []
    for part, near, far in zip(blend.parts, blend.weights, blend.far_weights, strict=True):
        weights = graph.op("Add", graph.op("Mul", shifts, far - near), near)
        terms.append(graph.op("Mul", emit(part, graph, x).name, weights))
    return Matrix(graph.op("Sum", *terms), blend.weights.shape[1])


@emit.register
def _composition(composition: Composition, graph: Graph, x: Matrix) -> Matrix:
    for step in composition.steps:
        x = emit(step, graph, x)
    return x


@emit.register
def _extend(extend: Extend, graph: Graph, x: Matrix) -> Matrix:
    features = emit(extend.features, graph, x)
    return Matrix(graph.side_by_side([x.name, features.name]), x.width + features.width)


@emit.register
def _select(select: Select, graph: Graph, x: Matrix) -> Matrix:
    (places,) = select.predict(np.arange(x.width, dtype=np.float64)[None])
    return Matrix(graph.columns(x.name, places), len(places))


def _exp(graph: Graph, x: str) -> str:
    return graph.op("Exp", graph.op("Min", x, LARGEST_EXPONENT))


def _expit(graph: Graph, x: str) -> str:
    return graph.op("Reciprocal", graph.op("Add", _exp(graph, graph.op("Neg", x)), 1.0))


FUNCTIONS: dict[str, Callable[[Graph, str], str]] = {
    "identity": lambda graph, x: x,
    "exp": _exp,
    "log": lambda graph, x: graph.op("Log", graph.op("Max", x, LEAST_POSITIVE)),
    "square": lambda graph, x: graph.op("Mul", x, x),
    "expit": _expit,
    "relu": lambda graph, x: graph.op("Max", x, 0.0),
    "tanh": lambda graph, x: graph.op("Tanh", x),
}


@emit.register
def _elementwise(model: Elementwise, graph: Graph, x: Matrix) -> Matrix:
    first, *others = dict.fromkeys(model.functions)
    result = FUNCTIONS[first](graph, x.name)
    for name in others:
        is_own = np.array(model.functions) == name
        result = graph.op("Where", is_own, FUNCTIONS[name](graph, x.name), result)
    return Matrix(result, x.width)


@emit.register
def _clip(clip: Clip, graph: Graph, x: Matrix) -> Matrix:
    return Matrix(graph.op("Min", graph.op("Max", x.name, clip.low), clip.high), x.width)


@emit.register
def _standardise_rows(model: StandardiseRows, graph: Graph, x: Matrix) -> Matrix:
    means = graph.op("ReduceMean", x.name, [1])
    centred = graph.op("Sub", x.name, means)
    deviations = graph.op("Sqrt", graph.op("ReduceMean", graph.op("Mul", centred, centred), [1]))
    varies = graph.op("Greater", deviations, graph.op("Mul", graph.op("Abs", means), model.flat))
    return Matrix(graph.op("Div", centred, graph.op("Where", varies, deviations, np.inf)), x.width)
