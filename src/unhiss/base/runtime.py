"""How ONNX graphs are run."""

import os
from typing import Any


def open_session(graph: bytes) -> Any:
    """An onnxruntime session with no threads of its own, so that it survives a fork."""
    # Left alone, onnxruntime starts a thread that reports its use to its makers.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
