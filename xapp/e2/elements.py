"""The information elements (IEs) that E2AP's messages are made of."""

from struct import Struct as Layout
from typing import Any, NamedTuple

from msgspec import Struct

from xapp.e2 import per
from xapp.e2.bits import BitReader, BitWriter
from xapp.e2.identifiers import EN_GNB, ENB, GNB, NAME, NG_ENB, OID, PART_ID, PLMN
from xapp.e2.per import OCTETS, Choice, Integer, List, Optional, Sequence, enumerated, mapped, wrapped

REJECT, IGNORE = 0, 1
"""What a receiver that does not know an element or a procedure is to do: its criticality."""
_PLAIN_ID = Layout(">xHH")


class RequestId(NamedTuple):
    requestor: int
    instance: int


class _RequestIds(Sequence):
    """Every control has a new id, so no cache helps. With no extension, it is a zero byte and two numbers."""

    def unpack(self, data: bytes) -> Any:
        return RequestId(*_PLAIN_ID.unpack(data)) if len(data) == 5 and not data[0] else super().unpack(data)

    def pack(self, value: RequestId) -> bytes:
        return super().pack(value) if (value.requestor | value.instance) >> 16 else _PLAIN_ID.pack(*value)


class Cause(Struct, frozen=True):
    """Why something failed. `CAUSES` has the groups, and the reasons of each."""

    group: str = "misc"
    reason: str = "unspecified"

    def __str__(self) -> str:
        return f"{self.reason.replace('-', ' ')} ({self.group})"


class RicId(NamedTuple):
    plmn: str
    id: int


class RanFunction(Struct, frozen=True):
    """A service model that a node offers. The model's own codec reads `definition`."""

    id: int
    definition: bytes
    revision: int
    oid: str


class Revision(NamedTuple):
    """A RAN function that was accepted."""

    id: int
    revision: int


class Refusal(NamedTuple):
    """An action that was not admitted."""

    id: int
    cause: Cause


class Action(Struct, frozen=True):
    id: int
    definition: bytes = b""
    kind: str = "report"


class Component(Struct, frozen=True):
    """One of a node's other interfaces, such as Component("f1", ("f1", 0)), with the messages that set it up."""

    interface: str
    id: tuple[str, Any]
    configuration: tuple[bytes, bytes] = (b"", b"")


class ComponentOutcome(Struct, frozen=True):
    interface: str
    id: tuple[str, Any]
    outcome: tuple[str, Cause | None] = ("success", None)


class Removal(NamedTuple):
    """A subscription that a node can no longer serve."""

    request_id: RequestId
    function_id: int
    cause: Cause


CAUSES = {
    "ric-request": "ran-function-id-invalid action-not-supported excessive-actions duplicate-action "
    "duplicate-event-trigger function-resource-limit request-id-unknown inconsistent-action-subsequent-action-sequence "
    "control-message-invalid ric-call-process-id-invalid control-timer-expired control-failed-to-execute "
    "system-not-ready unspecified",
    "ric-service": "ran-function-not-supported excessive-functions ric-resource-limit",
    "e2-node": "e2node-component-unknown",
    "transport": "unspecified transport-resource-unavailable",
    "protocol": "transfer-syntax-error abstract-syntax-error-reject abstract-syntax-error-ignore-and-notify "
    "message-not-compatible-with-receiver-state semantic-error abstract-syntax-error-falsely-constructed-message "
    "unspecified",
    "misc": "control-processing-overload hardware-failure om-intervention unspecified",
}
_CAUSES_SINCE_V3 = {
    "ric-request": "ric-subscription-end-time-expired ric-subscription-end-time-invalid duplicate-ric-request-id "
    "event-trigger-not-supported requested-information-unavailable invalid-information-request"
}


def _list_of(element_id: int, criticality: int, item: per.Type, high: int, low: int = 1) -> per.Type:
    """A list in which each item is an element of its own. Those with another id are skipped."""

    def read(reader: BitReader) -> Any:
        found, _, data = reader.number(0, 65_535), reader.bits(2), reader.octets()
        return item.read_inside(reader, data) if found == element_id else None

    def write(writer: BitWriter, value: Any) -> None:
        writer.number(element_id, 0, 65_535)
        writer.bits(criticality, 2)
        writer.octets(item.pack(value))

    return mapped(List(per.Plain(read, write), low, high), lambda items: [i for i in items if i is not None], list)


