"""One node's E2 agent: messages in, messages out, and no sockets."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from simulator.gnb.reports import Values, offered, report, without_rlc
from xapp.e2 import ccc, e2ap, kpm, rc
from xapp.errors import XappError
from xapp.problems.targets import SliceKey, slice_key

PLMN = "00101"
KPM, RC, CCC = 2, 3, 4
_NO_SUCH_FUNCTION = e2ap.Cause("ric-request", "ran-function-id-invalid")
_BAD_SUBSCRIPTION = e2ap.Cause("misc", "control-processing-overload")
"""srsRAN gives this cause for any subscription that it refuses."""


class Quirks(NamedTuple):
    """How a gNB can be set up wrongly, or be too old."""

    rlc_metrics: bool = True
    """Without them, a subscription to UEs is admitted and silent."""
    ccc: bool = True
    freezes: bool = False
    """At its first CCC control the DU stops for good, as srsRAN 25.10's does with one worker thread."""


class Subscription(NamedTuple):
    action_id: int
    action: kpm.ActionDefinition
    period_ms: int


@dataclass
class Agent:
    """`ratios` has each slice's minimum and maximum. They and `caps`, by UE, are what controls have left in force."""

    gnb_id: int
    prbs: int
    measured: list[str]
    ratios: dict[SliceKey, tuple[int, int]]
    quirks: Quirks = field(default_factory=Quirks)
    ues: dict[str, Values] = field(default_factory=dict)
    """The latest measurements of each UE that is attached."""
    caps: dict[int, int] = field(default_factory=dict)
    subscriptions: dict[e2ap.RequestId, Subscription] = field(default_factory=dict)
    controls: int = 0
    frozen: bool = False

    @property
    def node(self) -> e2ap.NodeId:
        return e2ap.NodeId(PLMN, self.gnb_id, du_id=0)

    @property
    def nr_cell_id(self) -> str:
        return f"{self.gnb_id << 14:09X}"

    def set_up(self) -> e2ap.SetupRequest:
        """The first message on a new link. The subscriptions of the old one are gone, and its ratios stay."""
        self.subscriptions.clear()
        functions = [
            (KPM, kpm.encode_function(kpm.Function(dict.fromkeys(kpm.STYLES, offered(self.measured)))), kpm.OIDS[0]),
            (RC, rc.encode_function(), rc.OIDS[0]),
            (CCC, ccc.encode_function(ccc.Function([ccc.Cell(PLMN, self.nr_cell_id)], True)), ccc.OIDS[0]),
        ]
        offers = [e2ap.RanFunction(id, data, 0, oid) for id, data, oid in functions if id != CCC or self.quirks.ccc]
        return e2ap.SetupRequest(0, self.node, offers, [e2ap.Component("f1", ("f1", 0))])

    def answer(self, message: e2ap.Message) -> e2ap.Message | None:
        if self.frozen:
            return None
        match message:
            case e2ap.SubscriptionRequest():
                return self._subscribe(message)
            case e2ap.SubscriptionDeleteRequest(request_id, function_id):
                if self.subscriptions.pop(request_id, None):
                    return e2ap.SubscriptionDeleteResponse(request_id, function_id)
                unknown = e2ap.Cause("ric-request", "request-id-unknown")
                return e2ap.SubscriptionDeleteFailure(request_id, function_id, unknown)
            case e2ap.ControlRequest():
                answer = self._control(message)
                return None if message.ack_request == "no-ack" and type(answer) is e2ap.ControlAcknowledge else answer
            case e2ap.ResetRequest():
                self.subscriptions.clear()
                return e2ap.acknowledge(message)
        return None

    def indications(self, clock_ms: int, measured_ms: int) -> list[e2ap.Indication]:
        """The reports that are due at this time, of measurements that were taken over `measured_ms`."""
        ues = self.ues if self.quirks.rlc_metrics else {ue: without_rlc(values) for ue, values in self.ues.items()}
        indications = []
        for request_id, (action_id, action, period_ms) in self.subscriptions.items():
            due = not self.frozen and clock_ms % period_ms == 0 and (self.quirks.rlc_metrics or action.style <= 2)
            if due and (message := report(action, ues, self.prbs, measured_ms)):
                header = kpm.indication_header(time.time())
                indications.append(e2ap.Indication(request_id, KPM, action_id, header, message))
        return indications

    def _subscribe(self, request: e2ap.SubscriptionRequest) -> e2ap.Message:
        ids = request.request_id, request.function_id
        if request.function_id != KPM:
            return e2ap.SubscriptionFailure(*ids, _NO_SUCH_FUNCTION)
        first, *others = request.actions or [e2ap.Action(0)]
        try:
            period_ms, action = (
                kpm.read_event_trigger(request.event_trigger),
                kpm.read_action_definition(first.definition),
            )
        except XappError:
            return e2ap.SubscriptionFailure(*ids, _BAD_SUBSCRIPTION)
        if action.labelled or not set(action.measurements) <= set(offered(self.measured)):
            return e2ap.SubscriptionFailure(*ids, _BAD_SUBSCRIPTION)
        self.subscriptions[request.request_id] = Subscription(first.id, action, period_ms)
        excessive = e2ap.Cause("ric-request", "excessive-actions")
        return e2ap.SubscriptionResponse(*ids, [first.id], [e2ap.Refusal(other.id, excessive) for other in others])

    def _control(self, request: e2ap.ControlRequest) -> e2ap.Message | None:
        ids = request.request_id, request.function_id
        self.controls += 1
        try:
            if request.function_id == RC:
                cap = rc.read_cap_control(request.header, request.message)
                if str(cap.ue.number) in self.ues and 0 <= cap.max_ratio <= 100:
                    self.caps[cap.ue.number] = cap.max_ratio
                    return e2ap.ControlAcknowledge(*ids)
            elif request.function_id != CCC or not self.quirks.ccc:
                return e2ap.ControlFailure(*ids, _NO_SUCH_FUNCTION)
            elif self.quirks.freezes:
                self.frozen, self.ratios = True, dict.fromkeys(self.ratios, (0, 0))
                return None
            elif self._set_ratios(control := ccc.read_ratio_control(request.message)):
                return e2ap.ControlAcknowledge(*ids, ccc.outcome(control))
        except XappError:
            pass
        return e2ap.ControlFailure(*ids, e2ap.Cause())

    def _set_ratios(self, control: ccc.RatioControl) -> bool:
        """A slice that the cell does not have, such as one with the wrong SD, is accepted and changes nothing."""
        if (control.plmn, control.nr_cell_id.upper()) != (PLMN, self.nr_cell_id):
            return False
        if not all(part.dedicated_ratio and 0 <= part.min_ratio <= part.max_ratio <= 100 for part in control.slices):
            return False
        for part in control.slices:
            if (key := slice_key(part.sst, part.sd)) in self.ratios:
                self.ratios[key] = part.min_ratio, part.max_ratio
        return True
