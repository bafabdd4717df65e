"""Decode, detect, align, run an ONNX model, track and count. Nothing here imports torch."""
