"""Where a Bundle predicts: the device, and optionally ONNX Runtime, which no Bundle requires."""
