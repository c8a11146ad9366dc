"""Recordings of the bridge and of `xapp cell export`: JSON Lines, each with a time and a report as `/kpm` takes it."""

import re
from array import array
from collections import Counter
from math import nan
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from simulator.traces.demand import Readings, bps_per_prb_of, offers_of
from simulator.traces.table import bounded_lines
from simulator.traces.trace import MAX_GAP_MS, MAX_TIME_MS, NO_SLICE, CellInfo, Samples, usual_period_ms, utc
from xapp.errors import BadInput, Malformed, XappError
from xapp.parsing import ReportReader
from xapp.problems.ran.indication import Gnb, Indication
from xapp.problems.ran.measurements import Measurements
from xapp.problems.ran.scenario import MAX_PRBS, Delay, Ratio, UeRate
from xapp.problems.targets import slice_key

PERIOD_MS = 1000.0

_SLA_KEYS = (
    *("dl_bps", "dl_delay_ms", "ul_bps", "ul_delay_ms"),
    *("reliability", "weight", "floor_prb_ratio", "ceiling_prb_ratio"),
)
_UNLIMITED = (0.0, 100.0)
_UNSLICED = (NO_SLICE, 0, nan, nan)

_Percent = Annotated[float, Meta(ge=0, le=100)]


class _Slice(msgspec.Struct, gc=False):
    sst: int
    sd: str | None = None
    name: str | None = None
    ues: list[int | str] = []
    dl_bps: UeRate | None = None
    dl_delay_ms: Delay | None = None
    reliability: Annotated[float, Meta(gt=0, lt=1)] | None = None
    weight: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    ul_bps: float | None = None
    ul_delay_ms: float | None = None
    floor_prb_ratio: Ratio | None = None
    ceiling_prb_ratio: Ratio | None = None
    min_prb_ratio: _Percent | None = None
    max_prb_ratio: _Percent | None = None
    static_min_prb_ratio: _Percent | None = None
    static_max_prb_ratio: _Percent | None = None


class _UeQuota(msgspec.Struct, gc=False):
    ue: int | str
    max_prb_ratio: _Percent


class _Request(msgspec.Struct, gc=False):
    prbs: Annotated[int, Meta(ge=1, le=MAX_PRBS)]
    slices: list[_Slice]
    indication: Indication | None = None
    gnb: Gnb = "srsran"
    node: str | None = None
    steer: Literal["slice", "ue"] = "slice"
    ue_quotas: list[_UeQuota] | None = None
    previous: Any = None
    """Which policy set the ratios in force. With none, they are the gNB's own."""


class _Line(msgspec.Struct, gc=False):
    time_s: Annotated[float, Meta(ge=0, le=MAX_TIME_MS / 1000)]
    request: _Request


_read_line = ReportReader(_Line, "line")


