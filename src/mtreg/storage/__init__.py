"""Saving and loading model files, and exporting models to ONNX."""
