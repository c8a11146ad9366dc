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
from xapp.problems.targets import SliceKey, SliceTarget, Targets
from xapp.service.a1 import verdicts
from xapp.service.a1.notifier import Notifier
from xapp.service.a1.policy_type import SliceSlaPolicy, Status
from xapp.service.a1.sightings import OwnSightings, PooledSightings
from xapp.service.a1.verdicts import Verdict
from xapp.service.service import Service
from xapp.service.store.store import Edit, Kind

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
    verdict: Verdict


_read_entry: Reader[Entry | None] = Reader(Entry | None, "record")  # type: ignore[arg-type]


class A1Policies(Collector):
    def __init__(self, service: Service) -> None:
        self.entries: dict[str, Entry] = {}
        """By id, oldest first."""
        self._store, self._engine, self._findings = service.store, service.engine, service.findings
        self._objections: dict[str, Verdict] = {}
        self._targets: dict[str, SliceTarget] = {}
        self._judge = verdicts.Judge()
        self._sightings = PooledSightings(service.link) if service.link else OwnSightings()
        self._notifier = Notifier(service.metrics, self._destination)
        self._any = asyncio.Event()
        service.store.kinds[KIND] = Kind(_read_entry, self._prepare)
        service.jobs.append(self._keep_reviewing)
        service.metrics.registry.register(self)

    def entry(self, policy_id: str) -> Entry:
        if policy_id not in self.entries:
            raise NotFound(f"there is no A1 policy {quoted(policy_id)}")
        return self.entries[policy_id]

    async def put(self, policy_id: str, policy: SliceSlaPolicy, destination: str | None) -> bool:
        """True if it is new."""

        def edit(old: Entry | None) -> Entry:
            if old and old.policy == policy:
                return replace(old, destination=destination)
            for other_id, other in self.entries.items():
                if other_id != policy_id and other.policy.has_scope_of(policy):
                    raise Conflict(f"scope: A1 policy {quoted(other_id)} has the same. Update or delete that one.")
            if old is None and len(self.entries) >= MAX_POLICIES:
                raise TooLarge(f"an xApp holds at most {MAX_POLICIES} A1 policies. Delete one first.")
            now_ms = max([time.time_ns() // 1_000_000, *(entry.stated_ms + 1 for entry in self.entries.values())])
            created_ms = old.created_ms if old and old.policy.slice == policy.slice else now_ms
            new = Entry(policy, destination, created_ms, now_ms, verdicts.ENFORCED)
            _, objections = _arrange(_oldest_first({**self.entries, policy_id: new}))
            return replace(new, verdict=objections.get(policy_id, verdicts.ENFORCED))

        return await self._change(policy_id, edit) is None

    async def delete(self, policy_id: str) -> None:
        def edit(_: Entry | None) -> None:
            self.entry(policy_id)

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
        if new and new.verdict.status != (old.verdict if old else verdicts.ENFORCED).status:
            self._notifier.notify(policy_id, new.verdict.status)
        return old

    async def _keep_reviewing(self) -> None:
        while await self._any.wait():
            await asyncio.sleep(REVIEW_S)
            try:
                await self._review()
            except XappError as error:
                log.debug("the A1 statuses wait", extra={"detail": str(error)})

    async def _review(self) -> None:
        entries, objections = self.entries, self._objections
        keys = {policy_id: f"{entries[policy_id].stated_ms} {policy_id}" for policy_id in self._targets}
        reported, outcomes = self._findings.take()
        new = [verdicts.sighting(keys[t.policy_id], how) for t, how in outcomes if self._targets.get(t.policy_id) == t]
        seen_s = await self._sightings.exchange([*new, verdicts.REPORTED] if reported else [])
        observed = self._judge.verdicts(keys.values(), seen_s)
        for policy_id, entry in entries.items():
            standing = entry.verdict if entry.verdict.observed else verdicts.ENFORCED
            verdict = objections.get(policy_id) or observed.get(keys[policy_id], standing)
            if verdict != entry.verdict:
                await self._pronounce(policy_id, entry, verdict)

    async def _pronounce(self, policy_id: str, judged: Entry, verdict: Verdict) -> None:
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
            by_slice, self._objections = _arrange(self.entries)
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


def _arrange(entries: dict[str, Entry]) -> tuple[dict[SliceKey, SliceTarget], dict[str, Verdict]]:
    """The targets, and why each policy that can never be enforced in full cannot."""
    targets: dict[SliceKey, SliceTarget] = {}
    objections = {}
    for policy_id, entry in entries.items():
        policy = entry.policy
        if policy.slice_sla_resources is not UNSET:
            objections[policy_id] = verdicts.NAMES_CELLS
        elif policy.slice in targets:
            objections[policy_id] = verdicts.SLICE_TAKEN
        else:
            targets[policy.slice] = policy.target(policy_id)
            if objection := verdicts.objection(policy):
                objections[policy_id] = objection
    return targets, objections
