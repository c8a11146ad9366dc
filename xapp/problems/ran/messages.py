"""A `ran` report and decision, as on the wire."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, field

from xapp.parsing import quoted
from xapp.problems.base import WireModel
from xapp.problems.ran.indication import Gnb, Indication, LeftOut
from xapp.problems.ran.scenario import MAX_SLICES, MAX_UES, Prbs, Ratio, Scenario, Sla

UeId = int | Annotated[str, Meta(max_length=64)]
Channel = Annotated[float, Meta(ge=1, le=1e9)]

MAX_PAST = 31
Past = Annotated[dict[str, Annotated[tuple[float, ...], Meta(max_length=MAX_PAST)]], Meta(max_length=64)]
"""One slice's earlier values of the features that a policy reads, the newest first."""


class RanSlice(Sla, frozen=True, kw_only=True):
    """A slice's SLA, its UEs, and what the last decision said of it."""

    ues: Annotated[tuple[UeId, ...], Meta(max_length=MAX_UES)] = ()
    dedicated_prb_ratio: Ratio | None = None
    min_prb_ratio: Ratio | None = None
    max_prb_ratio: Ratio | None = None
    ul_min_prb_ratio: Ratio | None = None
    ul_max_prb_ratio: Ratio | None = None
    dl_bps_per_prb: Channel | None = None
    ul_bps_per_prb: Channel | None = None
    past: Past | None = None


class UeQuota(WireModel):
    """A cap on each of one UE's grants, in percent of the cell."""

    ue: UeId
    max_prb_ratio: Ratio


class RanReport(WireModel, kw_only=True, dict=True, gc=True):
    """A KPM indication as the RIC hands it over, and the slices of its cell."""

    scenario: ClassVar[Scenario] = Scenario()

    prbs: Prbs
    indication: Indication | None
    slices: Annotated[list[RanSlice], Meta(min_length=1, max_length=MAX_SLICES)]
    gnb: Gnb = "srsran"
    steer: Literal["slice", "ue"] = "slice"
    ue_quotas: Annotated[tuple[UeQuota, ...], Meta(max_length=MAX_UES)] = ()
    floor_prb_ratio: Ratio = 0
    max_step: Annotated[int, Meta(ge=1, le=100)] = 100

    def __post_init__(self) -> None:
        self.listed_ues: list[str] = []
        """The slices' UEs in order, spelt as KPM spells them."""
        self.labels: list[str] = []
        """Each slice's name, or else its S-NSSAI."""
        self.is_bounded = self.floor_prb_ratio > 0 or self.max_step < 100
        """Whether there is a floor, a ceiling or a step limit."""
        for slice_ in self.slices:
            self.listed_ues += map(str, slice_.ues)
            self.labels.append(slice_.name or slice_.snssai)
            if slice_.floor_prb_ratio or slice_.ceiling_prb_ratio:
                self.is_bounded = True
        self._check_slices()
        count = len(self.slices)
        self.bounds = self._read_bounds() if self.is_bounded else ([0] * count, [100] * count)
        """Each slice's floor, and each slice's ceiling."""
        self.caps_in_force = self._read_caps() if self.steer == "ue" else {}
        """The known caps, by the UE's place in `listed_ues`."""

    def _check_slices(self) -> None:
        slices, ues = self.slices, self.listed_ues
        if len(slices) > self.prbs:
            raise ValueError(f"slices has {len(slices)} items, but prbs is {self.prbs}: each needs at least one PRB")
        shares_sst = len({slice_.sst for slice_ in slices}) < len(slices)
        if shares_sst and (twice := _repeated([slice_.snssai for slice_ in slices])) is not None:
            raise ValueError(f"slices has S-NSSAI {twice} twice")
        if (twice := _repeated(self.labels)) is not None:
            raise ValueError(f"slices has the name {quoted(twice)} twice")
        if len(ues) > MAX_UES:
            raise ValueError(f"slices list {len(ues)} UEs, but the limit is {MAX_UES}")
        if (twice := _repeated(ues)) is not None:
            raise ValueError(
                f"slices list UE {quoted(twice)} twice. KPM measures a UE as a whole, so give it one slice"
            )

    def _read_bounds(self) -> tuple[list[int], list[int]]:
        """The report's own floor is lowered where the slices would not fit, and gives way to a slice's ceiling."""
        floors = [slice_.floor_prb_ratio or 0 for slice_ in self.slices]
        ceilings = [slice_.ceiling_prb_ratio or 100 for slice_ in self.slices]
        if sum(floors) > 100:
            raise ValueError(f"the slices' floor_prb_ratio add up to {sum(floors)}, but a cell has only 100")
        shared = min(self.floor_prb_ratio, (100 - sum(floors)) // len(floors))
        for index, (floor, ceiling) in enumerate(zip(floors, ceilings, strict=True)):
            if floor > ceiling:
                raise ValueError(f"slices[{index}] has floor_prb_ratio {floor} above its ceiling_prb_ratio {ceiling}")
            floors[index] = min(max(floor, shared), ceiling)
        return floors, ceilings

    def _read_caps(self) -> dict[int, int]:
        given = {str(quota.ue): quota.max_prb_ratio for quota in self.ue_quotas}
        return {index: given[ue] for index, ue in enumerate(self.listed_ues) if ue in given}


def _repeated(names: Sequence[str]) -> str | None:
    return None if len(set(names)) == len(names) else Counter(names).most_common(1)[0][0]


class Quota(WireModel, kw_only=True):
    """One slice's ratios, and the measured facts that they rest on."""

    sst: int
    sd: str | None = None
    name: str | None = None
    ues: tuple[UeId, ...]
    dedicated_prb_ratio: Ratio
    min_prb_ratio: Ratio
    max_prb_ratio: Ratio
    dl_bps_per_prb: float | None = None
    ul_bps_per_prb: float | None = None
    past: Past | None = None
    why: str = ""


class RanKpis(WireModel):
    """What the ratios in force achieved, as far as KPM shows it. The keys are slices' names."""

    score: float
    satisfaction: dict[str, float]
    misses: dict[str, float]


class RanDecision(WireModel, kw_only=True):
    """Each slice's quota, and what the report showed."""

    quotas: list[Quota]
    ul_quotas: list[Quota] | None = None
    ue_quotas: list[UeQuota] | None = None
    kpis: RanKpis | None = None
    ignored: list[str] = field(default_factory=list)
    """The names of the slices whose PRB use contradicts the ratios in force."""
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, LeftOut] = field(default_factory=dict)