def read_recording(path: Path) -> list[tuple[str, NodeRun]]:
    """Return each run of each node in the file, with a name that tells it from the others."""
    runs: list[NodeRun] = []
    current: dict[tuple[str | None, int], NodeRun] = {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, text in enumerate(bounded_lines(path, file), start=1):
            if text.isspace():
                continue
            try:
                line = _read_line(text.encode())
                key, time_ms = (line.request.node, line.request.prbs), line.time_s * 1000
                if key not in current or abs(time_ms - current[key].latest_ms) > MAX_GAP_MS:
                    runs.append(NodeRun(*key, time_ms))
                    current[key] = runs[-1]
                current[key].add(line)
            except XappError as error:
                # A bridge that was killed leaves part of a line, and the next run goes on below it.
                if not (isinstance(error, Malformed) and runs and text.lstrip().startswith("{")):
                    cause = re.sub(r"^line(\.|: | is )", "", str(error))
                    raise BadInput(f"{path}, line {number}: {cause}") from None
                runs[-1].notes["left out for being cut short, or otherwise not JSON"] += 1
    if not any(run.numbers for run in runs):
        raise BadInput(f"{path}: no line has a UE's DRB.UEThpDl. Record with KPM report style 4 or 5.")
    sizes, repeats = Counter(node for node, _ in current), Counter((run.node, run.prbs) for run in runs)
    return [
        (
            (f"{path}: {run.node}" if run.node and len(sizes) > 1 else str(path))
            + f" at {run.prbs} PRBs" * (sizes[run.node] > 1)
            + f" from {utc(run.start_ms)}" * (repeats[run.node, run.prbs] > 1),
            run,
        )
        for run in runs
        if run.numbers
    ]


class NodeRun:
    """The lines of one E2 node, at one cell size, with no long gap among them."""

    def __init__(self, node: str | None, prbs: int, start_ms: float) -> None:
        self.node, self.prbs = node, prbs
        self.start_ms = self.latest_ms = start_ms
        self.numbers = array("d")
        """A `Readings` row for each UE and line."""
        self.notes: Counter[str] = Counter()
        self._ues: dict[str, int] = {}
        self._slices: dict[str, int] = {}
        self._latest: dict[int, _Slice] = {}
        self._static: dict[int, tuple[float, float]] = {}
        self._steer = "slice"

    def add(self, line: _Line) -> None:
        """Keep each UE's downlink measurements from one line, and the limits that it was under."""
        request, time_ms, ues = line.request, line.time_s * 1000, self._ues
        self.latest_ms, slice_of = time_ms, {}
        for slice_ in request.slices:
            sst, sd = slice_key(slice_.sst, slice_.sd)
            index = self._slices.setdefault(slice_.name or (f"{sst}-{sd}" if sd else str(sst)), len(self._slices))
            self._latest[index], ratios = slice_, _pair(slice_.min_prb_ratio, slice_.max_prb_ratio)
            if static := _pair(slice_.static_min_prb_ratio, slice_.static_max_prb_ratio):
                self._static[index] = static
            elif ratios and not request.previous:
                self._static.setdefault(index, ratios)
            if request.steer == "ue":  # Only the caps went to the gNB.
                self._steer, ratios = "ue", self._static.get(index, _UNLIMITED)
            membership = index, slice_.dl_bps or 0, *(ratios or (nan, nan))
            slice_of.update(dict.fromkeys(map(str, slice_.ues), membership))
        caps = {str(quota.ue): quota.max_prb_ratio for quota in request.ue_quotas or () if request.steer == "ue"}
        indication = request.indication or Indication()
        names = [name for name, block in (indication.ue_meas_data or {}).items() if block and block.meas_data]
        [readings] = Measurements(indication, names, request.prbs, 1, request.gnb, one_slice=False).samples
        numbers: list[float] = []
        for name, reading in zip(names, readings, strict=False):
            if reading[0] >= 0:
                ue = ues.setdefault(name, len(ues))
                numbers += (time_ms, ue, *slice_of.get(name, _UNSLICED), caps.get(name, nan), *reading)
            else:
                self.notes["left out for lack of a valid DRB.UEThpDl"] += 1
        self.numbers.fromlist(numbers)

    def cell(self, name: str, prbs: int | None) -> tuple[CellInfo, Samples]:
        """Return the cell and its samples. `prbs` overrides the recorded size."""
        prbs = prbs or self.prbs
        table = np.frombuffer(self.numbers).reshape(-1, len(Readings._fields))
        rows = Readings._make(table[np.lexsort((table[:, 0], table[:, 1]))].T)
        ue, bps_per_prb = rows.ue.astype(np.int64), bps_per_prb_of(name, rows)
        offered_bps, assumed = offers_of(rows, 100 * rows.bps / bps_per_prb / prbs)
        self.notes["of a UE that got nothing under a cap of less than two PRBs, and may have had data waiting"] += int(
            np.count_nonzero((rows.ue_cap * prbs < 200) & (rows.bps == 0) & np.isnan(rows.admitted_bps))
        )
        loads = offered_bps / bps_per_prb, bps_per_prb, rows.bps / bps_per_prb
        limits = rows.min_ratio, rows.max_ratio, rows.ue_cap
        samples = Samples(rows.time_ms, ue, rows.slice.astype(np.int64), *loads, *limits, rows.delay_ms, assumed)
        period_ms = usual_period_ms(name, rows.time_ms, ue, PERIOD_MS)
        slas = [
            {key: value for key in _SLA_KEYS if (value := getattr(slice_, key)) is not None}
            for slice_ in self._latest.values()
        ]
        static = np.array([self._static.get(index, _UNLIMITED) for index in self._latest]) if self._static else None
        measurements = "basic" if np.isnan(rows.admitted_bps).all() else "all"
        settings = {"steer": self._steer, "measurements": measurements, "period_s": period_ms / 1000}
        return CellInfo(name, prbs, period_ms, list(self._ues), list(self._slices), slas, static, settings), samples


def _pair(min_ratio: float | None, max_ratio: float | None) -> tuple[float, float] | None:
    """Return a slice's ratios, or None if neither is given."""
    if max_ratio is None:
        return None if min_ratio is None else (min_ratio, 100)
    return min(min_ratio or 0, max_ratio), max_ratio
