"""Plays a trace through the slot-level cell, once for each method.

A queue drains within a report or two, so a long trace is cut into segments that run as one batch of cells.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simulator.ran.rewards import ENOUGH
from simulator.ran.world import RanWorld, held
from simulator.traces import Trace
from xapp.policy.policy import Policy
from xapp.policy.safe import SafePolicy
from xapp.problems.arrays import Floats
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.batch import MAX, MIN, Decisions
from xapp.problems.ran.scenario import Scenario

SEGMENT_REPORTS = 100
MAX_UES_AT_ONCE = 2000

type Method = Callable[[RanWorld, Floats], Decisions]
"""From the cells, and the time in the trace at which each one's next period begins, to their decisions."""


class MethodSeries(NamedTuple):
    """What one method did over time. Each array is (reports, slices), and the ratios are in % of the PRBs."""

    offered_bps: Floats
    unmet_bps: Floats
    satisfaction: Floats
    """The share of the slice's active UEs that met their SLA, or NaN if none was active."""
    min_ratio: Floats
    max_ratio: Floats


class Replay(NamedTuple):
    """A trace, and what each method did with it. `notes` say where the policy did not decide."""

    trace: Trace
    methods: dict[str, MethodSeries]
    notes: list[str]

    @property
    def offered_bps(self) -> Floats:
        """The recorded demand, as (periods of the trace, slices)."""
        return (self.trace.demand_prbs * self.trace.bps_per_prb) @ _members(self.trace)


def replay(trace: Trace, scenario: Scenario, name: str, policy: Policy, load: float = 1.0) -> Replay:
    """Play a trace, with its demand times `load`, under a policy, the rule and fixed ratios, and as it was recorded."""
    slices = len(trace.slices)
    reasons: list[str] = []
    safe = SafePolicy(policy, scenario, (slices,))

    def served(world: RanWorld, _: Floats) -> Decisions:
        decisions, fallbacks = safe.decide(world.reports())
        reasons.extend(fallbacks.values())
        return Decisions(*decisions)

    def fixed(min_ratio: int, max_ratio: int) -> Method:
        return lambda world, _: held(np.full((world.count, slices, 2), (min_ratio, max_ratio), float))

    methods: dict[str, Method] = {
        name: served,
        "rule": lambda world, _: PROBLEM.rule(world.reports()),
        "even split": fixed(0, 100 // slices),
        "even minimums": fixed(100 // slices, 100),
        "no quotas": fixed(0, 100),
    }
    if trace.recorded_share is not None:
        methods["recorded split"] = lambda _, time_s: _recorded_ratios(trace, time_s)
    loaded = dataclasses.replace(trace, demand_prbs=trace.demand_prbs * load)
    series = {label: _play(loaded, scenario, method) for label, method in methods.items()}
    if trace.granted_prbs is not None and load == 1:
        series["recorded grants"] = _recorded_grants(trace, scenario, trace.granted_prbs)
    notes = [f"the rule decided {len(reasons):,} reports in the policy's place: {reasons[0]}"] if reasons else []
    if slices == 1:
        notes.append("there is one slice, so nothing to share. Split its UEs with --slice NAME=UE,UE.")
    return Replay(loaded, series, notes)


def _play(trace: Trace, scenario: Scenario, method: Method) -> MethodSeries:
    periods = len(trace.time_s)
    reports = math.ceil(periods * trace.period_s / scenario.period_s - 1e-9)
    segments = max(min(reports // SEGMENT_REPORTS, MAX_UES_AT_ONCE // len(trace.ues)), 1)
    world = RanWorld(scenario, segments, np.random.default_rng(0), trace)
    world.reset()  # This plays each segment's first report. The segment before it plays that one again, and scores it.
    members = np.eye(len(trace.slices))[world.traffic.layout.slice_of]
    start_s = np.arange(segments) * periods // segments * trace.period_s
    steps = []
    for step in range(math.ceil(reports / segments)):
        decisions = method(world, start_s + (step + 1) * scenario.period_s)
        outcome = world.step(decisions)
        dropped_bps, admitted_bps = (
            bits[:, 0] @ members / scenario.period_s
            for bits in (outcome.served.dropped_bits, outcome.served.admitted_bits)
        )
        satisfaction = np.where(outcome.active, 1 - outcome.misses, np.nan)
        steps.append(
            (
                admitted_bps + dropped_bps,
                dropped_bps,
                satisfaction,
                decisions.ratios[..., MIN],
                decisions.ratios[..., MAX],
            )
        )
    in_order = np.array(steps).transpose(1, 2, 0, 3).reshape(len(MethodSeries._fields), -1, len(trace.slices))
    return MethodSeries(*np.roll(in_order, 1, axis=1))


def _recorded_ratios(trace: Trace, time_s: Floats) -> Decisions:
    """Return the recorded ratios: minimums from a bridge, and maximums from Colosseum, whose shares are fixed."""
    assert trace.recorded_share is not None
    shares = np.round(100 * trace.recorded_share[(time_s / trace.period_s + 1e-6).astype(int) % len(trace.time_s)])
    if trace.slas:
        return held(np.stack((shares, np.full_like(shares, 100)), axis=2))
    return held(np.stack((0 * shares, np.where(shares.any(axis=1, keepdims=True), shares, 100)), axis=2))


def _recorded_grants(trace: Trace, scenario: Scenario, granted_prbs: Floats) -> MethodSeries:
    """What the real scheduler did, in the trace's own periods. Delays were not recorded, so only rates count."""
    members = _members(trace)
    offered_bps, granted_bps = trace.demand_prbs * trace.bps_per_prb, granted_prbs * trace.bps_per_prb
    need_bps = members @ np.array([slice_.dl_bps or 0 for slice_ in scenario.slices])
    met = (offered_bps > 0) & (granted_bps >= ENOUGH * np.minimum(offered_bps, need_bps))
    active = (offered_bps > 0) @ members
    satisfaction = np.divide(met @ members, active, out=np.full(active.shape, np.nan), where=active > 0)
    unmet_bps = np.maximum(offered_bps - granted_bps, 0) @ members
    return MethodSeries(offered_bps @ members, unmet_bps, satisfaction, *np.full((2, *active.shape), np.nan))


def _members(trace: Trace) -> Floats:
    """Which slice each UE is in, as (UEs, slices)."""
    members: Floats = (trace.slice_of[:, None] == np.arange(len(trace.slices))).astype(float)
    return members
