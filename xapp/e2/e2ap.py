"""The messages of the E2 Application Protocol (E2AP), versions 2 and 3, which encode these procedures alike."""

from contextlib import suppress

from msgspec import field

from xapp.e2 import elements, per
from xapp.e2.bits import Fault
from xapp.e2.elements import IGNORE, ComponentOutcome
from xapp.e2.elements import Action as Action
from xapp.e2.elements import Cause as Cause
from xapp.e2.elements import Component as Component
from xapp.e2.elements import RanFunction as RanFunction
from xapp.e2.elements import Refusal as Refusal
from xapp.e2.elements import Removal as Removal
from xapp.e2.elements import RequestId as RequestId
from xapp.e2.elements import Revision as Revision
from xapp.e2.elements import RicId as RicId
from xapp.e2.identifiers import NODE_ID
from xapp.e2.identifiers import NodeId as NodeId
from xapp.e2.pdu import MAX_PDU_BYTES as MAX_PDU_BYTES
from xapp.e2.pdu import Element, declare
from xapp.e2.pdu import Message as Message
from xapp.e2.pdu import Unknown as Unknown
from xapp.e2.pdu import decode as decode
from xapp.e2.pdu import encode as encode

_TRANSACTION = Element(49, "transaction_id", elements.TRANSACTION_ID)
_REQUEST = Element(29, "request_id", elements.REQUEST_ID, cached=True)
_FUNCTION = Element(5, "function_id", elements.FUNCTION_ID, cached=True)
_CAUSE = Element(1, "cause", elements.CAUSE, IGNORE)
_NODE = Element(3, "node", NODE_ID)
_ACCEPTED = Element(9, "accepted", elements.REVISIONS)
_OUTCOME = Element(32, "outcome", per.OCTETS)


class Transaction(Message):
    """A message about the node as a whole."""

    transaction_id: int


class FunctionMessage(Message):
    """A message about one subscription or control."""

    request_id: RequestId
    function_id: int


@declare(
    1,
    "request",
    _TRANSACTION,
    _NODE,
    Element(10, "functions", elements.FUNCTIONS),
    Element(50, "components", elements.COMPONENTS_ADDED),
)
class SetupRequest(Transaction):
    node: NodeId
    functions: list[RanFunction] = field(default_factory=list)
    components: list[Component] = field(default_factory=list)


@declare(
    1,
    "response",
    _TRANSACTION,
    Element(4, "ric", elements.RIC_ID),
    _ACCEPTED,
    Element(52, "components", elements.ADDED_OUTCOMES),
)
class SetupResponse(Transaction):
    ric: RicId
    accepted: list[Revision] = field(default_factory=list)
    components: list[ComponentOutcome] = field(default_factory=list)


@declare(1, "failure", _TRANSACTION, _CAUSE)
class SetupFailure(Transaction):
    cause: Cause


@declare(
    10,
    "request",
    _TRANSACTION,
    _NODE,
    Element(50, "added", elements.COMPONENTS_ADDED),
    Element(33, "updated", elements.COMPONENTS_UPDATED),
    Element(54, "removed", elements.COMPONENTS_REMOVED),
)
class ConfigurationUpdate(Transaction):
    node: NodeId | None = None
    added: list[Component] = field(default_factory=list)
    updated: list[Component] = field(default_factory=list)
    removed: list[Component] = field(default_factory=list)


@declare(
    10,
    "response",
    _TRANSACTION,
    Element(52, "added", elements.ADDED_OUTCOMES),
    Element(35, "updated", elements.UPDATED_OUTCOMES),
    Element(56, "removed", elements.REMOVED_OUTCOMES),
)
class ConfigurationUpdateAcknowledge(Transaction):
    added: list[ComponentOutcome] = field(default_factory=list)
    updated: list[ComponentOutcome] = field(default_factory=list)
    removed: list[ComponentOutcome] = field(default_factory=list)


@declare(
    7,
    "request",
    _TRANSACTION,
    Element(10, "added", elements.FUNCTIONS),
    Element(12, "modified", elements.FUNCTIONS),
    Element(11, "deleted", elements.FUNCTION_IDS),
)
class ServiceUpdate(Transaction):
    added: list[RanFunction] = field(default_factory=list)
    modified: list[RanFunction] = field(default_factory=list)
    deleted: list[int] = field(default_factory=list)


@declare(7, "response", _TRANSACTION, _ACCEPTED)
class ServiceUpdateAcknowledge(Transaction):
    accepted: list[Revision] = field(default_factory=list)


