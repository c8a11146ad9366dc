"""Deadlines that hold a node's SLA on any channel, whatever a policy bids.

Waiting out an expensive slot pays only if the channel then changes, and one report cannot show that it will. So a node
is let go stale only on its error budget: the stale slots that its reliability still allows in the current window.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from xapp.problems.aoi.batch import Reports
from xapp.problems.aoi.scenario import Scenario, params_of
from xapp.problems.arrays import Floats

_RESERVE_SHARE = 0.3
_NEGLIGIBLE_SLOTS = 0.25
_LEAD_SLOTS_PER_CAP = 4.0
_LONGEST_DELAY_FACTOR = 20


def slots_to_deadline(reports: Reports, cost_w: Floats) -> Floats:
    """Return the slots that each node may still wait. At 0 or less it is sent to at any power under the cap.

    The deadline is the node's last fresh slot, plus the budget that it can spare. With none to spare it comes earlier:
    by the slots that the cell needs to serve all its nodes, and by any shortfall of the budget. `cost_w` is the power
    of each node's update. It and the result are (batch, nodes).
    """
    cap_w = reports.params.cap_w
    nodes, prbs = reports.gain.shape[1:]
    limits = _limits(reports.scenario, nodes)
    demand_w = np.add.reduce(cost_w, 1, where=cost_w <= cap_w, keepdims=True)
    prb_lead, power_lead = (nodes - 1) / prbs, demand_w * (_LEAD_SLOTS_PER_CAP / cap_w)
    if (budget := reports.budget) is None:
        delay = -np.floor(prb_lead + power_lead)
    else:
        reserve = np.ceil(limits.reserve_per_slot * budget.slots_left - _NEGLIGIBLE_SLOTS)
        spare = np.floor(budget.stale_slots - reserve)
        # The lead for power sends in deep fades, so a node that still has its whole reserve does without.
        lead = np.floor(prb_lead + power_lead * ~(spare >= 0)) - np.fmin(spare, 0)
        # The budget's last slot is never spent by choice, or one late update near the window's end would miss the SLA.
        may_wait = (spare >= 1) & (budget.stale_slots >= 2)
        if not reports.means_known:
            may_wait &= ~np.isnan(reports.mean_gain)
        delay = np.where(may_wait, np.minimum(spare, limits.longest_delay), -lead)
    slack: Floats = np.maximum(limits.last_fresh_age + delay, limits.earliest_age) - reports.node_age
    return slack


class _Limits(NamedTuple):
    """What a scenario fixes of the deadlines. Each is (1, nodes), so that a lone report needs no broadcasting."""

    last_fresh_age: Floats
    earliest_age: Floats
    """Half the age limit, from where the rule sends."""
    longest_delay: Floats
    """Stale slots in a row, so that a large budget does not go in one outage."""
    reserve_per_slot: Floats
    """The budget kept for each slot to come: for when the source has no update, or a fade is too deep for the cap."""


@lru_cache(maxsize=256)
def _limits(scenario: Scenario, nodes: int) -> _Limits:
    params = params_of(scenario, nodes)
    max_age, allowed = params.max_age[None], 1 - params.reliability
    return _Limits(
        max_age - 1,
        np.minimum(max_age / 2, max_age - 1),
        np.ceil(max_age * _LONGEST_DELAY_FACTOR * allowed + 2.5),
        (1 - params.arrival) ** (max_age - 1) + _RESERVE_SHARE * allowed,
    )
