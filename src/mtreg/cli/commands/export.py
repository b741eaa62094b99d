from typing import Annotated

from mtreg.base.text import counted, printable
from mtreg.cli import options
from mtreg.cli.terminal import show, show_json, show_table

_MOST_SHOWN_INPUTS = 30


def export(
    model: options.Model,
    *,
    path: Annotated[str, options.option("-o --output FILE.onnx", "Where to write the graph.")],
    output: options.Output,
) -> None:
    """Write a model as an ONNX graph, to predict without Python.

    The graph takes the table's own columns, and gives what `mtreg predict` does.

    \b
    Example:
      mtreg export plant.mtr -o plant.onnx
    """
    from mtreg.base.atomic import replacing
    from mtreg.base.extras import import_extra
    from mtreg.cli.outputs import check_outputs
    from mtreg.storage.model_file import load_fitted
    from mtreg.storage.onnx.onnx_model import to_onnx

    type_name = import_extra("onnx").TensorProto.DataType.Name
    check_outputs(model, graph=path)
    fitted = load_fitted(model)
    proto = to_onnx(fitted)
    with replacing(path) as scratch:
        scratch.write_bytes(proto.SerializeToString())

    inputs = {i.name: type_name(i.type.tensor_type.elem_type).lower() for i in proto.graph.input}
    targets = fitted.targets.names
    if output.as_json:
        show_json({"output": path, "inputs": inputs, "targets": targets})
        return
    show(f"Wrote {printable(path)}, with {counted(len(inputs), 'input')} of shape (rows, 1).\n")
    show_table(["input", "type"], list(inputs.items())[:_MOST_SHOWN_INPUTS], left=(0, 1))
    if len(inputs) > _MOST_SHOWN_INPUTS:
        show("… (--json lists them all)")
    show(f"\nThe columns of its output `predictions`: {', '.join(map(printable, targets))}")
