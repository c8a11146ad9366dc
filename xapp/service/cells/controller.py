"""One cell's loop: indications to the engine, and its decisions to the node as controls."""

import asyncio
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, remainder
from time import perf_counter
from typing import Literal

from xapp.e2 import e2ap
from xapp.problems.ran.decisions import UNMEASURED
from xapp.problems.ran.indication import Indication
from xapp.problems.ran.messages import RanDecision
from xapp.problems.ran.scenario import MAX_PRBS
from xapp.service.cells.batcher import Turn
from xapp.service.cells.config import CellConfig
from xapp.service.cells.context import Context
from xapp.service.cells.controls import Changes, Controls
from xapp.service.cells.events import Changed, ControlEnded, ControlSent, Event, Indicated, Mode, Outcome
from xapp.service.cells.faults import Symptoms, diagnose, seems_frozen
from xapp.service.cells.node import Node
from xapp.service.cells.reports import Reports
from xapp.service.cells.subscriptions import Subscriptions
from xapp.service.cells.views import ControlCounts, Fault
from xapp.service.kpm import Previous
from xapp.wire import Answer, Result

TICK_S = 1.0
TICK_GRID_S = 0.02
REPEATED = "the report repeats the one before"
STRADDLING = "the report was measured partly before the last control"

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Connection:
    """What lasts as long as a node's link."""

    node: Node
    subscriptions: Subscriptions
    controls: Controls
    symptoms: Symptoms
    timer: asyncio.TimerHandle
    seemed_frozen: bool = False
    """At the last tick."""


