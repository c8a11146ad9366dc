"""Whether a policy is enforced: by what it says, and by what decisions have lately done for it."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, get_args

from msgspec import UNSET

from xapp.problems.targets import Outcome
from xapp.service.a1.policy_type import SliceSlaPolicy, Status

WINDOW_S = 10.0
"""How long an outcome counts. Cells must report more often, or the status follows whichever reported last."""

REPORTED = "reported"

_SCOPE = Status("NOT_ENFORCED", "SCOPE_NOT_APPLICABLE")
_STATEMENT = Status("NOT_ENFORCED", "STATEMENT_NOT_APPLICABLE")


class Verdict(NamedTuple):
    status: Status
    why: str
    observed: bool = False
    """It follows from reports, and so stands until other reports overturn it."""


ENFORCED = Verdict(Status("ENFORCED"), "decisions follow its objectives")
NAMES_CELLS = Verdict(_SCOPE, "it has sliceSlaResources, but reports name no cell or tracking area")
SLICE_TAKEN = Verdict(_SCOPE, "an older policy has its sst and sd, and reports name no PLMN")
NOT_REPORTED = Verdict(_SCOPE, "reports come, but none has its slice", True)
_BY_OUTCOME: dict[Outcome, Verdict] = {  # The worst comes first.
    "unsupported": Verdict(_STATEMENT, "the decisions for a cell with its slice cannot steer an objective", True),
    "unmet": Verdict(
        Status("NOT_ENFORCED", "OTHER_REASON"), "a cell has no room for its guarantee, or must pass its maximum", True
    ),
    "met": ENFORCED,
}


def objection(policy: SliceSlaPolicy) -> Verdict | None:
    """Why no decision could ever meet all of its objectives."""
    asked, target = policy.slice_sla_objectives, policy.target("")
    if asked.max_number_of_ues is not UNSET or asked.max_number_of_pdu_sessions is not UNSET:
        return Verdict(_STATEMENT, "a limit on UEs or PDU sessions needs admission control")
    if any(rates.guaranteed_bps > rates.max_bps for rates in (target.dl, target.ul)):
        return Verdict(_STATEMENT, "a guarantee is above the slice's maximum")
    return None


def sighting(key: str, outcome: Outcome) -> str:
    return f"{outcome} {key}"


class Judge:
    def __init__(self) -> None:
        self._missed_since_s: dict[str, float] = {}

    def verdicts(self, keys: Collection[str], seen_s: Mapping[str, float]) -> dict[str, Verdict]:
        """For those of `keys` on which there is evidence. `seen_s` has when each sighting, and REPORTED, last happened,
        if that was within the window."""
        verdicts, missed_since_s = {}, {}
        for key in keys if REPORTED in seen_s else ():
            if seen := {outcome for outcome in get_args(Outcome) if sighting(key, outcome) in seen_s}:
                verdicts[key] = next(verdict for outcome, verdict in _BY_OUTCOME.items() if outcome in seen)
                continue
            # After a silence, the first cell to report need not be the slice's.
            missed_since_s[key] = self._missed_since_s.get(key, seen_s[REPORTED])
            if seen_s[REPORTED] - missed_since_s[key] >= WINDOW_S:
                verdicts[key] = NOT_REPORTED
        self._missed_since_s = missed_since_s
        return verdicts
