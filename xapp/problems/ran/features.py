"""The named features of a slice, from which users make a state. Each comes from one report, and is 0 where unknown."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from xapp.problems.base import Feature
from xapp.problems.ran.batch import Cell
from xapp.problems.ran.kpis import kpis_of
from xapp.problems.ran.load import LONGEST_MS, SliceLoad
from xapp.problems.ran.measurements import Sample
from xapp.problems.ran.messages import RanSlice
from xapp.problems.ran.scenario import MAX_PRBS, MAX_UES
from xapp.problems.ran.state import SHARE

type Read = Callable[[Cell], list[float]]
"""Returns a feature's value for each slice."""

_MAX_MBPS = 1e4


class NamedFeature(NamedTuple):
    """A feature's unit, its largest value, and how it is read. None is negative."""

    unit: str
    high: float
    read: Read


def _samples(cell: Cell, uplink: bool) -> Iterator[list[Sample]]:
    """Each slice's UEs' samples. The uplink has none unless an SLA speaks of it."""
    samples = iter(cell.measurements.samples[uplink] if len(cell.links) > uplink else ())
    return (list(islice(samples, len(slice_.ues))) for slice_ in cell.report.slices)


def _throughput(cell: Cell, uplink: bool = False) -> list[float]:
    return [sum([ue[0] for ue in ues if ue[0] > 0]) / 1e6 for ues in _samples(cell, uplink)]


def _prbs(cell: Cell, uplink: bool = False) -> list[float]:
    return [sum([ue[1] for ue in ues if ue[1] > 0]) for ues in _samples(cell, uplink)]


def _prb_share(cell: Cell, uplink: bool = False) -> list[float]:
    return [prbs / cell.report.prbs for prbs in _prbs(cell, uplink)]


def _spectral_efficiency(cell: Cell, uplink: bool = False) -> list[float]:
    """Counts of PRBs are rounded down, so each UE is taken to use half a PRB more."""
    served = ([ue for ue in ues if ue[0] > 0 and ue[1] >= 0] for ues in _samples(cell, uplink))
    return [sum([ue[0] for ue in ues]) / 1e6 / (sum([ue[1] + 0.5 for ue in ues]) or 1) for ues in served]


def _offered_load(cell: Cell) -> list[float]:
    """What RLC admitted and dropped. Where the gNB does not report that, the throughput stands in."""

    def offered_bps(bps: float, _prbs: float, _delay_ms: float, admitted_bps: float, drop_rate: float) -> float:
        if admitted_bps >= 0:
            return admitted_bps * (1 + drop_rate) if drop_rate > 0 else admitted_bps
        return bps if bps > 0 else 0.0

    return [sum([offered_bps(*ue) for ue in ues]) / 1e6 for ues in _samples(cell, False)]


def _backlog(cell: Cell) -> list[float]:
    """KPM has no queue length. By Little's law its mean is the throughput times the mean delay."""
    return [
        sum([ue[0] * min(ue[2], LONGEST_MS) for ue in ues if ue[0] > 0 and ue[2] > 0]) / 1e9
        for ues in _samples(cell, False)
    ]


def _misses(cell: Cell) -> list[float]:
    misses = kpis.misses if (kpis := kpis_of(cell)) else {}
    return [misses.get(label, 0.0) for label in cell.report.labels]


def _of_load(value: Callable[[SliceLoad], float]) -> Read:
    return lambda cell: list(map(value, cell.slices))


def _stated(value: Callable[[RanSlice], float]) -> Read:
    return lambda cell: list(map(value, cell.report.slices))


_BY_DIRECTION = {
    "throughput": ("Mbit/s", _MAX_MBPS, _throughput),
    "prbs": ("PRBs", MAX_PRBS, _prbs),
    "prb_share": (SHARE, 1, _prb_share),
    "spectral_efficiency": ("Mbit/s per PRB", 20, _spectral_efficiency),
}

FEATURES = {
    **{name: NamedFeature(*about) for name, about in _BY_DIRECTION.items()},
    "delay": NamedFeature("ms", LONGEST_MS, lambda cell: [load.longest_delay_ms for load in cell.links[0].slices]),
    "offered_load": NamedFeature("Mbit/s", _MAX_MBPS, _offered_load),
    "backlog": NamedFeature("Mbit", _MAX_MBPS, _backlog),
    "ues": NamedFeature("UEs", MAX_UES, _of_load(lambda load: load.present)),
    "active_ues": NamedFeature("UEs", MAX_UES, _of_load(lambda load: load.active)),
    "backlogged_ues": NamedFeature("UEs", MAX_UES, _of_load(lambda load: load.backlogged)),
    "misses": NamedFeature("share of the active UEs", 1, _misses),
    "need_share": NamedFeature(SHARE, 4, _of_load(lambda load: load.need_share / 100)),
    "sla_rate": NamedFeature("Mbit/s", _MAX_MBPS, _stated(lambda sla: (sla.dl_bps or 0) / 1e6)),
    "sla_delay": NamedFeature("ms", LONGEST_MS, _stated(lambda sla: sla.dl_delay_ms or 0)),
    "sla_reliability": NamedFeature("share of the packets", 1, _stated(lambda sla: sla.reliability)),
    "weight": NamedFeature("weight", 1e6, _stated(lambda sla: sla.weight)),
    "min_ratio": NamedFeature(SHARE, 1, _stated(lambda slice_: (slice_.min_prb_ratio or 0) / 100)),
    "max_ratio": NamedFeature(
        SHARE, 1, _stated(lambda slice_: 1 if slice_.max_prb_ratio is None else slice_.max_prb_ratio / 100)
    ),
    "cell_prbs": NamedFeature("PRBs", MAX_PRBS, lambda cell: [cell.report.prbs] * len(cell.slices)),
    **{
        f"ul_{name}": NamedFeature(unit, high, partial(read, uplink=True))
        for name, (unit, high, read) in _BY_DIRECTION.items()
    },
    "ul_sla_rate": NamedFeature("Mbit/s", _MAX_MBPS, _stated(lambda sla: (sla.ul_bps or 0) / 1e6)),
    "ul_sla_delay": NamedFeature("ms", LONGEST_MS, _stated(lambda sla: sla.ul_delay_ms or 0)),
}
"""Policy files name these, so a released one keeps its meaning."""

LAYOUT = {name: Feature(name, feature.unit, 0, feature.high) for name, feature in FEATURES.items()}
