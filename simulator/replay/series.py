"""What a method made of a trace over time, and what the real gNB made of it."""

from typing import NamedTuple

import numpy as np

from simulator.traces import Trace
from xapp.problems.arrays import Floats
from xapp.problems.ran.load import LONGEST_MS, MET, urgency_of
from xapp.problems.ran.scenario import Scenario


class Series(NamedTuple):
    """Each array is (reports, slices), and the ratios are in percent of the PRBs."""

    offered_bps: Floats
    sent_bps: Floats
    unmet_bps: Floats
    misses: Floats
    """The share of the slice's active UEs that missed their SLA, or NaN if none was active."""
    delay_ms: Floats
    """The mean over the bits sent, or NaN."""
    min_ratio: Floats
    max_ratio: Floats

    def weighted_misses(self, scenario: Scenario) -> Floats:
        """For each report, the weighted mean of its active slices' misses, or NaN if none was active."""
        weight = np.array([slice_.weight for slice_ in scenario.slices]) * ~np.isnan(self.misses)
        total = weight.sum(axis=-1)
        misses: Floats = np.nansum(weight * self.misses, axis=-1) / np.where(total > 0, total, np.nan)
        return misses


def known_mean(values: Floats, axis: int = 0) -> Floats:
    """Return the mean of the values that are not NaN, or 0 where there are none."""
    mean: Floats = np.nansum(values, axis) / np.maximum((~np.isnan(values)).sum(axis), 1)
    return mean


def as_recorded(trace: Trace, scenario: Scenario) -> Series | None:
    """Return what the real scheduler did, in the trace's own periods. Its misses are an estimate from means."""
    if trace.granted_prbs is None:
        return None
    members = trace.members
    offered_bps, sent_bps = trace.demand_prbs * trace.bps_per_prb, trace.granted_prbs * trace.bps_per_prb
    need_bps = members @ np.array([slice_.dl_bps or 0 for slice_ in scenario.slices])
    missed = sent_bps < MET * np.minimum(offered_bps, need_bps)
    delay_ms = np.full((len(trace.time_s), len(trace.slices)), np.nan)
    if trace.delay_ms is not None:
        urgency = [urgency_of(each.dl_delay_ms or np.inf, each.reliability) for each in scenario.slices]
        missed |= np.minimum(trace.delay_ms, LONGEST_MS) * (members @ urgency) > 1
        timed_bps = np.where(np.isfinite(trace.delay_ms), sent_bps, 0)
        total_bps = timed_bps @ members
        delay_ms = (timed_bps * np.nan_to_num(trace.delay_ms, posinf=0)) @ members
        delay_ms /= np.where((total_bps > 0) & (np.isinf(trace.delay_ms) @ members == 0), total_bps, np.nan)
    active = (offered_bps > 0) @ members
    misses = (missed & (offered_bps > 0)) @ members / np.where(active > 0, active, np.nan)
    unmet_bps, unknown = np.maximum(offered_bps - sent_bps, 0) @ members, np.full(active.shape, np.nan)
    return Series(offered_bps @ members, sent_bps @ members, unmet_bps, misses, delay_ms, unknown, unknown)
