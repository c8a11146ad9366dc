"""From what UEs got to what they want.

KPM gives throughput, not demand. A UE below its requirement is either light, and has all that it wants, or held back
by a limit. A queue shows that directly. Where no UE has one on record, PRB use must tell.
"""

from typing import NamedTuple

import numpy as np

from xapp.oran.plain_cell import ENDLESS_PCT, Measured, Ratios, Setup, schedule
from xapp.problems.arrays import Bools, Floats
from xapp.problems.cell.radio import OFFERED

QUEUED_S = 0.02
"""A longer delay is a queue. An unloaded cell shows about 3 ms."""
FULL_PCT = 97.0
_HALF_PRB_BPS = 2.5e5
_EQUAL_SHARE = 0.9  # UEs that round robin treats alike still differ by this much.
_MOST_STRETCH = 4.0
_HEADROOM = 1.1
TINY = 1e-9


class Demand(NamedTuple):
    """By seat, with a stand-in for whatever was not measured."""

    seated: Bools
    known: Bools
    """Whether its throughput was measured."""
    held: Bools
    """Whether it would use more PRBs."""
    short: Bools
    """Whether it is held below its requirement."""
    any_short: Bools
    """(cells, slices)."""
    throughput_bps: Floats
    of_required: Floats
    """Its throughput over its requirement, which is its satisfaction if it is short."""
    used_pct: Floats
    upper_pct: Floats
    """The most that it may be using, within the rounding."""
    wanted_pct: Floats
    needed_pct: Floats
    """What it uses, less any that takes it beyond its requirement."""
    level_pct: Floats
    """The most that a UE of the slice needs, as (cells, slices, 1)."""
    useful_pct: Floats
    """What each slice uses up to that level, as (cells, slices)."""
    stretch: Floats | float
    """The true PRB use over the reported, as (cells, 1, 1)."""
    pct_per_bps: Floats
    """Of the whole cell, as (cells, 1, 1)."""


def read_demand(measured: Measured, setup: Setup, in_force: Ratios) -> Demand:
    seated, throughput_bps, reported_pct, delay_s, stray_pct = measured
    half_prb_pct = 50 / setup.prbs
    known, counted = np.isfinite(throughput_bps), np.isfinite(reported_pct)
    held = queued = delay_s >= QUEUED_S
    most = np.fmin(in_force.most, 100)
    least = np.zeros(most.shape) if setup.by_ue else np.minimum(np.fmax(in_force.least, 0), most)

    throughput_bps, reported_pct = np.fmax(throughput_bps, 0), np.fmax(reported_pct, 0)
    # Half a PRB of a typical channel is added, so that a silent cell has a channel too.
    pct_per_bps = (_total(reported_pct * known) + half_prb_pct) / (_total(throughput_bps * counted) + _HALF_PRB_BPS)
    if np.count_nonzero(known & counted) < np.count_nonzero(seated):
        # A UE that was not measured is taken to get what it requires, or half of that if it has a queue.
        assumed_bps = seated * setup.required_bps * np.where(queued, 0.5, 1)
        reported_pct = np.where(counted, reported_pct, np.where(known, throughput_bps, assumed_bps) * pct_per_bps)
        reported_pct = np.minimum(reported_pct, 100)
        throughput_bps = np.where(known, throughput_bps, np.minimum(assumed_bps, reported_pct / pct_per_bps))
    sending = (throughput_bps + reported_pct > 0) | queued
    lower_pct, upper_pct = np.maximum(reported_pct - half_prb_pct, 0), reported_pct + half_prb_pct * sending

    # Delay is believed where it tells UEs apart, which it does not in a cell with no queue at all. Even there, a UE
    # with a short delay gets no benefit of the doubt from rounding.
    any_queue, timed = queued.any(axis=(1, 2), keepdims=True), np.isfinite(delay_s)
    if np.count_nonzero(doubted := sending & ~(any_queue & timed)):
        possible_pct = np.where(timed, reported_pct, upper_pct)
        at_limit = _at_limit(reported_pct, possible_pct, stray_pct, Ratios(least, most, in_force.ue_most), setup)
        held = queued | (doubted & at_limit & (known | counted))
    stretch: Floats | float = 1.0
    pool_pct = 100 - stray_pct + np.zeros(len(seated))
    if np.count_nonzero(any_queue & (_total(upper_pct) < pool_pct[:, None, None])):
        stretch = _stretch(queued & (reported_pct > 0), upper_pct, stray_pct, in_force.most)
        lower_pct, upper_pct = lower_pct * stretch, upper_pct * stretch
        pool_pct = 100 - stray_pct * stretch[:, 0, 0]
    # Reported PRBs are rounded. Within the rounding, a UE is taken to have the cell's mean channel.
    used_pct = np.minimum(np.maximum(throughput_bps * (pct_per_bps * stretch), lower_pct), upper_pct)

    # What the scheduler gives the held UEs follows from the ratios more exactly than from their rounded counts.
    wanted_pct = np.where(held, ENDLESS_PCT, used_pct)
    allowed_pct = wanted_pct if in_force.ue_most is None else np.fmin(wanted_pct, in_force.ue_most)
    modelled_pct = schedule(allowed_pct, least, most, pool_pct)
    used_pct = np.where(held, np.minimum(np.maximum(modelled_pct, lower_pct), upper_pct), used_pct)

    of_required = (throughput_bps + TINY) / (setup.required_bps + TINY)
    short = held & (of_required < 1)
    needed_pct = used_pct * (OFFERED / np.maximum(of_required, OFFERED))
    level_pct = needed_pct.max(axis=2, keepdims=True)
    return Demand(
        seated=seated,
        known=known,
        held=held,
        short=short,
        any_short=np.logical_or.reduce(short, 2),
        throughput_bps=throughput_bps,
        of_required=of_required,
        used_pct=used_pct,
        upper_pct=upper_pct,
        wanted_pct=wanted_pct,
        needed_pct=needed_pct,
        level_pct=level_pct,
        useful_pct=np.minimum(used_pct, level_pct).sum(axis=2),
        stretch=stretch,
        pct_per_bps=pct_per_bps,
    )


