"""Trace rows read in a second of CPU time, at two sizes: python -m benchmarks.trace_reading"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.scale import scaled
from benchmarks.support.traces import recorded, row, write_metrics
from benchmarks.tables import record
from simulator.traces import read_traces

UES = 8


def colosseum(folder, periods, ues, rng):
    """Write a Colosseum file of random demand for each UE."""
    for ue in range(ues):
        asked = rng.integers(0, 5000, periods).tolist()
        write_metrics(folder, [row(250 * k, prbs, ue, slice_id=ue % 3) for k, prbs in enumerate(asked)], ue)


def recording(folder, periods, ues, rng):
    """Write a recording of random measurements."""
    measured = rng.integers(1, 50, (periods, ues, 3)).tolist()
    (folder / "run.jsonl").write_text("\n".join(recorded(k, dict(enumerate(each))) for k, each in enumerate(measured)))


def main():
    results = []
    for write in (colosseum, recording):
        for rows in scaled((40_000, 400_000), (80,)):
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder), rows // UES, UES, np.random.default_rng(0))
                began = time.process_time()
                (trace,) = read_traces([Path(folder)])
                seconds = time.process_time() - began
            results.append((write.__name__, trace.rows, seconds, trace.rows / seconds))
    record("trace_reading", ("Format", "Rows", "Seconds", "Rows/s"), results)


if __name__ == "__main__":
    main()
