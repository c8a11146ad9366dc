"""An O-RAN xApp that lets a learned policy slice a radio network."""

import os

# onnxruntime reports telemetry unless this is set before its first import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