class Controller:
    """Watches one cell, and steers it while it is applying."""

    def __init__(self, config: CellConfig, context: Context) -> None:
        self.config = config
        self.applying = False
        self.connection: Connection | None = None
        self.last: Indicated | None = None
        """The last report on this link that was not a repeat."""
        self.counts = ControlCounts()
        self.reports = Reports(config, {})
        self._context = context
        self._call_later = asyncio.get_running_loop().call_later
        self._previous: Previous | None = None
        """Who decided what was last sent. None while the static ratios are meant to hold."""
        self._decided_s = -inf
        self._why_static = ""
        self._logged: set[str] = set()

    @property
    def mode(self) -> Mode:
        return "applying" if self.applying else "watching"

    @property
    def control(self) -> Literal["ccc", "rc"] | None:
        """The service model that steers the cell, if the node has one that does."""
        if self.connection is None or self.config.gnb == "oai":
            return None
        node, asked = self.connection.node, self.config.control
        if node.ccc is not None and node.allows_ccc(asked, self.connection.controls.froze_before):
            return "ccc"
        return "rc" if asked != "ccc" and node.rc is not None else None

    @property
    def prbs(self) -> int:
        """The node's own count, where it gives one, since a wrong count would make every decision wrong."""
        counted = self.connection and self.connection.subscriptions.prbs
        return counted if counted and len(self.config.slices) <= counted <= MAX_PRBS else self.config.prbs

    @property
    def is_reporting(self) -> bool:
        """Whether the node has lately reported its UEs."""
        link = self.connection
        return link is not None and perf_counter() < link.subscriptions.heard_s + self.config.patience_s

    @property
    def is_static(self) -> bool:
        """Whether nothing that the xApp has sent can still be in force."""
        if self.connection:
            return self.connection.controls.is_static
        return not self._context.restore_files.has(self.config.e2_node)

    def faults(self) -> list[Fault]:
        """Return what is wrong on the link."""
        if (link := self.connection) is None:
            return []
        return diagnose(
            self.config, link.node, link.subscriptions, link.controls, link.symptoms, self.control, perf_counter()
        )

    def configure(self, config: CellConfig, applying: bool, assigned: Mapping[str, str]) -> None:
        """Take what the file and the operator now say."""
        self._catch_up()
        self.config = config
        self.reports.configure(config, assigned)
        if self.connection:
            self.connection.controls.configure(config)
            self._subscribe(self.connection)
            if self.connection.controls.is_moving:
                self._restore("the file names another cell of the node")
        self.set_mode(applying)

    def set_mode(self, applying: bool, why: str = "the cell is set to watch") -> None:
        if applying != self.applying:
            self.applying = applying
            self._changed(f"the cell is {self.mode}")
            if not applying:
                self._restore(why)

    def warn(self, what: str) -> None:
        """Put something that the operator must know in the log and the history."""
        self._changed(what, logging.WARNING)

    def attach(self, node: Node) -> None:
        """Start on a node's link. Whatever an earlier link or run left in force is restored first."""
        node.owner, now_s = self, perf_counter()
        controls = Controls(node, self.config, self._context.restore_files)
        subscriptions = Subscriptions(node, self.config, self._needs_uplink(), now_s)
        self.connection = Connection(node, subscriptions, controls, Symptoms(), self._next_tick())
        self._changed(f"the E2 node {node.name} is connected")
        self._restore("ratios were left in force on an earlier link")

    def detach(self, why: str, unsubscribe: bool = False) -> None:
        """Stop using the link."""
        if (link := self.connection) is None:
            return
        self._catch_up()
        if not seems_frozen(self.config, link.subscriptions, link.controls, perf_counter()):
            link.controls.set_frozen(False)
        for request_id in link.controls.pending:
            self._ended(request_id, "unanswered", why)
        if unsubscribe:
            link.subscriptions.cancel()
        link.timer.cancel()
        link.node.owner = self.connection = self.last = self._previous = None
        self._logged = set()
        self._changed(f"the link is down: {why}", logging.INFO if unsubscribe else logging.WARNING)

    def receive(self, message: e2ap.Message, received_s: float) -> None:
        self._catch_up()
        link = self.connection
        assert link is not None
        subscriptions, controls = link.subscriptions, link.controls
        match message:
            case e2ap.Indication() if subscription := subscriptions.find(message.request_id):
                if measured := subscriptions.read(subscription, message.message, received_s):
                    controls.attached(measured[1])
                    self._indicated(link, measured[0], received_s)
            case e2ap.ControlAcknowledge() | e2ap.ControlFailure() if message.request_id in controls.pending:
                self._ended(message.request_id, *controls.take(message))
                if self._previous is None and controls.settled:
                    self._restore(self._why_static)
            case e2ap.SubscriptionResponse() if subscription := subscriptions.find(message.request_id):
                subscription.answered(None if message.admitted else "no action was admitted", received_s)
            case e2ap.SubscriptionFailure() if subscription := subscriptions.find(message.request_id):
                subscription.answered(str(message.cause), received_s)
            case e2ap.SubscriptionDeleteRequired():
                subscriptions.cancel()
                link.subscriptions = Subscriptions(link.node, self.config, self._needs_uplink(), received_s)
            case e2ap.SubscriptionDeleteResponse() | e2ap.SubscriptionDeleteFailure():
                pass
            case _:
                link.node.count_bad("unexpected")

    def steer(self, turn: Turn, ratios: list[list[float]], caps: list[float]) -> None:
        if self.connection and self.applying and self.control and not self.connection.controls.is_moving:
            turn.sent = self.connection.controls.send(self.reports.wanted(turn.report, ratios, caps), turn.received_s)
            turn.steered_s = perf_counter()

    def conclude(self, turn: Turn, result: Result) -> None:
        assert self.connection is not None
        self._context.metrics.replied(result, "e2", (turn.steered_s or perf_counter()) - turn.received_s)
        report, applied = turn.report, turn.sent is not None
        if isinstance(result, Answer):
            decision: RanDecision = result.decision
            undecided, ignored = decision.notes[-1] if result.reason == UNMEASURED else None, decision.ignored
            if applied:
                self._previous, self._decided_s = Previous(result.version, result.source), turn.received_s
            self.reports.decided(decision)
            self.last = Indicated(self.config, time.time(), report, result, turn.measured, None, applied)
        else:
            undecided, ignored = result.error.detail, []
            self.last = Indicated(self.config, time.time(), report, None, None, undecided, applied)
        self.connection.symptoms.add(undecided, self.reports.unsliced, ignored, bool(self.connection.controls.in_force))
        self._tell(self.last)
        self._tell_sent(turn.sent or [], report.seq, "")

    def _indicated(self, link: Connection, indication: Indication, received_s: float) -> None:
        controls = link.controls
        previous = self._previous if controls.settled else None
        request = self.reports.report(indication, self.prbs, controls.in_force, self.control == "rc", previous)
        repeats = self.reports.repeats(indication, received_s)
        if not (repeats or self.reports.straddles(request)):
            self._context.batcher.add(Turn(self, request, received_s))
            return
        if self.last and self.last.applied:
            self._decided_s = received_s
        self._tell(Indicated(self.config, time.time(), request, None, None, REPEATED if repeats else STRADDLING, False))

    def _catch_up(self) -> None:
        """Have the cell's report decided, if one waits."""
        if self.config.name in (batcher := self._context.batcher).waiting:
            batcher.decide()

    def _next_tick(self) -> asyncio.TimerHandle:
        """Many cells' ticks fall on one moment, so that the process wakes once for them all."""
        return self._call_later(TICK_S - remainder(perf_counter(), TICK_GRID_S), self._tick)

    def _tick(self) -> None:
        link = self.connection
        assert link is not None
        now_s, link.timer = perf_counter(), self._next_tick()
        for request_id in link.controls.overdue(now_s):
            link.controls.give_up(request_id)
            self._ended(request_id, "unanswered", "")
        if link.subscriptions.has_ues is False and not self.is_reporting:
            link.controls.attached({})
        self._check_frozen(link, now_s)
        self._subscribe(link)
        link.subscriptions.keep_up(now_s)
        if self._previous is None:
            self._restore(self._why_static)
        elif now_s > self._decided_s + self.config.patience_s:
            self._restore(f"there has been no decision for {self.config.patience_s:g} s")
            self._changed(f"the static ratios are restored, since {self._why_static}", logging.WARNING)
        self._log_faults()

    def _check_frozen(self, link: Connection, now_s: float) -> None:
        """Tell a frozen DU, whose host still takes what is sent, from a dead link. The tick at which it first seems
        frozen sends a control again, so the next one can tell."""
        seems = seems_frozen(self.config, link.subscriptions, link.controls, now_s)
        confirmed = link.controls.frozen or (link.seemed_frozen and link.node.link.has_delivered)
        link.controls.set_frozen(seems and confirmed)
        link.seemed_frozen = seems

    def _subscribe(self, link: Connection) -> None:
        if not link.subscriptions.suit(self.config, uplink := self._needs_uplink()):
            link.subscriptions.cancel()
            link.subscriptions = Subscriptions(link.node, self.config, uplink, perf_counter())

    def _needs_uplink(self) -> bool:
        """Whether an SLA or an A1 target speaks of the uplink."""
        targets = self._context.engine.targets
        return any(
            slice_.has_uplink or ((target := targets and targets.get(slice_.sst, slice_.sd)) and target.has_uplink)
            for slice_ in self.config.slices
        )

    def _restore(self, why: str) -> None:
        self._previous, self._why_static = None, why
        if self.connection:
            self._tell_sent(self.connection.controls.send({}, perf_counter()), None, why)

    def _ended(self, request_id: e2ap.RequestId, outcome: Outcome, cause: str) -> None:
        setattr(self.counts, outcome, getattr(self.counts, outcome) + 1)
        self._tell(ControlEnded(self.config, time.time(), request_id.requestor, outcome, cause))

    def _log_faults(self) -> None:
        faults = self.faults()
        kinds = {fault.kind for fault in faults}
        for fault in faults:
            if fault.kind not in self._logged:
                self._changed(fault.what, logging.WARNING, fault=fault.kind, fix=fault.fix)
        for kind in self._logged - kinds:
            log.info("a fault has cleared", extra={"cell": self.config.name, "fault": kind})
        self._logged = kinds

    def _changed(self, what: str, level: int = logging.INFO, **about: str) -> None:
        log.log(level, "a cell's state", extra={"cell": self.config.name, "detail": what, **about})
        self._tell(Changed(self.config, time.time(), self.mode, what))

    def _tell_sent(self, sent: list[tuple[int, Changes]], seq: int | None, why: str) -> None:
        for number, changes in sent:
            self.counts.sent += 1
            ratios = {self.config.label_of(key): pair for key, pair in changes.items() if not isinstance(key, str)}
            caps = {key: pair[1] for key, pair in changes.items() if isinstance(key, str)}
            self._tell(ControlSent(self.config, time.time(), number, ratios, caps, seq, why))

    def _tell(self, event: Event) -> None:
        for listener in self._context.listeners:
            listener(event)