@declare(3, "request", _TRANSACTION, _CAUSE)
class ResetRequest(Transaction):
    cause: Cause = Cause()


@declare(3, "response", _TRANSACTION)
class ResetResponse(Transaction):
    pass


@declare(2, "request", _TRANSACTION, _REQUEST, _FUNCTION, _CAUSE, criticality=IGNORE)
class ErrorIndication(Message):
    transaction_id: int | None = None
    request_id: RequestId | None = None
    function_id: int | None = None
    cause: Cause | None = None


@declare(8, "request", _REQUEST, _FUNCTION, Element(30, "", elements.SUBSCRIPTION))
class SubscriptionRequest(FunctionMessage):
    event_trigger: bytes
    actions: list[Action]


@declare(
    8,
    "response",
    _REQUEST,
    _FUNCTION,
    Element(17, "admitted", elements.ADMITTED),
    Element(18, "not_admitted", elements.NOT_ADMITTED),
)
class SubscriptionResponse(FunctionMessage):
    admitted: list[int] = field(default_factory=list)
    not_admitted: list[Refusal] = field(default_factory=list)


@declare(8, "failure", _REQUEST, _FUNCTION, Element(1, "cause", elements.CAUSE))
class SubscriptionFailure(FunctionMessage):
    cause: Cause


@declare(9, "request", _REQUEST, _FUNCTION)
class SubscriptionDeleteRequest(FunctionMessage):
    pass


@declare(9, "response", _REQUEST, _FUNCTION)
class SubscriptionDeleteResponse(FunctionMessage):
    pass


@declare(9, "failure", _REQUEST, _FUNCTION, _CAUSE)
class SubscriptionDeleteFailure(FunctionMessage):
    cause: Cause


@declare(12, "request", Element(60, "subscriptions", elements.REMOVALS, IGNORE), criticality=IGNORE)
class SubscriptionDeleteRequired(Message):
    subscriptions: list[Removal]


@declare(
    5,
    "request",
    _REQUEST,
    _FUNCTION,
    Element(15, "action_id", elements.BYTE, cached=True),
    Element(27, "sequence_number", elements.SHORT),
    Element(28, "kind", per.enumerated("report", "insert"), cached=True),
    Element(25, "header", per.OCTETS),
    Element(26, "message", per.OCTETS),
    criticality=IGNORE,
)
class Indication(FunctionMessage):
    action_id: int
    header: bytes
    message: bytes
    sequence_number: int | None = None
    kind: str = "report"


@declare(
    4,
    "request",
    _REQUEST,
    _FUNCTION,
    Element(22, "header", per.OCTETS),
    Element(23, "message", per.OCTETS),
    Element(21, "ack_request", per.enumerated("no-ack", "ack"), cached=True),
)
class ControlRequest(FunctionMessage):
    header: bytes
    message: bytes
    ack_request: str = "ack"


@declare(4, "response", _REQUEST, _FUNCTION, _OUTCOME)
class ControlAcknowledge(FunctionMessage):
    outcome: bytes | None = None


@declare(4, "failure", _REQUEST, _FUNCTION, _CAUSE, _OUTCOME)
class ControlFailure(FunctionMessage):
    cause: Cause
    outcome: bytes | None = None


def acknowledge(request: SetupRequest | ConfigurationUpdate | ServiceUpdate | ResetRequest) -> Message:
    """The answer that accepts all of a node's request."""
    transaction = request.transaction_id
    match request:
        case SetupRequest(node=node, functions=functions, components=components):
            return SetupResponse(transaction, RicId(node.plmn, 1), _revisions(functions), _successes(components))
        case ConfigurationUpdate(added=added, updated=updated, removed=removed):
            return ConfigurationUpdateAcknowledge(transaction, *map(_successes, (added, updated, removed)))
        case ServiceUpdate():
            return ServiceUpdateAcknowledge(transaction, _revisions(request.added + request.modified)[:256])
        case ResetRequest():
            return ResetResponse(transaction)


def _revisions(functions: list[RanFunction]) -> list[Revision]:
    return [Revision(function.id, function.revision) for function in functions]


def _successes(components: list[Component]) -> list[ComponentOutcome]:
    """A component that we cannot name in return, such as an interface of a later version, is left out."""
    outcomes = []
    for component in components:
        with suppress(Fault):
            elements.OUTCOME.pack(outcome := ComponentOutcome(component.interface, component.id))
            outcomes.append(outcome)
    return outcomes
