"""Cells drawn from a scenario, and what happens to them: UEs that switch on and off, and channels that change."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simulator.ran.cells import Conditions, Ints, Layout
from simulator.ran.radio import FITTED, FRAMES
from simulator.ran.records import FULL_BUFFER, SCHEDULERS, TCP, TRAFFIC
from xapp.problems.arrays import Bools, Floats
from xapp.problems.ran.scenario import STEP_S, Scenario, Slice, ends

DRIFT_S, FADING_S = 20.0, 0.1
"""The correlation times of the CQI's slow and fast changes."""
FLOOD = 1.2
"""A full buffer offers this many times what the whole cell could carry to a UE at the best CQI."""
_INTERVAL_MS: dict[str, float | tuple[float, float]] = {"frames": (10.0, 33.0), "segments": 2000.0}


class Slas(NamedTuple):
    """What each cell's slices are promised. NaN is no promise."""

    need_bps: Floats
    """(C, D, S), like the next."""
    delay_ms: Floats
    reliability: Floats
    """(C, S), like the next."""
    weight: Floats


class Traffic(ABC):
    """Everything about some cells that no decision changes."""

    layout: Layout
    slas: Slas
    exists: Bools
    """(C, U): which of the layout's places hold a UE."""

    @abstractmethod
    def next_period(self, steps: int) -> Conditions:
        """The conditions of the next so many steps of `STEP_S`. They do not depend on how steps are grouped."""


class DrawnTraffic(Traffic):
    """`count` cells of a scenario. Each has a place for every UE that a slice can have, and attaches those it drew."""

    def __init__(self, scenario: Scenario, count: int, rng: np.random.Generator) -> None:
        self._scenario, self._rng = scenario, rng
        slices = scenario.slices

        def draw(key: Callable[[Slice], float | tuple[float, ...] | None]) -> Floats:
            """(C, S), with NaN for None."""
            low, high = np.array([ends(np.nan if (value := key(part)) is None else value) for part in slices]).T
            drawn: Floats = low + (high - low) * rng.random((count, len(slices)))
            return drawn

        least, most = np.array([ends(part.ues) for part in slices], np.int64).T
        slice_of = np.repeat(np.arange(len(slices)), most)
        place = np.arange(len(slice_of)) - (most.cumsum() - most)[slice_of]
        self.exists = place < rng.integers(least, most + 1, (count, len(slices)))[:, slice_of]
        prbs = rng.integers(int(ends(scenario.prbs)[0]), int(ends(scenario.prbs)[1]) + 1, count)
        self._mean_cqi = rng.uniform(*ends(scenario.cqi), self.exists.shape)

        directions = 1 + any(part.has_uplink for part in slices)
        slots_per_s = np.array([FRAMES[scenario.duplex].data_slots_per_s(bool(up)) for up in range(directions)])
        prbs_per_s = (prbs[:, None] * slots_per_s)[..., None]
        prbs_per_bit = (self.exists / FITTED.bits_per_prb(self._mean_cqi)) @ np.eye(len(slices))[slice_of]
        load = np.stack([draw(lambda part: part.dl_load), draw(lambda part: part.ul_load)], axis=1)[:, :directions]
        drawn_bps = np.round(load * prbs_per_s / np.where(prbs_per_bit > 0, prbs_per_bit, np.inf)[:, None])
        self.slas = slas_of(scenario, count, directions, rng)
        self.slas = self.slas._replace(need_bps=np.where(np.isnan(load), self.slas.need_bps, drawn_bps))

        traffic = np.array([TRAFFIC.index(part.traffic) for part in slices])
        stated = ~np.isnan(self.slas.need_bps) | ~np.isnan(self.slas.delay_ms)
        stated[:, 0] |= ~stated.any(axis=1)
        flood_bps = stated * FLOOD * prbs_per_s * FITTED.bits_per_prb(np.array(15.0))
        paced_bps = np.nan_to_num(self.slas.need_bps) * draw(lambda part: part.offer)[:, None]
        self._offered_bps = np.where(np.isin(traffic, (FULL_BUFFER, TCP)), flood_bps, paced_bps)[..., slice_of]
        interval_ms = draw(lambda part: part.interval_ms or _INTERVAL_MS.get(part.traffic, 0.0))
        packet_bytes = np.array([part.packet_bytes or (100 if part.traffic == "sensor" else 1400) for part in slices])
        self.layout = layout_of(
            scenario,
            self.slas,
            prbs,
            slice_of,
            traffic[slice_of],
            interval_ms[:, None, slice_of],
            packet_bytes[slice_of],
        )

        # Slices and UEs switch alike, so one array holds both: the slices, then the UEs.
        ue_share = np.array([part.ue_busy_share for part in slices])[slice_of]
        share = np.concatenate([[part.busy_share for part in slices], ue_share])
        self._on: Bools = rng.random((count, len(share))) < share
        self._stays_on = np.where(share < 1, np.exp(-STEP_S / (2 * scenario.switch_s * share)), 1.0)
        self._comes_on = (1 - self._stays_on) * share / np.maximum(1 - share, 1e-9)
        self._cqi_changes = rng.standard_normal((2, *self.exists.shape))

    def next_period(self, steps: int) -> Conditions:
        scenario, slice_of = self._scenario, self.layout.slice_of
        memory = np.exp(-STEP_S / np.array([DRIFT_S, FADING_S]))[:, None, None]
        novelty = np.sqrt(12 * (1 - memory**2))
        on, changes = np.empty((steps, *self._on.shape), bool), np.empty((steps, *self._cqi_changes.shape))
        for step in range(steps):
            self._on = on[step] = self._rng.random(self._on.shape) < np.where(self._on, self._stays_on, self._comes_on)
            shocks = self._rng.random(self._cqi_changes.shape) - 0.5
            self._cqi_changes = changes[step] = memory * self._cqi_changes + novelty * shocks
        sending = on[..., slice_of] & on[..., len(scenario.slices) :] & self.exists
        attached = sending if scenario.idle_ues == "leave" else self.exists[None]
        cqi = self._mean_cqi + scenario.cqi_drift * changes[:, 0] + scenario.cqi_fading * changes[:, 1]
        offered_bps = np.where(sending[:, :, None], self._offered_bps, 0.0)
        return Conditions(offered_bps, FITTED.bits_per_prb(cqi)[:, :, None], attached[:, :, None])


