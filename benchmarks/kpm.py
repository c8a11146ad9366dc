"""The latency of /kpm from 2 UEs to 640, on one connection."""

import json

import msgspec

from benchmarks.harness import pinned_xapp
from benchmarks.scale import scaled
from benchmarks.support.e2_nodes import busy_reports
from benchmarks.support.processes import Xapp
from benchmarks.tables import record
from benchmarks.wrk import median, run_wrk


def indication(xapp: Xapp, slices: int, ues_each: int) -> bytes:
    """Return a /kpm body from a busy cell."""
    [report] = busy_reports(slices, ues_each, 1)
    body = msgspec.json.encode(report)
    assert json.loads(xapp.client.call("POST", "/kpm", body))["source"] == "policy"
    return body


def main() -> None:
    rows = []
    with pinned_xapp() as xapp:
        for slices, ues_each in scaled(((2, 1), (3, 4), (8, 8), (8, 80)), ((2, 1),)):
            body = indication(xapp, slices, ues_each)
            load = median([run_wrk(f"{xapp.url}/kpm", body, 1, 1) for _ in range(scaled(3, 1))])
            rows.append([slices * ues_each, slices, *load])
    record("kpm", ["UEs", "Slices", "p50, µs", "p99, µs", "Requests/s"], rows)


if __name__ == "__main__":
    main()
