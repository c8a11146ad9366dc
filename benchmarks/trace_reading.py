"""Trace rows read in a second of CPU time, at two sizes: python -m benchmarks.trace_reading"""

import tempfile
import time
from pathlib import Path

import numpy as np

from simulator.traces import read_traces
from tests.support.traces import recorded, row, write_metrics

UES = 8


def colosseum(folder, periods, rng):
    for ue in range(1, UES + 1):
        asked = rng.integers(0, 5000, periods).tolist()
        write_metrics(folder, [row(250 * k, prbs, ue, slice_id=ue % 3) for k, prbs in enumerate(asked)], ue)


def recording(folder, periods, rng):
    measured = rng.integers(1, 50, (periods, UES, 3)).tolist()
    (folder / "run.jsonl").write_text("\n".join(recorded(k, dict(enumerate(ues))) for k, ues in enumerate(measured)))


def main():
    for write in (colosseum, recording):
        for rows in (40_000, 400_000):
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder), rows // UES, np.random.default_rng(0))
                began = time.process_time()
                (trace,) = read_traces([Path(folder)])
                seconds = time.process_time() - began
            print(f"{write.__name__:10} {trace.rows:8,} rows {seconds:6.2f} s {trace.rows / seconds:10,.0f} rows/s")


if __name__ == "__main__":
    main()
