"""Slot-level cells in a closed loop: each period they report KPM, and run under the ratios that they are given."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import isnan
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from simulator.ran.cells import Cells, Conditions
from simulator.ran.kpm import Meter, indications
from simulator.ran.radio import FITTED
from simulator.ran.recorded import RecordedTraffic
from simulator.ran.rewards import RanOutcome, score_and_throughput, slice_misses
from simulator.ran.traffic import DrawnTraffic, Traffic
from simulator.traces import Trace
from simulator.world import Reward, World, score
from xapp.errors import BadInput
from xapp.problems.arrays import Floats
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.batch import MAX, MIN, Decisions, Reports
from xapp.problems.ran.messages import RanReport, RanSlice, UeQuota
from xapp.problems.ran.scenario import STEP_S, Scenario

FLOOD_FACTOR = 10
FLOOD_PERIODS = 20


def held(ratios: Floats) -> Decisions:
    """Ratios (C, S, 2) as decisions that cap no UE."""
    return Decisions(ratios, np.empty((len(ratios), 0)))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reports are many small objects in no cycle, which the garbage collector would otherwise scan again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class RanWorld(World[Scenario, Reports, Decisions]):
    """An episode draws new cells, and runs them for one period with no quotas. A report is of the period that has
    passed, and the decision that answers it is scored on the next. With a `trace`, the cells play that."""

    problem = PROBLEM
    rewards: ClassVar[Mapping[str, Reward]] = {"score_and_throughput": score_and_throughput, "score": score}
    events: ClassVar[Mapping[str, str]] = {"flood": "Flood the slices that have a delay"}
    best_score_name = "upper bound"
    max_nodes = 20_000

    def __init__(self, scenario: Scenario, count: int, rng: np.random.Generator, trace: Trace | None = None) -> None:
        super().__init__(scenario, count, rng)
        self.episode_steps = scenario.episode_periods
        self.period_s = scenario.period_s
        self._trace = trace
        self._flood_periods = 0
        self._reports: Reports | None = None

    def reset(self) -> None:
        scenario, count = self.scenario, self.count
        self.traffic: Traffic = (
            RecordedTraffic(self._trace, scenario, count, self.rng)
            if self._trace
            else DrawnTraffic(scenario, count, self.rng)
        )
        self._cells = Cells(self.traffic.layout, self.rng)
        self._meter = Meter(scenario.repeats)
        self._slices = [self._stated_slices(row) for row in range(count)]
        self._coming = self.traffic.next_period(round(self.period_s / STEP_S))
        self.step(held(np.tile([0.0, 100.0], (count, len(scenario.slices), 1))))

    def reports(self) -> Reports:
        if self._reports is None:
            with _collector_paused():
                self._reports = self.problem.stack(self.wire_reports())
        return self._reports

    def wire_reports(self) -> list[RanReport]:
        """What each cell would send to the xApp now."""
        scenario, reports = self.scenario, []
        for prbs, indication, slices, ratios, past, caps in zip(
            self.traffic.layout.prbs.tolist(),
            indications(self._kpm, round(1000 * self.period_s), scenario.measurements == "all"),
            self._slices,
            self._in_force.ratios.astype(int).tolist(),
            self._in_force.past or [[None] * len(scenario.slices)] * self.count,
            self._caps(self._in_force).astype(int).tolist() if scenario.steer == "ue" else [None] * self.count,
            strict=True,
        ):
            slices = [
                replace(slice_, min_prb_ratio=low, max_prb_ratio=high, past=own)
                for slice_, (low, high), own in zip(slices, ratios, past, strict=True)
            ]
            quotas = tuple(UeQuota(ue, caps[int(ue)]) for slice_ in slices for ue in slice_.ues) if caps else ()
            reports.append(
                RanReport(prbs=prbs, indication=indication, slices=slices, steer=scenario.steer, ue_quotas=quotas)
            )
        return reports

    def current_allocation(self) -> Decisions:
        return self._in_force

    def outcome(self, decisions: Decisions) -> RanOutcome:
        return self._run(self._cells.copy(), decisions)

    def step(self, decisions: Decisions) -> RanOutcome:
        outcome = self._run(self._cells, decisions)
        self._coming = self.traffic.next_period(len(self._coming.offered_bps))
        self._flood_periods = max(self._flood_periods - 1, 0)
        self._kpm, self._in_force = self._meter.read(outcome.served), decisions
        self._reports = None
        return outcome

    def best_score(self) -> Floats:
        return np.ones(self.count)

    def trigger(self, event: str) -> None:
        """For `FLOOD_PERIODS`, every slice with a delay sends `FLOOD_FACTOR` times as much."""
        if event not in self.events:
            raise KeyError(event)
        self._flood_periods = FLOOD_PERIODS

    def _stated_slices(self, row: int) -> list[RanSlice]:
        """One cell's slices, with as much of their SLAs as the scenario tells the xApp."""
        traffic, slices = self.traffic, []
        ues = np.flatnonzero(traffic.exists[row])
        for index, sla in enumerate(self.scenario.slices):
            drawn = dict(zip(("dl_bps", "ul_bps"), traffic.slas.need_bps[row, :, index].tolist(), strict=False))
            # A scenario that is made in Python may hold NumPy's integers, which compiled code refuses.
            stated: dict[str, Any] = {
                "floor_prb_ratio": None if sla.floor_prb_ratio is None else int(sla.floor_prb_ratio),
                "ceiling_prb_ratio": None if sla.ceiling_prb_ratio is None else int(sla.ceiling_prb_ratio),
            }
            if self.scenario.stated == "all":
                drawn |= zip(
                    ("dl_delay_ms", "ul_delay_ms"), traffic.slas.delay_ms[row, :, index].tolist(), strict=False
                )
                stated |= {"reliability": sla.reliability, "weight": sla.weight}
            stated |= {key: value for key, value in drawn.items() if not isnan(value)}
            own = tuple(ues[traffic.layout.slice_of[ues] == index].tolist())
            slices.append(RanSlice(sst=sla.sst, sd=sla.sd, name=sla.name, ues=own, **stated))
        return slices

    def _caps(self, decisions: Decisions) -> Floats:
        """The decisions' caps, which are on the listed UEs, by each UE's place in the layout."""
        exists = self.traffic.exists
        if not decisions.ue_caps.size:
            return np.full(exists.shape, 100.0)
        return np.where(exists, np.take_along_axis(decisions.ue_caps, exists.cumsum(axis=1) - 1, axis=1), 100)

    def _conditions(self) -> Conditions:
        if not self._flood_periods:
            return self._coming
        timed = ~np.isnan(self.traffic.slas.delay_ms)[..., self.traffic.layout.slice_of]
        return self._coming._replace(offered_bps=self._coming.offered_bps * np.where(timed, FLOOD_FACTOR, 1))

    def _run(self, cells: Cells, decisions: Decisions) -> RanOutcome:
        if not decisions.ratios.min() >= 0:
            raise BadInput("an action holds NaN, so it sets no ratios. Has the training diverged?")
        if self.scenario.steer == "ue":
            cells.control(0, 100, self._caps(decisions))
        else:
            cells.control(decisions.ratios[..., MIN], decisions.ratios[..., MAX], self._caps(decisions))
        served, layout, slas = cells.run(self._conditions()), self.traffic.layout, self.traffic.slas
        misses, active = slice_misses(served, slas, layout.slice_of)
        weight = slas.weight * active
        carried_bps = served.sent_bits.sum(axis=(1, 2)) / served.period_s
        slots_per_s = sum(cells.frame.data_slots_per_s(bool(up)) for up in range(layout.directions))
        peak_bps = layout.prbs * slots_per_s * FITTED.bits_per_prb(np.array(15.0))
        members = np.eye(layout.slices)[layout.slice_of]
        sent_packets = (served.sent_bits / (8 * np.asarray(layout.packet_bytes))).sum(axis=1) @ members
        return RanOutcome(
            score=1 - (weight * misses).sum(axis=1) / np.maximum(weight.sum(axis=1), 1e-12),
            satisfaction={slice_.label: 1 - misses[:, index] for index, slice_ in enumerate(self.scenario.slices)},
            details={"carried_bps": carried_bps, "carried_share": carried_bps / peak_bps},
            misses=misses,
            active=active,
            weight=slas.weight,
            throughput_bps=served.sent_bits.sum(axis=1) @ members / served.period_s,
            dropped_bps=served.dropped_bits.sum(axis=1) @ members / served.period_s,
            delay_ms=served.delay_sum_ms.sum(axis=1) @ members / np.maximum(sent_packets, 1),
            prb_share=served.prbs.mean(axis=1) @ members / layout.prbs[:, None],
            min_ratio=decisions.ratios[..., MIN] / 100,
            max_ratio=decisions.ratios[..., MAX] / 100,
            served=served,
        )
