"""Speed and memory, measured against PyTorch and ONNX Runtime."""
