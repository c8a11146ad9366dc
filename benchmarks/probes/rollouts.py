"""Policies that are many, or have long names or pasts."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks.probes.bench import Bench, kept
from tests.support.edited_files import GOOD
from tests.support.policy_files import constant_policy


def policies(bench: Bench, count: int) -> str:
    return bench.put_all({f"/policies/p{number}": GOOD for number in range(len(bench.xapp.client.policies()), count)})


def _after_pushes(bench: Bench, name: str, shares: Iterable[float]) -> dict[str, Any]:
    for share in shares:
        bench.xapp.client.push(name, constant_policy("backhaul", [share] * 15))
    policy = bench.xapp.client.policy(name)
    bench.xapp.client.delete(name)
    return policy


def earlier_versions(bench: Bench, count: int) -> str:
    return kept(len(_after_pushes(bench, f"v{count}", np.linspace(0.1, 1, count + 1))["previous"]), count)


def changes(bench: Bench, count: int) -> str:
    return kept(len(_after_pushes(bench, f"c{count}", np.resize([0.1, 1], count))["history"]), count)


def name(bench: Bench, length: int) -> str:
    return bench.put(f"/policies/{'p' * length}", GOOD)
