"""The slot-level cell beside a real gNB: fit its constants on every second recorded cell, and report on the others.

python -m benchmarks.ran_fit FILE

Each line of FILE is one steady second of a 52-PRB cell under ratios that were held. It is JSON with the number of
its `cell`, `min_prb_ratio` and `max_prb_ratio` by slice, and `ues`. A UE has its `slice`, `cqi`, `offered_kbps` and
`frame_ms` (0 for an even offer), and the `kbps` and `delay_ms` that KPM gave.
"""

import json
import sys
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from simulator.ran.cells import Cells, Conditions, Layout
from simulator.ran.kpm import Meter
from simulator.ran.radio import FITTED, Constants
from simulator.ran.records import FRAMES, STEADY
from xapp.problems.ran.scenario import STEP_S

PRBS = 52
SETTLE_S, MEASURE_S = 2, 1
SHORT_DELAY_MS = 50
GRID = {
    "data_elements": np.arange(122.0, 134.1, 0.5),
    "base_delay_slots": np.arange(0.5, 2.01, 0.1).round(1),
}


def simulate(points, constants):
    """Each UE's kbit/s and mean delay in ms, for points with the same slices and UEs."""

    def column(field):
        return np.array([[ue[field] for ue in sorted(point["ues"], key=lambda ue: ue["slice"])] for point in points])

    frame_ms = column("frame_ms")[:, None]
    traffic, slices = np.where(frame_ms > 0, FRAMES, STEADY), len(points[0]["min_prb_ratio"])
    layout = Layout(np.full(len(points), PRBS), column("slice")[0], slices, traffic, frame_ms, constants=constants)
    cells = Cells(layout, np.random.default_rng(0))
    cells.control(*([point[field] for point in points] for field in ("min_prb_ratio", "max_prb_ratio")))
    for seconds in (SETTLE_S, MEASURE_S):
        offered_bps = np.tile(1e3 * column("offered_kbps")[:, None], (round(seconds / STEP_S), 1, 1, 1))
        served = cells.run(Conditions(offered_bps, constants.bits_per_prb(column("cqi")[:, None]), np.True_))
    delay_ms = np.nan_to_num(Meter(1).read(served).delay_ms[:, 0])
    real_ms = column("delay_ms").astype(float)
    short = (frame_ms[:, 0] > 0) & (real_ms > 0) & (real_ms < SHORT_DELAY_MS)
    real_kbps = column("kbps")
    errors = abs(served.sent_bits[:, 0] / MEASURE_S / 1e3 - real_kbps).sum(axis=1) / real_kbps.sum(axis=1).clip(1)
    return errors, np.maximum(delay_ms[short], 1e-3) / real_ms[short]


def compare(points, constants=FITTED):
    """For each point, the sum of its UEs' throughput errors over the cell's throughput. And for each framed UE whose
    real mean delay is short, the simulated delay over the real one."""
    alike = groupby(points, lambda point: (len(point["min_prb_ratio"]), sorted(ue["slice"] for ue in point["ues"])))
    errors, ratios = zip(*(simulate(list(group), constants) for _, group in alike), strict=True)
    return np.concatenate(errors), np.concatenate(ratios)


def fit(points):
    """The constants with the least error, one at a time, from round numbers."""

    def loss(constants):
        errors, ratios = compare(points, constants)
        return errors.mean() + 0.1 * abs(np.log(ratios)).clip(0, 1).mean()

    best = Constants(128.0, 1.0)
    for name in [*GRID, *GRID]:
        best = min((replace(best, **{name: float(value)}) for value in GRID[name]), key=loss)
    return best


def main():
    points = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    fitting = sorted({point["cell"] for point in points})[::2]
    parts = {
        name: [point for point in points if (point["cell"] in fitting) == fitted]
        for name, fitted in (("fitted on", True), ("held out", False))
    }
    constants = fit(parts["fitted on"])
    print(f"Fitted: {constants}\nIn use: {FITTED}")
    rows = []
    for name, part in parts.items():
        errors, ratios = compare(part)
        close = abs(np.log(ratios)) <= np.log(1.5)
        rows.append([name, len(part), *(f"{value:.1%}" for value in np.percentile(errors, [50, 90]))])
        rows[-1].append(f"{close.mean():.0%} of {len(close)}")
    head = ["Cells", "Points", "Throughput error, median", "90th percentile", "Delays within a factor of 1.5"]
    print_table("With the constants in use", head, rows)


if __name__ == "__main__":
    main()
