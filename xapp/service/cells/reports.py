"""From a cell's indications to `ran` reports, which carry all that a decision needs to know of the past."""

from collections.abc import Mapping
from math import inf

from msgspec.structs import replace

from xapp.problems.ran.indication import NAMES, Indication
from xapp.problems.ran.messages import RanDecision, RanSlice, UeQuota
from xapp.problems.ran.stacking import read_measurements
from xapp.service.cells.config import CellConfig
from xapp.service.cells.controls import UNCAPPED, Changes
from xapp.service.kpm import KpmRequest, Previous

REPEAT_S = 5.0
"""For this long, a report with the values of the one before is taken for the same measurement."""
JUMP = 1.15
"""A maximum that changes by this factor from one report to the next has jumped."""
CHANNEL_JUMP = 1.3
"""The same for a channel, which fading alone often moves by a fifth."""


class Reports:
    """Makes one cell's reports. `assigned` gives a UE's slice by its name, and comes before the file's lists."""

    def __init__(self, config: CellConfig, assigned: Mapping[str, str]) -> None:
        self.unsliced: list[str] = []
        """The UEs of the last report that are in no slice."""
        self._seq = 0
        self._values: object = None
        self._changed_s = -inf
        self._slices: list[RanSlice] = []
        self.configure(config, assigned)

    def configure(self, config: CellConfig, assigned: Mapping[str, str]) -> None:
        self._config = config
        self._keys = [slice_.key for slice_ in config.slices]
        places = {slice_.label: index for index, slice_ in enumerate(config.slices)}
        self._places = {str(ue): index for index, slice_ in enumerate(config.slices) for ue in slice_.ues}
        self._places |= {ue: places[name] for ue, name in assigned.items() if name in places}
        self._other = next((index for index, slice_ in enumerate(config.slices) if slice_.other_ues), None)
        self._slices = [slice_.as_reported() for slice_ in config.slices]
        self._maximums = [100] * len(config.slices)
        """Those last decided. By E2SM-RC, they are in force as the caps that they came to."""
        self._ues: list[str] | None = None
        self._values = None
        self._last: KpmRequest | None = None

    def repeats(self, indication: Indication, now_s: float) -> bool:
        """Whether an indication only repeats the last. srsRAN renews its values once in `du_report_period`, however
        often it reports, and its PRB counts at another moment than the rest. An idle cell rightly reports the same."""
        throughput, delay = NAMES[0].throughput, NAMES[0].delay
        values = [
            (ue, data.get(throughput), data.get(delay))
            for ue, block in (indication.ue_meas_data or {}).items()
            if block and (data := block.meas_data)
        ]
        if values == self._values and now_s < self._changed_s + REPEAT_S:
            return any(any(kbps or ()) for _, kbps, _ in values)
        self._values, self._changed_s = values, now_s
        return False

    def straddles(self, report: KpmRequest) -> bool:
        """Whether a new report has its PRB counts from one side of a control and its throughputs from the other.

        A channel then seems to jump when a maximum does, and decisions that believe it swing back and forth.
        """
        last, self._last = self._last, report
        if last is None or not any(map(_jumped, _maximums(last), _maximums(report), strict=True)):
            return False
        return _channel_jumped(last, report)

    def report(
        self, indication: Indication, prbs: int, in_force: Changes, by_ue: bool, previous: Previous | None
    ) -> KpmRequest:
        """Return the report of an indication that was measured under `in_force`, and elsewhere the static ratios."""
        config, slices = self._config, self._slices
        if (ues := list(indication.ue_meas_data or ())) != self._ues:
            self._place(ues)
        for index, (slice_, key) in enumerate(zip(slices, self._keys, strict=True)):
            low, high = in_force.get(key) or config.slices[index].static
            if by_ue and any(in_force.get(str(ue), UNCAPPED) != UNCAPPED for ue in slice_.ues):
                high = self._maximums[index]
            if low != slice_.min_prb_ratio or high != slice_.max_prb_ratio:
                slices[index] = replace(slice_, min_prb_ratio=low, max_prb_ratio=high)
        caps = tuple(UeQuota(ue, in_force[ue][1] if ue in in_force else 100) for ue in ues) if by_ue else ()
        return KpmRequest(
            policy=config.policy,
            node=config.name,
            seq=self._seq + 1,
            previous=previous,
            prbs=prbs,
            gnb=config.gnb,
            indication=indication,
            slices=slices.copy(),
            steer="ue" if by_ue else "slice",
            ue_quotas=caps,
            floor_prb_ratio=config.floor_prb_ratio,
            max_step=config.max_step,
        )

    def wanted(self, report: KpmRequest, ratios: list[list[float]], caps: list[float]) -> Changes:
        """Return what a report's decision asks of the node. `caps` may be padded."""
        if report.steer == "ue":
            return {ue: (0, int(cap)) for ue, cap in zip(report.listed_ues, caps, strict=False)}
        return {key: (int(low), int(high)) for key, (low, high) in zip(self._keys, ratios, strict=True)}

    def decided(self, decision: RanDecision) -> None:
        """Carry what a decision says of each slice into the next report."""
        self._seq += 1
        self._maximums = [quota.max_prb_ratio for quota in decision.quotas]
        self._slices = [
            replace(slice_, dl_bps_per_prb=quota.dl_bps_per_prb, ul_bps_per_prb=quota.ul_bps_per_prb, past=quota.past)
            for slice_, quota in zip(self._slices, decision.quotas, strict=True)
        ]

    def _place(self, ues: list[str]) -> None:
        members: dict[int | None, list[str]] = {}
        for ue in ues:
            members.setdefault(self._places.get(ue, self._other), []).append(ue)
        for index, slice_ in enumerate(self._slices):
            self._slices[index] = replace(slice_, ues=tuple(members.get(index, ())))
        self._ues, self.unsliced = ues, members.get(None, [])


def _jumped(before: float, now: float, factor: float = JUMP) -> bool:
    return before > factor * now > 0 or now > factor * before > 0


def _maximums(report: KpmRequest) -> list[int]:
    return [slice_.max_prb_ratio or 0 for slice_ in report.slices]


def _channel_jumped(before: KpmRequest, now: KpmRequest) -> bool:
    """Whether a slice used far more or fewer PRBs than its throughputs would have taken on its UEs' channels before.

    Each UE is held against itself, since a slice's mean channel also moves when one wakes or gets a larger share.
    """
    earlier, later = _busy_ues(before), _busy_ues(now)
    for slice_ in now.slices:
        expected = used = 0.0
        for ue in map(str, slice_.ues):
            if ue in earlier and ue in later:
                expected += later[ue][0] * earlier[ue][1] / earlier[ue][0]
                used += later[ue][1]
        if _jumped(expected, used, CHANNEL_JUMP):
            return True
    return False


def _busy_ues(report: KpmRequest) -> dict[str, tuple[float, float]]:
    """The downlink throughput and PRBs of each UE with so many PRBs that their rounding down matters little."""
    samples = zip(report.listed_ues, read_measurements(report).samples[0], strict=False)
    return {ue: (bps, prbs + 0.5) for ue, (bps, prbs, _, _, _) in samples if bps > 0 and prbs >= 4}
