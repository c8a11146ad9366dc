"""The `cell` problem."""

from collections.abc import Sequence

import numpy as np

from xapp.errors import BadInput
from xapp.problems.arrays import Bools, Floats, packed
from xapp.problems.base import Problem, Size, SliceView, by_name
from xapp.problems.cell import radio
from xapp.problems.cell.allocation import SYMBOLS, TINY, CellParams, params_of
from xapp.problems.cell.batch import PRBS, Reports, table_of
from xapp.problems.cell.messages import CellDecision, CellReport, Direction, PerDirection
from xapp.problems.cell.paper_codec import PaperCodec
from xapp.problems.cell.quota_codec import QuotaCodec
from xapp.problems.cell.rrc import rrc_form
from xapp.problems.cell.rule import share_by_need, typical_ue_prbs
from xapp.problems.cell.scenario import Scenario
from xapp.problems.cell.slice_codec import SliceCodec
from xapp.problems.cell.targets import apply_targets, outcomes

_EXAMPLE_UES = 70


class Cell(Problem[Scenario, CellReport, Reports, Floats]):
    """Shares a 5G cell's PRBs among its slices, and sets its TDD split and SUL threshold."""

    name = "cell"
    summary = "Shares a 5G cell's PRBs and symbols among its slices. The score is weighted satisfaction, out of 1."
    scenario_type = Scenario
    report_type = CellReport
    decision_type = CellDecision
    size_names = ("slices",)
    washout_periods = 2  # A report is measured under the allocation before, and packets queue.
    codecs = by_name(PaperCodec(), SliceCodec(), QuotaCodec())
    rule = staticmethod(share_by_need)
    apply_targets = staticmethod(apply_targets)
    outcomes = staticmethod(outcomes)

    def size(self, report: CellReport) -> Size:
        return (len(report.ues),)

    def scenario_size(self, scenario: Scenario) -> Size:
        return (len(scenario.slices),)

    def operating_point(self, scenario: Scenario) -> dict[str, float]:
        symbols = params_of(scenario).symbols
        point = {key: getattr(scenario, key) for key in ("prbs", "sul_prbs", "prb_hz", "radius_m", "min_share")}
        point |= {"least_dl_symbols": symbols[0], "most_dl_symbols": symbols[-1]}
        for index, slice_ in enumerate(scenario.slices):
            point |= {f"slices[{index}].dl_bps": slice_.dl_bps, f"slices[{index}].ul_bps": slice_.ul_bps}
        return point

    def example(self, scenario: Scenario) -> CellReport:
        """Return the report of an even split, with every UE at a typical distance."""
        params = params_of(scenario)
        in_force = params.even(1)
        total_ues = min(_EXAMPLE_UES, scenario.last_ues) if scenario.ues is None else scenario.ues
        ues = np.full((1, params.slices), total_ues // params.slices)
        asked = ues * typical_ue_prbs(params) / (params.capacity_prbs(in_force) + TINY)
        served = 1 / np.maximum(asked, 1)
        throughput_bps = (served * radio.OFFERED * ues * params.required_bps).round()
        load, satisfaction = np.minimum(asked, 1).round(2), (1 - radio.shortfall(served)).round(2)
        weight = np.full(asked.shape, 1 / asked.size)
        table = table_of(in_force, load, satisfaction, throughput_bps, weight, ues, np.array([0.8]))
        report = self.unstack(Reports(params, table))[0]
        report.dl.weight = report.ul.weight = None
        return report

    def stack(self, reports: Sequence[CellReport]) -> Reports:
        params = params_of(reports[0].scenario)
        even = [0.5 / params.slices] * params.slices
        numbers: list[float] = []
        for report in reports:
            dl, ul = report.dl, report.ul
            weight = (dl.weight or even) + (ul.weight or even)
            if not abs((total := sum(weight)) - 1) < 1e-9:
                weight = [each / total for each in weight] if total else even + even
            numbers += _settings(report, params)
            numbers += (*dl.prbs, *ul.prbs, *dl.load, *ul.load, *dl.satisfaction, *ul.satisfaction)
            numbers += (*dl.throughput_bps, *ul.throughput_bps, *weight, *report.ues, report.sul_load or 0.0)
        return Reports(params, packed(numbers, len(reports), len(numbers) // len(reports)))

    def unstack(self, reports: Reports) -> list[CellReport]:
        params = reports.params
        measured = np.stack((reports.load, reports.satisfaction, reports.throughput_bps, reports.weight), axis=2)
        whole = (each.astype(int) for each in (reports.ues, reports.block(PRBS), reports.in_force[:, :2]))
        rows = zip(*(column.tolist() for column in (*whole, measured, reports.sul_load)), strict=True)
        written = []
        for ues, prbs, (symbols, threshold_dbm), (dl, ul), sul_load in rows:
            directions = Direction(prbs[0], *dl), Direction(prbs[1], *ul)
            threshold_dbm, sul_load = (threshold_dbm, sul_load) if params.has_sul else (None, None)
            symbols = symbols if params.dynamic else None
            written.append(CellReport(ues, *directions, symbols, threshold_dbm, sul_load, params.scenario))
        return written

    def feasible(self, decisions: Floats, reports: Reports) -> Bools:
        return reports.params.allows(decisions)

    def write_decisions(self, decisions: Floats, reports: Reports) -> list[CellDecision]:
        params = reports.params
        dynamic, has_sul, guard, middle = params.dynamic, params.has_sul, params.guard_symbols, 2 + params.slices
        written = []
        for row in params.clamp(decisions).astype(int).tolist():
            symbols, threshold_dbm = row[0] if dynamic else None, row[1] if has_sul else None
            prbs, rrc = PerDirection(row[2:middle], row[middle:]), rrc_form(symbols, guard, threshold_dbm)
            written.append(CellDecision(dl_symbols=symbols, sul_threshold_dbm=threshold_dbm, prbs=prbs, rrc=rrc))
        return written

    def read_decisions(self, decisions: Sequence[CellDecision], reports: Reports) -> Floats:
        params = reports.params
        for decision in decisions:
            if not len(decision.prbs.dl) == len(decision.prbs.ul) == params.slices:
                raise BadInput(f"decision.prbs: each list needs {params.slices} items, one for each slice")
            if params.dynamic and decision.dl_symbols is None:
                raise BadInput("decision.dl_symbols is missing, but the cell's duplex is dynamic")
            if params.has_sul and decision.sul_threshold_dbm is None:
                raise BadInput("decision.sul_threshold_dbm is missing, but the cell has a supplementary uplink")
        return np.array([(*_settings(each, params), *each.prbs.dl, *each.prbs.ul) for each in decisions], np.float64)

    def difference(self, first: Floats, second: Floats, reports: Reports) -> Floats:
        """Return the share of the main band's PRB time that moves. The threshold moves UEs, not resources."""
        params = reports.params
        ours, theirs = params.capacity_prbs(first), params.capacity_prbs(second)
        return abs(ours - theirs).sum(axis=(1, 2)) / (2 * params.scenario.prbs * (1 + params.fdd))

    def slice_summary(self, decision: CellDecision, report: CellReport) -> dict[str, SliceView]:
        params = params_of(report.scenario)
        airtime = params.airtime(np.array(_settings(decision, params)[SYMBOLS], float))
        shares = airtime @ np.array([decision.prbs.dl, decision.prbs.ul]) / (airtime.sum() * report.scenario.prbs)
        demand_bps = radio.OFFERED * params.required_bps.sum(axis=0) * report.ues
        rows = zip(report.scenario.names, demand_bps.tolist(), shares.tolist(), strict=True)
        return {name: SliceView(demand, share) for name, demand, share in rows}


def _settings(message: CellReport | CellDecision, params: CellParams) -> tuple[int, int]:
    symbols, threshold_dbm = message.dl_symbols, message.sul_threshold_dbm
    return params.symbols[0] if symbols is None else symbols, threshold_dbm or params.thresholds_dbm[0]
