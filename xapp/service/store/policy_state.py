"""The stored state of one policy name, and the changes that can be made to it, as pure functions.

A change gives None where the state already is as asked, so repeating one does nothing.
"""

import secrets
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from xapp.errors import Conflict
from xapp.service.store.record import Version
from xapp.wire import Stage

MAX_PREVIOUS = 10
MAX_HISTORY = 100

Actor = Literal["operator", "watch", "guard"]
Action = Literal["push", "promote", "rollback", "delete", "keep"]


class Candidate(msgspec.Struct, frozen=True):
    version: Version
    stage: Literal["shadow", "canary"]
    percent: float | None = None


class Baseline(msgspec.Struct, frozen=True):
    """How the version before was doing when it was replaced."""

    advantage: float
    fallback_share: float


class Trial(msgspec.Struct, frozen=True):
    """The guard's comparison of a version with another. Evidence counts only under its own `id`."""

    id: str
    version: Version
    against: Version
    split: Literal["none", "nodes", "blocks"]
    """Who gets `version`: everyone, `percent` of the nodes, or every node in `percent` of its blocks of time."""
    percent: float
    since: datetime
    baseline: Baseline | None = None
    why: str = ""
    """Why the split changed to blocks."""


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    time: datetime
    action: Action
    version: Version
    stage: Stage
    by: Actor
    reason: str = ""


class PolicyState(msgspec.Struct, frozen=True):
    problem: str
    live: Version | None = None
    """None once deleted."""
    candidate: Candidate | None = None
    previous: tuple[Version, ...] = ()
    """What rollbacks restore, latest first."""
    trial: Trial | None = None
    watched: Version | None = None
    """The last file taken from the watched folder, which is not applied again."""
    history: tuple[Change, ...] = ()

    @property
    def versions(self) -> tuple[str, ...]:
        staged = (self.live, self.candidate and self.candidate.version, *self.previous)
        return tuple(dict.fromkeys(version for version in staged if version))


def make_live(
    state: PolicyState, version: str, action: Action, by: Actor, baseline: Baseline | None
) -> PolicyState | None:
    """Any candidate goes, since it was being compared with the version that is replaced."""
    if version == state.live:
        return None
    previous = tuple(old for old in (state.live, *state.previous) if old and old != version)[:MAX_PREVIOUS]
    trial = Trial(_new_id(), version, state.live, "none", 100, _now(), baseline) if state.live else None
    changed = replace(state, live=version, candidate=None, previous=previous, trial=trial)
    return _logged(changed, action, version, "live", by)


def stage_candidate(state: PolicyState, candidate: Candidate) -> PolicyState | None:
    if state.live is None:
        raise Conflict(f"a {candidate.stage} needs a live version beside it. Push the first version as live.")
    if candidate == state.candidate or candidate.version == state.live:
        return None
    # A shadow decides nothing, so the trial of a version just made live goes on beside it.
    trial = state.trial if state.trial and state.trial.version == state.live else None
    if candidate.percent is not None:
        trial = Trial(_new_id(), candidate.version, state.live, "nodes", candidate.percent, _now())
    return _logged(replace(state, candidate=candidate, trial=trial), "push", candidate.version, candidate.stage)


def promote(state: PolicyState, version: str | None, baseline: Baseline | None) -> PolicyState | None:
    if version is not None and version == state.live:
        return None
    if state.candidate is None:
        raise Conflict("there is no shadow or canary to promote")
    if version not in (None, state.candidate.version):
        raise Conflict(f"the candidate is version {state.candidate.version}, not the one named")
    return make_live(state, state.candidate.version, "promote", "operator", baseline)


def roll_back(state: PolicyState, version: str | None, by: Actor = "operator", reason: str = "") -> PolicyState | None:
    """Drop the candidate, or else restore the version before the live one. `version` says which of the two goes."""
    if state.candidate and version in (None, state.candidate.version):
        trial = state.trial if state.trial and state.trial.version == state.live else None
        changed = replace(state, candidate=None, trial=trial)
        return _logged(changed, "rollback", state.candidate.version, state.candidate.stage, by, reason)
    if state.live is None or version not in (None, state.live):
        if version not in (*state.previous, *(change.version for change in state.history)):
            raise Conflict(f"the policy has had no such version. The live one is {state.live}.")
        return None
    if not state.previous:
        raise Conflict("there is no candidate to drop and no earlier version to restore")
    candidate = state.candidate if state.candidate and state.candidate.stage == "shadow" else None
    if candidate and candidate.version == state.previous[0]:
        candidate = None
    changed = replace(state, live=state.previous[0], previous=state.previous[1:], candidate=candidate, trial=None)
    return _logged(changed, "rollback", state.live, "live", by, reason)


def delete(state: PolicyState) -> PolicyState | None:
    if state.live is None:
        return None
    return _logged(replace(state, live=None, candidate=None, previous=(), trial=None), "delete", state.live, "live")


def split_in_blocks(state: PolicyState, trial: Trial, percent: float, why: str) -> PolicyState:
    return replace(state, trial=replace(trial, id=_new_id(), split="blocks", percent=percent, since=_now(), why=why))


def keep(state: PolicyState, trial: Trial, reason: str) -> PolicyState:
    """End the trial of a live version."""
    return _logged(replace(state, trial=None), "keep", trial.version, "live", "guard", reason)


def _logged(
    state: PolicyState, action: Action, version: str, stage: Stage, by: Actor = "operator", reason: str = ""
) -> PolicyState:
    return replace(state, history=(*state.history, Change(_now(), action, version, stage, by, reason))[-MAX_HISTORY:])


def _now() -> datetime:
    return datetime.now(UTC)


def _new_id() -> str:
    return secrets.token_hex(6)
