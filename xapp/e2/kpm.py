"""E2SM-KPM, the service model for measurements, from version 2.03 on: what a node offers, and how to subscribe."""

from collections.abc import Sequence as Items
from typing import Any

from msgspec import Struct

from xapp.e2 import per
from xapp.e2.identifiers import CELL_ID, FUNCTION_NAME, NAME, UE_ID
from xapp.e2.identifiers import UeId as UeId
from xapp.e2.kpm_indications import read_indication as read_indication
from xapp.e2.kpm_indications import write_indication as write_indication
from xapp.e2.kpm_types import (
    CONDITIONS,
    EVERY_UE,
    MEASUREMENT_ID,
    MEASUREMENT_TYPE,
    MEASUREMENTS,
    NO_LABEL,
    PERIOD,
    TEST,
    unlabelled,
)
from xapp.e2.per import INTEGER, Choice, List, Optional, Sequence, sole, wrapped
from xapp.errors import BadInput, Malformed

OIDS = ("1.3.6.1.4.1.53148.1.2.2.2", "1.3.6.1.4.1.53148.1.3.2.2")
STYLES = {
    1: "E2 Node Measurement",
    2: "E2 Node Measurement for a single UE",
    3: "Condition-based, UE-level E2 Node Measurement",
    4: "Common Condition-based, UE-level Measurement",
    5: "E2 Node Measurement for multiple UEs",
}
MESSAGE_FORMATS = {1: 1, 2: 1, 3: 2, 4: 3, 5: 3}
_NTP_EPOCH_S = 2_208_988_800


class Function(Struct):
    """What a node can report: the names of its measurements, by report style."""

    measurements: dict[int, list[str]]


class ActionDefinition(Struct):
    """What a subscription asks for. `labelled` says that it asks for a part of a measurement, such as one slice's."""

    style: int
    measurements: list[str]
    period_ms: int
    snssai: tuple[int, str | None] | None = None
    ues: list[UeId] = []
    labelled: bool = False


_FUNCTION = Sequence(
    name=FUNCTION_NAME,
    triggers=Optional(List(Sequence(style=INTEGER, name=NAME, format=INTEGER), 1, 63)),
    reports=Optional(
        List(
            Sequence(
                style=INTEGER,
                name=NAME,
                action_format=INTEGER,
                measurements=List(Sequence(name=NAME, id=Optional(MEASUREMENT_ID)), 1, 65_535),
                header_format=INTEGER,
                message_format=INTEGER,
            ),
            1,
            63,
        )
    ),
)
_TRIGGER = wrapped(sole(wrapped(PERIOD)))
_WANTED = Sequence(measurements=MEASUREMENTS, period_ms=PERIOD, cell=Optional(CELL_ID))
_ACTION = Sequence(
    style=INTEGER,
    definition=Choice(
        {
            "format_4": Sequence(tests=List(wrapped(TEST), 1, 32_768), wanted=_WANTED),
            "format_5": Sequence(ues=List(wrapped(UE_ID), 2, 65_535), wanted=_WANTED),
        },
        format_1=_WANTED,
        format_2=Sequence(ue=UE_ID, wanted=_WANTED),
        format_3=Sequence(
            measurements=List(Sequence(type=MEASUREMENT_TYPE, conditions=CONDITIONS), 1, 65_535),
            period_ms=PERIOD,
            cell=Optional(CELL_ID),
        ),
    ),
)
_NO_TEXT = Optional(per.NULL)
_HEADER = wrapped(
    sole(Sequence(start=per.fixed_bits(64), **dict.fromkeys(("file", "name", "type", "vendor"), _NO_TEXT)))
)


def decode_function(definition: bytes) -> Function:
    reports = _FUNCTION.decode(definition, "the definition of the KPM function").get("reports", ())
    return Function({report["style"]: [item["name"] for item in report["measurements"]] for report in reports})


