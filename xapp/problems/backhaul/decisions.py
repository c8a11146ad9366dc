"""Batches of `backhaul` decisions, row by row: whether each is feasible, and its message.

On one report's few numbers, a loop takes a third of the time of NumPy's reductions along an axis.
"""

import numpy as np

from xapp.problems.arrays import Bools, Floats
from xapp.problems.backhaul.batch import Reports
from xapp.problems.backhaul.messages import BackhaulDecision, PerService, SliceShare


def feasible(decisions: Floats, reports: Reports) -> Bools:
    """Return whether each decision gives out the whole band, and nothing negative."""
    band_hz = reports.scenario.bandwidth_hz
    rows: list[list[float]] = decisions.reshape(len(decisions), -1).tolist()
    return np.array([_fills(row, band_hz) for row in rows])


def _fills(row: list[float], band_hz: float) -> bool:
    left_hz = band_hz
    for hertz in row:
        if hertz < 0.0:
            return False
        left_hz -= hertz
    return abs(left_hz) <= band_hz * 1e-6


def write_decisions(decisions: Floats, reports: Reports) -> list[BackhaulDecision]:
    """Return each decision's message."""
    band_hz, messages = reports.scenario.bandwidth_hz, []
    rows: list[list[list[float]]] = decisions.tolist()
    for embb, urllc, mmtc in rows:
        shares = SliceShare(_total(embb) / band_hz, _total(urllc) / band_hz, _total(mmtc) / band_hz)
        messages.append(BackhaulDecision(shares, PerService(embb, urllc, mmtc)))
    return messages


def _total(row: list[float]) -> float:
    """Compiled, this loop is quicker than a call of `sum`."""
    total = 0.0
    for hertz in row:
        total += hertz
    return total
