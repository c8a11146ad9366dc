"""Slice targets, which are in bit/s, as ratios at the channel that each slice has now."""

from collections.abc import Sequence

import numpy as np

from xapp.oran.demand import TINY, Demand
from xapp.oran.messages import KpmSlice
from xapp.oran.plain_cell import Ratios, Setup
from xapp.oran.quotas import Limits
from xapp.problems.targets import NO_RATES, Outcome, SliceTarget

_ROUNDING = 1e-6


def limits_of(targets: Sequence[SliceTarget | None], demand: Demand, setup: Setup, in_force: Ratios) -> Limits:
    """A guarantee rounds up, and a maximum down. A slice or a UE that sent nothing has the cell's mean channel."""
    ways = len(demand.seated)
    rates = np.array([(target.dl, target.ul) if target else (NO_RATES, NO_RATES) for target in targets])
    guaranteed_bps, max_bps, max_ue_bps = rates[:, :ways].transpose(2, 1, 0)
    max_bps = np.minimum(max_bps, max_ue_bps * np.maximum(demand.seated.sum(axis=2), 1))

    # Stretched counts are a guess, unless a maximum in force bears them out.
    used_pct = demand.used_pct / np.where((in_force.most < 100)[..., None], 1, demand.stretch)
    sent = demand.throughput_bps > 0
    ue_pct_per_bps = np.where(sent, used_pct / (demand.throughput_bps + TINY), demand.pct_per_bps)
    slice_pct_per_bps = (used_pct * sent).sum(axis=2) / (demand.throughput_bps.sum(axis=2) + TINY)
    pct_per_bps = np.where(sent.any(axis=2), slice_pct_per_bps, demand.pct_per_bps[..., 0]) + TINY**2
    ue_most = np.minimum(np.floor(max_ue_bps[..., None] * (ue_pct_per_bps + TINY**2) + _ROUNDING), 100)
    return Limits(
        np.ceil(guaranteed_bps * pct_per_bps - _ROUNDING),
        np.minimum(np.floor(max_bps * pct_per_bps + _ROUNDING), 100),
        np.where(demand.seated, ue_most, 100) if setup.by_ue else 100.0,
    )


def outcomes(
    targets: Sequence[SliceTarget | None], slices: Sequence[KpmSlice], limits: Limits, setup: Setup
) -> list[tuple[SliceTarget, Outcome]]:
    """Where the quotas are heading. A step limit only delays that, so it does not count against a target."""
    ceiling, guaranteed = np.maximum(limits.most, setup.floor), np.maximum(limits.guaranteed, setup.floor)
    crowded = np.minimum(guaranteed, ceiling).sum(axis=1, keepdims=True) > 100
    unmet = (guaranteed > ceiling) | (crowded & (guaranteed > setup.floor)) | np.less(limits.most, setup.floor)
    if setup.by_ue:  # Each UE has a floor too, of one PRB.
        ue_floors = np.minimum([len(part.ues) * setup.prb_ratio for part in slices], 100)
        unmet |= (limits.most < ue_floors) | (np.min(limits.ue_most, axis=-1) < setup.prb_ratio)
    found: list[tuple[SliceTarget, Outcome]] = []
    for target, part, fails in zip(targets, slices, unmet.any(axis=0).tolist(), strict=True):
        if target:
            limits_ues = min(target.dl.max_ue_bps, target.ul.max_ue_bps) < np.inf
            unsupported = (target.ul != NO_RATES and len(unmet) == 1) or (
                limits_ues and len(part.ues) > 1 and not setup.by_ue
            )
            found.append((target, "unsupported" if unsupported else "unmet" if fails else "met"))
    return found