def _pair(**fields: per.Type | Optional) -> per.Type:
    """A SEQUENCE as a plain tuple."""
    return mapped(
        Sequence(**fields), lambda read: tuple(map(read.get, fields)), lambda pair: dict(zip(fields, pair, strict=True))
    )


BYTE = Integer(0, 255)
SHORT = Integer(0, 65_535)
FUNCTION_ID = _REVISION = Integer(0, 4095)
TRANSACTION_ID = Integer(0, 255, extensible=True)
REQUEST_ID = _RequestIds(RequestId, requestor=SHORT, instance=SHORT)
RIC_ID = Sequence(RicId, plmn=PLMN, id=per.fixed_bits(20))
CAUSE = mapped(
    Choice(
        **{
            group: enumerated(*reasons.split(), extensions=tuple(_CAUSES_SINCE_V3.get(group, "").split()))
            for group, reasons in CAUSES.items()
        }
    ),
    lambda choice: Cause(choice[0], choice[1] or per.UNKNOWN),
    lambda cause: (cause.group, cause.reason),
)

FUNCTIONS = _list_of(
    8, IGNORE, Sequence(RanFunction, id=FUNCTION_ID, definition=OCTETS, revision=_REVISION, oid=OID), 256
)
REVISIONS = _list_of(6, IGNORE, Sequence(Revision, id=FUNCTION_ID, revision=_REVISION), 256)
FUNCTION_IDS = mapped(REVISIONS, lambda items: [item.id for item in items], lambda ids: [Revision(i, 0) for i in ids])

_ACTION = mapped(
    Sequence(
        id=BYTE,
        kind=enumerated("report", "insert", "policy"),
        definition=Optional(OCTETS),
        subsequent=Optional(Sequence(kind=enumerated("continue", "wait"), wait=enumerated(*map(str, range(17))))),
    ),
    lambda fields: Action(fields["id"], fields.get("definition", b""), fields["kind"]),
    lambda action: {"id": action.id, "kind": action.kind, "definition": action.definition or None},
)
SUBSCRIPTION = Sequence(event_trigger=OCTETS, actions=_list_of(19, IGNORE, _ACTION, 16))
ADMITTED = _list_of(14, IGNORE, wrapped(BYTE), 16)
NOT_ADMITTED = _list_of(16, IGNORE, Sequence(Refusal, id=BYTE, cause=CAUSE), 16, low=0)
REMOVALS = _list_of(61, IGNORE, Sequence(Removal, request_id=REQUEST_ID, function_id=FUNCTION_ID, cause=CAUSE), 1024)

_INTERFACES = {
    "ng": wrapped(NAME),
    "xn": wrapped(Choice(gnb=GNB, ng_enb=NG_ENB)),
    "e1": wrapped(PART_ID),
    "f1": wrapped(PART_ID),
    "w1": wrapped(PART_ID),
    "s1": wrapped(NAME),
    "x2": _pair(enb=Optional(ENB), en_gnb=Optional(EN_GNB)),
}
_INTERFACE, _COMPONENT_ID = enumerated(*_INTERFACES), Choice(**_INTERFACES)
_COMPONENT = Sequence(
    Component, interface=_INTERFACE, id=_COMPONENT_ID, configuration=_pair(request=OCTETS, response=OCTETS)
)
OUTCOME = Sequence(
    ComponentOutcome,
    interface=_INTERFACE,
    id=_COMPONENT_ID,
    outcome=_pair(outcome=enumerated("success", "failure"), cause=Optional(CAUSE)),
)
COMPONENTS_ADDED = _list_of(51, REJECT, _COMPONENT, 1024)
COMPONENTS_UPDATED = _list_of(34, REJECT, _COMPONENT, 1024)
COMPONENTS_REMOVED = _list_of(55, REJECT, Sequence(Component, interface=_INTERFACE, id=_COMPONENT_ID), 1024)
ADDED_OUTCOMES = _list_of(53, REJECT, OUTCOME, 1024)
UPDATED_OUTCOMES = _list_of(36, REJECT, OUTCOME, 1024)
REMOVED_OUTCOMES = _list_of(57, REJECT, OUTCOME, 1024)
