"""Joining two states of one policy that replicas wrote without knowledge of each other, as when Redis lost its copy."""

from msgspec.structs import replace

from xapp.service.store.policy_state import MAX_HISTORY, MAX_PREVIOUS, PolicyState, stage_candidate


def merge(earlier: PolicyState, later: PolicyState) -> PolicyState | None:
    """Return a state with the history of both, or None if `later` already follows from `earlier`.

    The last change to the live version stands, and the other state's versions can be reached by rollbacks.
    """
    history = tuple(sorted(dict.fromkeys([*earlier.history, *later.history]), key=lambda change: change.time))
    history = history[-MAX_HISTORY:]
    if set(history) <= set(later.history):
        return None
    swaps = [change for change in history if change.stage == "live" and change.action != "keep"]
    if swaps and swaps[-1] not in later.history:
        state, other = earlier, later
        if earlier.live and later.candidate and earlier.problem == later.problem:
            state = stage_candidate(earlier, later.candidate) or earlier
    else:
        state, other = later, earlier
    versions = list(state.previous)
    deleted_since = any(change.action == "delete" and change not in other.history for change in swaps)
    if state.live and other.live and state.problem == other.problem and not deleted_since:
        rolled_back = {
            change.version for change in swaps if change.action == "rollback" and change not in other.history
        }
        versions += [version for version in (other.live, *other.previous) if version not in rolled_back]
    recency = {change.version: index for index, change in enumerate(swaps)}
    previous = sorted(dict.fromkeys(v for v in versions if v != state.live), key=lambda v: -recency.get(v, -1))
    return replace(state, previous=tuple(previous[:MAX_PREVIOUS]), history=history)
