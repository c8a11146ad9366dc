"""What Prometheus scrapes of the cells."""

from collections.abc import Iterator
from itertools import batched

from msgspec.structs import asdict
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from xapp.service.cells.cells import Cells
from xapp.service.cells.controller import Controller
from xapp.service.cells.describe import slice_view
from xapp.service.cells.faults import Others
from xapp.service.scrape import PAUSE

CELLS_AT_ONCE = 4

_GAUGES = {
    "reporting": ("1 while the cell's node reports its UEs.", ["cell"]),
    "applying": ("1 while the cell is applying, and 0 while it is watching.", ["cell"]),
    "fault": ("1 for each fault that `xapp cell show` explains.", ["cell", "kind"]),
    "ues_in_no_slice": ("UEs of the last report that are in no slice.", ["cell"]),
    "slice_prb_percent": ("The ratios in force, and the downlink use measured.", ["cell", "slice", "kind"]),
    "slice_misses": ("The share of a slice's active UEs that miss its SLA, as KPM suggests.", ["cell", "slice"]),
    "slice_dl_bps": ("A slice's downlink throughput.", ["cell", "slice"]),
    "slice_dl_delay_seconds": ("The longest mean downlink delay among a slice's UEs.", ["cell", "slice"]),
}


class CellMetrics(Collector):
    def __init__(self, cells: Cells) -> None:
        self._cells = cells

    def collect(self) -> Iterator[Metric]:
        cells = self._cells
        yield GaugeMetricFamily("xapp_e2_nodes", "Connected E2 nodes.", len(cells.nodes))
        bad = CounterMetricFamily("xapp_e2_bad_messages", "E2 messages and links that were dropped.", labels=["kind"])
        for kind, count in cells.bad_messages.items():
            bad.add_metric([kind], count)
        yield bad
        yield from cells.gathers.collect()
        gauges = {name: GaugeMetricFamily(f"xapp_cell_{name}", text, labels=by) for name, (text, by) in _GAUGES.items()}
        controls = CounterMetricFamily("xapp_cell_controls", "Controls, by their fate.", labels=["cell", "outcome"])
        for kind in cells.faults:
            gauges["fault"].add_metric(["", kind], 1)
        others = Others(cells.other_nodes)
        for some in batched(list(cells.controllers.values()), CELLS_AT_ONCE, strict=False):
            for cell in some:
                name = cell.config.name
                for fault in cells.faults_of(cell, others):
                    gauges["fault"].add_metric([name, fault.kind], 1)
                for outcome, count in asdict(cell.counts).items():
                    controls.add_metric([name, outcome], count)
                for family, labels, value in _samples(cell):
                    if value is not None:
                        gauges[family].add_metric([name, *labels], value)
            yield PAUSE
        yield from (*gauges.values(), controls)


def _samples(cell: Controller) -> Iterator[tuple[str, list[str], float | None]]:
    yield "reporting", [], cell.is_reporting
    yield "applying", [], cell.applying
    yield "ues_in_no_slice", [], len(cell.reports.unsliced) * cell.is_reporting
    for config in cell.config.slices:
        view = slice_view(cell, config)
        yield "slice_prb_percent", [view.name, "min"], view.in_force.min_prb_ratio
        yield "slice_prb_percent", [view.name, "max"], view.in_force.max_prb_ratio
        yield "slice_prb_percent", [view.name, "used"], view.prb_percent
        yield "slice_misses", [view.name], view.misses
        yield "slice_dl_bps", [view.name], view.dl_bps
        yield "slice_dl_delay_seconds", [view.name], view.dl_delay_ms and view.dl_delay_ms / 1e3
