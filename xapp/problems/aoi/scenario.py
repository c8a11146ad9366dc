"""The keys of an `aoi` scenario."""

from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from xapp.problems.arrays import Floats
from xapp.problems.base import Fraction, Rate, ScenarioConfig

MAX_NODES = 64
MAX_PRBS = 275
MAX_SLICES = 8
NOISE_W_PER_HZ = 10 ** (-174 / 10 - 3)
NEAREST_M = 100.0

AgeLimit = Annotated[int, Meta(ge=1, le=1_000_000)]


class Node(ScenarioConfig, frozen=True):
    """One node's SLA, traffic, position and speed."""

    max_age: AgeLimit = 10
    reliability: Fraction = 0.99
    rate_bps: Rate = 2e6
    arrival: Fraction = 0.6
    distance_m: Annotated[float, Meta(ge=1, le=1e5)] | None = None
    speed_mps: Annotated[float, Meta(ge=0, le=1000)] = 0.0


_PAPER_NODES = (Node(), Node(reliability=0.95))


class Scenario(ScenarioConfig, frozen=True):
    """The band, the cell and its nodes. docs/aoi.md gives the keys."""

    prbs: Annotated[int, Meta(ge=1, le=MAX_PRBS)] | None = None
    prb_hz: Annotated[float, Meta(ge=1e3, le=1e9)] = 1e6
    radius_m: Annotated[float, Meta(ge=NEAREST_M, le=1e5)] = 2000.0
    carrier_hz: Annotated[float, Meta(ge=1e6, le=1e12)] = 1.8e9
    max_power_dbm: Annotated[float, Meta(ge=-50, le=100)] = 46.0
    path_loss_exponent: Annotated[float, Meta(ge=1, le=6)] = 3.5
    period_s: Annotated[float, Meta(ge=1e-6, le=3600)] = 0.01
    nodes: Annotated[tuple[Node, ...], Meta(min_length=1, max_length=MAX_NODES)] | None = None

    @property
    def size(self) -> tuple[int, int]:
        """Nodes and PRBs. Where no key fixes one of them, a report may have any number."""
        return len(self.nodes or _PAPER_NODES), self.prbs or 6

    def nodes_for(self, count: int) -> tuple[Node, ...]:
        """The listed nodes, or else the paper's two, over and over."""
        return ((self.nodes or _PAPER_NODES) * count)[:count]


class AoiParams(NamedTuple):
    """The constants that follow from a scenario and a number of nodes. Each array is (nodes,)."""

    noise_w: float
    cap_w: float
    nats_per_bps: float
    """Turns a rate into the sum of log(1 + SNR) over PRBs that carries it."""
    max_age: Floats
    reliability: Floats
    arrival: Floats
    slices: dict[str, list[int]]
    """The nodes of each slice."""


@lru_cache(maxsize=256)
def params_of(scenario: Scenario, count: int) -> AoiParams:
    """Return the scenario's constants for `count` nodes. Nodes with the same SLA form a slice."""
    nodes = scenario.nodes_for(count)
    slas = list(dict.fromkeys((node.max_age, node.reliability) for node in nodes))
    slices: dict[str, list[int]] = {}
    for index, node in enumerate(nodes):
        # Slice names become metric labels, so the last one takes in all that would follow it.
        number = min(slas.index((node.max_age, node.reliability)) + 1, MAX_SLICES)
        slices.setdefault(f"slice{number}", []).append(index)
    return AoiParams(
        NOISE_W_PER_HZ * scenario.prb_hz,
        10 ** (scenario.max_power_dbm / 10 - 3),
        float(np.log(2)) / scenario.prb_hz,
        np.array([node.max_age for node in nodes], float),
        np.array([node.reliability for node in nodes], float),
        np.array([node.arrival for node in nodes], float),
        slices,
    )
