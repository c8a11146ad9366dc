"""Which SLAs a period truly met, and the rewards for `ran`."""

from dataclasses import dataclass

import numpy as np

from simulator.ran.cells import Ints, Served
from simulator.ran.traffic import Slas
from simulator.world import Outcome
from xapp.problems.arrays import Bools, Floats

ENOUGH = 0.95
THROUGHPUT_WEIGHT = 0.1


@dataclass
class RanOutcome(Outcome):
    """`details` has `carried_bps`, and `carried_share`: that over what the cell carries at the best CQI.

    The arrays added here are (cells, slices), and count both directions.
    """

    misses: Floats
    """The share of each slice's active UEs that missed their SLA, or 0 if none was active."""
    active: Bools
    """Whether any of the slice's UEs had data."""
    weight: Floats
    throughput_bps: Floats
    dropped_bps: Floats
    delay_ms: Floats
    """The mean over the packets that were sent, or 0 if none was."""
    prb_share: Floats
    min_ratio: Floats
    max_ratio: Floats
    """The ratios that were applied, from 0 to 1."""
    served: Served
    """By direction and UE."""


def slice_misses(served: Served, slas: Slas, slice_of: Ints) -> tuple[Floats, Bools]:
    """`RanOutcome.misses` and `active`.

    A UE meets its SLA if, in each direction, it gets 95% of the lesser of its need and its offer, and enough of its
    packets are on time. Its need counts for the time in which it had data waiting.
    """
    offered_bits = served.sent_bits + served.dropped_bits + served.overdue_bits
    needed_bits = np.nan_to_num(slas.need_bps)[..., slice_of] * served.busy_s
    short = served.sent_bits < ENOUGH * np.minimum(needed_bits, offered_bits)
    late = ~np.isnan(slas.delay_ms)[..., slice_of] & (served.on_time_share < slas.reliability[:, None, slice_of])
    members = np.eye(slas.weight.shape[1])[slice_of]
    active = (offered_bits > 0).any(axis=1) @ members
    return (short | late).any(axis=1) @ members / np.maximum(active, 1), active > 0


def score_and_throughput(outcome: Outcome) -> Floats:
    """The score, plus a little for the bits that were carried, so that they decide between equal scores."""
    return outcome.score + THROUGHPUT_WEIGHT * outcome.details["carried_share"]
