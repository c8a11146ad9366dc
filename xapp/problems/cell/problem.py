"""The `cell` problem."""

from collections.abc import Sequence

import numpy as np

from xapp.errors import BadInput
from xapp.problems.arrays import Bools, Floats
from xapp.problems.base import Problem, Size, SliceView
from xapp.problems.cell import radio
from xapp.problems.cell.allocation import SYMBOLS, TINY, CellParams, grid_of
from xapp.problems.cell.batch import PRBS, Reports, table_of
from xapp.problems.cell.messages import CellDecision, CellReport, Direction, PerDirection
from xapp.problems.cell.paper_codec import PaperCodec
from xapp.problems.cell.quota_codec import QuotaCodec
from xapp.problems.cell.rrc import rrc_form
from xapp.problems.cell.rule import share_by_need, typical_ue_prbs
from xapp.problems.cell.scenario import DIRECTIONS, Scenario
from xapp.problems.cell.slice_codec import SliceCodec
from xapp.problems.cell.targets import apply_targets, outcomes
from xapp.problems.targets import Outcome, SliceTarget, Targets

_EXAMPLE_UES = 70


class Cell(Problem[Scenario, CellReport, Reports, Floats]):
    name = "cell"
    summary = "Shares a 5G cell's PRBs and symbols among its slices. The score is weighted satisfaction, out of 1."
    scenario_type = Scenario
    report_type = CellReport
    decision_type = CellDecision
    size_names = ("slices",)
    washout_periods = 2  # A report is measured under the allocation before, and packets queue.

    def __init__(self) -> None:
        self.codecs = {codec.name: codec for codec in (PaperCodec(), SliceCodec(), QuotaCodec())}

    def size(self, report: CellReport) -> Size:
        return (len(report.ues),)

    def scenario_size(self, scenario: Scenario) -> Size:
        return (len(scenario.slices),)

    def operating_point(self, scenario: Scenario) -> dict[str, float]:
        symbols = grid_of(scenario).symbols
        return {
            **{key: getattr(scenario, key) for key in ("prbs", "sul_prbs", "prb_hz", "radius_m", "min_share")},
            "least_dl_symbols": symbols[0],
            "most_dl_symbols": symbols[-1],
            **{
                f"slices[{place}].{way}_bps": getattr(part, f"{way}_bps")
                for place, part in enumerate(scenario.slices)
                for way in DIRECTIONS
            },
        }

    def example(self, scenario: Scenario) -> CellReport:
        """An even split, as UEs that all stand at a typical distance would find it."""
        grid = grid_of(scenario)
        in_force = grid.even(1)
        in_all = min(_EXAMPLE_UES, scenario.last_ues) if scenario.ues is None else scenario.ues
        ues = np.full((1, grid.slices), in_all // grid.slices)
        asked = ues * typical_ue_prbs(grid) / (grid.capacity_prbs(in_force) + TINY)
        served = 1 / np.maximum(asked, 1)
        throughput_bps = (served * radio.OFFERED * ues * grid.required_bps).round()
        load, satisfaction = np.minimum(asked, 1).round(2), (1 - radio.shortfall(served)).round(2)
        weight = np.full(asked.shape, 1 / asked.size)
        table = table_of(in_force, load, satisfaction, throughput_bps, weight, ues, np.array([0.8]))
        report = self.unstack(Reports(grid, table))[0]
        report.dl.weight = report.ul.weight = None
        return report

    def stack(self, reports: Sequence[CellReport]) -> Reports:
        grid = grid_of(reports[0].scenario)
        even = [0.5 / grid.slices] * grid.slices
        numbers: list[float] = []
        for report in reports:
            dl, ul = report.dl, report.ul
            weight = (dl.weight or even) + (ul.weight or even)
            if not abs((total := sum(weight)) - 1) < 1e-9:
                weight = [part / total for part in weight] if total else even + even
            numbers += _settings(report, grid)
            numbers += (*dl.prbs, *ul.prbs, *dl.load, *ul.load, *dl.satisfaction, *ul.satisfaction)
            numbers += (*dl.throughput_bps, *ul.throughput_bps, *weight, *report.ues, report.sul_load or 0.0)
        return Reports(grid, np.fromiter(numbers, np.float64, len(numbers)).reshape(len(reports), -1))

    def unstack(self, reports: Reports) -> list[CellReport]:
        scenario, dynamic, has_sul = reports.grid.scenario, reports.grid.dynamic, reports.grid.scenario.sul_prbs > 0
        whole = (reports.ues, reports.block(PRBS), reports.in_force[:, :2])
        measured = np.stack((reports.load, reports.satisfaction, reports.throughput_bps, reports.weight), axis=2)
        return [
            CellReport(
                ues,
                Direction(dl_prbs, *dl),
                Direction(ul_prbs, *ul),
                symbols if dynamic else None,
                threshold_dbm if has_sul else None,
                sul_load if has_sul else None,
                scenario,
            )
            for ues, (dl_prbs, ul_prbs), (symbols, threshold_dbm), (dl, ul), sul_load in zip(
                *(part.astype(int).tolist() for part in whole),
                measured.tolist(),
                reports.sul_load.tolist(),
                strict=True,
            )
        ]

    def rule(self, reports: Reports) -> Floats:
        return share_by_need(reports)

    def feasible(self, decisions: Floats, reports: Reports) -> Bools:
        return reports.grid.allows(decisions)

    def write_decisions(self, decisions: Floats, reports: Reports) -> list[CellDecision]:
        grid = reports.grid
        dynamic, has_sul, guard, middle = grid.dynamic, grid.scenario.sul_prbs > 0, grid.guard_symbols, 2 + grid.slices
        written = []
        for row in grid.clamp(decisions).astype(int).tolist():
            symbols, threshold_dbm = row[0] if dynamic else None, row[1] if has_sul else None
            prbs, rrc = PerDirection(row[2:middle], row[middle:]), rrc_form(symbols, guard, threshold_dbm)
            written.append(CellDecision(dl_symbols=symbols, sul_threshold_dbm=threshold_dbm, prbs=prbs, rrc=rrc))
        return written

    def read_decisions(self, decisions: Sequence[CellDecision], reports: Reports) -> Floats:
        grid = reports.grid
        for decision in decisions:
            if not len(decision.prbs.dl) == len(decision.prbs.ul) == grid.slices:
                raise BadInput(f"decision.prbs: each list needs {grid.slices} items, one for each slice")
            if grid.dynamic and decision.dl_symbols is None:
                raise BadInput("decision.dl_symbols is missing, but the cell's duplex is dynamic")
            if grid.scenario.sul_prbs and decision.sul_threshold_dbm is None:
                raise BadInput("decision.sul_threshold_dbm is missing, but the cell has a supplementary uplink")
        return np.array([(*_settings(each, grid), *each.prbs.dl, *each.prbs.ul) for each in decisions], np.float64)

    def difference(self, first: Floats, second: Floats, reports: Reports) -> Floats:
        """Of the main band's PRBs over time. The threshold moves UEs, not resources."""
        grid = reports.grid
        held, other = grid.capacity_prbs(first), grid.capacity_prbs(second)
        moved: Floats = abs(held - other).sum(axis=(1, 2)) / (2 * grid.scenario.prbs * (1 + grid.fdd))
        return moved

    def apply_targets(self, decisions: Floats, reports: Reports, targets: Targets) -> Floats:
        return apply_targets(decisions, reports, targets)

    def outcomes(self, decisions: Floats, reports: Reports, targets: Targets) -> list[tuple[SliceTarget, Outcome]]:
        return outcomes(decisions, reports, targets)

    def slice_summary(self, decision: CellDecision, report: CellReport) -> dict[str, SliceView]:
        grid = grid_of(report.scenario)
        airtime = grid.airtime(np.array(_settings(decision, grid)[SYMBOLS], float))
        held = airtime @ np.array([decision.prbs.dl, decision.prbs.ul]) / (airtime.sum() * report.scenario.prbs)
        demand_bps = radio.OFFERED * grid.required_bps.sum(axis=0) * report.ues
        return dict(
            zip(report.scenario.names, map(SliceView, demand_bps.tolist(), held.tolist(), strict=False), strict=True)
        )


def _settings(message: CellReport | CellDecision, grid: CellParams) -> tuple[int, int]:
    symbols, threshold_dbm = message.dl_symbols, message.sul_threshold_dbm
    return grid.symbols[0] if symbols is None else symbols, threshold_dbm or grid.thresholds_dbm[0]
