"""The graph of a whole model: its columns as they come, the predictor, and the targets' bounds."""

import json

import numpy as np
from onnx import ModelProto, TensorProto, helper

from mtreg import __version__
from mtreg.base.errors import InputError
from mtreg.data.cells import without_codes
from mtreg.features.encoders import CYCLE_DAYS, DAY, CategoryEncoder, DateEncoder
from mtreg.features.encoding import DIRECT_KINDS, Encoding
from mtreg.io.values import number_of
from mtreg.model.point_model import PointModel
from mtreg.numerics.arrays import Floats
from mtreg.predictors.elementwise import Clip
from mtreg.storage.onnx.graph import ML_DOMAIN, Graph
from mtreg.storage.onnx.predictors import Matrix, emit
from mtreg.targets.totals import Total

OUTPUT = "predictions"
_EMPTY_DATE = np.iinfo(np.int64).min
_TYPES = {
    "number": TensorProto.DOUBLE,
    "flag": TensorProto.DOUBLE,
    "date": TensorProto.INT64,
    "category": TensorProto.STRING,
    "codes": TensorProto.STRING,
}


def model_proto(fitted: PointModel) -> ModelProto:
    encoding, targets = fitted.encoding, fitted.targets.names
    for name in {"", OUTPUT}.intersection(encoding.columns):
        raise InputError(
            f"No input of the graph can be named {name!r}. Rename that column, and fit again."
        )
    graph = Graph(set(encoding.columns))
    inputs = Matrix(_inputs(graph, encoding), len(encoding.labels))
    result = emit(fitted, graph, inputs).name
    if not encoding.allows_gaps:  # a graph cannot refuse, and a tree would take NaN for a number
        result = graph.op("Where", graph.op("IsNaN", graph.row_sums(inputs.name)), np.nan, result)

    columns = zip(encoding.columns, encoding.kinds, strict=True)
    model = graph.model(
        [(name, _TYPES[kind], ["rows", 1]) for name, kind in columns],
        (OUTPUT, TensorProto.DOUBLE, ["rows", len(targets)]),
        result,
    )
    model.producer_name, model.producer_version = "mtreg", __version__
    helper.set_model_props(model, {"targets": json.dumps(targets)})
    return model


@emit.register
def _point_model(model: PointModel, graph: Graph, inputs: Matrix) -> Matrix:
    """Add all that follows the encoding. A model at the end of a pipeline needs no more."""
    values = emit(model.predictor, graph, inputs)
    targets = model.targets
    if targets.bounds is not None:
        values = emit(Clip(*targets.bounds), graph, values)
    return values if targets.total is None else _total(graph, values, targets.total, targets.limits)


def _total(graph: Graph, values: Matrix, total: Total, bounds: Floats) -> Matrix:
    """Add the operators of `Total.impose`. A target outside the total has no share in it."""
    is_part, shares = np.zeros((2, values.width))
    is_part[total.parts], shares[total.parts] = 1, total.shares
    low, high = bounds

    def redistribute(_: str, current: str) -> str:
        current_total = graph.row_sums(graph.op("Mul", current, is_part))
        shortfall = graph.op("Sub", float(total.value), current_total)
        to_rise = graph.op("Where", graph.op("Less", current, high), shares, 0.0)
        to_fall = graph.op("Where", graph.op("Greater", current, low), shares, 0.0)
        free = graph.op("Where", graph.op("Greater", shortfall, 0.0), to_rise, to_fall)
        portions = graph.op("Div", free, graph.op("Max", graph.row_sums(free), 1e-300))
        moved = graph.op("Add", current, graph.op("Mul", shortfall, portions))
        return emit(Clip(low, high), graph, values._replace(name=moved)).name

    name = graph.loop(len(total.parts), values.name, TensorProto.DOUBLE, redistribute)
    return values._replace(name=name)


