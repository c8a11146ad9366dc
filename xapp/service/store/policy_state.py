"""The stored state of one policy name, and the changes that can be made to it, as pure functions.

A change gives None where the state already is as asked, so repeating one does nothing.
"""

import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from xapp.errors import Conflict
from xapp.service.store.record import Version
from xapp.wire import Stage

MAX_PREVIOUS = 10
MAX_HISTORY = 100
SHARED_PERCENT = 50.0

Actor = Literal["operator", "watch", "guard"]
Action = Literal["push", "promote", "rollback", "delete", "keep"]


class Candidate(msgspec.Struct, frozen=True):
    version: Version
    stage: Literal["shadow", "canary"]
    percent: float | None = None


class Trial(msgspec.Struct, frozen=True):
    """The guard's comparison of a version with another. Evidence counts only under its own `id`."""

    id: str
    version: Version
    control: Version = msgspec.field(name="against")
    split: Literal["none", "nodes", "blocks"]
    """Who gets `version`: everyone, `percent` of the nodes, or every node in `percent` of its blocks of time."""
    percent: float
    since: datetime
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
    queued: tuple[Version, ...] = ()
    """Earlier versions that the live one is to be compared with, once `trial` has ended."""
    watched: Version | None = None
    """The last file taken from the watched folder, which is not applied again."""
    history: tuple[Change, ...] = ()

    @property
    def versions(self) -> tuple[str, ...]:
        staged = (self.live, self.candidate and self.candidate.version, *self.previous)
        return tuple(dict.fromkeys(version for version in staged if version))

    @property
    def controls(self) -> tuple[str, ...]:
        """The earlier versions that the live one has yet to be found not worse than, latest first."""
        return (self.trial.control, *self.queued) if self.trial and self.trial.version == self.live else self.queued


def make_live(state: PolicyState, version: str, action: Action, by: Actor, cleared: bool = False) -> PolicyState | None:
    """Any candidate goes, since it was being compared with the version that is replaced. `cleared` is whether the new
    version has already been found not worse than that one."""
    if version == state.live:
        return None
    previous = tuple(old for old in (state.live, *state.previous) if old and old != version)[:MAX_PREVIOUS]
    # A version that was itself on trial is no measure alone, so the last one that passed is a control too.
    controls = (None if cleared else state.live, *state.controls[-1:])
    changed = _with_trial(replace(state, live=version, candidate=None, previous=previous), controls)
    return _logged(changed, action, version, "live", by)


def stage_candidate(state: PolicyState, candidate: Candidate) -> PolicyState | None:
    if state.live is None:
        raise Conflict(f"a {candidate.stage} needs a live version beside it. Push the first version as live.")
    if candidate == state.candidate or candidate.version == state.live:
        return None
    changed = _with_trial(replace(state, candidate=candidate), state.controls)
    return _logged(changed, "push", candidate.version, candidate.stage)


def promote(state: PolicyState, version: str | None, cleared: Trial | None) -> PolicyState | None:
    """Make the candidate live. `cleared` is a trial whose version the guard has found not worse."""
    if version is not None and version == state.live:
        return None
    if state.candidate is None:
        raise Conflict("there is no shadow or canary to promote")
    if version not in (None, state.candidate.version):
        raise Conflict(f"the candidate is version {state.candidate.version}, not the one named")
    passed = cleared is not None and (cleared.version, cleared.control) == (state.candidate.version, state.live)
    return make_live(state, state.candidate.version, "promote", "operator", passed)


def roll_back(state: PolicyState, version: str | None, by: Actor = "operator", reason: str = "") -> PolicyState | None:
    """Drop the candidate, or else restore the version before the live one. `version` says which of the two goes."""
    if state.candidate and version in (None, state.candidate.version):
        changed = _with_trial(replace(state, candidate=None), state.controls)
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
    changed = replace(state, live=state.previous[0], previous=state.previous[1:], candidate=candidate)
    return _logged(_with_trial(changed, state.controls), "rollback", state.live, "live", by, reason)


def delete(state: PolicyState) -> PolicyState | None:
    if state.live is None:
        return None
    changed = replace(state, live=None, candidate=None, previous=(), trial=None, queued=())
    return _logged(changed, "delete", state.live, "live")


def split_in_blocks(state: PolicyState, trial: Trial, why: str) -> PolicyState:
    """Start a canary's trial again, with its share of every node's blocks of time."""
    return replace(state, trial=replace(trial, id=_new_id(), split="blocks", since=_now(), why=why))


def share_traffic(state: PolicyState, trial: Trial, shared: bool) -> PolicyState | None:
    """Have a live version on trial share the blocks of time with its control, or take them all."""
    if shared == (trial.split == "blocks"):
        return None
    if shared:
        why = "a new live version is compared with an earlier one"
        return replace(state, trial=replace(trial, split="blocks", percent=SHARED_PERCENT, since=_now(), why=why))
    return replace(state, trial=replace(trial, split="none", percent=100, why=""))


def keep(state: PolicyState, trial: Trial, reason: str) -> PolicyState:
    """End the trial of a live version, and start the next that is queued."""
    return _logged(_with_trial(state, state.queued), "keep", trial.version, "live", "guard", reason)


def _with_trial(state: PolicyState, controls: Iterable[str | None]) -> PolicyState:
    """Put the canary on trial, or else the live version against the first of `controls`. The rest are queued."""
    assert state.live
    queued = tuple(dict.fromkeys(version for version in controls if version and version in state.previous))
    trial = None
    if state.candidate and state.candidate.percent is not None:
        trial = Trial(_new_id(), state.candidate.version, state.live, "nodes", state.candidate.percent, _now())
    elif queued:
        goes_on = state.trial and (state.trial.version, state.trial.control) == (state.live, queued[0])
        trial = state.trial if goes_on else Trial(_new_id(), state.live, queued[0], "none", 100, _now())
        queued = queued[1:]
    return replace(state, trial=trial, queued=queued)


def _logged(
    state: PolicyState, action: Action, version: str, stage: Stage, by: Actor = "operator", reason: str = ""
) -> PolicyState:
    return replace(state, history=(*state.history, Change(_now(), action, version, stage, by, reason))[-MAX_HISTORY:])


def _now() -> datetime:
    return datetime.now(UTC)


def _new_id() -> str:
    return secrets.token_hex(6)
