"""`aoi` behind the common interface."""

import math
from collections.abc import Sequence

import numpy as np

from xapp.errors import BadInput
from xapp.problems.aoi.batch import Decisions, ErrorBudget, Reports
from xapp.problems.aoi.bid_codec import BidCodec, PacedBidCodec
from xapp.problems.aoi.large_reports import read_large_report
from xapp.problems.aoi.messages import AoiDecision, AoiReport
from xapp.problems.aoi.paper_codec import PaperCodec
from xapp.problems.aoi.radio import mean_gain
from xapp.problems.aoi.rule import keep_fresh
from xapp.problems.aoi.scenario import Scenario, params_of
from xapp.problems.arrays import Bools, Floats, packed
from xapp.problems.base import Problem, Size, SliceView, by_name

_EXAMPLE_FADING = (1.75, 0.33, 2.75, 0.75, 0.08, 1.33, 0.6)


class Aoi(Problem[Scenario, AoiReport, Reports, Decisions]):
    """Least-power scheduling of status updates under a limit on each node's age of information."""

    name = "aoi"
    summary = (
        "Gives out PRBs and power to keep data fresh. The score is minus the watts spent, with a price on stale slots."
    )
    scenario_type = Scenario
    report_type = AoiReport
    decision_type = AoiDecision
    size_names = ("nodes", "prbs")
    washout_periods = 100  # The longest age limit that the shipped policy takes.
    codecs = by_name(PaperCodec(), BidCodec(), PacedBidCodec())
    rule = staticmethod(keep_fresh)
    read_large_report = staticmethod(read_large_report)

    def size(self, report: AoiReport) -> Size:
        gain = report.gain
        return len(gain), len(gain[0]) if len(gain) else report.scenario.size[1]

    def scenario_size(self, scenario: Scenario) -> Size:
        return scenario.size

    def operating_point(self, scenario: Scenario) -> dict[str, float]:
        operating_point = {"prb_hz": scenario.prb_hz, "max_power_dbm": scenario.max_power_dbm}
        for index, node in enumerate(scenario.nodes_for(scenario.size[0])):
            operating_point |= {f"{key}[{index}]": getattr(node, key) for key in ("max_age", "reliability", "arrival")}
        return operating_point

    def example(self, scenario: Scenario) -> AoiReport:
        count, prbs = scenario.size
        nodes = scenario.nodes_for(count)
        spread_m = np.linspace(0.4, 0.7, count) * scenario.radius_m
        distance_m = np.array([node.distance_m or spread_m[index] for index, node in enumerate(nodes)])
        means = mean_gain(distance_m, scenario.carrier_hz, scenario.path_loss_exponent)
        gain = np.resize(_EXAMPLE_FADING, (count, prbs)) * means[:, None]
        return AoiReport(
            source_age=[2 * (index % 2) for index in range(count)],
            node_age=[(node.max_age - 2 - 4 * index) % node.max_age + 1 for index, node in enumerate(nodes)],
            rate_bps=[node.rate_bps for node in nodes],
            gain=[[float(f"{value:.2g}") for value in row] for row in gain],
            mean_gain=[float(f"{value:.2g}") for value in means],
            scenario=scenario,
        )

    def stack(self, reports: Sequence[AoiReport]) -> Reports:
        scenario, (nodes, prbs) = reports[0].scenario, self.size(reports[0])
        numbers: list[float] = []
        known = sending = True
        in_lists = type(reports[0].gain) is list  # A large report's gains come as an array.
        for report in reports:
            numbers += report.source_age
            numbers += report.node_age
            numbers += report.rate_bps
            known = known and report.mean_gain is not None
            sending = sending and 0.0 not in report.rate_bps
            numbers += report.mean_gain or [math.nan] * nodes
            if in_lists:
                for row in report.gain:
                    numbers.extend(row)
        count = len(reports)
        table = packed(numbers, count, 4 + prbs * in_lists, nodes)
        gain = table[:, 4:].reshape(count, nodes, prbs) if in_lists else np.array([r.gain for r in reports], float)
        params = params_of(scenario, nodes)
        per_node = table[:, 0], table[:, 1], table[:, 2], table[:, 3]
        return Reports(scenario, params, *per_node, gain, known, sending, _stack_budgets(reports, nodes))

    def unstack(self, reports: Reports) -> list[AoiReport]:
        columns = (_whole_as_int(reports.source_age), _whole_as_int(reports.node_age), reports.rate_bps, reports.gain)
        absent = np.full_like(reports.mean_gain, math.nan)
        optional = map(_optional_rows, (reports.mean_gain, *(reports.budget or (absent, absent))))
        rows = zip(*(column.tolist() for column in columns), *optional, strict=True)
        return [
            AoiReport(source, node, rate, gain, mean, scenario=reports.scenario, stale_budget=budget, slots_left=left)
            for source, node, rate, gain, mean, budget, left in rows
        ]

    def feasible(self, decisions: Decisions, reports: Reports) -> Bools:
        power_w, limit_w = decisions.power_w, reports.params.cap_w * (1 + 1e-9)
        valid: Bools = (np.minimum.reduce(power_w, 1) >= 0) & (np.add.reduce(power_w, 1) <= limit_w)
        return valid

    def write_decisions(self, decisions: Decisions, reports: Reports) -> list[AoiDecision]:
        owners = np.where(decisions.power_w, decisions.owner, None)  # type: ignore[call-overload]
        return list(map(AoiDecision, owners.tolist(), decisions.power_w.tolist(), strict=False))

    def read_decisions(self, decisions: Sequence[AoiDecision], reports: Reports) -> Decisions:
        _, nodes, prbs = reports.gain.shape
        if any(len(each.prb_owner) != prbs or len(each.power_w) != prbs for each in decisions):
            raise BadInput(f"decision: prb_owner and power_w each need {prbs} items, one for each PRB")
        if not {owner for each in decisions for owner in each.prb_owner} <= {None, *range(nodes)}:
            raise BadInput(f"decision.prb_owner: each item is null or a node, from 0 to {nodes - 1}")
        owner = np.array([each.prb_owner for each in decisions], float)
        power_w = np.array([each.power_w for each in decisions], float)
        unowned = np.isnan(owner)
        # Power on a PRB that nobody owns is infeasible.
        power_w[unowned & (power_w != 0)] = np.nan
        owner[unowned] = 0
        return Decisions(owner.astype(np.intp), power_w)

    def difference(self, first: Decisions, second: Decisions, reports: Reports) -> Floats:
        ours, theirs = (np.where(each.power_w, each.owner, -1) for each in (first, second))
        changed: Floats = (ours != theirs).mean(axis=1)
        return changed

    def slice_summary(self, decision: AoiDecision, report: AoiReport) -> dict[str, SliceView]:
        owners, params = decision.prb_owner, params_of(report.scenario, len(report.gain))
        return {
            name: SliceView(
                sum(report.rate_bps[node] for node in nodes),
                sum(map(owners.count, nodes)) / len(owners),
                float(params.reliability[nodes].mean()),
            )
            for name, nodes in params.slices.items()
        }


def _stack_budgets(reports: Sequence[AoiReport], nodes: int) -> ErrorBudget | None:
    if not any(report.stale_budget for report in reports):
        return None
    absent = [math.nan] * nodes
    table = np.array([(report.stale_budget or absent, report.slots_left or absent) for report in reports], np.float64)
    return ErrorBudget(table[:, 0], table[:, 1])


def _optional_rows(column: Floats) -> list[list[float] | None]:
    """Return each report's list of an optional field, or None where the batch has NaN for it."""
    return [None if row and math.isnan(row[0]) else row for row in column.tolist()]


def _whole_as_int(ages: Floats) -> np.ndarray:
    """Return whole ages as integers, as a node would write them."""
    whole = ages.astype(np.int64)
    return whole if (whole == ages).all() else ages
