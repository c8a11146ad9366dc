"""The best allocation for a report taken at face value. It is both the fallback and the optimum."""

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.backhaul.batch import Reports
from xapp.problems.backhaul.radio import least_bandwidth_hz, required_rate_bps


def cheapest_first(need: Floats, bandwidth_hz: float) -> Floats:
    """Meet the cheapest SLAs, which meets the most, and spread what is left over them in proportion, as margin."""
    flat = need.reshape(len(need), -1)
    rows = np.arange(len(flat))[:, None]
    order = flat.argsort(axis=1)
    ordered = flat[rows, order]
    granted = np.empty_like(flat)
    # The small term makes the split even where nothing can be met.
    granted[rows, order] = np.where(ordered.cumsum(axis=1) <= bandwidth_hz, ordered, 0.0) + 1e-30
    split: Floats = granted * (bandwidth_hz / granted.sum(axis=1, keepdims=True))
    return split.reshape(need.shape)


def optimum(reports: Reports) -> Floats:
    """Return the allocations that meet the most SLAs."""
    need_hz = least_bandwidth_hz(required_rate_bps(reports.demand_bps, reports.sla), reports.snr_hz)
    return cheapest_first(need_hz, reports.scenario.bandwidth_hz)
