"""The work that every peer does: `rapo-td3` on states, answered as the xApp answers. It checks nothing."""

import hashlib
import os
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime


class Actor:
    """The policy file in `POLICY_FILE`, on one thread of onnxruntime."""

    def __init__(self) -> None:
        content = Path(os.environ["POLICY_FILE"]).read_bytes()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(content, options)
        self._version = hashlib.sha256(content).hexdigest()[:12]

    def answer(self, requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
        states = np.array([request["state"] for request in requests], np.float32)
        actions = self._session.run(None, {"state": states})[0].reshape(-1, 5, 3)
        hertz = (actions[:, 1:] * actions[:, :1] * 10e6).transpose(0, 2, 1)
        return [
            {
                "policy": request["policy"],
                "version": self._version,
                "node": request["node"],
                "seq": request["seq"],
                "source": "policy",
                "decision": {
                    "slice_share": {"embb": shares[0], "urllc": shares[1], "mmtc": shares[2]},
                    "bandwidth_hz": {"embb": rows[0], "urllc": rows[1], "mmtc": rows[2]},
                },
            }
            for request, shares, rows in zip(requests, actions[:, 0].tolist(), hertz.tolist(), strict=True)
        ]
