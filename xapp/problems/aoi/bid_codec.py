"""One row for each node, and a bid for each: the most power that an update is worth to it in this slot."""

from functools import lru_cache

import numpy as np

from xapp.problems.aoi.batch import Decisions, Reports
from xapp.problems.aoi.scenario import MAX_PRBS, Scenario, terms_of
from xapp.problems.aoi.schedule import on_best_prbs
from xapp.problems.arrays import Floats
from xapp.problems.base import Codec, Number, Size

LEAST_LOG_BID = -60.0
_ALLOWANCES = 20
_SENDS_PER_LIMIT = 1.2
_CROWD_CAUTION = 3.0

STATE = (
    Number("source_age", "slots, at most node_age", 0, 1e6),
    Number("node_age", "slots, at most max_age", 0, 1e6),
    Number("rate_per_prb_hz", "bit/s/Hz", 0, 1e10),
    Number("mean_snr_at_cap", "", 0, 1e31),
    Number("max_age", "slots", 1, 1e6),
    Number("reliability", "", 0, 1),
    Number("arrival", "", 0, 1),
    Number("prbs", "", 1, MAX_PRBS),
    Number("stale_allowance", "", 0, 1),
)


class BidCodec(Codec[Reports, Decisions]):
    """The actor says what an update is worth, and the decoder, which sees the fading, buys it if it is that cheap.

    `stale_allowance` is the share of stale slots to plan for: 1 − reliability, and less in a band so crowded that a
    node is sometimes turned away.

    A node whose channel never comes good must not wait for ever, so once it is long stale it bids the cap. Without
    `mean_gain` a fade cannot be told from a far node, so there it bids the cap in its last fresh slot.

    A node with a rate of zero gets no power whatever it bids. Its row shows 1 bit/s/Hz, so that it does not put the
    whole cell outside what a policy was trained for.
    """

    name = "bids"

    def state_layout(self, size: Size) -> tuple[Number, ...]:
        return STATE

    def action_layout(self, size: Size) -> list[Number]:
        return [Number("log_bid", "ln of a share of the power cap", LEAST_LOG_BID, 0)]

    def state_shape(self, size: Size) -> tuple[int, ...]:
        return size[0], len(STATE)

    def action_shape(self, size: Size) -> tuple[int, ...]:
        return size[0], 1

    def encode(self, reports: Reports) -> Floats:
        terms = reports.terms
        count, nodes, prbs = reports.gain.shape
        states = _blank_state(reports.scenario, nodes, prbs).repeat(count, 0)
        states[:, :, 1] = node_age = np.minimum(reports.node_age, terms.max_age)
        states[:, :, 0] = np.minimum(reports.source_age, node_age)
        states[:, :, 2] = reports.rate_bps / reports.scenario.prb_hz
        if not reports.all_sending:
            states[:, :, 2] += reports.rate_bps == 0
        states[:, :, 3] = reports.usual_gain * (terms.cap_w / terms.noise_w)
        return states

    def decode(self, actions: Floats, reports: Reports) -> Decisions:
        terms = reports.terms
        patience = _patience(reports.scenario, actions.shape[1])
        if not reports.means_known:
            patience = np.where(np.isnan(reports.mean_gain), terms.max_age - 1, patience)
        share = np.maximum(np.exp(np.minimum(actions[:, :, 0], 0), dtype=np.float64), reports.node_age >= patience)
        return on_best_prbs(reports, share * terms.cap_w)


@lru_cache(maxsize=256)
def _blank_state(scenario: Scenario, nodes: int, prbs: int) -> Floats:
    terms = terms_of(scenario, nodes)
    state = np.zeros((1, nodes, len(STATE)), np.float32)
    allowance = (1 - terms.reliability) / (1 + _CROWD_CAUTION * _band_full_chance(terms.max_age, prbs))
    columns = [terms.max_age, terms.reliability, terms.arrival, np.full(nodes, prbs), allowance]
    state[0, :, 4:] = np.column_stack(columns)
    return state


def _band_full_chance(max_age: Floats, prbs: int) -> Floats:
    """For each node, the chance that the others who want a slot are as many as the PRBs, their count being Poisson."""
    others = _SENDS_PER_LIMIT * ((1 / max_age).sum() - 1 / max_age)
    fewer = 1 + (others[:, None] / np.arange(1, prbs)).cumprod(axis=1).sum(axis=1)
    chance: Floats = np.maximum(1 - np.exp(-others) * fewer, 0)
    return chance


@lru_cache(maxsize=256)
def _patience(scenario: Scenario, nodes: int) -> Floats:
    """The age at which a node has been stale for many times the slots that its reliability allows in one wait."""
    terms = terms_of(scenario, nodes)
    return terms.max_age * (1 + _ALLOWANCES * (1 - terms.reliability)) + 1.5
