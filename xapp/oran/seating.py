"""A request's UEs in their slices' seats. Each direction that it steers is one row of the arrays."""

import math
from itertools import chain, compress, cycle
from typing import NamedTuple

import numpy as np

from xapp.oran.indication import Omissions, read_indication
from xapp.oran.messages import KpmRequest
from xapp.oran.plain_cell import Measured, Ratios, Setup
from xapp.problems.arrays import Floats


class Seating(NamedTuple):
    setup: Setup
    measured: Measured
    in_force: Ratios


def seat(request: KpmRequest, omissions: Omissions, notes: list[str]) -> Seating:
    slices = request.slices
    directions = 1 + any(part.ul_bps is not None for part in slices)
    counts = [len(part.ues) for part in slices]
    listed = [str(ue) for part in slices for ue in part.ues]
    seated = np.arange(max(1, *counts)) < np.array([counts] * directions)[..., None]

    unseated, cell = read_indication(request.indication, request.prbs, omissions, directions)
    if cell:
        unseated = _from_the_cell(cell, listed, counts, notes)
    unread = (math.nan,) * (3 * directions)
    own = np.fromiter(
        chain.from_iterable([unseated.pop(ue, unread) for ue in listed]), float, len(unread) * len(listed)
    )
    by_seat = np.full((3, *seated.shape), math.nan)
    by_seat[:, :, seated[0]] = own.reshape(-1, directions, 3).T
    by_seat[1] *= 100 / request.prbs
    for ue in compress(listed, np.isnan(own[:: len(unread)]).tolist()):
        omissions.add("ues_not_reported", ue)
    stray_pct: Floats | float = 0.0
    if unseated:
        stray_pct = np.minimum(np.nansum([*unseated.values()], axis=0)[1::3] * (100 / request.prbs), 100)
        for ue in unseated:
            omissions.add("ues_in_no_slice", ue)

    stated = [[(part.dl_bps, part.min_prb_ratio, part.max_prb_ratio) for part in slices]]
    if directions > 1:
        stated.append([(part.ul_bps or 0.0, part.ul_min_prb_ratio, part.ul_max_prb_ratio) for part in slices])
    required_bps, least, most = np.array(stated, float).transpose(2, 0, 1)
    by_ue, ue_most = request.steer == "ue", None
    if by_ue and request.ue_quotas:
        given = {str(quota.ue): quota.max_prb_ratio for quota in request.ue_quotas}
        ue_most = np.full(seated.shape[1:], math.nan)
        ue_most[seated[0]] = [given.get(ue, math.nan) for ue in listed]
    setup = Setup(request.prbs, required_bps[..., None], by_ue, request.floor_prb_ratio, request.max_step)
    return Seating(setup, Measured(seated, by_seat[0], by_seat[1], by_seat[2], stray_pct), Ratios(least, most, ue_most))


def _from_the_cell(
    cell: tuple[float, ...], listed: list[str], counts: list[int], notes: list[str]
) -> dict[str, tuple[float, ...]]:
    """A cell's measurements are a slice's only where no other slice has UEs. They are shared evenly among its UEs."""
    if not listed or len(listed) > max(counts):
        notes.append(
            "the indication measures only the whole cell, which does not tell the slices apart. "
            "Subscribe to report style 3, 4 or 5, and list each slice's UEs."
        )
        return {}
    notes.append("the indication has no ueMeasData, so its measData is shared evenly among the listed UEs")
    return dict.fromkeys(listed, tuple(value / by for value, by in zip(cell, cycle((len(listed), len(listed), 1)))))
