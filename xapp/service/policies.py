"""The policies in force: from stored states to the engine's rollouts, and operators' changes to them."""

import asyncio
import logging
import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import get_args
from weakref import WeakValueDictionary

from msgspec.structs import replace
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from xapp.errors import BadInput, Conflict, TooLarge
from xapp.parsing import Reader, quoted
from xapp.policy.metadata import version_of
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.policy.validation import validate_in_background
from xapp.problems import get_problem
from xapp.service.engine import Engine
from xapp.service.loaded_policy import LoadedPolicy
from xapp.service.memory import release_free_memory
from xapp.service.metrics import Metrics
from xapp.service.routing import Rollout
from xapp.service.sampler import PERIOD_S
from xapp.service.store import policy_state as states
from xapp.service.store.merge import merge
from xapp.service.store.policy_state import Candidate, PolicyState, Trial
from xapp.service.store.store import Edit, Kind, Store, Switch
from xapp.wire import DEFAULT_PERCENT, Stage

KIND = "policy"
MAX_POLICIES = 64
MAX_POLICY_NAME_LENGTH = 64

log = logging.getLogger(__name__)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_read_state = Reader(PolicyState, "record")


class Policies(Collector):
    """The stored policies, which it keeps in force in the engine."""

    def __init__(self, store: Store, engine: Engine, metrics: Metrics) -> None:
        self.states: dict[str, PolicyState] = {}
        """By name, deleted ones included."""
        self._store = store
        self._engine = engine
        self._metrics = metrics
        self._loaded: WeakValueDictionary[tuple[str, str], LoadedPolicy] = WeakValueDictionary()
        """A cache, by name and version. An entry lasts as long as a rollout or a push refers to it."""
        self._validating = asyncio.Lock()
        self._changes = metrics.counter("policy_changes", "Swaps, rollbacks and other changes.", "action", "by")
        for action, by in product(get_args(states.Action), get_args(states.Actor)):
            self._changes.labels(action, by)  # At zero from the start, or Prometheus misses the first.
        self._opened = False
        store.kinds[KIND] = Kind(_read_state, self._prepare, self._withdraw, lambda a, b: _edit(merge(a, b)))
        engine.why_unavailable = self._why_unavailable

    @property
    def all_available(self) -> bool:
        """Whether every stored record is in force."""
        return not self._store.faults()

    def add_shipped(self) -> None:
        """Serve the package's policies under the names that no operator has touched."""
        for name, path in shipped_files().items():
            if name not in self.states and not self._why_unavailable(name):
                loaded = _load(name, path.read_bytes())
                self._loaded[name, loaded.policy.version] = loaded
                self._switch(name, PolicyState(loaded.policy.problem.name, loaded.policy.version), Rollout(loaded))
        self._opened = True

    async def live_file(self, name: str) -> bytes:
        version = self._engine.rollout(name).live.policy.version
        return await self._file(name, version)

    async def push(
        self, name: str, content: bytes, stage: Stage = "live", percent: float | None = None, watched: bool = False
    ) -> str:
        """Check, store, load and warm a file, then switch to it. Gives its version."""
        if len(name) > MAX_POLICY_NAME_LENGTH or not _NAME.fullmatch(name):
            raise BadInput(
                f"name: {quoted(name)} must be 1 to {MAX_POLICY_NAME_LENGTH} letters, digits, dots, dashes or "
                "underscores, and start with a letter or digit"
            )
        if percent is not None and (stage != "canary" or not 0 < percent < 100):
            raise BadInput("percent: expected a number above 0 and below 100, and only with stage=canary")
        version = await asyncio.to_thread(version_of, content)
        if is_new := await asyncio.to_thread(self._store.folder.file, version) is None:
            async with self._validating:
                await validate_in_background(content)
        pushed = await self._version(name, version, content)
        problem = pushed.policy.problem.name

        def edit(state: PolicyState | None) -> PolicyState | None:
            fault = self._why_unavailable(name)
            if fault and watched and state is None:
                raise Conflict(fault)  # The record may say that this very file was rolled back.
            if changed := pushed_to(state):
                # A version that cannot be loaded cannot be compared with.
                return replace(changed, trial=None) if fault and stage == "live" else changed
            # Writing the same state again puts back a file that was lost.
            return state if state and (is_new or fault) and version in state.versions else None

        def pushed_to(state: PolicyState | None) -> PolicyState | None:
            if watched and state and state.watched == version:
                return None
            if state is None or state.live is None:
                if len(self._engine.rollouts) >= MAX_POLICIES:
                    raise TooLarge(f"an xApp holds at most {MAX_POLICIES} policies. Delete one first.")
                state = replace(state, problem=problem) if state else PolicyState(problem)
            if state.problem != problem:
                raise BadInput(f'policy "{name}" decides problem "{state.problem}", but this file is for "{problem}"')
            if stage != "live":
                share = (percent or DEFAULT_PERCENT) if stage == "canary" else None
                return states.stage_candidate(state, Candidate(version, stage, share))
            changed = states.make_live(state, version, "push", "watch" if watched else "operator")
            if watched:
                return replace(changed or state, watched=version)
            # Pushing the package's own file pins it, so that an upgrade leaves it in place.
            return changed or (None if f"{KIND}/{name}" in self._store.records else state)

        await self._change(name, edit, {version: content})
        return version

    async def promote(self, name: str, version: str | None, cleared: Trial | None) -> None:
        await self.change(name, lambda state: states.promote(state, version, cleared))

    async def roll_back(self, name: str, version: str | None) -> None:
        await self.change(name, lambda state: states.roll_back(state, version))

    async def delete(self, name: str, version: str | None) -> None:
        def edit(state: PolicyState | None) -> PolicyState | None:
            if state is None and self._why_unavailable(name):
                return PolicyState(problem="")
            if state is None:
                self._engine.rollout(name)
            elif version is None or version == state.live:
                return states.delete(state)
            elif state.live and not any(c.action == "delete" and c.version == version for c in state.history):
                raise Conflict(f"the live version is {state.live}, not the one named")
            return None

        await self._change(name, edit, {})

    async def change(self, name: str, edit: Callable[[PolicyState], PolicyState | None]) -> None:
        """Change a policy that exists. `edit` returns the new state, or None to leave it as it is."""

        def edit_existing(state: PolicyState | None) -> PolicyState | None:
            if state is None or state.live is None:
                self._engine.rollout(name)
            assert state
            return edit(state)

        await self._change(name, edit_existing, {})

    def collect(self) -> Iterator[Metric]:
        info = GaugeMetricFamily("xapp_policy_info", "Versions in force.", labels=["policy", "stage", "version"])
        for name, state in self.states.items():
            if state.live:
                info.add_metric([name, "live", state.live], 1)
            if state.candidate:
                info.add_metric([name, state.candidate.stage, state.candidate.version], 1)
        yield info
        faults = len(self._store.faults())
        yield GaugeMetricFamily("xapp_unavailable_records", "Stored records that are not in force.", faults)

    async def _change(
        self, name: str, edit: Callable[[PolicyState | None], PolicyState | None], files: dict[str, bytes]
    ) -> None:
        def as_record() -> Edit | None:
            record = self._store.records.get(f"{KIND}/{name}")
            return _edit(edit(_read_state(record.value) if record else self.states.get(name)))

        # The first record of a shipped name keeps the package's file, to roll back to after any upgrade.
        if name in self.states and f"{KIND}/{name}" not in self._store.records:
            shipped = shipped_files()[name].read_bytes()
            files = {version_of(shipped): shipped, **files}
        await self._store.change(KIND, name, as_record, files)

    async def _prepare(self, name: str, state: PolicyState) -> Switch:
        if state.live is None:
            return lambda: self._switch(name, state, None)
        await asyncio.to_thread(get_problem, state.problem)  # Or a missing plug-in would be told as a missing file.
        candidate, trial = state.candidate, state.trial
        splits = trial and trial.split != "none"
        rollout = Rollout(
            live=await self._version(name, state.live),
            shadow=await self._version(name, candidate.version) if candidate and candidate.stage == "shadow" else None,
            trial=trial,
            treatment=await self._version(name, trial.version) if trial and splits else None,
            control=await self._version(name, trial.control) if trial and splits else None,
        )
        return lambda: self._switch(name, state, rollout)

    async def _version(self, name: str, version: str, content: bytes | None = None) -> LoadedPolicy:
        if (loaded := self._loaded.get((name, version))) is None:
            loaded = await asyncio.to_thread(_load, name, content or await self._file(name, version))
            self._loaded[name, version] = loaded
        return loaded

    async def _file(self, name: str, version: str) -> bytes:
        if stored := await asyncio.to_thread(self._store.folder.file, version):
            return stored
        if (path := shipped_files().get(name)) and version_of(content := path.read_bytes()) == version:
            return content
        raise Conflict(f"files/{version}.onnx in the data folder is missing or damaged. Push that file again.")

    def _why_unavailable(self, name: str) -> str | None:
        return self._store.why_unavailable(f"{KIND}/{name}")

    def _withdraw(self, name: str) -> None:
        self.states.pop(name, None)
        self._engine.rollouts = {key: rollout for key, rollout in self._engine.rollouts.items() if key != name}

    def _switch(self, name: str, state: PolicyState, rollout: Rollout | None) -> None:
        before = self.states.get(name)
        self.states[name] = state
        rollouts = {**self._engine.rollouts, name: rollout}
        self._engine.rollouts = {key: value for key, value in sorted(rollouts.items()) if value}
        if rollout is None:
            self._metrics.forget(name)
        # By then the sampler has let go of the version before.
        asyncio.get_running_loop().call_later(2 * PERIOD_S, release_free_memory)
        seen = set(before.history if before else ())
        for change in state.history if self._opened else ():
            if change not in seen:
                self._changes.labels(change.action, change.by).inc()
                about = {"policy": name, "version": change.version, "stage": change.stage, "by": change.by}
                log.info(change.action, extra={**about, "reason": change.reason or None})


def _edit(state: PolicyState | None) -> Edit | None:
    return Edit(state, state.versions) if state else None


def _load(name: str, content: bytes) -> LoadedPolicy:
    loaded = LoadedPolicy(name, Policy(content))
    loaded.warm()
    return loaded
