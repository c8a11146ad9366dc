"""The policy type ORAN_SliceSLATarget in three versions, its status, and their schemas (O-RAN A1TD, clause 7.2.7)."""

import math
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from xapp.problems.base import Json, WireModel
from xapp.problems.targets import Rates, SliceKey, SliceTarget, slice_key

FIRST_TYPE_ID = "ORAN_SliceSLATarget_1.0.0"
MAX_KBPS = 10**12
_SHORTEST_DELAY_MS, _LONGEST_DELAY_MS = 1e-3, 6e5

Amount = Annotated[int, Meta(ge=0, le=MAX_KBPS)] | Annotated[float, Meta(ge=0, le=MAX_KBPS)] | UnsetType
Fraction = Annotated[int, Meta(ge=0, le=1)] | Annotated[float, Meta(ge=0, le=1)] | UnsetType
Priority = Annotated[int, Meta(ge=1, le=MAX_KBPS)] | Annotated[float, Meta(ge=1, le=MAX_KBPS)] | UnsetType
# Python's $ also matches before a final newline. Lengths rule that out, as a lookahead would fail in Go's validators.
Hex6 = Annotated[str, Meta(pattern="^[0-9A-Fa-f]{6}$", max_length=6)]


class Part(WireModel, rename="camel"):
    pass


class PlmnId(Part):
    mcc: Annotated[str, Meta(pattern="^[0-9]{3}$", max_length=3)]
    mnc: Annotated[str, Meta(pattern="^[0-9]{2,3}$", extra_json_schema={"not": {"pattern": r"\n"}})]

    def __post_init__(self) -> None:
        if "\n" in self.mnc:
            raise ValueError("expected plmnId.mnc to be two or three digits, with no newline")


class SliceId(Part, kw_only=True):
    sst: Annotated[int, Meta(ge=0, le=255)]
    sd: Hex6 | UnsetType = UNSET
    plmn_id: PlmnId


class Scope(Part):
    slice_id: SliceId


class Objectives(Part):
    """Throughputs are in kbit/s."""

    max_number_of_ues: Amount = UNSET
    max_number_of_pdu_sessions: Amount = UNSET
    gua_dl_thpt_per_slice: Amount = UNSET
    max_dl_thpt_per_slice: Amount = UNSET
    max_dl_thpt_per_ue: Amount = UNSET
    gua_ul_thpt_per_slice: Amount = UNSET
    max_ul_thpt_per_slice: Amount = UNSET
    max_ul_thpt_per_ue: Amount = UNSET

    def __post_init__(self) -> None:
        if not _given(self):
            raise ValueError("expected at least one objective, such as guaDlThptPerSlice")


class Reliability(Part):
    """The probability with which a packet of some size, in bytes, arrives within a latency, in ms."""

    packet_size: Amount
    user_plane_latency: Amount
    success_probability: Fraction = UNSET
    success_probility: Fraction = UNSET
    """The specification also spells it so."""

    def __post_init__(self) -> None:
        if _given(self) != 3:
            raise ValueError("expected packetSize, userPlaneLatency and one successProbability")


class ObjectivesV2(Objectives):
    """Throughputs are in kbit/s, and delays and jitters in ms. The lower its number, the higher a priority."""

    max_dl_packet_delay_per_ue: Amount = UNSET
    max_ul_packet_delay_per_ue: Amount = UNSET
    max_dl_pdcp_sdu_packet_loss_rate_per_ue: Fraction = UNSET
    max_ul_rlc_sdu_packet_loss_rate_per_ue: Fraction = UNSET
    min_dl_reliability_per_ue: Reliability | UnsetType = UNSET
    min_ul_reliability_per_ue: Reliability | UnsetType = UNSET
    max_dl_jitter_per_ue: Amount = UNSET
    max_ul_jitter_per_ue: Amount = UNSET
    dl_slice_priority: Priority = UNSET
    ul_slice_priority: Priority = UNSET


class ObjectivesV3(ObjectivesV2):
    """Throughputs are in kbit/s, delays and jitters in ms, and sizes in bytes."""

    max_dl_pkt_size: Amount = UNSET
    max_ul_pkt_size: Amount = UNSET


