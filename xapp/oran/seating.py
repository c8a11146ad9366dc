"""A request's UEs in their slices' seats. Each direction that it steers is one row of the arrays."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xapp.oran.indication import Omissions, Readings
from xapp.oran.messages import KpmRequest
from xapp.oran.plain_cell import Measured, Ratios, Setup

_UNREAD = (math.nan,) * 6


class Seating(NamedTuple):
    setup: Setup
    measured: Measured
    in_force: Ratios
    notes: list[str]


def seat(request: KpmRequest, readings: Readings, omissions: Omissions) -> Seating:
    slices, notes = request.slices, []
    directions = 1 + any(part.ul_bps is not None for part in slices)
    names = [[str(ue) for ue in part.ues] for part in slices]
    counts = [len(ues) for ues in names]
    seats = max(1, *counts)

    unseated = dict(readings.ues)
    if readings.cell and not unseated:
        unseated = _from_the_cell(readings.cell, names, notes)
    numbers: list[float] = []
    for ues in names:
        for ue in ues:
            reading = unseated.pop(ue, _UNREAD)
            if reading[0] != reading[0]:
                omissions.add("ues_not_reported", ue)
            numbers += reading
        numbers += _UNREAD * (seats - len(ues))
    for ue in unseated:
        omissions.add("ues_in_no_slice", ue)

    table = np.array(numbers).reshape(len(slices), seats, 2, 3)[:, :, :directions].transpose(3, 2, 0, 1)
    throughput_bps, used_prbs, delay_s = np.ascontiguousarray(table)
    seated = np.arange(seats) < np.array([counts] * directions)[..., None]
    stray_prbs = np.nansum([*unseated.values()], axis=0)[1 : 3 * directions : 3] if unseated else np.zeros(directions)
    to_pct = 100 / request.prbs
    measured = Measured(seated, throughput_bps, used_prbs * to_pct, delay_s, np.minimum(stray_prbs * to_pct, 100))

    stated = [[(part.dl_bps, part.min_prb_ratio, part.max_prb_ratio) for part in slices]]
    if directions > 1:
        stated.append([(part.ul_bps or 0.0, part.ul_min_prb_ratio, part.ul_max_prb_ratio) for part in slices])
    required_bps, least, most = np.array(stated, float).transpose(2, 0, 1)
    by_ue, ue_most = request.steer == "ue", None
    if by_ue and request.ue_quotas:
        given = {str(quota.ue): quota.max_prb_ratio for quota in request.ue_quotas}
        ue_most = np.array([[given.get(ue, math.nan) for ue in ues] + [math.nan] * (seats - len(ues)) for ues in names])
    setup = Setup(request.prbs, required_bps[..., None], by_ue, request.floor_prb_ratio, request.max_step)
    return Seating(setup, measured, Ratios(least, most, ue_most), notes)


def _from_the_cell(cell: Sequence[float], names: list[list[str]], notes: list[str]) -> dict[str, Sequence[float]]:
    """A cell's measurements are a slice's only where no other slice has UEs. They are shared evenly among its UEs."""
    peopled = [ues for ues in names if ues]
    if len(peopled) != 1:
        notes.append(
            "the indication measures only the whole cell, which does not tell the slices apart. "
            "Subscribe to report style 3, 4 or 5, and list each slice's UEs."
        )
        return {}
    notes.append("the indication has no ueMeasData, so its measData is shared evenly among the one slice's UEs")
    [ues] = peopled
    return dict.fromkeys(ues, tuple(value / by for value, by in zip(cell, (len(ues), len(ues), 1) * 2, strict=True)))
