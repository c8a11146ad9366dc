"""What KPM leaves unsaid: each UE's channel, and what a UE that was held back offered."""

from typing import NamedTuple

import numpy as np

from xapp.errors import BadInput
from xapp.problems.arrays import Bools, Floats
from xapp.problems.ran.load import DATA_PRBS, QUEUE_MS

HEADROOM = 1.25
"""A UE whose offer is unknown is taken to offer at least this many times the most that it got while it queued."""

_NEIGHBOURS, _STEADY = 4, 0.15
"""PRBs and bits are counted over different windows. So a channel is a mean over so many reports on each side, unless
the UE's PRB count moves by less than such a share."""
_CHANGED_WEIGHT = 0.1
"""For the same reason, a report says less of the channel if its throughput has just changed."""
_FULL_SHARE = 75.0
_DROPPING = 0.02
_MIN_BPS = 1.0


class Readings(NamedTuple):
    """A row for each UE and report, sorted by UE and then by time. The last five are an `indication.Sample`."""

    time_ms: Floats
    ue: Floats
    slice: Floats
    need_bps: Floats
    min_ratio: Floats
    max_ratio: Floats
    ue_cap: Floats
    bps: Floats
    prbs: Floats
    delay_ms: Floats
    admitted_bps: Floats
    drop_rate: Floats


def bps_per_prb_of(name: str, rows: Readings) -> Floats:
    """Return what one PRB carries for each row's UE, if it is held in every slot that carries data.

    PRB counts are rounded down, so they only bound a channel. A UE has the cell's usual channel if its bounds allow
    that, and else the one in their middle.
    """
    measured = (rows.prbs >= 0) & (rows.bps >= _MIN_BPS)
    if not (bounded := measured & (rows.prbs >= 1)).any():
        raise BadInput(f"{name}: no UE has both DRB.UEThpDl and RRU.PrbUsedDl above 0, so no channel is known")
    changed = (np.diff(rows.ue, prepend=-1) == 0) & (abs(np.diff(rows.bps, prepend=0)) > 0.03 * rows.bps)
    bps, prbs = rows.bps[bounded], rows.prbs[bounded]
    usual = _most_allowed(bps / (prbs + 1), bps / prbs, prbs * np.where(changed[bounded], _CHANGED_WEIGHT, 1))
    so_far = [np.append(0, np.where(measured, each, 0).cumsum()) for each in (rows.bps, rows.prbs, 1)]
    index, channel = np.arange(len(rows.ue)), np.full(len(rows.ue), usual)
    own_first, own_end = (np.searchsorted(rows.ue, rows.ue, side) for side in ("left", "right"))
    step = abs(np.diff(rows.prbs, prepend=np.inf, append=np.inf))
    steady = np.maximum(step[:-1], step[1:]) < _STEADY * rows.prbs
    # A UE that is idle for long has its channel of the whole recording.
    for reach in (len(index), np.where(steady, 0, _NEIGHBOURS)):
        first, end = np.maximum(index - reach, own_first), np.minimum(index + reach + 1, own_end)
        bps, prbs, count = (each[end] - each[first] for each in so_far)
        differs = (count > 0) & ((bps < channel * prbs) | (bps > channel * (prbs + count)))
        np.divide(bps, np.maximum(prbs + count / 2, count), out=channel, where=differs)
    bps_per_prb: Floats = DATA_PRBS * np.maximum(channel, _MIN_BPS)
    return bps_per_prb


def _most_allowed(low: Floats, high: Floats, weight: Floats) -> float:
    """Return a number that lies between the pairs of bounds that weigh most together."""
    ends = np.concatenate((low, high))
    order = np.argsort(ends, kind="stable")
    best = np.concatenate((weight, -weight))[order].cumsum().argmax()
    return float(ends[order[best : best + 2]].mean())


def offers_of(rows: Readings, share: Floats) -> tuple[Floats, Bools]:
    """Return each row's offer in bit/s, and whether that is an assumption. `share` is its use, in percent of the cell.

    What RLC admitted and dropped is the offer. Without those, or where a sender slows down to keep its queue from
    overflowing, a UE that was held back is taken to offer its need, or `HEADROOM` times the most that it got.
    """
    report = np.unique(rows.time_ms, return_inverse=True)[1]
    of_slice = np.unique(report * (rows.slice.max() + 2) + rows.slice, return_inverse=True)[1]
    cell_share, slice_share = (np.bincount(group, share)[group] for group in (report, of_slice))
    # On srsRAN a minimum also caps a slice with one busy UE.
    limit = np.fmin(np.where(rows.min_ratio > 0, rows.min_ratio, 100), rows.max_ratio)
    limited = (cell_share >= _FULL_SHARE) | (slice_share >= limit / 2) | (rows.ue_cap < 100)
    held = (rows.delay_ms >= QUEUE_MS) & (limited | np.isinf(rows.delay_ms))  # Any other delay is a passing burst.
    # A UE that starts or stops sends for only a part of that report.
    goes_on, idle = np.diff(rows.ue) == 0, rows.bps == 0
    held &= ~(np.append(False, goes_on & idle[:-1]) | np.append(goes_on & idle[1:], False))
    # A deep queue that is full admits nothing for seconds on end, and its drop rate then reads 0.
    queue_moves = (rows.drop_rate >= 0) & (rows.admitted_bps > 0) & (abs(rows.admitted_bps - rows.bps) > 0.1 * rows.bps)
    assumed = held & ~(((rows.drop_rate >= _DROPPING) & (rows.admitted_bps >= 0)) | queue_moves)

    offered_bps = rows.admitted_bps * (1 + np.nan_to_num(rows.drop_rate))
    # What a queue gave up was offered earlier, but a replay's queue may be too short to have kept it.
    offered_bps = np.where(held | np.isnan(offered_bps), np.fmax(offered_bps, rows.bps), offered_bps)
    # A spell is one UE's reports in a row that are assumed, and the one before them.
    begins = ~assumed | np.append(True, ~goes_on)
    most_bps = np.maximum.reduceat(np.where(assumed, HEADROOM * rows.bps, offered_bps), np.flatnonzero(begins))
    return np.where(assumed, np.maximum(most_bps[begins.cumsum() - 1], rows.need_bps), offered_bps), assumed
