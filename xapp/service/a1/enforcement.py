"""Whether a policy is enforced: by what it says, and by what decisions have lately done for it."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec
from msgspec import UNSET

from xapp.problems.targets import Outcome
from xapp.service.a1.last_seen import WINDOW_S
from xapp.service.a1.policy_type import SliceSlaPolicy, Status

REPORTED = "reported"

_UNMEASURED = re.compile("LossRate|Reliability|Jitter|PktSize")
_SCOPE = Status("NOT_ENFORCED", "SCOPE_NOT_APPLICABLE")
_STATEMENT = Status("NOT_ENFORCED", "STATEMENT_NOT_APPLICABLE")


class Enforcement(NamedTuple):
    """A policy's status, and its cause in words."""

    status: Status
    why: str
    observed: bool = False
    """It follows from reports, and so stands until other reports overturn it."""


ENFORCED = Enforcement(Status("ENFORCED"), "decisions follow its objectives")
NAMES_CELLS = Enforcement(_SCOPE, "it has sliceSlaResources, but reports name no cell or tracking area")
SLICE_TAKEN = Enforcement(_SCOPE, "an older policy has its sst and sd, and reports name no PLMN")
NOT_REPORTED = Enforcement(_SCOPE, "reports come, but none has its slice", True)
_BY_OUTCOME: dict[Outcome, Enforcement] = {  # The worst comes first.
    "unsupported": Enforcement(_STATEMENT, "the decisions for a cell with its slice cannot steer an objective", True),
    "unmet": Enforcement(
        Status("NOT_ENFORCED", "OTHER_REASON"),
        "a cell misses one of its objectives, or has not been measured to meet it",
        True,
    ),
    "met": ENFORCED,
}


def never_enforced(policy: SliceSlaPolicy) -> Enforcement | None:
    """Return why no decision could ever meet all of the policy's objectives, if none could."""
    asked, target = policy.slice_sla_objectives, policy.target("")
    if asked.max_number_of_ues is not UNSET or asked.max_number_of_pdu_sessions is not UNSET:
        return Enforcement(_STATEMENT, "a limit on UEs or PDU sessions needs admission control")
    if unmeasured := [name for name in msgspec.to_builtins(asked) if _UNMEASURED.search(name)]:
        return Enforcement(_STATEMENT, f"KPM does not show whether {unmeasured[0]} is met")
    if any(rates.guaranteed_bps > rates.max_bps for rates in (target.dl, target.ul)):
        return Enforcement(_STATEMENT, "a guarantee is above the slice's maximum")
    return None


def event(key: str, outcome: Outcome) -> str:
    """Return the name under which a policy's outcome is recorded as last seen."""
    return f"{outcome} {key}"


class StatusEvaluator:
    """Turns the outcomes that were lately seen into statuses."""

    def __init__(self) -> None:
        self._missed_since_s: dict[str, float] = {}

    def evaluate(self, keys: Collection[str], seen_s: Mapping[str, float]) -> dict[str, Enforcement]:
        """Return those of `keys` on which there is evidence. `seen_s` has when each event, and REPORTED, last
        happened, if that was within the window."""
        statuses, missed_since_s = {}, {}
        for key in keys if REPORTED in seen_s else ():
            if seen := {outcome for outcome in _BY_OUTCOME if event(key, outcome) in seen_s}:
                statuses[key] = next(status for outcome, status in _BY_OUTCOME.items() if outcome in seen)
                continue
            # After a silence, the first cell to report need not be the slice's.
            missed_since_s[key] = self._missed_since_s.get(key, seen_s[REPORTED])
            if seen_s[REPORTED] - missed_since_s[key] >= WINDOW_S:
                statuses[key] = NOT_REPORTED
        self._missed_since_s = missed_since_s
        return statuses
