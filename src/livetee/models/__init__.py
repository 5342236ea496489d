"""Network architectures in PyTorch, their weights and ONNX export."""
