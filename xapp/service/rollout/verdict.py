"""What the evidence of a trial calls for.

Only a comparison of two versions over the same period rolls one back, so a change in load cannot. A weaker sign, such
as a fall since the push, starts that comparison.
"""

from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec

from xapp.service.rollout.evidence import MIN_UNITS, Arm, Evidence, gap
from xapp.service.routing import BLOCK_PERIODS
from xapp.service.store.policy_state import Baseline, Trial

TOLERANCE = 0.01
"""A version is worse when it loses more than this share of the score."""
FALLBACK_TOLERANCE = 0.05
"""It keeps falling back when its share of fallbacks is higher by more than this."""
ODDS = 100.0
MIN_KPIS = 30
"""For each version."""
FEW_NODES = 8
WATCH = timedelta(hours=1)
MAX_DOUBT_UNITS = 2000


class Verdict(msgspec.Struct):
    finding: Literal["undecided", "doubtful", "not worse", "worse"]
    reason: str


FEW = Verdict("doubtful", "too few nodes to compare one with another")


def judge(trial: Trial, evidence: Evidence) -> Verdict:
    if trial.split == "none":
        return _against_the_past(trial, evidence.tried)
    tried, control = evidence.tried, evidence.control
    counts = f"{tried.all.count} KPIs against {control.all.count} of version {trial.against}"
    score, fallbacks = gap(tried.advantage, control.advantage), gap(tried.fallbacks, control.fallbacks)
    size = max(control.all.size / max(control.all.count, 1), 1e-9)
    all_heard = tried.all.count + control.all.count >= BLOCK_PERIODS * max(len(evidence.nodes), 2)
    if trial.split == "nodes" and all_heard and (len(evidence.nodes) < FEW_NODES or min(score.units) < MIN_UNITS):
        return FEW
    if min(tried.all.count, control.all.count) < MIN_KPIS or min(score.units) < MIN_UNITS:
        return Verdict("undecided", f"too few KPIs: {counts}")

    measured = f"score {score.mean / size:+.1%} ± {score.error / size:.1%} over {counts}"
    if fallbacks.odds_above(FALLBACK_TOLERANCE) >= ODDS:
        shares = f"{tried.fallbacks.mean:.0%} of its decisions against {control.fallbacks.mean:.0%}"
        return Verdict("worse", f"it keeps falling back: {shares}, over {counts}")
    if score.odds_below(-TOLERANCE * size) >= ODDS:
        return Verdict("worse", f"it is clearly worse: {measured}")
    if min(score.odds_above(-TOLERANCE * size), fallbacks.odds_below(FALLBACK_TOLERANCE)) >= ODDS:
        return Verdict("not worse", measured)
    suspect = score.mean < -TOLERANCE * size or fallbacks.mean > FALLBACK_TOLERANCE
    if trial.split == "nodes" and suspect and tried.all.count >= 20 * BLOCK_PERIODS * score.units[0]:
        return Verdict("doubtful", f"its nodes do worse, which may be the nodes' doing: {measured}")
    return Verdict("undecided", measured)


def _against_the_past(trial: Trial, tried: Arm) -> Verdict:
    if tried.all.count >= MIN_KPIS and tried.advantage.count >= MIN_UNITS:
        size = max(tried.all.size / tried.all.count, 1e-9)
        # With no KPIs from before the push there is only the rule to go by, which a sound policy may trail a little.
        past = trial.baseline or Baseline(-2 * TOLERANCE * size, 0.0)
        drop = past.advantage - tried.advantage.mean
        if drop - 3 * tried.advantage.error > TOLERANCE * size:
            return Verdict("doubtful", f"its score is {drop / size:.1%} below what was expected, perhaps by the load")
        if tried.fallbacks.mean - 3 * tried.fallbacks.error > past.fallback_share + FALLBACK_TOLERANCE:
            return Verdict("doubtful", f"{tried.fallbacks.mean:.0%} of its decisions fall back, perhaps by the load")
        if datetime.now(UTC) - trial.since > WATCH:
            return Verdict("not worse", f"no fall in score over {tried.all.count} KPIs")
        return Verdict("undecided", f"no fall in score so far, over {tried.all.count} KPIs")
    return Verdict("undecided", f"too few KPIs: {tried.all.count}")