def _inputs(graph: Graph, encoding: Encoding) -> str:
    """Add the operators of `Encoding.transform`."""
    kinds = dict(zip(encoding.columns, encoding.kinds, strict=True))
    direct = [name for name, kind in kinds.items() if kind in DIRECT_KINDS]
    blocks = [_numbers(graph, graph.side_by_side(direct), encoding)] if direct else []
    encoded = [name for name, kind in kinds.items() if kind not in DIRECT_KINDS]
    for name, encoder in zip(encoded, encoding.encoders, strict=True):
        if isinstance(encoder, DateEncoder):
            blocks.append(_date(graph, name, encoder))
        else:
            blocks.append(_category(graph, name, encoder, encoding.missing))
    return graph.side_by_side(blocks)


def _numbers(graph: Graph, cells: str, encoding: Encoding) -> str:
    if not encoding.allows_gaps:
        return cells
    is_empty = graph.op("IsNaN", cells)
    for code in map(number_of, encoding.missing):
        if code is not None:
            is_empty = graph.op("Or", is_empty, graph.op("Equal", cells, code))
    return graph.op("Where", is_empty, encoding.fill, cells)


def _date(graph: Graph, name: str, encoder: DateEncoder) -> str:
    seconds = graph.op("Cast", name, to=TensorProto.DOUBLE)
    inputs = [graph.op("Div", graph.op("Sub", seconds, float(encoder.origin)), DAY)]
    if len(encoder.clock_changes):  # cycles follow the local clock
        has_changed = graph.op("GreaterOrEqual", seconds, encoder.clock_changes)
        has_changed = graph.op("Cast", has_changed, to=TensorProto.DOUBLE)
        shifts = graph.op("MatMul", has_changed, encoder.clock_steps[:, None])
        seconds = graph.op("Add", seconds, shifts)
    for cycle in encoder.cycles:
        period = DAY * CYCLE_DAYS[cycle]
        phase = graph.op("Mod", seconds, period, fmod=1)
        angle = graph.op("Div", graph.op("Mul", phase, 2 * np.pi), period)
        # Some runtimes have no cosine of doubles.
        for turned in (angle, graph.op("Sub", np.pi / 2, angle)):
            digits = graph.op("Round", graph.op("Mul", graph.op("Sin", turned), 1e12))
            inputs.append(graph.op("Div", digits, 1e12))
    is_empty = graph.op("Equal", name, _EMPTY_DATE)
    return graph.op("Where", is_empty, encoder.fill, graph.side_by_side(inputs))


def _category(graph: Graph, name: str, encoder: CategoryEncoder, missing: list[str]) -> str:
    """Look the text up in a list of the usual spellings, the first of which is the empty cell."""
    texts = list(
        dict.fromkeys(s for text in ["", *encoder.levels, *missing] for s in _spellings(text))
    )
    cells = without_codes(np.array(texts, dtype=object), [s for c in missing for s in _numerals(c)])
    codes, _ = encoder.codes(cells, name)
    # onnxruntime turns an empty cell of a frame into one of these words.
    empty_words = [word for word in ("None", "nan", "<NA>") if word not in texts]
    texts, codes = [*texts, *empty_words], np.append(codes, np.repeat(codes[0], len(empty_words)))
    rows = graph.op(
        "LabelEncoder",
        graph.op("Reshape", name, [-1]),
        domain=ML_DOMAIN,
        keys_strings=texts,
        values_int64s=np.maximum(codes, -1).tolist(),
        default_int64=-1,
    )
    return graph.op("Gather", encoder.inputs, rows)


def _spellings(text: str) -> list[str]:
    return [*_numerals(text), text.lower(), text.upper(), text.capitalize(), text.title()]


def _numerals(text: str) -> list[str]:
    """Return the text and, if it is a number, the ways that programs print it: "3" and "3.0"."""
    number = number_of(text)
    return [text] if number is None else [text, repr(number), repr(number).removesuffix(".0")]
