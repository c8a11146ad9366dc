"""A KPM indication of any report style, as on the wire, and the names of the measurements that we read."""

from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from xapp.problems.ran.scenario import MAX_UES

Gnb = Literal["srsran", "oai"]

LEFT_OUT_KINDS = ("null_items", "absurd_values", "unknown_measurements", "ues_in_no_slice", "ues_not_reported")
"""The categories of KPM input that cannot be used."""


class Names(NamedTuple):
    """One direction's measurements. The first five make a `Sample`, and the others stand in for its PRBs and delay."""

    throughput: str
    used: str
    delay: str
    volume: str
    drop_rate: str
    percent: str
    available: str
    air_delay: str


NAMES = (
    Names(
        "DRB.UEThpDl",
        "RRU.PrbUsedDl",
        "DRB.RlcSduDelayDl",
        "DRB.RlcSduTransmittedVolumeDL",
        "DRB.RlcPacketDropRateDl",
        "RRU.PrbTotDl",
        "RRU.PrbAvailDl",
        "DRB.AirIfDelayDl",
    ),
    Names(
        "DRB.UEThpUl",
        "RRU.PrbUsedUl",
        "DRB.RlcDelayUl",
        "DRB.RlcSduTransmittedVolumeUL",
        "",  # The gNB does not see what a UE drops.
        "RRU.PrbTotUl",
        "RRU.PrbAvailUl",
        "DRB.AirIfDelayUl",
    ),
)


class Block(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """Measurements by name, each a list with an item for each granularity period, which is in ms."""

    meas_data: dict[str, Any] | None = None
    granul_period: Any = None


class Indication(Block, rename="camel", omit_defaults=True, gc=False):
    """The whole cell's measurements, or each UE's."""

    ue_meas_data: Annotated[dict[str, Block | None], msgspec.Meta(max_length=MAX_UES)] | None = None


class LeftOut(msgspec.Struct, gc=False):
    """How many of one kind were left out, and the first few by name."""

    count: int
    names: list[str]
