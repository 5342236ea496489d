"""Inference and compositing, using only NumPy, OpenCV and ONNX Runtime."""
