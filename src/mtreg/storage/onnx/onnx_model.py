"""The public way in, which says so if the extra is missing."""

from typing import TYPE_CHECKING, Any

from mtreg.base.extras import import_extra
from mtreg.model.fitted import fitted_model

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Any) -> "ModelProto":
    """A fitted model as an ONNX graph that gives what `predict` does. Needs the extra `export`.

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
    import_extra("onnx")
    from mtreg.storage.onnx.table import model_proto

    return model_proto(fitted_model(model))
