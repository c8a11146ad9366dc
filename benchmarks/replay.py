"""How fast `xapp-sim replay` reads and runs Colosseum files, in CPU time, at two sizes."""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import cpu_time_s
from benchmarks.scale import scaled
from benchmarks.tables import record
from benchmarks.trace_reading import colosseum
from simulator.replay.command import replay_traces

UES = 6


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    for count in scaled((60_000, 600_000), (120,)):
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            colosseum(Path(folder), count // UES, UES, rng)
            seconds = cpu_time_s(lambda: replay_traces([Path(folder)], plot_path=Path(folder, "replay.svg")))
        rows.append([count, seconds, count / seconds])
    record("replay", ["Rows", "Seconds", "Rows/s"], rows)


if __name__ == "__main__":
    main()
