"""What the evidence of a trial calls for.

Only two versions that serve side by side are compared, so a change in load cannot decide. Scores are compared as they
are: a node works out its `rule_score` in the state that the policy left, so taking it off would reward harm.
"""

import math
from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec

from xapp.service.rollout.evidence import MIN_UNITS, Evidence
from xapp.service.store.policy_state import Trial

TOLERANCE = 0.01
"""A version is worse when it surely loses, and the estimate of its loss is over this share of the score."""
FALLBACK_TOLERANCE = 0.05
"""It keeps falling back when its share of fallbacks is higher by more than this."""
E_VALUE = 100.0
MIN_KPIS = 30
"""For each version."""
MIN_KPIS_TO_CLEAR = 1000
FEW_NODES = 8
KPIS_TO_COUNT_NODES = 10
KPIS_TO_COMPARE_NODES = 200
"""For each node. If nodes have not settled a trial by then, they differ too much among themselves."""
MIN_DURATION = timedelta(hours=1)
MAX_PAIRS = 2000
MAX_KPIS_PER_NODE = 1000


class Verdict(msgspec.Struct):
    """What the guard makes of a version. `final` is whether a live version that stays needs no more comparing."""

    finding: Literal["undecided", "doubtful", "not worse", "worse"]
    reason: str
    final: bool = False


TOO_FEW_NODES = Verdict("doubtful", "too few nodes to compare one with another")


def judge(trial: Trial, evidence: Evidence) -> Verdict:
    treatment, control = evidence.treatment, evidence.control
    counts = f"{treatment.count} KPIs against {control.count} of version {trial.control}"
    score, fallbacks = evidence.differences()
    by_nodes, kpis = trial.split == "nodes", treatment.count + control.count
    all_heard = kpis >= KPIS_TO_COUNT_NODES * max(len(evidence.nodes), 2)
    if by_nodes and all_heard and (len(evidence.nodes) < FEW_NODES or score.units < MIN_UNITS):
        return TOO_FEW_NODES
    if min(treatment.count, control.count) < MIN_KPIS or score.units < MIN_UNITS:
        return Verdict("undecided", f"too few KPIs to know whether it is worse: {counts}")

    scale = max(control.magnitude / control.count, 1e-9)
    tolerance = TOLERANCE * scale
    measured = f"score {score.mean / scale:+.1%} ± {score.error / scale:.1%} over {counts}"
    if fallbacks.e_value_above(FALLBACK_TOLERANCE) >= E_VALUE:
        shares = f"{treatment.means()[1]:.0%} of its decisions against {control.means()[1]:.0%}"
        return Verdict("worse", f"it keeps falling back: {shares}, over {counts}")
    # The spread of the KPIs so far says nothing of a rare loss that has yet to come. So a gap counts only if losses of
    # a whole score, rare enough to have been missed in one trial of E_VALUE, could not make it up.
    unseen = scale * math.log(E_VALUE) / min(treatment.count, control.count)
    if score.mean < -max(tolerance, unseen) and score.e_value_below(0) >= E_VALUE:
        return Verdict("worse", f"it is clearly worse: {measured}")

    if kpis >= MIN_KPIS_TO_CLEAR and fallbacks.e_value_below(FALLBACK_TOLERANCE) >= E_VALUE:
        if score.mean > unseen and score.e_value_above(tolerance) >= E_VALUE:
            return Verdict("not worse", f"it is clearly better: {measured}", True)
        if score.mean - unseen > -tolerance and score.e_value_above(-tolerance) >= E_VALUE:
            # Two versions that look alike cost nothing to compare for longer, and may differ under a load yet to come.
            max_samples_reached = score.units >= MAX_PAIRS and evidence.kpis_per_node >= MAX_KPIS_PER_NODE
            return Verdict("not worse", measured, max_samples_reached or datetime.now(UTC) - trial.since > MIN_DURATION)
    if by_nodes and evidence.kpis_per_node >= KPIS_TO_COMPARE_NODES:
        return Verdict("doubtful", f"its nodes differ too much from each other to tell: {measured}")
    return Verdict("undecided", f"it is not yet known whether it is worse: {measured}")
