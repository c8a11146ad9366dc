"""A replay beside a real gNB: from one recorded second, predict the seconds of the same traffic under other ratios.

python -m benchmarks.replay_fit FILE

FILE is as for `benchmarks.ran_fit`, and its UEs also have KPM's `prbs`, `admitted_kbit` and `drop_rate`.
"""

import json
import sys
import tempfile
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from benchmarks.support.traces import recorded
from simulator.replay.frames import with_frames
from simulator.replay.loop import play_each
from simulator.replay.series import known_mean
from simulator.replay.slas import scenario_of, with_stated
from simulator.traces import read_traces
from xapp.problems.ran.load import QUEUE_MS


def trace_of(point, with_volumes):
    """A recording that repeats one point. A slice that sends frames has a delay in its SLA."""
    ues = {
        index: (ue["kbps"], ue["prbs"], ue["delay_ms"] and 10.0 * ue["delay_ms"])
        + (ue["admitted_kbit"], ue["drop_rate"]) * with_volumes
        for index, ue in enumerate(point["ues"])
    }
    slices = []
    for place, (low, high) in enumerate(zip(point["min_prb_ratio"], point["max_prb_ratio"], strict=True)):
        own = [index for index, ue in enumerate(point["ues"]) if ue["slice"] == place]
        delay_ms = 10 if any(point["ues"][index]["frame_ms"] for index in own) else None
        slices.append({"sst": place, "ues": own, "dl_delay_ms": delay_ms, "min_prb_ratio": low, "max_prb_ratio": high})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "point.jsonl").write_text("\n".join(recorded(second, ues, slices=slices) for second in range(3)))
        return with_frames(with_stated(read_traces([Path(folder)])[0], {}))


def compare(source, points, with_volumes):
    """Replay one point under the ratios of each. For each slice with traffic, yield whether those were its own, the
    error of its throughput, and that of its delay as a factor, where it has a short one."""
    trace = trace_of(source, with_volumes)
    ratios = np.array([(point["min_prb_ratio"], point["max_prb_ratio"]) for point in points], float).mT
    series = play_each(trace, scenario_of(trace, {}), ratios)
    for point, sent_bps, delay_ms in zip(points, series.sent_bps.mean(1), known_mean(series.delay_ms, 1), strict=True):
        for place, sla in enumerate(trace.slas):
            if ues := [ue for ue in point["ues"] if ue["slice"] == place and ue["kbps"]]:
                kbps, real_ms = np.array([(ue["kbps"], ue["delay_ms"]) for ue in ues], float).T
                short = "dl_delay_ms" in sla and ((real_ms > 0) & (real_ms < QUEUE_MS)).all()
                factor = delay_ms[place] / np.average(real_ms, weights=kbps) if short else np.nan
                yield point is source, abs(sent_bps[place] / 1e3 / kbps.sum() - 1), factor


def main():
    points = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    traffic = groupby(points, lambda point: [(ue["offered_kbps"], ue["cqi"], ue["slice"]) for ue in point["ues"]])
    groups, rows = [list(group) for _, group in traffic], []
    for with_volumes in (True, False):
        sources = [(point, group) for group in groups for point in group if any(ue["prbs"] for ue in point["ues"])]
        found = np.array([row for source in sources for row in compare(*source, with_volumes)])
        for own in (True, False):
            errors, factors = found[found[:, 0] == own, 1:].T
            factors = factors[~np.isnan(factors)]
            shares = np.mean(errors <= 0.1), np.mean((factors >= 1 / 1.5) & (factors <= 1.5))
            labels = "yes" if with_volumes else "no", "recorded" if own else "other"
            rows.append([*labels, len(errors), f"{np.median(errors):.1%}", *(f"{share:.0%}" for share in shares)])
    head = ["Volume and drop rate", "Ratios", "Slices", "Median error", "Within 10%", "Delays within a factor of 1.5"]
    print_table("Each slice's throughput", head, rows)


if __name__ == "__main__":
    main()
