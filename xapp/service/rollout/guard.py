"""The guard: it gathers the KPIs of versions on trial, and acts on the verdicts.

Every replica judges the same evidence, and the store's compare-and-set lets only one of them act.
"""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Protocol

from xapp.errors import NotFound, Unavailable, XappError
from xapp.service.batches import BatchResult
from xapp.service.engine import Engine
from xapp.service.policies import Policies
from xapp.service.rollout.evidence import BetweenNodes, PairedBlocks, Sums
from xapp.service.rollout.evidence_files import EvidenceFiles
from xapp.service.rollout.verdict import FEW_NODES, TOO_FEW_NODES, Verdict, judge
from xapp.service.store import policy_state as states
from xapp.service.store.policy_state import PolicyState, Trial
from xapp.wire import Kpi

PAUSE_S = 0.05
POLL_S = 0.25
SILENCE_S = 300.0
"""With no KPIs for this long, a live version on trial takes all the traffic again."""
SAVE_S = 5.0
MAX_UNSENT = 4096
REPORTS_TO_COUNT_NODES = 64

log = logging.getLogger(__name__)


class SharedEvidence(Protocol):
    """Where replicas pool their evidence."""

    async def exchange(self, ours: dict[str, list[Sums]]) -> dict[str, list[Sums]]:
        """Add ours, by trial id, and give what any replica has added to these trials since the last call. Raises
        Unavailable while it is out of reach."""


class _Progress:
    """What this replica knows of one trial."""

    def __init__(self, trial: Trial, washout_periods: int) -> None:
        self.evidence = BetweenNodes(washout_periods) if trial.split == "nodes" else PairedBlocks()
        self.unsent: dict[tuple[bool, str, int], Sums] = {}
        self.unsaved: dict[tuple[bool, str, int, bool], Sums] = {}
        """Those of the washout are kept apart, so that reading them back leaves out the same KPIs."""
        self.reporters: list[str | None] = []
        self.last_kpi_s = monotonic() if trial.split == "blocks" else -SILENCE_S
        self.failed_to_act = False

    def queue(self, sums: Sums) -> None:
        if (key := (sums.treated, sums.node, sums.block)) in self.unsent or len(self.unsent) < MAX_UNSENT:
            _merge(self.unsent, key, sums)

    def take(self, sums: Sums, to_save: bool) -> None:
        block = sums.block if isinstance(self.evidence, PairedBlocks) else 0
        key = sums.treated, sums.node, block, self.evidence.is_washed_out(sums.node)
        self.evidence.add(sums)
        self.last_kpi_s = monotonic()
        if to_save and sums.node in self.evidence.nodes:
            _merge(self.unsaved, key, sums)