def _total(by_seat: Floats) -> Floats:
    total: Floats = np.add.reduce(by_seat, (1, 2), keepdims=True)
    return total


def ask_pct(upper_pct: Floats) -> Floats:
    """A whole maximum that would not hold a UE back."""
    ask: Floats = np.floor(_HEADROOM * upper_pct) + 1
    return ask


def _at_limit(
    reported_pct: Floats, upper_pct: Floats, stray_pct: Floats | float, ratios: Ratios, setup: Setup
) -> Bools:
    """Whether a UE's slice may, within the rounding, use all that it is allowed, and no UE there gets more."""
    least, most, ue_most = ratios
    slice_pct, top_pct = upper_pct.sum(axis=2), reported_pct.max(axis=2, keepdims=True)
    full = (slice_pct.sum(axis=1) + stray_pct >= FULL_PCT)[:, None]
    if not setup.by_ue:
        limited = (slice_pct >= most) | (full & (slice_pct >= least))
        at_the_top: Bools = limited[..., None] & (reported_pct >= _EQUAL_SHARE * top_pct)
        return at_the_top
    # With maximums alone, a full cell holds back only the UEs that get most.
    at_limit: Bools = full[..., None] & (reported_pct >= _EQUAL_SHARE * top_pct.max(axis=1, keepdims=True))
    # Whole percents leave the UEs of one slice a percent apart.
    inferred = ((ask_pct(upper_pct) * (upper_pct > 0)).sum(axis=2) >= most)[..., None] & (
        reported_pct + 1 >= _EQUAL_SHARE * top_pct
    )
    at_limit |= inferred if ue_most is None else np.where(np.isnan(ue_most), inferred, upper_pct >= ue_most - TINY)
    return at_limit


def _stretch(queued: Bools, upper_pct: Floats, stray_pct: Floats | float, most: Floats) -> Floats:
    """While a UE has a queue, the cell is full or that UE's slice is at its maximum. Where the counts show neither,
    they leave something out: control channels, or in TDD the other direction's slots."""
    waiting, slice_pct = queued.any(axis=2), upper_pct.sum(axis=2)
    to_full = 100 / (slice_pct.sum(axis=1) + stray_pct + TINY)
    to_most = (np.fmax(most, 0) * waiting).sum(axis=1) / ((slice_pct * waiting).sum(axis=1) + TINY)
    stretch: Floats = np.minimum(np.maximum(np.minimum(to_full, to_most), 1), _MOST_STRETCH)
    return stretch[:, None, None]
