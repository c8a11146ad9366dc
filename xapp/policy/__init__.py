"""The policy file: one self-describing ONNX actor."""
