"""The A1 policies in force: from stored records to the engine's targets, and each one's status."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator

import msgspec
from msgspec import UNSET
from msgspec.structs import replace
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from xapp.errors import Conflict, NotFound, TooLarge, XappError
from xapp.parsing import Reader, quoted
from xapp.problems.targets import Outcome, SliceKey, SliceTarget, Targets
from xapp.service.a1 import enforcement
from xapp.service.a1.enforcement import Enforcement
from xapp.service.a1.last_seen import LastSeen
from xapp.service.a1.notifier import Notifier
from xapp.service.a1.policy_type import FIRST_TYPE_ID, SliceSlaPolicy, Status
from xapp.service.batches import BatchResult
from xapp.service.engine import Engine
from xapp.service.loaded_policy import StateRunner
from xapp.service.metrics import Metrics
from xapp.service.store.store import Edit, Kind, Store

KIND = "a1"
MAX_POLICIES = 256
REVIEW_S = 0.5

log = logging.getLogger(__name__)


class Entry(msgspec.Struct, frozen=True):
    """A record's value; a tombstone's is null. The status is stored so that every replica gives the same one, and so
    that only the replica whose write changed it sends the notification."""

    policy: SliceSlaPolicy
    destination: str | None
    created_ms: int
    stated_ms: int
    """When the policy last changed. What was seen before then says nothing of it."""
    verdict: Enforcement
    type_id: str = FIRST_TYPE_ID


_read_entry: Reader[Entry | None] = Reader(Entry | None, "record")  # type: ignore[arg-type]


class A1Policies(Collector):
    """The stored A1 policies, whose targets it keeps in force in the engine."""

    def __init__(self, store: Store, engine: Engine, metrics: Metrics, last_seen: LastSeen) -> None:
        self.entries: dict[str, Entry] = {}
        """By id, oldest first."""
        self._store, self._engine, self._last_seen = store, engine, last_seen
        self._unenforceable: dict[str, Enforcement] = {}
        self._targets: dict[str, SliceTarget] = {}
        self._outcomes: set[tuple[SliceTarget, Outcome]] | None = None
        """Those since the last review. None if no report that names its slices has come."""
        self._evaluator = enforcement.StatusEvaluator()
        self._notifier = Notifier(metrics, self._destination)
        self._any = asyncio.Event()
        store.kinds[KIND] = Kind(_read_entry, self._prepare)

    def decided(self, result: BatchResult) -> None:
        """Record what a batch did for the targets, if it came with a token and was decided under those in force."""
        targets, problem = result.targets, result.runner.policy.problem
        if not (result.origin.trusted and targets and targets is self._engine.targets):
            return
        if (outcomes := problem.outcomes(result.decisions, result.reports, targets)) is not None:
            # A state has no throughputs, so nothing shows whether one is held.
            unmeasured = isinstance(result.runner, StateRunner)
            found = {(target, "unsupported" if unmeasured else outcome) for target, outcome in outcomes}
            self._outcomes = found | (self._outcomes or set())

    def entry(self, type_id: str, policy_id: str) -> Entry:
        """Return a policy of this type, or raise NotFound."""
        if policy_id not in self.entries or self.entries[policy_id].type_id != type_id:
            raise NotFound(f"there is no A1 policy {quoted(policy_id)} of this type")
        return self.entries[policy_id]

    async def put(self, type_id: str, policy_id: str, policy: SliceSlaPolicy, destination: str | None) -> bool:
        """Create or replace a policy, and return whether it is new."""

        def edit(old: Entry | None) -> Entry:
            if old and old.type_id != type_id:
                raise Conflict(f"A1 policy {quoted(policy_id)} is of type {old.type_id}. Delete it, or use another id.")
            if old and old.policy == policy:
                return replace(old, destination=destination)
            for other_id, other in self.entries.items():
                if other_id != policy_id and other.policy.has_scope_of(policy):
                    raise Conflict(f"scope: A1 policy {quoted(other_id)} has the same. Update or delete that one.")
            if old is None and len(self.entries) >= MAX_POLICIES:
                raise TooLarge(f"an xApp holds at most {MAX_POLICIES} A1 policies. Delete one first.")
            now_ms = max([time.time_ns() // 1_000_000, *(entry.stated_ms + 1 for entry in self.entries.values())])
            created_ms = old.created_ms if old and old.policy.slice == policy.slice else now_ms
            new = Entry(policy, destination, created_ms, now_ms, enforcement.ENFORCED, type_id)
            _, unenforceable = _arrange(_oldest_first({**self.entries, policy_id: new}))
            return replace(new, verdict=unenforceable.get(policy_id, enforcement.ENFORCED))

        return await self._change(policy_id, edit) is None

    async def delete(self, type_id: str, policy_id: str) -> None:
        def edit(_: Entry | None) -> None:
            self.entry(type_id, policy_id)

        await self._change(policy_id, edit)

    def collect(self) -> Iterator[Metric]:
        counts = Counter(entry.verdict.status.enforce_status for entry in self.entries.values())
        gauge = GaugeMetricFamily("xapp_a1_policies", "A1 policies, by status.", labels=["status"])
        for status in ("ENFORCED", "NOT_ENFORCED"):
            gauge.add_metric([status], counts[status])
        yield gauge

    async def _change(self, policy_id: str, edit: Callable[[Entry | None], Entry | None]) -> Entry | None:
        """Gives the entry that was there before."""
        old = new = None

        def as_record() -> Edit | None:
            nonlocal old, new
            old = self.entries.get(policy_id)
            new = edit(old)
            return None if new == old else Edit(new)

        await self._store.change(KIND, policy_id, as_record, {})
        # Whoever creates a policy takes it to be enforced until told otherwise.
        if new and new.verdict.status != (old.verdict if old else enforcement.ENFORCED).status:
            self._notifier.notify(policy_id, new.verdict.status)
        return old

    async def run(self) -> None:
        """Review the statuses, for ever."""
        while await self._any.wait():
            await asyncio.sleep(REVIEW_S)
            try:
                await self._review()
            except XappError as error:
                log.debug("the A1 statuses wait", extra={"detail": str(error)})

    async def _review(self) -> None:
        entries, unenforceable = self.entries, self._unenforceable
        keys = {policy_id: f"{entries[policy_id].stated_ms} {policy_id}" for policy_id in self._targets}
        outcomes, self._outcomes = self._outcomes, None
        new = [
            enforcement.event(keys[t.policy_id], how)
            for t, how in outcomes or ()
            if self._targets.get(t.policy_id) == t
        ]
        seen_s = await self._last_seen.exchange([*new, enforcement.REPORTED] if outcomes is not None else [])
        observed = self._evaluator.evaluate(keys.values(), seen_s)
        for policy_id, entry in entries.items():
            unchanged = entry.verdict if entry.verdict.observed else enforcement.ENFORCED
            verdict = unenforceable.get(policy_id) or observed.get(keys[policy_id], unchanged)
            if verdict != entry.verdict:
                await self._set_status(policy_id, entry, verdict)

    async def _set_status(self, policy_id: str, judged: Entry, verdict: Enforcement) -> None:
        # Whoever changed the entry meanwhile may have known more.
        await self._change(policy_id, lambda now: replace(judged, verdict=verdict) if now is judged else now)

    def _destination(self, policy_id: str, status: Status) -> str | None:
        entry = self.entries.get(policy_id)
        return entry.destination if entry and entry.verdict.status == status else None

    async def _prepare(self, policy_id: str, entry: Entry | None) -> Callable[[], None]:
        return lambda: self._switch(policy_id, entry)

    def _switch(self, policy_id: str, entry: Entry | None) -> None:
        old = self.entries.get(policy_id)
        if old is entry is None:
            return
        self.entries = _oldest_first({key: e for key, e in {**self.entries, policy_id: entry}.items() if e})
        if old is None or entry is None or (old.created_ms, old.policy) != (entry.created_ms, entry.policy):
            by_slice, self._unenforceable = _arrange(self.entries)
            self._targets = {target.policy_id: target for target in by_slice.values()}
            self._engine.targets = Targets(by_slice)
        (self._any.set if self.entries else self._any.clear)()
        if entry is None:
            log.info("an A1 policy is deleted", extra={"a1_policy": policy_id})
        elif old is None or (old.stated_ms, old.verdict) != (entry.stated_ms, entry.verdict):
            about = {"a1_policy": policy_id, "status": entry.verdict.status, "detail": entry.verdict.why}
            log.info("an A1 policy's status", extra=about)


def _oldest_first(entries: dict[str, Entry]) -> dict[str, Entry]:
    return dict(sorted(entries.items(), key=lambda item: (item[1].created_ms, item[0])))


def _arrange(entries: dict[str, Entry]) -> tuple[dict[SliceKey, SliceTarget], dict[str, Enforcement]]:
    """The targets, and why each policy that can never be enforced in full cannot."""
    targets: dict[SliceKey, SliceTarget] = {}
    unenforceable = {}
    for policy_id, entry in entries.items():
        policy = entry.policy
        if policy.slice_sla_resources is not UNSET:
            unenforceable[policy_id] = enforcement.NAMES_CELLS
        elif policy.slice in targets:
            unenforceable[policy_id] = enforcement.SLICE_TAKEN
        else:
            targets[policy.slice] = policy.target(policy_id)
            if found := enforcement.never_enforced(policy):
                unenforceable[policy_id] = found
    return targets, unenforceable
