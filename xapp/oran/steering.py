"""One `/kpm` request, from its indication to a `cell` report, and from that report's decision to quotas."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from xapp.oran.demand import FULL_PCT, read_demand
from xapp.oran.indication import NAMES, Omissions
from xapp.oran.messages import Achieved, KpmRequest, Quota, UeQuota
from xapp.oran.objectives import limits_of, outcomes
from xapp.oran.quotas import NO_LIMITS, hold, settle
from xapp.oran.reports import contest, grid_for
from xapp.oran.seating import seat
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.messages import CellDecision
from xapp.problems.targets import Outcome, SliceTarget, Targets

SLACK_PCT = 3.0
"""How far, beyond the rounding of PRBs, use may pass a ratio before the control counts as ignored."""


class Use(NamedTuple):
    """One slice's downlink under the ratios in force, in percent. NaN is a ratio that the request did not give."""

    name: str
    least: float
    most: float
    observed: float
    ignored: bool


class Quotas(NamedTuple):
    dl: list[Quota]
    ul: list[Quota] | None
    ues: list[UeQuota] | None
    outcomes: list[tuple[SliceTarget, Outcome]]


class Steering:
    def __init__(self, request: KpmRequest) -> None:
        """`request.indication` is still JSON. Raises XappError."""
        self.request = request
        self.omissions = Omissions()
        self.names = [part.name for part in request.slices]
        self.notes: list[str] = []
        self._setup, self._measured, self._in_force = seat(request, self.omissions, self.notes)
        self._demand = demand = read_demand(self._measured, self._setup, self._in_force)
        grid = grid_for(request.prbs, *map(tuple, self._setup.required_bps[..., 0].tolist()))
        self._contest = contest(demand, self._setup, grid, len(demand.seated))
        [self.report] = PROBLEM.unstack(self._contest.reports)
        self._known = demand.known.sum(axis=2).tolist()
        self.blind = not any(map(any, self._known))
        """Whether nothing was measured that a decision could rest on."""
        self._note_what_is_missing()

    def quotas(self, decision: CellDecision | None, targets: Targets) -> Quotas:
        """With no decision, the ratios in force stay."""
        setup, demand, in_force, slices = self._setup, self._demand, self._in_force, self.request.slices
        limits, found = NO_LIMITS, []
        if targets and any(own := [targets.get(part.sst, part.sd) for part in slices]):
            limits = limits_of(own, demand, setup, in_force)
            found = outcomes(own, slices, limits, setup)
        if decision is None:
            ratios = hold(demand, setup, in_force, limits)
        else:
            split_pct = self._contest.split_pct(PROBLEM.read_decisions([decision], self._contest.reports))
            ratios = settle(split_pct, demand, setup, in_force, limits)

        dl, *ul = (
            [
                Quota(
                    sst=part.sst, sd=part.sd, ues=part.ues, dedicated_prb_ratio=0, min_prb_ratio=low, max_prb_ratio=high
                )
                for part, low, high in zip(slices, least, most, strict=True)
            ]
            for least, most in zip(ratios.least.astype(int).tolist(), ratios.most.astype(int).tolist(), strict=True)
        )
        ues = None
        if ratios.ue_most is not None:
            # One maximum limits both directions, so the one that needs more sets it.
            by_ue = ratios.ue_most.max(axis=0)[demand.seated[0]].astype(int).tolist()
            ues = list(map(UeQuota, chain.from_iterable(part.ues for part in slices), by_ue, strict=False))
        return Quotas(dl, ul[0] if ul else None, ues, found)

    def achieved(self) -> Achieved | None:
        """Slices weigh the same. One with no UEs is satisfied, and one with none measured is left out."""
        if self.blind:
            return None
        demand = self._demand
        shortfalls = np.where(demand.short & demand.known, 1 - demand.of_required, 0.0).sum(axis=(0, 2)).tolist()
        knowns = map(sum, zip(*self._known, strict=True))
        satisfaction = {
            name: round(1 - shortfall / max(known, 1), 4)
            for name, part, shortfall, known in zip(self.names, self.request.slices, shortfalls, knowns, strict=True)
            if known or not part.ues
        }
        return Achieved(round(sum(satisfaction.values()) / len(satisfaction), 4), satisfaction)

    def uses(self) -> list[Use]:
        """Of the slices whose UEs all have a PRB count. A control is ignored where a slice or a UE is above its
        maximum, or a slice has a queue below its minimum in a full cell."""
        setup, measured, (least, most, ue_most) = self._setup, self._measured, self._in_force
        used_pct, rounding_pct = measured.used_pct[0], 50 / setup.prbs
        observed = np.fmax(used_pct, 0).sum(axis=1).tolist()
        flags = np.array(
            (
                used_pct >= 0,
                self._demand.held[0],
                used_pct > (100 if ue_most is None else ue_most) + rounding_pct + SLACK_PCT,
            )
        )
        full = sum(observed) >= FULL_PCT and not setup.by_ue
        uses = []
        rows = zip(
            self.request.slices,
            least[0].tolist(),
            most[0].tolist(),
            observed,
            flags.sum(axis=2).T.tolist(),
            strict=True,
        )
        for place, (part, low, high, pct, (counted, held, over)) in enumerate(rows):
            if counted and counted == len(part.ues):
                slack = SLACK_PCT + counted * rounding_pct
                # A UE's maximum is never under one PRB, so many of them can rightly pass their slice's.
                ceiling = max(high, counted * setup.prb_ratio) if setup.by_ue else high
                ignored = over > 0 or pct > ceiling + slack or (full and held > 0 and pct < low - slack)
                uses.append(Use(self.names[place], low, high, pct, ignored))
        return uses

    def _note_what_is_missing(self) -> None:
        slices, measured = self.request.slices, self._measured
        if len(slices) == 1:
            self.notes.append("there is one slice, so nothing to share: list the cell's other slices")
        if self.blind:
            self.notes.append("no listed UE has a throughput (DRB.UEThpDl), so the ratios in force stay")
            return
        values = np.array((measured.throughput_bps, measured.used_pct, measured.delay_s))
        absent = np.isnan(np.fmax.reduce(values, (2, 3))).T.tolist()
        if missing := [
            name for way, row in zip(NAMES, absent, strict=False) for name, gone in zip(way, row, strict=False) if gone
        ]:
            self.notes.append(f"no UE has {' or '.join(missing)}, so idle and starved UEs are harder to tell apart")
        if unseen := [part.name for part, known in zip(slices, self._known[0], strict=True) if part.ues and not known]:
            self.notes.append(f"no UE of slice {', '.join(unseen)} was measured, so its minimum is not lowered")
