"""Requests of a given size."""

import json

from benchmarks.probes.bench import KPI, REQUEST, Bench
from tests.support.kpm import indication


def request_bytes(bench: Bench, size: int) -> str:
    return bench.send("/decide", json.dumps(REQUEST).ljust(size))


def state(bench: Bench, count: int) -> str:
    return bench.send("/decide", {"state": [1] * count})


def name(bench: Bench, length: int) -> str:
    return bench.send("/decide", REQUEST | {"node": "é" * length})


def batch_bytes(bench: Bench, size: int) -> str:
    return bench.send("/decide/batch", json.dumps({"requests": [REQUEST]}).ljust(size))


def batch(bench: Bench, count: int) -> str:
    return bench.send("/decide/batch", {"requests": [REQUEST] * count})


def kpi_bytes(bench: Bench, size: int) -> str:
    return bench.send("/kpis", json.dumps({"kpis": [KPI]}).ljust(size))


def kpis(bench: Bench, count: int) -> str:
    return bench.send("/kpis", {"kpis": [KPI] * count})


def kpm(bench: Bench, size: int = 0, prbs: int = 273, slices: int = 8, ues: int = 64) -> str:
    parts = [{"sst": sst, "dl_bps": 1e6, "ues": [*range(sst, ues, slices)]} for sst in range(slices)]
    body = {"prbs": prbs, "slices": parts, "steer": "ue", "indication": indication(dict.fromkeys(range(ues), (900, 1)))}
    return bench.send("/kpm", json.dumps(body).ljust(size))
