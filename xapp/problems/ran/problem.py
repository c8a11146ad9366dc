"""The `ran` problem."""

from collections.abc import Sequence

import msgspec
import numpy as np

from xapp.errors import BadInput
from xapp.problems.arrays import Bools, Floats
from xapp.problems.base import Problem, Size, SliceView
from xapp.problems.ran.batch import Decisions, Reports
from xapp.problems.ran.codec import RatioCodec
from xapp.problems.ran.decisions import UNMEASURED, messages_of
from xapp.problems.ran.feature_codec import FeatureCodec
from xapp.problems.ran.features import LAYOUT
from xapp.problems.ran.indication import Block, Indication
from xapp.problems.ran.messages import RanDecision, RanReport, RanSlice
from xapp.problems.ran.projection import as_decisions, is_feasible, padded_caps, whole_ratios, within_bounds
from xapp.problems.ran.rule import share_by_need
from xapp.problems.ran.scenario import Scenario, Sla, ends
from xapp.problems.ran.stacking import read_cell, read_cells, with_targets
from xapp.problems.ran.targets import outcomes
from xapp.problems.targets import Outcome, SliceTarget, Targets

_EXAMPLE_BPS_PER_PRB = 6e5


class Ran(Problem[Scenario, RanReport, Reports, Decisions]):
    """A real cell: per-UE KPM and each slice's SLA in, each slice's minimum and maximum PRB ratio out."""

    name = "ran"
    summary = "Sets the PRB ratios of a real cell's slices from its KPM. The score is the weighted share of SLAs met."
    scenario_type = Scenario
    report_type = RanReport
    decision_type = RanDecision
    size_names = ("slices",)
    features = tuple(LAYOUT.values())
    washout_periods = 2  # A report is measured under the decision before, and a queue takes a period to drain.

    def __init__(self) -> None:
        self.codecs = {codec.name: codec for codec in (RatioCodec(),)}

    def compose_codec(self, features: Sequence[str] | None, action: str | None) -> FeatureCodec:
        return FeatureCodec(features, action)

    def size(self, report: RanReport) -> Size:
        return (len(report.slices),)

    def scenario_size(self, scenario: Scenario) -> Size:
        return (len(scenario.slices),)

    def operating_point(self, scenario: Scenario) -> dict[str, float]:
        """None, since a report carries its whole cell."""
        return {}

    def example(self, scenario: Scenario) -> RanReport:
        """A cell of 106 PRBs with no quotas, and one UE in each slice. Those with no delay have full buffers."""
        prbs, slices = 100 // len(scenario.slices), []
        blocks: dict[str, Block | None] = {}
        for ue, sla in enumerate(scenario.slices):
            stated = {name: getattr(sla, name) for name in Sla.__struct_fields__}
            stated["dl_delay_ms"] = min(sla.dl_delay_choices_ms, default=sla.dl_delay_ms)
            if sla.dl_load is not None:
                stated["dl_bps"] = round(100 * _EXAMPLE_BPS_PER_PRB * sum(ends(sla.dl_load)) / 2)
            slices.append(msgspec.convert({**stated, "ues": [ue], "min_prb_ratio": 0, "max_prb_ratio": 100}, RanSlice))
            used, delay = (prbs // 4, 60.0) if stated["dl_delay_ms"] else (prbs, 1500.0)
            kbps = (used + 0.5) * _EXAMPLE_BPS_PER_PRB / 1e3
            blocks[str(ue)] = Block({"DRB.UEThpDl": [kbps], "RRU.PrbUsedDl": [used], "DRB.RlcSduDelayDl": [delay]})
        return RanReport(prbs=106, indication=Indication(ue_meas_data=blocks), slices=slices)

    def stack(self, reports: Sequence[RanReport]) -> Reports:
        return read_cells(reports)

    def unstack(self, reports: Reports) -> list[RanReport]:
        return [cell.report for cell in reports]

    def rule(self, reports: Reports) -> Decisions:
        return as_decisions(list(map(share_by_need, reports)), reports)

    def feasible(self, decisions: Decisions, reports: Reports) -> Bools:
        return np.array(
            list(map(is_feasible, decisions.ratios.tolist(), decisions.ue_caps.tolist(), reports, strict=True))
        )

    def write_decisions(self, decisions: Decisions, reports: Reports) -> list[RanDecision]:
        return messages_of(decisions, reports)

    def read_decisions(self, decisions: Sequence[RanDecision], reports: Reports) -> Decisions:
        caps = {}
        for row, (decision, cell) in enumerate(zip(decisions, reports, strict=True)):
            if len(decision.quotas) != len(cell.slices):
                raise BadInput(f"decision.quotas needs {len(cell.slices)} items, one for each slice")
            if cell.report.steer == "ue":
                given = {str(quota.ue): quota.max_prb_ratio for quota in decision.ue_quotas or ()}
                caps[row] = [given.get(ue, 100) for ue in cell.report.listed_ues]
        ratios = [[(quota.min_prb_ratio, quota.max_prb_ratio) for quota in each.quotas] for each in decisions]
        past = [[quota.past for quota in each.quotas] for each in decisions]
        read = Decisions(np.array(ratios, np.float64), padded_caps(caps, len(reports)))
        return read._replace(past=past) if any(map(any, past)) else read

    def difference(self, first: Decisions, second: Decisions, reports: Reports) -> Floats:
        """Half the sum over slices of how far the minimum or the maximum differs, whichever is more."""
        moved: Floats = np.minimum(abs(first.ratios - second.ratios).max(axis=2).sum(axis=1) / 200, 1)
        return moved

    def slice_summary(self, decision: RanDecision, report: RanReport) -> dict[str, SliceView]:
        """A slice's demand is its active UEs' targets or throughputs. A report that measured nothing gives none."""
        cell = read_cell(report)
        links = cell.links
        return {
            label: SliceView(
                sum(max(ue.target_bps, ue.throughput_bps) for link in links for ue in link.ues[index]),
                links[0].slices[index].share / max(links[0].share, 100),
                ratios=(quota.min_prb_ratio / 100, quota.max_prb_ratio / 100),
            )
            for index, (label, quota) in enumerate(zip(report.labels, decision.quotas, strict=True))
            if cell.measured
        }

    def unmeasured(self, reports: Reports) -> dict[int, str]:
        return {row: UNMEASURED for row, cell in enumerate(reports) if not cell.measured}

    def with_targets(self, reports: Reports, targets: Targets) -> Reports:
        cells = [with_targets(cell, targets) for cell in reports]
        return cells if any(cell.targets for cell in cells) else reports

    def apply_targets(self, decisions: Decisions, reports: Reports, targets: Targets) -> Decisions:
        cells = self.with_targets(reports, targets)
        if not any(cell.targets for cell in cells):
            return decisions
        asked = whole_ratios(decisions)
        ratios = [within_bounds(own, cell) if cell.targets else own for own, cell in zip(asked, cells, strict=True)]
        return as_decisions(ratios, cells)._replace(past=decisions.past, notes=decisions.notes)

    def outcomes(self, decisions: Decisions, reports: Reports, targets: Targets) -> list[tuple[SliceTarget, Outcome]]:
        """What the reports measured decides, and not what the decisions intend."""
        return [found for cell in self.with_targets(reports, targets) for found in outcomes(cell)]
