"""`backhaul` behind the common interface."""

from collections.abc import Sequence

import numpy as np

from xapp.errors import BadInput
from xapp.problems.arrays import Floats, packed
from xapp.problems.backhaul.batch import Reports
from xapp.problems.backhaul.decisions import feasible, write_decisions
from xapp.problems.backhaul.fleet_codec import FleetCodec
from xapp.problems.backhaul.messages import BackhaulDecision, BackhaulReport, PerService
from xapp.problems.backhaul.rule import optimum
from xapp.problems.backhaul.scenario import SERVICES, Scenario
from xapp.problems.base import Problem, Size, SliceView, by_name

_RADIO_KEYS = ("bandwidth_hz", "power_dbm", "noise_w_per_hz")
_SLA_KEYS = ("embb_min_bps", "urllc_max_s", "mmtc_min_success")


class Backhaul(Problem[Scenario, BackhaulReport, Reports, Floats]):
    """Shares a backhaul's band among three services at each HAA."""

    name = "backhaul"
    summary = "Shares an aerial backhaul's bandwidth among eMBB, URLLC and mMTC. The score counts SLAs met, out of 3."
    scenario_type = Scenario
    report_type = BackhaulReport
    decision_type = BackhaulDecision
    size_names = ("haas",)
    codecs = by_name(FleetCodec.vector, FleetCodec())
    rule = staticmethod(optimum)
    feasible = staticmethod(feasible)
    write_decisions = staticmethod(write_decisions)

    def size(self, report: BackhaulReport) -> Size:
        return (len(report.gain),)

    def scenario_size(self, scenario: Scenario) -> Size:
        return (scenario.fleet,)

    def operating_point(self, scenario: Scenario) -> dict[str, float]:
        return {key: getattr(scenario, key) for key in (*_RADIO_KEYS, *_SLA_KEYS, "report_correlation")}

    def example(self, scenario: Scenario) -> BackhaulReport:
        haas = scenario.fleet
        means = (1.5 * scenario.embb_demand_bps, scenario.urllc_demand_bps, 1.5 * scenario.mmtc_demand_bps)
        gain = np.resize([1.21, 0.83, 1.9, 0.44], haas).tolist()
        return BackhaulReport(13.5, gain, PerService(*([mean] * haas for mean in means)), scenario=scenario)

    def stack(self, reports: Sequence[BackhaulReport]) -> Reports:
        scenario, haas = reports[0].scenario, len(reports[0].gain)
        even = [scenario.bandwidth_hz / (3 * haas)] * (3 * haas)
        numbers: list[float] = []
        for report in reports:
            demand, in_force = report.demand_bps, report.bandwidth_hz
            numbers += (report.hour, *report.gain, *demand.embb, *demand.urllc, *demand.mmtc)
            numbers += in_force.embb + in_force.urllc + in_force.mmtc if in_force else even
        table = packed(numbers, len(reports), 1 + 7 * haas)
        lists = table[:, 1:].reshape(-1, 7, haas)
        return Reports(scenario, scenario.sla, table[:, 0], lists[:, 0], lists[:, 1:4], lists[:, 4:])

    def unstack(self, reports: Reports) -> list[BackhaulReport]:
        columns = (reports.hour, reports.gain, reports.demand_bps, reports.bandwidth_hz)
        return [
            BackhaulReport(hour, gain, PerService(*demand), PerService(*in_force), reports.scenario)
            for hour, gain, demand, in_force in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def read_decisions(self, decisions: Sequence[BackhaulDecision], reports: Reports) -> Floats:
        haas = reports.gain.shape[1]
        rows = [decision.bandwidth_hz.rows() for decision in decisions]
        if any(len(row) != haas for services in rows for row in services):
            raise BadInput(f"decision.bandwidth_hz: each list needs {haas} items, one for each HAA")
        return np.array(rows)

    def slice_summary(self, decision: BackhaulDecision, report: BackhaulReport) -> dict[str, SliceView]:
        return {
            service: SliceView(sum(demand), getattr(decision.slice_share, service))
            for service, demand in zip(SERVICES, report.demand_bps.rows(), strict=True)
        }