def encode_function(function: Function) -> bytes:
    reports = [
        {
            "style": style,
            "name": STYLES[style],
            "action_format": style,
            "measurements": [{"name": name} for name in names],
            "header_format": 1,
            "message_format": MESSAGE_FORMATS[style],
        }
        for style, names in function.measurements.items()
    ]
    name = {"short_name": "ORAN-E2SM-KPM", "oid": OIDS[0], "description": "KPM Monitor"}
    triggers = [{"style": 1, "name": "Periodic Report", "format": 1}]
    return _FUNCTION.encode({"name": name, "triggers": triggers, "reports": reports}, "the KPM function")


def event_trigger(period_ms: int) -> bytes:
    return _TRIGGER.encode(period_ms, "the report period")


def read_event_trigger(trigger: bytes) -> int:
    """The report period in ms."""
    return int(_TRIGGER.decode(trigger, "a KPM event trigger"))


def action_definition(
    style: int,
    measurements: Items[str],
    period_ms: int,
    snssai: tuple[int, str | None] | None = None,
    ues: Items[UeId] = (),
) -> bytes:
    """Ask for `measurements`, each over `period_ms`.

    Style 1 measures the whole cell, style 2 the one UE of `ues`, and style 5 two or more. Styles 3 and 4 measure every
    UE, or those of the slice `snssai`, which is an SST and an SD such as (1, "000001") or (2, None).
    """
    test: dict[str, Any] = EVERY_UE
    if snssai is not None:
        octets = snssai[0].to_bytes() + bytes.fromhex(snssai[1] or "")
        test = {"type": ("snssai", "true"), "expression": "equal", "value": ("octets", octets)}
    wanted = {"measurements": unlabelled(list(measurements)), "period_ms": period_ms}
    definition: dict[str, Any]
    match style:
        case 1:
            definition = wanted
        case 2 if len(ues) == 1:
            definition = {"ue": ues[0], "wanted": wanted}
        case 3:
            conditions = [{"condition": ("test", test)}]
            definition = wanted | {
                "measurements": [{"type": ("name", m), "conditions": conditions} for m in measurements]
            }
        case 4:
            definition = {"tests": [test], "wanted": wanted}
        case 5 if len(ues) > 1:
            definition = {"ues": ues, "wanted": wanted}
        case _:
            raise BadInput(f"KPM has no report style {style} for {len(ues)} UEs")
    return _ACTION.encode({"style": style, "definition": (f"format_{style}", definition)}, "the KPM subscription")


def read_action_definition(definition: bytes) -> ActionDefinition:
    action = _ACTION.decode(definition, "a KPM action definition")
    form, fields = action["definition"]
    if form != f"format_{action['style']}":
        raise Malformed(f"a KPM action definition of style {action['style']} has the {form.replace('_', ' ')}")
    wanted = fields.get("wanted", fields)
    items = wanted["measurements"]
    conditions = [condition["condition"] for item in items for condition in item.get("conditions", ())]
    labels = [label for item in items for label in item.get("labels", ())]
    labels += [label for kind, label in conditions if kind == "label"]
    snssai = None
    for test in fields.get("tests") or [test for kind, test in conditions if kind == "test"]:
        kind, value = test.get("value", (None, None))
        if test["type"][0] == "snssai" and kind == "octets" and value:
            snssai = value[0], value[1:].hex() or None
    return ActionDefinition(
        action["style"],
        [str(item["type"][1]) for item in items],
        wanted["period_ms"],
        snssai,
        [ue for ue in fields.get("ues") or [fields.get("ue")] if ue],
        any(label != NO_LABEL for label in labels),
    )


def indication_header(start_s: float) -> bytes:
    """The header of an indication whose measurements began at this Unix time, as KPM 3 writes it."""
    return _HEADER.encode({"start": int((start_s + _NTP_EPOCH_S) * 2**32) % 2**64}, "the KPM header")
