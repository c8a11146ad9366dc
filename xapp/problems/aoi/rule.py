"""The fallback, which puts freshness before power, and the paper's baseline."""

import numpy as np

from xapp.problems.aoi.batch import Decisions, Reports, idle
from xapp.problems.aoi.radio import carried_nats, floor_w
from xapp.problems.aoi.schedule import on_best_prbs, on_given_prbs, price_updates


def keep_fresh(reports: Reports) -> Decisions:
    """Return the fallback's decisions: from half its age limit on, a node is sent to at any power under the cap.

    The other half is for trying again. A node whose updates usually need over a third of the cap has few chances, so it
    takes every one.
    """
    count, nodes, prbs = reports.gain.shape
    if not nodes:
        return idle(count, prbs)
    params = reports.params
    easy_nats = prbs * carried_nats(
        np.float64(params.cap_w / (3 * prbs)), floor_w(reports.expected_gain, params.noise_w)
    )
    due = (2 * reports.node_age >= params.max_age) | (reports.rate_bps * params.nats_per_bps > easy_nats)
    slack = np.maximum(params.max_age - reports.node_age, 1)
    return on_best_prbs(reports, price_updates(reports), due * params.cap_w, slack)


def proportional_fair(reports: Reports) -> Decisions:
    """Return the baseline's decisions: each node has PRBs in proportion to its rate, and gets each update at once."""
    count, nodes, prbs = reports.gain.shape
    if not nodes:
        return idle(count, prbs)
    ends = (reports.rate_bps + 1e-9).cumsum(axis=1)
    middles = (np.arange(prbs) + 0.5) / prbs * ends[:, -1:]
    return on_given_prbs(reports, (middles[:, None] > ends[:, :, None]).sum(axis=1))
