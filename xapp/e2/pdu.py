"""The envelope of an E2AP message: its procedure, and a list of elements that each have an id and a length."""

from collections.abc import Callable
from functools import lru_cache
from struct import Struct as Layout
from typing import Any, NamedTuple

from msgspec import Struct, structs

from xapp.e2 import per
from xapp.e2.bits import Fault, split_octets, with_length
from xapp.e2.elements import REJECT
from xapp.errors import BadInput, Malformed, TooLarge

MAX_PDU_BYTES = 256 * 1024
MAX_ELEMENTS = 64
KINDS = ("request", "response", "failure")
_HEAD = Layout(">BH")


class Message(Struct, gc=False):
    """An E2AP message."""


class Unknown(Message, gc=False):
    """A message of a procedure that we do not take part in. `kind` is one of `KINDS`."""

    procedure: int
    kind: str


class Element:
    """One element of a message, which holds the message's field `name`, or with no name several of its fields.

    The few values that an element takes again and again, such as an id, are `cached`. They must be immutable.
    """

    def __init__(self, id: int, name: str, type: per.Type, criticality: int = REJECT, cached: bool = False) -> None:
        head = id.to_bytes(2) + (criticality << 6).to_bytes()
        self.id, self.name = id, name
        self.unpack: Callable[[bytes], Any] = type.unpack
        self.pack: Callable[[Any], bytes] = lambda value: head + with_length(type.pack(value))
        self.unpack_short = self.unpack
        if cached:
            self.unpack_short, self.pack = lru_cache(4096)(self.unpack), lru_cache(4096)(self.pack)


class _Form(NamedTuple):
    message: type[Message]
    head: bytes
    elements: dict[int, Element]


_BY_HEAD: dict[bytes, _Form] = {}
_BY_TYPE: dict[type[Message], _Form] = {}


def declare[M: Message](
    procedure: int, kind: str, *elements: Element, criticality: int = REJECT
) -> Callable[[type[M]], type[M]]:
    """Say how a message is sent: its elements, in their order. A field with no default is mandatory."""

    def register(message: type[M]) -> type[M]:
        head = bytes((KINDS.index(kind) << 5, procedure, criticality << 6))
        _BY_HEAD[head[:2]] = _BY_TYPE[message] = _Form(message, head, {element.id: element for element in elements})
        return message

    return register


def decode(pdu: bytes) -> Message:
    """Read one whole PDU. Elements and extensions that we do not know are skipped."""
    if len(pdu) > MAX_PDU_BYTES:
        raise TooLarge(f"an E2AP PDU has {len(pdu)} bytes, and the limit is {MAX_PDU_BYTES}")
    form = _BY_HEAD.get(pdu[:2])
    try:
        body, end = split_octets(pdu, 3)
        if end < len(pdu):
            raise Fault(f"{len(pdu) - end} bytes follow its end")
        if form is not None:
            return _read(form, body)
        if pdu[0] not in (0x00, 0x20, 0x40):
            raise Fault(f"it begins with {pdu[0]:#04x}, which is not a request, a response or a failure")
    except Fault as fault:
        raise Malformed(f"an E2AP {form.message.__name__ if form else 'PDU'} is malformed: {fault}") from None
    return Unknown(pdu[1], KINDS[pdu[0] >> 5])


def _read(form: _Form, body: bytes) -> Message:
    if len(body) < 3:
        raise Fault
    if (count := body[1] << 8 | body[2]) > MAX_ELEMENTS:
        raise TooLarge(f"an E2AP {form.message.__name__} has {count} elements, and the limit is {MAX_ELEMENTS}")
    fields: dict[str, Any] = {}
    elements, start = form.elements, 3
    for _ in range(count):
        data, end = split_octets(body, start + 3)
        element = elements.get(body[start] << 8 | body[start + 1])
        start = end
        if element is None:
            continue
        if element.name in fields:
            raise Fault(f"it has {element.name} twice")
        try:
            fields[element.name] = element.unpack_short(data) if len(data) < 8 else element.unpack(data)
        except Fault as fault:
            fault.path.append(element.name or "details")
            raise
    if "" in fields:
        fields |= fields.pop("")
    try:
        return form.message(**fields)
    except TypeError:
        missing = (field.name for field in structs.fields(form.message) if field.required and field.name not in fields)
        raise Fault(f"it has no {' and no '.join(missing)}") from None


def encode(message: Message) -> bytes:
    form = _BY_TYPE[type(message)]
    parts = []
    for element in form.elements.values():
        value = getattr(message, element.name) if element.name else message
        if per.is_given(value):
            try:
                parts.append(element.pack(value))
            except Fault as fault:
                fault.path.append(element.name or "details")
                raise BadInput(f"an E2AP {type(message).__name__} cannot be encoded: {fault}") from None
    return form.head + with_length(_HEAD.pack(0, len(parts)) + b"".join(parts))