class Guard:
    """Its evidence outlasts a restart in `shared` or in `files`."""

    def __init__(
        self,
        policies: Policies,
        engine: Engine,
        shared: SharedEvidence | None,
        acts: bool,
        files: EvidenceFiles | None = None,
    ) -> None:
        self._files = files
        self._policies = policies
        self._engine = engine
        self._shared = shared
        self._acts = acts
        self._progress: dict[str, _Progress] = {}
        self._news = asyncio.Event()

    def add(self, kpi: Kpi) -> None:
        """Count a KPI that came with a token."""
        rollout = self._engine.rollouts[kpi.policy]
        if (trial := rollout.trial) and kpi.version in (trial.version, trial.control):
            block, washed_out = rollout.block(kpi.seq)
            sums = Sums(kpi.version == trial.version, kpi.node or "", block)
            if trial.split == "nodes" or (trial.split == "blocks" and washed_out):
                sums.count, sums.score, sums.magnitude = 1, kpi.score, abs(kpi.score)
                sums.fallbacks += kpi.source == "fallback"
            self._of(trial).queue(sums)
            self._news.set()

    def decided(self, result: BatchResult) -> None:
        """Count a canary's nodes from reports that came with a token, which shows too few even where no KPIs come."""
        rollout = self._engine.rollouts.get(result.runner.name)
        if result.origin.trusted and rollout and rollout.trial and rollout.trial.split == "nodes":
            reporters = self._of(rollout.trial).reporters
            if len(reporters) < REPORTS_TO_COUNT_NODES:
                reporters += [request.node for request in result.requests]
                self._news.set()

    def verdict(self, trial: Trial) -> Verdict:
        progress = self._of(trial)
        counted = not progress.evidence.nodes and len(progress.reporters) >= REPORTS_TO_COUNT_NODES
        return (
            TOO_FEW_NODES if counted and len(set(progress.reporters)) < FEW_NODES else judge(trial, progress.evidence)
        )

    def cleared(self, name: str) -> Trial | None:
        """The policy's trial, if its version has been found not worse."""
        trial = self._engine.rollout(name).trial
        return trial if trial and self.verdict(trial).finding == "not worse" else None

    def load(self) -> None:
        """Take in what an earlier run has saved of the trials. It blocks, so call it before serving."""
        for trial in self._trials().values():
            evidence = self._of(trial).evidence
            for sums in self._files.read(trial.id) if self._files else ():
                evidence.add(sums)
            self._news.set()

    async def keep_saving(self) -> None:
        """A job of its own, so that a slow disk holds up no verdict. It saves once more as it ends."""
        if self._files is None:
            return
        try:
            while True:
                await asyncio.sleep(SAVE_S)
                await asyncio.to_thread(self._files.save, self._take_unsaved(), self._policies.all_available)
        finally:
            self._files.save(self._take_unsaved(), self._policies.all_available)

    async def run(self) -> None:
        while True:
            if self._shared is None:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), SILENCE_S / 10)
                self._news.clear()
            try:
                await self.review()
            except XappError as error:
                log.debug("the guard waits", extra={"detail": str(error)})
            await asyncio.sleep(POLL_S if self._shared else PAUSE_S)

    async def review(self) -> None:
        """Take in the KPIs that have come since the last call, and act on each trial."""
        trials = self._trials()
        self._progress = {trial.id: self._of(trial) for trial in trials.values()}
        for key, rows in (await self._news_of_trials()).items() if trials else ():
            progress = self._progress[key]
            for count, sums in enumerate(rows, start=1):
                progress.take(sums, to_save=self._files is not None)
                if count % 64 == 0:
                    await asyncio.sleep(0)
        for name, trial in trials.items():
            if self._outcome(self._policies.states[name], trial):
                await self._act(name, trial)

    def _take_unsaved(self) -> dict[str, list[Sums]]:
        news = {}
        for trial in self._trials().values():
            progress = self._of(trial)
            news[trial.id], progress.unsaved = list(progress.unsaved.values()), {}
        return news

    async def _news_of_trials(self) -> dict[str, list[Sums]]:
        ours = {}
        for key, progress in self._progress.items():
            ours[key], progress.unsent = list(progress.unsent.values()), {}
        try:
            return await self._shared.exchange(ours) if self._shared else ours
        except Unavailable:
            for key, rows in ours.items():
                progress = self._progress[key]
                later, progress.unsent = progress.unsent, {}
                for sums in (*rows, *later.values()):
                    progress.queue(sums)
            raise

    async def _act(self, name: str, trial: Trial) -> None:
        try:
            await self._policies.change(name, partial(self._outcome, trial=trial))
        except Unavailable, NotFound:
            raise
        except XappError as error:
            if not (progress := self._of(trial)).failed_to_act:
                progress.failed_to_act = True
                about = {"policy": name, "version": trial.version, "detail": str(error)}
                log.error("the guard cannot act", extra=about)

    def _outcome(self, state: PolicyState, trial: Trial) -> PolicyState | None:
        if state.trial != trial:
            return None
        verdict = self.verdict(trial)
        if verdict.finding == "doubtful":
            return states.split_in_blocks(state, trial, verdict.reason)
        if self._acts and verdict.finding == "worse":
            return states.roll_back(state, trial.version, "guard", verdict.reason)
        if trial.version != state.live:
            return None
        if self._acts and verdict.final:
            return states.keep(state, trial, verdict.reason)
        return states.share_traffic(state, trial, self._acts and monotonic() - self._of(trial).last_kpi_s < SILENCE_S)

    def _of(self, trial: Trial) -> _Progress:
        if trial.id not in self._progress:
            problems = (each.live.policy.problem for each in self._engine.rollouts.values() if each.trial == trial)
            self._progress[trial.id] = _Progress(trial, max((each.washout_periods for each in problems), default=0))
        return self._progress[trial.id]

    def _trials(self) -> dict[str, Trial]:
        return {name: rollout.trial for name, rollout in self._engine.rollouts.items() if rollout.trial}


def _merge[K](waiting: dict[K, Sums], key: K, sums: Sums) -> None:
    if earlier := waiting.get(key):
        earlier.add(sums)
    else:
        waiting[key] = sums
