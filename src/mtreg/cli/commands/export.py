from typing import Annotated

from mtreg.base.text import abridged, counted, printable
from mtreg.cli import options
from mtreg.cli.terminal import show, show_json, show_table

_MOST_SHOWN_INPUTS = 30


def export(
    model: options.Model,
    *,
    path: Annotated[str, options.option("-o --output FILE.onnx", "Where to write the graph.")],
    exact: Annotated[
        bool, options.option("--exact", "Keep the model as it is, with any training rows in it.")
    ] = False,
    output: options.Output,
) -> None:
    """Write a model as an ONNX graph, to predict without Python.

    The graph takes the table's own columns. It holds no training row, and so may differ from
    `mtreg predict` by up to a tenth of the held-out error.

    \b
    Example:
      mtreg export plant.mtr -o plant.onnx
    """
    from mtreg.base.atomic import replacing
    from mtreg.base.extras import import_extra
    from mtreg.cli.outputs import check_outputs
    from mtreg.storage.model_file import load_fitted
    from mtreg.storage.onnx import onnx_model

    type_name = import_extra("onnx").TensorProto.DataType.Name
    check_outputs(model, graph=path)
    fitted = load_fitted(model)
    proto, distances = onnx_model.export(fitted, exact=exact)
    with replacing(path) as scratch:
        scratch.write_bytes(proto.SerializeToString())

    inputs = {i.name: type_name(i.type.tensor_type.elem_type).lower() for i in proto.graph.input}
    targets = fitted.targets.names
    if output.as_json:
        show_json(
            {
                "output": path,
                "inputs": inputs,
                "targets": targets,
                "exact": exact,
                "distance": distances,
            }
        )
        return
    show(f"Wrote {printable(path)}, with {counted(len(inputs), 'input')} of shape (rows, 1).\n")
    show_table(["input", "type"], list(inputs.items())[:_MOST_SHOWN_INPUTS], left=(0, 1))
    if len(inputs) > _MOST_SHOWN_INPUTS:
        show("… (--json lists them all)")
    outputs = ", ".join(map(printable, abridged(targets)))
    show(f"\nThe columns of its output `predictions`: {outputs}")
    show(_describe_distance(distances, exact))


def _describe_distance(distances: dict[str, float], exact: bool) -> str:
    if exact:
        return "It predicts as the model does, and may hold the training rows. Share it with care."
    farthest = max(distances, key=distances.__getitem__)
    if distances[farthest] == 0:
        return "It holds no training row, and its distance from the model is 0."
    return (
        f"It holds no training row. It differs from the model by at most "
        f"{distances[farthest]:.3f} of the held-out error (for {printable(farthest)})."
    )
