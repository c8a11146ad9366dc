"""Codecs whose state has one row for each node, and whose action is a bid: the most power to spend on its update."""

import math
from functools import lru_cache

import numpy as np

from xapp.problems.aoi.batch import Decisions, Reports
from xapp.problems.aoi.deadline import slots_to_deadline
from xapp.problems.aoi.scenario import MAX_PRBS, Scenario, params_of
from xapp.problems.aoi.schedule import on_best_prbs, price_updates
from xapp.problems.arrays import Floats
from xapp.problems.base import Codec, Feature, Size

MIN_LOG_BID = -60.0
MAX_PACE = 2.0
"""A node with budget to spare plans for at most this many times the stale share that its reliability allows."""
_IMPLAUSIBLE_CHANCE = 1e-4
_SENDS_PER_LIMIT = 1.2
_CONTENTION_MARGIN = 3.0

STATE = (
    Feature("source_age", "slots, at most node_age", 0, 1e6),
    Feature("node_age", "slots, at most max_age", 0, 1e6),
    Feature("rate_per_prb_hz", "bit/s/Hz", 0, 1e10),
    Feature("mean_snr_at_cap", "power ratio", 0, 1e31),
    Feature("max_age", "slots", 1, 1e6),
    Feature("reliability", "share of the slots", 0, 1),
    Feature("arrival", "probability in a slot", 0, 1),
    Feature("prbs", "PRBs", 1, MAX_PRBS),
    Feature("stale_allowance", "share of the slots", 0, 1),
)


class BidCodec(Codec[Reports, Decisions]):
    """The actor bids for each node's update, and the update is sent if it costs no more in this slot's fading.

    A state is (nodes, 9) and an action is (nodes, 1). `stale_allowance` is the share of stale slots to plan for:
    1 − reliability, and less in a band so crowded that a node is sometimes turned away. A node at its deadline bids the
    cap, whatever the actor says.

    A node with a rate of zero gets no power whatever it bids. Its row shows 1 bit/s/Hz, so that it does not put the
    whole cell outside what a policy was trained for.
    """

    name = "bids"

    def state_layout(self, size: Size) -> tuple[Feature, ...]:
        return STATE

    def action_layout(self, size: Size) -> list[Feature]:
        return [Feature("log_bid", "ln of a share of the power cap", MIN_LOG_BID, 0)]

    def leading_axes(self, size: Size) -> tuple[int, ...]:
        return size[:1]

    def encode(self, reports: Reports) -> Floats:
        params = reports.params
        count, nodes, prbs = reports.gain.shape
        states = _state_template(reports.scenario, nodes, prbs).repeat(count, 0)
        states[:, :, 1] = node_age = np.minimum(reports.node_age, params.max_age)
        states[:, :, 0] = np.minimum(reports.source_age, node_age)
        states[:, :, 2] = reports.rate_bps / reports.scenario.prb_hz
        if not reports.all_sending:
            states[:, :, 2] += reports.rate_bps == 0
        states[:, :, 3] = self._mean_gain(reports) * (params.cap_w / params.noise_w)
        return states

    def decode(self, actions: Floats, reports: Reports) -> Decisions:
        params = reports.params
        updates = price_updates(reports)
        slack = slots_to_deadline(reports, updates.cost_w)
        share = np.maximum(np.exp(np.minimum(actions[:, :, 0], 0), dtype=np.float64), slack <= 0)
        return on_best_prbs(reports, updates, share * params.cap_w, slack)

    def _mean_gain(self, reports: Reports) -> Floats:
        return reports.expected_gain


class PacedBidCodec(BidCodec):
    """`BidCodec` with a state that follows what the node has measured, where that departs from the model.

    `stale_allowance` is scaled so that the error budget is spent evenly over the rest of its window, and is 0 in a
    report with no budget. A `mean_gain` that this slot's gains all but rule out gives way to their mean.
    """

    name = "paced-bids"

    def encode(self, reports: Reports) -> Floats:
        states = super().encode(reports)
        if (budget := reports.budget) is None:
            states[:, :, 8] = 0
        else:
            allowed_slots = np.maximum((1 - reports.params.reliability) * budget.slots_left, 1e-9)
            # Half a slot is held back, since stale slots come whole. fmax turns the NaN of no budget into 0.
            pace = np.minimum(np.fmax((budget.stale_slots - 0.5) / allowed_slots, 0), MAX_PACE)
            states[:, :, 8] = np.minimum(states[:, :, 8] * pace, 1)
        return states

    def _mean_gain(self, reports: Reports) -> Floats:
        prbs = reports.gain.shape[2]
        slot_mean = np.add.reduce(reports.gain, 2) / prbs
        # By Chernoff's bound, the mean of K Rayleigh gains is under q times their long-run mean with chance < (q e)^K.
        lowest_plausible = reports.mean_gain * (_IMPLAUSIBLE_CHANCE ** (1 / prbs) / math.e)
        return np.where(slot_mean >= lowest_plausible, reports.mean_gain, slot_mean)


@lru_cache(maxsize=256)
def _state_template(scenario: Scenario, nodes: int, prbs: int) -> Floats:
    params = params_of(scenario, nodes)
    state = np.zeros((1, nodes, len(STATE)), np.float32)
    allowance = (1 - params.reliability) / (1 + _CONTENTION_MARGIN * _blocking_probability(params.max_age, prbs))
    columns = [params.max_age, params.reliability, params.arrival, np.full(nodes, prbs), allowance]
    state[0, :, 4:] = np.column_stack(columns)
    return state


def _blocking_probability(max_age: Floats, prbs: int) -> Floats:
    """Return each node's blocking probability: that a Poisson count of other senders takes all the PRBs."""
    others = _SENDS_PER_LIMIT * ((1 / max_age).sum() - 1 / max_age)
    fewer = 1 + (others[:, None] / np.arange(1, prbs)).cumprod(axis=1).sum(axis=1)
    return np.maximum(1 - np.exp(-others) * fewer, 0)
