"""E2SM-RC, the service model for RAN control: style 2, action 6, which srsRAN takes as a cap on one UE's PRBs."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from xapp.e2 import per
from xapp.e2.bits import Fault
from xapp.e2.identifiers import FUNCTION_NAME, NAME, UE_ID, plmn_digits, plmn_octets
from xapp.e2.identifiers import UeId as UeId
from xapp.e2.per import INTEGER, Choice, Integer, List, Optional, Sequence, sole, wrapped
from xapp.errors import BadInput, Malformed

OIDS = ("1.3.6.1.4.1.53148.1.1.2.3",)
STYLE, ACTION = 2, 6
_PARAMETERS = {
    1: "RRM Policy Ratio List",
    2: "RRM Policy Ratio Group",
    3: "RRM Policy",
    5: "RRM Policy Member List",
    6: "RRM Policy Member",
    7: "PLMN Identity",
    8: "S-NSSAI",
    9: "SST",
    10: "SD",
    11: "Min PRB Policy Ratio",
    12: "Max PRB Policy Ratio",
    13: "Dedicated PRB Policy Ratio",
}
_GROUPS, _GROUP, _POLICY, _MEMBERS, _MEMBER, _PLMN, _SNSSAI, _SST, _SD, _MIN, _MAX, _DEDICATED = _PARAMETERS


class Cap(Struct, frozen=True):
    """The arguments of `cap_control`."""

    ue: UeId
    max_ratio: int
    plmn: str
    sst: int
    sd: str | None


_ACTION_ID = Integer(1, 65_535, extensible=True)
_PARAMETER_ID = Integer(1, 2**32 - 1, extensible=True)
_VALUE = Choice(
    boolean=per.BOOLEAN,
    integer=INTEGER,
    real=per.REAL,
    bits=per.BitString(0, per.UNBOUNDED),
    octets=per.OCTETS,
    text=per.TEXT,
)
_PARAMETER = Sequence(id=_PARAMETER_ID, value=per.recursive(lambda: _CONTENT))
_STRUCTURE = Sequence(parameters=Optional(List(_PARAMETER, 1, 65_535)))
_CONTENT: per.Type = Choice(
    key=Sequence(value=_VALUE),
    element=Sequence(value=Optional(_VALUE)),
    structure=wrapped(_STRUCTURE),
    list=wrapped(wrapped(List(_STRUCTURE, 1, 65_535))),
)
_HEADER = wrapped(
    sole(Sequence(ue=UE_ID, style=INTEGER, action=_ACTION_ID, decision=Optional(per.enumerated("accept", "reject"))))
)
_MESSAGE = wrapped(sole(wrapped(List(_PARAMETER, 0, 65_535))))

# Only a node writes a definition, so the parts that ours does not have are not spelt out.
_ABSENT = Optional(per.NULL)
_NAMED = Sequence(id=_PARAMETER_ID, name=NAME)
_CONTROL_STYLE = Sequence(
    style=INTEGER,
    name=NAME,
    actions=Optional(List(Sequence(id=_ACTION_ID, name=NAME, parameters=Optional(List(_NAMED, 1, 65_535))), 1, 65_535)),
    header_format=INTEGER,
    message_format=INTEGER,
    call_process_format=_ABSENT,
    outcome_format=INTEGER,
    outcomes=_ABSENT,
)
_FUNCTION = Sequence(
    name=FUNCTION_NAME,
    triggers=_ABSENT,
    reports=_ABSENT,
    inserts=_ABSENT,
    controls=Optional(wrapped(List(_CONTROL_STYLE, 1, 63))),
    policies=_ABSENT,
)


def cap_control(ue: UeId, max_ratio: int, plmn: str, sst: int, sd: str | None) -> tuple[bytes, bytes]:
    """The header and the message of a control that gives a UE at most `max_ratio` percent of the PRBs of a slot."""
    return _header(ue), _message(max_ratio, plmn, sst, sd)


@lru_cache(maxsize=16_384)
def _header(ue: UeId) -> bytes:
    return _HEADER.encode({"ue": ue, "style": STYLE, "action": ACTION}, "the RC control")


@lru_cache(maxsize=4096)
def _message(max_ratio: int, plmn: str, sst: int, sd: str | None) -> bytes:
    def parameters(values: dict[int, Any]) -> dict[str, Any]:
        return {"parameters": [{"id": id, "value": content(v)} for id, v in values.items() if v is not None]}

    def content(value: Any) -> tuple[str, Any]:
        if isinstance(value, dict):
            return "structure", parameters(value)
        if isinstance(value, list):
            return "list", [parameters(item) for item in value]
        return "element", {"value": ("octets" if isinstance(value, bytes) else "integer", value)}

    try:
        member = {_PLMN: plmn_octets(plmn), _SNSSAI: {_SST: sst.to_bytes(), _SD: bytes.fromhex(sd) if sd else None}}
    except Fault as fault:
        raise BadInput(f"the RC control cannot be encoded: {fault}") from None
    group = {_POLICY: {_MEMBERS: [{_MEMBER: member}]}, _MIN: 0, _MAX: max_ratio, _DEDICATED: 0}
    return _MESSAGE.encode(parameters({_GROUPS: [{_GROUP: group}]})["parameters"], "the RC control")


def read_cap_control(header: bytes, message: bytes) -> Cap:
    """The inverse of `cap_control`, for a node."""
    fields = _HEADER.decode(header, "the header of an RC control")
    if (fields["style"], fields["action"]) != (STYLE, ACTION) or fields["ue"] is None:
        raise Malformed(f"an RC control is not of style {STYLE} and action {ACTION}, for a kind of UE id that we know")
    values: dict[int, Any] = {}
    parameters = _MESSAGE.decode(message, "an RC control")
    for parameter in parameters:  # It grows as structures are opened.
        kind, content = parameter["value"]
        if kind in ("structure", "list"):
            parameters += [p for part in (content if kind == "list" else [content]) for p in part.get("parameters", ())]
        elif content and "value" in content:
            values[parameter["id"]] = content["value"][1]
    match [values.get(id) for id in (_MAX, _PLMN, _SST, _SD)]:
        case [int(ratio), bytes(plmn), bytes(sst), (bytes() | None) as sd] if (len(plmn), len(sst)) == (3, 1):
            return Cap(fields["ue"], ratio, plmn_digits(plmn), sst[0], sd.hex() if sd else None)
    raise Malformed("an RC control lacks its maximum ratio, its PLMN or its SST")


def encode_function() -> bytes:
    """The definition of a function that has this one control."""
    parameters = [{"id": id, "name": name} for id, name in _PARAMETERS.items()]
    style = {
        "style": STYLE,
        "name": "Radio Resource Allocation Control",
        "actions": [{"id": ACTION, "name": "Slice-level PRB quota", "parameters": parameters}],
        **dict.fromkeys(("header_format", "message_format", "outcome_format"), 1),
    }
    name = {"short_name": "ORAN-E2SM-RC", "oid": OIDS[0], "description": "RAN Control"}
    return _FUNCTION.encode({"name": name, "controls": [style]}, "the RC function")