class CId(Part):
    nc_i: Annotated[int, Meta(ge=0, lt=2**36)] | UnsetType = UNSET
    ec_i: Annotated[int, Meta(ge=0, lt=2**28)] | UnsetType = UNSET

    def __post_init__(self) -> None:
        if _given(self) != 1:
            raise ValueError("expected either ncI or ecI")


class CellId(Part):
    plmn_id: PlmnId
    c_id: CId


class TaI(Part):
    plmn_id: PlmnId
    tac: Hex6


class Resources(Part):
    cell_id_list: list[CellId] | UnsetType = UNSET
    ta_i_list: list[TaI] | UnsetType = UNSET

    def __post_init__(self) -> None:
        if _given(self) != 1:
            raise ValueError("expected either cellIdList or taIList")


class SliceSlaPolicyV1(Part):
    scope: Scope
    slice_sla_objectives: Objectives
    slice_sla_resources: Resources | UnsetType = UNSET


class SliceSlaPolicyV2(SliceSlaPolicyV1):
    slice_sla_objectives: ObjectivesV2


class SliceSlaPolicy(SliceSlaPolicyV2):
    """A policy of version 3.0.0. One of an earlier version is also one of these."""

    slice_sla_objectives: ObjectivesV3

    @property
    def slice(self) -> SliceKey:
        return slice_key(self.scope.slice_id.sst, self.scope.slice_id.sd or None)

    def has_scope_of(self, other: SliceSlaPolicy) -> bool:
        return self.slice == other.slice and self.scope.slice_id.plmn_id == other.scope.slice_id.plmn_id

    def target(self, policy_id: str) -> SliceTarget:
        asked = self.slice_sla_objectives
        dl = _rates(asked.gua_dl_thpt_per_slice, asked.max_dl_thpt_per_slice, asked.max_dl_thpt_per_ue)
        ul = _rates(asked.gua_ul_thpt_per_slice, asked.max_ul_thpt_per_slice, asked.max_ul_thpt_per_ue)
        return SliceTarget(
            policy_id,
            dl,
            ul,
            dl_delay_ms=_delay_ms(asked.max_dl_packet_delay_per_ue, asked.min_dl_reliability_per_ue),
            ul_delay_ms=_delay_ms(asked.max_ul_packet_delay_per_ue, asked.min_ul_reliability_per_ue),
            dl_priority=asked.dl_slice_priority or None,
            ul_priority=asked.ul_slice_priority or None,
        )


POLICY_TYPES: dict[str, type[SliceSlaPolicyV1]] = {
    FIRST_TYPE_ID: SliceSlaPolicyV1,
    "ORAN_SliceSLATarget_2.0.0": SliceSlaPolicyV2,
    "ORAN_SliceSLATarget_3.0.0": SliceSlaPolicy,
}


class Status(Part):
    enforce_status: Literal["ENFORCED", "NOT_ENFORCED"]
    enforce_reason: Literal["SCOPE_NOT_APPLICABLE", "STATEMENT_NOT_APPLICABLE", "OTHER_REASON"] | UnsetType = UNSET


def schema_of(kind: type) -> Json:
    """Draft 7, as A1 has it, with the rules of `__post_init__` written in."""
    _, parts = msgspec.json.schema_components([kind], ref_template="#/definitions/{name}")
    for name, part in parts.items():
        if name.startswith("Objectives"):
            part["minProperties"] = 1
        elif count := {"CId": 1, "Resources": 1, "Reliability": 3}.get(name):
            part["minProperties"] = part["maxProperties"] = count
    root = parts.pop(kind.__name__)
    return {"$schema": "http://json-schema.org/draft-07/schema#", **root, "definitions": parts}


def _given(part: Part) -> int:
    return sum(value is not UNSET for value in msgspec.structs.astuple(part))


def _delay_ms(delay_ms: float | UnsetType, reliability: Reliability | UnsetType) -> float | None:
    """Return the stricter of a delay and a reliability's latency, if either is given."""
    given = [
        ms for ms in (delay_ms, UNSET if reliability is UNSET else reliability.user_plane_latency) if ms is not UNSET
    ]
    return min(max(min(given), _SHORTEST_DELAY_MS), _LONGEST_DELAY_MS) if given else None


def _rates(*kbps: float | UnsetType) -> Rates:
    defaults = (0.0, math.inf, math.inf)
    return Rates(*(default if given is UNSET else 1e3 * given for given, default in zip(kbps, defaults, strict=True)))
