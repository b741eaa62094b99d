"""Writing an ONNX graph one operator at a time."""

from collections.abc import Callable, Collection, Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from mtreg.base.errors import InputError

ML_DOMAIN = "ai.onnx.ml"
_OPSETS = (helper.make_opsetid("", 18), helper.make_opsetid(ML_DOMAIN, 2))
_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_MOST_BYTES = 2_000_000_000  # a protocol buffer holds 2 GiB


class Graph:
    """A builder of an ONNX graph. Values go by name, and any other operand becomes a constant."""

    def __init__(self, taken_names: Collection[str]) -> None:
        self._names = (name for n in count() if (name := f"_{n}") not in taken_names)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        # Constants are stored by id, so that a shared array is stored once. Each value is held too,
        # or its id could be reused.
        self._stored: dict[int, tuple[Any, str]] = {}
        self._n_bytes = 0

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        if kind in _ARITHMETIC and isinstance(inputs[0], str) and _seems_neutral(inputs[1]):
            # onnxruntime would drop the operation as a no-op, but keeps it if the number is not a
            # constant.
            inputs = (inputs[0], self.op("Expand", inputs[1], self.op("Shape", inputs[0])))
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = next(self._names)
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        """Add a constant and return its name. Floats become doubles; other types are kept."""
        if id(value) not in self._stored:
            array = np.asarray(value)
            array = array.astype(np.float64, copy=False) if array.dtype.kind == "f" else array
            self._n_bytes += array.nbytes
            if self._n_bytes > _MOST_BYTES:
                raise InputError("This model is over 2 GB, the most that an ONNX file can hold.")
            self._constants.append(numpy_helper.from_array(array, next(self._names)))
            self._stored[id(value)] = value, self._constants[-1].name
        return self._stored[id(value)][1]

    def columns(self, matrix: str, places: Any) -> str:
        return self.op("Gather", matrix, np.asarray(places, dtype=np.int64), axis=1)

    def side_by_side(self, matrices: Sequence[Any]) -> str:
        return self.op("Concat", *matrices, axis=1)

    def row_sums(self, matrix: str) -> str:
        return self.op("ReduceSum", matrix, [1])

    def for_each_row(self, values: Any, matrix: str) -> str:
        """Repeat a row of values once for each row of the matrix."""
        return self.op("Expand", values, self.op("Shape", self.columns(matrix, [0])))

    def loop(self, times: int, start: str, dtype: int, step: Callable[[str, str], str]) -> str:
        """Add a loop that applies `step(number of the round, value)` so many times to `start`."""
        outer, self._nodes = self._nodes, []
        number, goes_on, value = (next(self._names) for _ in range(3))
        result = step(number, value)
        conditions = (goes_on, self.op("Identity", goes_on))
        flags: list[tuple] = [(name, TensorProto.BOOL, []) for name in conditions]
        inputs = [(number, TensorProto.INT64, []), flags[0], (value, dtype, None)]
        body = _graph(self._nodes, inputs, [flags[1], (result, dtype, None)])
        self._nodes = outer
        return self.op("Loop", times, True, start, body=body)

    def model(self, inputs: Sequence[tuple], output: tuple, result: str) -> ModelProto:
        """Return the model that outputs `result`. An input or output is (name, type, shape)."""
        last = helper.make_node("Identity", [result], [output[0]])
        graph = _graph([*self._nodes, last], inputs, [output])
        graph.initializer.extend(self._constants)
        return helper.make_model_gen_version(graph, opset_imports=_OPSETS)


def _seems_neutral(value: Any) -> bool:
    """Return whether this is a single number that is 0 or 1 as a float32, but not as a double."""
    if isinstance(value, str) or np.size(value) != 1:
        return False
    number = float(np.ravel(value)[0])
    return number not in (0, 1) and abs(number) < 2 and np.float32(number) in (0, 1)


def _graph(nodes: list[NodeProto], inputs: Sequence[tuple], outputs: Sequence[tuple]) -> GraphProto:
    first, last = ([helper.make_tensor_value_info(*end) for end in s] for s in (inputs, outputs))
    return helper.make_graph(nodes, "mtreg", first, last)
