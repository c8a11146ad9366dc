"""What srsRAN's KPM says of a period, faults included."""

from typing import NamedTuple

import numpy as np

from simulator.ran.cells import Served
from xapp.problems.arrays import Floats
from xapp.problems.ran.indication import Block, Indication


class Kpm(NamedTuple):
    """What the gNB reports, as (C, D, U). A UE that is not attached has only NaN."""

    throughput_kbps: Floats
    prbs: Floats
    """The mean number used in a slot of that direction, rounded down."""
    delay_ms: Floats
    """The mean, or NaN if nothing was sent. It is wrong, negative or infinite where the gNB's counter overflowed."""
    admitted_kbit: Floats
    drop_percent: Floats


class Meter:
    """Measures over `repeats` periods, and reports the same values until it has measured as many again."""

    def __init__(self, repeats: int) -> None:
        self._repeats = repeats
        self._window: list[Served] = []
        self._latest: Kpm | None = None

    def read(self, served: Served) -> Kpm:
        """The report that follows a period. A UE that is not attached has no values."""
        self._window.append(served)
        if self._latest is None or len(self._window) == self._repeats:
            self._latest, self._window = _measure(self._window), []
        return Kpm._make(np.where(served.attached, values, np.nan) for values in self._latest)


def _measure(window: list[Served]) -> Kpm:
    def total(field: str) -> Floats:
        values: Floats = np.sum([getattr(served, field) for served in window], axis=0)
        return values

    seconds, admitted_bits = sum(served.period_s for served in window), total("admitted_bits")
    # The gNB sums microseconds in a signed 32-bit number, and divides by the packets that came in, not that went out.
    delay_us = (1000 * total("delay_sum_ms")).astype(np.int64).astype(np.int32)
    with np.errstate(divide="ignore", invalid="ignore"):
        delay_ms = np.where(delay_us != 0, np.round(delay_us / total("admitted_packets") / 1000, 2), np.nan)
        drop_percent = np.where(admitted_bits > 0, np.floor(100 * total("dropped_bits") / admitted_bits), 0)
    return Kpm(
        throughput_kbps=np.floor(total("sent_bits") / seconds / 1000),
        prbs=np.floor(total("prbs") / len(window) + 1e-9),
        delay_ms=delay_ms,
        admitted_kbit=np.floor(admitted_bits / 1000 / len(window)),
        drop_percent=drop_percent,
    )


def indications(kpm: Kpm, period_ms: int, with_volumes: bool) -> list[Indication]:
    """Each cell's indication of style 4, in which a UE's id is its place.

    The uplink has only throughput and PRBs, since its queues are in the UEs, where the gNB does not see them.
    """
    thp, used, delay = "DRB.UEThpDl", "RRU.PrbUsedDl", "DRB.RlcSduDelayDl"
    ids = [str(ue) for ue in range(kpm.prbs.shape[2])]
    delays = np.where(np.isfinite(kpm.delay_ms[:, 0]), 10 * kpm.delay_ms[:, 0], None)  # type: ignore[call-overload]
    cells = [
        {
            ue: Block({thp: [a], used: [b], delay: [c]}, period_ms)
            for ue, a, b, c in zip(ids, *rows, strict=True)
            if a == a
        }
        for rows in zip(kpm.throughput_kbps[:, 0].tolist(), kpm.prbs[:, 0].tolist(), delays.tolist(), strict=True)
    ]
    more: dict[str, np.ndarray] = {}
    if with_volumes:
        more["DRB.RlcSduTransmittedVolumeDL"] = np.nan_to_num(kpm.admitted_kbit[:, 0]).astype(int)
        more["DRB.RlcPacketDropRateDl"] = np.nan_to_num(kpm.drop_percent[:, 0]).astype(int)
    if kpm.prbs.shape[1] > 1:
        more["DRB.UEThpUl"], more["RRU.PrbUsedUl"] = kpm.throughput_kbps[:, 1], kpm.prbs[:, 1]
    for name, values in more.items():
        for blocks, row in zip(cells, values.tolist(), strict=True):
            for ue, block in blocks.items():
                block.meas_data[name] = [row[int(ue)]]  # type: ignore[index]
    return [Indication(ue_meas_data=blocks) for blocks in cells]  # type: ignore[arg-type]
