"""A fitted model as an ONNX graph. Only `to_onnx` may be imported without the extra."""
