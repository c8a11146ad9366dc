"""How fast `xapp-sim replay` reads and runs Colosseum files, in CPU time, at two sizes."""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.scale import scaled
from benchmarks.support.traces import row, write_metrics
from benchmarks.tables import record
from simulator.replay.command import replay_traces

UES = 6


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    for count in scaled((60_000, 600_000), (120,)):
        with tempfile.TemporaryDirectory() as folder:
            for ue in range(UES):
                requested = rng.integers(5000, size=count // UES).tolist()
                lines = [row(250 * period, prbs, ue, slice_id=ue % 3) for period, prbs in enumerate(requested)]
                write_metrics(Path(folder), lines, ue)
            began = time.process_time()
            with contextlib.redirect_stdout(io.StringIO()):
                replay_traces([Path(folder)], plot_path=Path(folder, "replay.svg"))
            seconds = time.process_time() - began
        rows.append([count, seconds, count / seconds])
    record("replay", ["Rows", "Seconds", "Rows/s"], rows)


if __name__ == "__main__":
    main()
