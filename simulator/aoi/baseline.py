"""The paper's baseline as a function from report to decision, for `xapp-train evaluate`."""

import msgspec

from xapp.parsing import convert
from xapp.problems.aoi import PROBLEM, rule
from xapp.problems.base import Json


def proportional_fair(report: Json) -> Json:
    """Return proportional fair's decision for one report."""
    reports = PROBLEM.stack([convert(report, PROBLEM.report_type, "report")])
    decision: Json = msgspec.to_builtins(PROBLEM.write_decisions(rule.proportional_fair(reports), reports)[0])
    return decision
