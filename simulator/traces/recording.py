"""The bridge's recordings: JSON Lines, each with the time of an indication and the body that went to `/kpm`."""

import re
from collections import Counter
from math import nan
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from simulator.traces.table import bounded_lines
from simulator.traces.trace import MAX_GAP_MS, MAX_TIME_MS, NO_SLICE, CellInfo, Samples, usual_period_ms, utc
from xapp.errors import BadInput, Malformed, XappError
from xapp.parsing import ReportReader
from xapp.problems.ran.indication import Gnb, Indication, Measurements
from xapp.problems.ran.load import QUEUE_MS
from xapp.problems.ran.scenario import MAX_PRBS, Delay, UeRate
from xapp.problems.targets import slice_key

PERIOD_MS = 1000.0

_PRECISE_PRBS = 5  # Reported PRBs are rounded, so fewer say little of the channel.
_MIN_PRBS, _MIN_BPS = 1e-3, 1.0  # Less is taken as none, which keeps their ratio finite and above zero.
_SLA_KEYS = ("dl_bps", "dl_delay_ms", "reliability", "weight")
_UNSLICED = (NO_SLICE, nan, nan)


class _Slice(msgspec.Struct, gc=False):
    sst: int
    sd: str | None = None
    name: str | None = None
    ues: list[int | str] = []
    dl_bps: UeRate | None = None
    dl_delay_ms: Delay | None = None
    reliability: Annotated[float, Meta(gt=0, lt=1)] | None = None
    weight: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    min_prb_ratio: Annotated[float, Meta(ge=0, le=100)] | None = None


class _Request(msgspec.Struct, gc=False):
    prbs: Annotated[int, Meta(ge=1, le=MAX_PRBS)]
    slices: list[_Slice]
    indication: Indication | None = None
    gnb: Gnb = "srsran"
    node: str | None = None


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
        self.numbers: list[float] = []
        self.notes: Counter[str] = Counter()
        self._ues: dict[str, int] = {}
        self._slices: dict[str, int] = {}
        self._slas: dict[int, dict[str, float]] = {}

    def add(self, line: _Line) -> None:
        """Keep each UE's downlink measurements from one line."""
        request, time_ms, ues = line.request, line.time_s * 1000, self._ues
        self.latest_ms, slice_of = time_ms, {}
        for slice_ in request.slices:
            sst, sd = slice_key(slice_.sst, slice_.sd)
            index = self._slices.setdefault(slice_.name or (f"{sst}-{sd}" if sd else str(sst)), len(self._slices))
            self._slas[index] = {key: value for key in _SLA_KEYS if (value := getattr(slice_, key)) is not None}
            membership = index, slice_.dl_bps or 0, nan if slice_.min_prb_ratio is None else slice_.min_prb_ratio / 100
            slice_of.update(dict.fromkeys(map(str, slice_.ues), membership))
        indication = request.indication or Indication()
        names = [name for name, block in (indication.ue_meas_data or {}).items() if block and block.meas_data]
        [readings] = Measurements(indication, names, request.prbs, 1, request.gnb, one_slice=False).samples
        for name, reading in zip(names, readings, strict=False):
            if reading[0] >= 0:
                self.numbers += (time_ms, ues.setdefault(name, len(ues)), *slice_of.get(name, _UNSLICED), *reading[:3])
            else:
                self.notes["left out for lack of a valid DRB.UEThpDl"] += 1

    def cell(self, name: str, prbs: int | None) -> tuple[CellInfo, Samples]:
        """Return the cell and its samples. `prbs` overrides the recorded size."""
        prbs = prbs or self.prbs
        time_ms, number, slice_index, needed_bps, share, bps, used_prbs, delay_ms = (
            np.array(self.numbers).reshape(-1, 8).T
        )
        ue = number.astype(np.int64)
        measured = (used_prbs >= _MIN_PRBS) & (bps >= _MIN_BPS)
        if not measured.any():
            raise BadInput(f"{name}: no UE has both DRB.UEThpDl and RRU.PrbUsedDl above 0, so no channel is known")
        carried_bps, allocated_prbs = (
            np.bincount(ue[measured], each[measured], len(self._ues)) for each in (bps, used_prbs)
        )
        mean = np.divide(
            carried_bps,
            allocated_prbs,
            out=np.full(len(self._ues), carried_bps.sum() / allocated_prbs.sum()),
            where=allocated_prbs > 0,
        )
        bps_per_prb = np.divide(bps, used_prbs, out=mean[ue], where=measured & (used_prbs >= _PRECISE_PRBS))
        # KPM gives throughput, not demand. A backlogged UE wanted at least what its slice says that it needs.
        demand_bps = np.where(delay_ms >= QUEUE_MS, np.fmax(bps, needed_bps), bps)
        samples = Samples(
            time_ms, ue, slice_index.astype(np.int64), demand_bps / bps_per_prb, bps_per_prb, bps / bps_per_prb, share
        )
        period_ms = usual_period_ms(name, time_ms, ue, PERIOD_MS)
        return CellInfo(name, prbs, period_ms, list(self._ues), list(self._slices), list(self._slas.values())), samples
