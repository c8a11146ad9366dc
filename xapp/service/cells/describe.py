"""From a cell's controller to its view."""

from math import isfinite
from time import perf_counter

from msgspec.structs import asdict, replace

from xapp.problems.ran.batch import Cell
from xapp.problems.ran.load import DATA_PRBS, LONGEST_MS
from xapp.problems.ran.messages import RanDecision
from xapp.service.cells.cells import Cells
from xapp.service.cells.config import SliceConfig
from xapp.service.cells.controller import Controller
from xapp.service.cells.faults import Others, is_silent
from xapp.service.cells.status import has_sla, is_idle, misses_of, status_of
from xapp.service.cells.views import CellDetail, CellView, LinkState, RatioPair, SlaView, SliceView, UeView


def link_state(cell: Controller) -> LinkState:
    if cell.connection is None:
        return "down"
    if cell.is_reporting:
        return "reporting"
    return "silent" if is_silent(cell.config, cell.connection.subscriptions, perf_counter()) else "subscribing"


def decision_of(cell: Controller) -> RanDecision | None:
    """Return a cell's last decision, unless its reports have stopped."""
    answer = cell.last.answer if cell.last and cell.is_reporting else None
    return answer.decision if answer else None


def view_of(cells: Cells, cell: Controller, others: Others) -> CellView:
    config, link, state, decision = cell.config, cell.connection, link_state(cell), decision_of(cell)
    answer = cell.last.answer if cell.last and decision else None
    empty = link and state == "silent" and link.subscriptions.has_ues is False
    return CellView(
        name=config.name,
        mode=cell.mode,
        is_static=cell.is_static,
        link=state,
        e2_node=link.node.name if link else config.e2_node,
        address=link.node.link.address if link else None,
        control=cell.control,
        prbs=cell.prbs,
        period_ms=config.period_ms,
        policy=config.policy,
        version=answer.version if answer else None,
        source=answer.source if answer else None,
        reason=answer.reason if answer else None,
        reported_s=cell.last.time_s if cell.last else None,
        score=decision.kpis.score if decision and decision.kpis else None,
        slices=[slice_view(cell, slice_) for slice_ in config.slices],
        ues_in_no_slice=cell.reports.unsliced if cell.is_reporting else [],
        controls=replace(cell.counts),
        faults=cells.faults_of(cell, others),
        notes=decision.notes if decision else ["no UE is attached"] if empty else [],
    )


def detail_of(cells: Cells, cell: Controller) -> CellDetail:
    view, link, ues = view_of(cells, cell, Others(cells.other_nodes)), cell.connection, []
    view.faults = [*cells.faults.values(), *view.faults]
    if link and (measured := _measured(cell)):
        report = measured.report
        slices = {str(ue): slice_.label for slice_ in report.slices for ue in slice_.ues}
        # Samples of the UEs in no slice follow those of the listed ones.
        ids = [*report.listed_ues, *(ue for ue in link.controls.ue_ids if ue not in slices)]
        for ue, (bps, prbs, delay_ms, *_) in zip(ids, measured.measurements.samples[0], strict=False):
            cap = link.controls.in_force.get(ue, (0, 100))[1] if cell.control == "rc" else None
            known = {"dl_bps": _known(bps), "dl_prbs": _known(prbs), "dl_delay_ms": _known(delay_ms)}
            ues.append(UeView(id=ue, slice=slices.get(ue), max_prb_ratio=cap, **known))
    return CellDetail(**asdict(view), ues=ues, measurements=link.subscriptions.measurements if link else [])


def slice_view(cell: Controller, config: SliceConfig) -> SliceView:
    in_force = cell.connection and cell.connection.controls.in_force.get(config.key)
    view = SliceView(
        name=config.label,
        snssai=config.snssai,
        sla=SlaView(**{name: getattr(config, name) for name in SlaView.__struct_fields__}),
        static=RatioPair(*config.static),
        in_force=RatioPair(*(in_force or config.static)),
    )
    measured, decision = _measured(cell), decision_of(cell)
    # The file may have changed since the last report.
    if measured is None or decision is None or config.label not in measured.report.labels:
        return view
    index = measured.report.labels.index(config.label)
    quota, load = decision.quotas[index], measured.links[0].slices[index]
    view.ues, view.why = list(map(str, quota.ues)), quota.why
    view.decided = RatioPair(quota.min_prb_ratio, quota.max_prb_ratio)
    view.misses = misses_of(measured, decision, index)
    view.status = status_of(view.misses, is_idle(measured, index), has_sla(config))
    view.prb_percent = round(load.share * DATA_PRBS, 1)
    view.dl_bps = load.throughput_bps if load.measured or not load.present else None
    view.dl_delay_ms = round(load.longest_delay_ms, 2) if 0 < load.longest_delay_ms < LONGEST_MS else None
    return view


def _measured(cell: Controller) -> Cell | None:
    return cell.last.measured if cell.last and cell.is_reporting else None


def _known(value: float) -> float | None:
    return round(value, 2) if isfinite(value) else None
