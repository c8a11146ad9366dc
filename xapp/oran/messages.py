"""The body and the answer of `POST /kpm`."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from xapp.parsing import quoted
from xapp.problems.base import WireModel
from xapp.problems.cell.scenario import MAX_PRBS, MAX_SLICES, UeRate
from xapp.problems.targets import slice_key
from xapp.wire import Name, Seq, Source

DEFAULT_POLICY = "quota"
FLOOR_PRB_RATIO = 10
MAX_STEP = 30
"""Three steps lead from the floor to the whole cell."""
MAX_UES = 1024

Ratio = Annotated[int, Meta(ge=0, le=100)]
UeId = int | Annotated[str, Meta(max_length=64)]


class KpmSlice(WireModel):
    """What one of the slice's UEs needs, and the ratios in force. With `ul_bps`, the uplink gets quotas too."""

    sst: Annotated[int, Meta(ge=0, le=255)]
    dl_bps: UeRate
    sd: Annotated[str, Meta(pattern="^[0-9a-fA-F]{6}$", max_length=6)] | None = None
    ues: Annotated[tuple[UeId, ...], Meta(max_length=MAX_UES)] = ()
    dedicated_prb_ratio: Ratio | None = None
    min_prb_ratio: Ratio | None = None
    max_prb_ratio: Ratio | None = None
    ul_bps: UeRate | None = None
    ul_min_prb_ratio: Ratio | None = None
    ul_max_prb_ratio: Ratio | None = None

    @property
    def name(self) -> str:
        sst, sd = slice_key(self.sst, self.sd)
        return f"{sst}-{sd}" if sd else str(sst)


class UeQuota(WireModel):
    ue: UeId
    max_prb_ratio: Ratio


class Previous(WireModel):
    """Who decided the ratios in force, as that answer gave it."""

    version: Name
    source: Source = "policy"


class KpmRequest(WireModel, kw_only=True):
    """An indication as the RIC hands it over, and the slices of its cell. `previous` is null where the ratios in force
    are not the xApp's."""

    policy: Name = DEFAULT_POLICY
    node: Name | None = None
    seq: Seq | None = None
    prbs: Annotated[int, Meta(ge=1, le=MAX_PRBS)]
    indication: Any
    slices: Annotated[list[KpmSlice], Meta(min_length=1, max_length=MAX_SLICES)]
    steer: Literal["slice", "ue"] = "slice"
    ue_quotas: Annotated[tuple[UeQuota, ...], Meta(max_length=MAX_UES)] = ()
    previous: Previous | UnsetType | None = UNSET
    floor_prb_ratio: Ratio = FLOOR_PRB_RATIO
    max_step: Annotated[int, Meta(ge=1, le=100)] = MAX_STEP

    def __post_init__(self) -> None:
        slices = self.slices
        if len(slices) > self.prbs:
            raise ValueError(f"slices has {len(slices)} items, but prbs is {self.prbs}: each needs at least one PRB")
        if (twice := _repeated([part.name for part in slices])) is not None:
            raise ValueError(f"slices has S-NSSAI {twice} twice")
        ues = [str(ue) for part in slices for ue in part.ues]
        if len(ues) > MAX_UES:
            raise ValueError(f"slices list {len(ues)} UEs, but the limit is {MAX_UES}")
        if (twice := _repeated(ues)) is not None:
            raise ValueError(
                f"slices list UE {quoted(twice)} twice. KPM measures a UE as a whole, so give it one slice"
            )


def _repeated(names: list[str]) -> str | None:
    return None if len(set(names)) == len(names) else next(name for name in names if names.count(name) > 1)


class Quota(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    sst: int
    sd: str | None = None
    ues: tuple[UeId, ...]
    dedicated_prb_ratio: int
    min_prb_ratio: int
    max_prb_ratio: int


class LeftOut(msgspec.Struct, gc=False):
    """How many of one kind were left out, and the first few by name."""

    count: int
    names: list[str]


class Achieved(msgspec.Struct, gc=False):
    """What the ratios in force achieved, over the UEs that were measured. `score` is q."""

    score: float
    satisfaction: dict[str, float]


class KpmAnswer(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    node: str | None = None
    seq: int | None = None
    policy: str
    version: str
    source: Source
    reason: str | None = None
    quotas: list[Quota]
    ul_quotas: list[Quota] | None = None
    ue_quotas: list[UeQuota] | None = None
    kpis: Achieved | None = None
    notes: list[str] = []
    left_out: dict[str, LeftOut] = {}