def slas_of(scenario: Scenario, count: int, directions: int, rng: np.random.Generator) -> Slas:
    """The SLAs that a scenario states for each of `count` cells, less the needs that are given as loads."""

    def column(*keys: str) -> Floats:
        return np.tile(
            np.array([[getattr(part, key) for part in scenario.slices] for key in keys], float), (count, 1, 1)
        )

    delay_ms = column("dl_delay_ms", "ul_delay_ms")[:, :directions]
    for place, part in enumerate(scenario.slices):
        if part.dl_delay_choices_ms:
            delay_ms[:, 0, place] = rng.choice(part.dl_delay_choices_ms, count)
    return Slas(
        column("dl_bps", "ul_bps")[:, :directions], delay_ms, column("reliability")[:, 0], column("weight")[:, 0]
    )


def layout_of(
    scenario: Scenario, slas: Slas, prbs: Ints, slice_of: Ints, traffic: Ints, interval_ms: Floats, packet_bytes: Ints
) -> Layout:
    """The layout of cells with a scenario's gNB and these UEs."""
    return Layout(
        prbs=prbs,
        slice_of=slice_of,
        slices=len(scenario.slices),
        traffic=traffic,
        interval_ms=interval_ms,
        packet_bytes=packet_bytes,
        deadline_ms=slas.delay_ms[..., slice_of],
        directions=slas.delay_ms.shape[1],
        duplex=scenario.duplex,
        scheduler=SCHEDULERS.index(scenario.scheduler),
        queue_bytes=scenario.queue_bytes,
        control_delay_ms=scenario.control_delay_ms,
    )
