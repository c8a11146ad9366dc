"""The guard: it gathers the KPIs of versions on trial, and acts on the verdicts."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from xapp.errors import NotFound, Unavailable, XappError
from xapp.service.decider import Decided
from xapp.service.engine import Group
from xapp.service.policies import Policies
from xapp.service.rollout.evidence import MAX_OPEN_UNITS, Evidence, Sums
from xapp.service.rollout.verdict import FEW, FEW_NODES, MAX_DOUBT_UNITS, Verdict, judge
from xapp.service.routing import block_of
from xapp.service.store import policy_state as states
from xapp.service.store.policy_state import Baseline, PolicyState, Trial
from xapp.wire import Kpi

PAUSE_S = 0.05
POLL_S = 0.25
BASELINE_KPIS = 2000
DOUBT_PERCENT = 50.0
HEARD_ENOUGH = 64

log = logging.getLogger(__name__)


class Pool(Protocol):
    """Where replicas pool their evidence. Both methods raise Unavailable while it is out of reach."""

    async def exchange(self, ours: dict[str, list[Sums]], trials: Sequence[str]) -> dict[str, list[Sums]]:
        """Add ours, by trial id, and give what any replica has added to these trials since the last call."""

    async def is_judge(self) -> bool: ...


class Baselines:
    """How each policy's live version has done lately."""

    def __init__(self) -> None:
        self._recent: dict[str, tuple[str, int, float, float]] = {}

    def add(self, kpi: Kpi) -> None:
        version, count, advantage, fallbacks = self._recent.get(kpi.policy, ("", 0, 0.0, 0.0))
        count = min(count + 1, BASELINE_KPIS) if version == kpi.version else 1
        advantage += (_advantage(kpi) - advantage) / count
        fallbacks += ((kpi.source == "fallback") - fallbacks) / count
        self._recent[kpi.policy] = (kpi.version, count, advantage, fallbacks)

    def of(self, name: str, version: str | None) -> Baseline | None:
        recent = self._recent.get(name)
        return Baseline(recent[2], recent[3]) if recent and recent[0] == version else None


class Guard:
    def __init__(self, policies: Policies, pool: Pool | None, acts: bool) -> None:
        self._policies = policies
        self._pool = pool
        self._acts = acts
        self._unpooled: dict[str, dict[tuple[bool, str, int], Sums]] = {}
        self._evidence: dict[str, Evidence] = {}
        self._heard: dict[str, list[str | None]] = {}
        self._stuck: set[str] = set()
        """Trials whose outcome could not be stored, which the log has said once."""
        self._news = asyncio.Event()

    def add(self, kpi: Kpi, trial: Trial) -> None:
        """Only KPIs that came with a token belong here."""
        if kpi.version in (trial.version, trial.against):
            key = (kpi.version == trial.version, kpi.node or "", block_of(kpi.seq))
            waiting = self._unpooled.setdefault(trial.id, {})
            if key in waiting or len(waiting) < MAX_OPEN_UNITS:
                sums = Sums(*key, 1, _advantage(kpi), abs(kpi.score), kpi.source == "fallback")
                if waiting.setdefault(key, sums) is not sums:
                    waiting[key].add(sums)
            self._news.set()

    def decided(self, recent: Sequence[tuple[Group, Decided]]) -> None:
        """Where no KPIs come, the reports show whether a canary has only a few nodes to be shared among."""
        canaries = {name: trial.id for name, trial in self._trials().items() if trial.split == "nodes"}
        for group, _ in recent if canaries else ():
            if trial_id := canaries.get(group.plan.name):
                heard = self._heard.setdefault(trial_id, [])
                if len(heard) < HEARD_ENOUGH:
                    heard += [request.node for request in group.requests]
                    self._news.set()

    def verdict(self, trial: Trial) -> Verdict:
        evidence = self._evidence.get(trial.id) or Evidence(trial.split)
        heard = self._heard.get(trial.id, ())
        if not evidence.nodes and len(heard) >= HEARD_ENOUGH and len(set(heard)) < FEW_NODES:
            return FEW
        return judge(trial, evidence)

    async def run(self) -> None:
        while True:
            if self._pool is None:
                await self._news.wait()
                self._news.clear()
            try:
                await self.review()
            except XappError as error:
                log.debug("the guard waits", extra={"detail": str(error)})
            await asyncio.sleep(POLL_S if self._pool else PAUSE_S)

    async def review(self) -> None:
        trials = self._trials()
        splits = {trial.id: trial.split for trial in trials.values()}
        self._evidence = {key: self._evidence.get(key) or Evidence(split) for key, split in splits.items()}
        self._heard = {key: heard for key, heard in self._heard.items() if key in splits}
        self._stuck &= splits.keys()
        news = {key: list(sums.values()) for key, sums in self._unpooled.items() if key in splits}
        self._unpooled = {}
        if not trials:
            return
        if self._pool:
            news = await self._pool.exchange(news, list(splits))
        for key, rows in news.items():
            for count, sums in enumerate(rows, start=1):
                self._evidence[key].add(sums)
                if count % 64 == 0:
                    await asyncio.sleep(0)
        if self._pool is None or await self._pool.is_judge():
            for name, trial in trials.items():
                if self._outcome(self._policies.states[name], trial):
                    await self._act(name, trial)

    async def _act(self, name: str, trial: Trial) -> None:
        try:
            await self._policies.change(name, partial(self._outcome, trial=trial))
        except (Unavailable, NotFound):
            raise
        except XappError as error:
            if trial.id not in self._stuck:
                self._stuck.add(trial.id)
                log.error(
                    "the guard cannot act", extra={"policy": name, "version": trial.version, "detail": str(error)}
                )

    def _outcome(self, state: PolicyState, trial: Trial) -> PolicyState | None:
        if state.trial != trial:
            return None
        verdict, is_live = self.verdict(trial), trial.version == state.live
        if verdict.finding == "doubtful" and not is_live:
            return states.split_in_blocks(state, trial, trial.percent, verdict.reason)
        if not self._acts:
            return None
        if verdict.finding == "worse":
            return states.roll_back(state, trial.version, "guard", verdict.reason)
        if verdict.finding == "doubtful":
            return states.split_in_blocks(state, trial, DOUBT_PERCENT, verdict.reason)
        # A live version does not share its traffic for ever over a gap too small to find.
        tired = trial.split == "blocks" and self._evidence[trial.id].tried.advantage.count >= MAX_DOUBT_UNITS
        if is_live and (verdict.finding == "not worse" or tired):
            return states.keep(state, trial, verdict.reason)
        return None

    def _trials(self) -> dict[str, Trial]:
        return {name: state.trial for name, state in self._policies.states.items() if state.trial}


def _advantage(kpi: Kpi) -> float:
    return kpi.score - (kpi.rule_score or 0.0)
