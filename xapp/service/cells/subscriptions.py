"""A cell's KPM subscriptions, which are made again until they report."""

from math import inf

from xapp.e2 import e2ap, kpm
from xapp.problems.ran.indication import NAMES, Block, Indication
from xapp.service.cells.config import CellConfig
from xapp.service.cells.node import CELL_STYLE, UE_STYLE, Node

CELL_PERIODS = 5
"""The whole cell is measured once in this many periods. That shows its PRBs, and that a silent node is alive."""
ANSWER_S = 20.0
"""A RIC's subscription manager may take 13 s to give up on a node."""
MAX_WAIT_S = 30.0
LARGE_BYTES = 7500
"""srsRAN sends no PDU over 9,100 bytes. From this size on, the measurements that a decision can do without go."""

_UE_INSTANCE, _CELL_INSTANCE, _SLICE_INSTANCES = 1, 2, 4

type Measured = tuple[Indication, dict[str, kpm.UeId]]


class Subscription:
    """One subscription. `patience_s` is how long it may be unanswered or silent."""

    def __init__(self, node: Node, instance: int, period_ms: int, action: bytes, patience_s: float) -> None:
        self.request_id: e2ap.RequestId | None = None
        self.refusal: str | None = None
        self.admitted_s = inf
        self.heard_s = self.due_s = -inf
        self._node, self._instance, self._period_ms, self._action = node, instance, period_ms, action
        self._patience_s = self._wait_s = patience_s

    def renew(self, now_s: float) -> None:
        """Subscribe, in place of any earlier attempt."""
        self.cancel()
        assert self._node.kpm is not None
        self.request_id = self._node.next_request(self._instance)
        self.due_s = now_s + ANSWER_S
        trigger, actions = kpm.event_trigger(self._period_ms), [e2ap.Action(1, self._action)]
        self._node.link.send(e2ap.SubscriptionRequest(self.request_id, self._node.kpm, trigger, actions))

    def cancel(self) -> None:
        if self.request_id and self._node.kpm is not None:
            self._node.link.send(e2ap.SubscriptionDeleteRequest(self.request_id, self._node.kpm))
        self.request_id = None

    def answered(self, refusal: str | None, now_s: float) -> None:
        """Take the node's answer. Each attempt in a row gets twice as long to report as the one before."""
        self.refusal, self.due_s = refusal, now_s + self._wait_s
        self._wait_s = max(min(2 * self._wait_s, MAX_WAIT_S), self._patience_s)
        if refusal is None:
            self.admitted_s = min(self.admitted_s, now_s)
        else:
            self.request_id, self.admitted_s = None, inf

    def heard(self, now_s: float) -> None:
        self.heard_s, self.refusal, self.admitted_s = now_s, None, min(self.admitted_s, now_s)
        self.due_s, self._wait_s = now_s + self._patience_s, self._patience_s


class Subscriptions:
    """Those of one cell on one link."""

    def __init__(self, node: Node, config: CellConfig, uplink: bool, now_s: float) -> None:
        self.started_s = now_s
        self.prbs: int | None = None
        """How many the node says that the cell has."""
        self.has_ues: bool | None = None
        self.of_ues: list[Subscription] = []
        self.of_cell: Subscription | None = None
        self._node, self._config, self._uplink, self._brief = node, config, uplink, False
        self._parts: dict[Subscription, Measured] = {}
        self._subscribe_to_ues(now_s)
        counts = [NAMES[0].used, NAMES[0].available]
        if config.gnb == "srsran" and set(counts) <= set(node.measurements.get(CELL_STYLE, ())):
            period_ms = CELL_PERIODS * config.period_ms
            action = kpm.action_definition(CELL_STYLE, counts, period_ms)
            self.of_cell = Subscription(node, _CELL_INSTANCE, period_ms, action, 2 * config.patience_s)
            self.of_cell.renew(now_s)

    @property
    def heard_s(self) -> float:
        """When UEs were last reported."""
        return max(each.heard_s for each in self.of_ues)

    @property
    def admitted_s(self) -> float:
        return min(each.admitted_s for each in self.of_ues)

    def suit(self, config: CellConfig, uplink: bool) -> bool:
        """Whether these would be the subscriptions for another configuration too."""
        own = self._config
        same = (own.gnb, own.period_ms, self._uplink) == (config.gnb, config.period_ms, uplink)
        return same and _conditions(own) == _conditions(config)

    def find(self, request_id: e2ap.RequestId) -> Subscription | None:
        for each in self.of_ues:
            if each.request_id == request_id:
                return each
        return self.of_cell if self.of_cell and self.of_cell.request_id == request_id else None

    def read(self, subscription: Subscription, message: bytes, now_s: float) -> Measured | None:
        """Take an indication's message, and return a period's measurements of the UEs if it completes them."""
        if subscription is self.of_cell:
            self._count_prbs(kpm.read_indication(message, [NAMES[0].used, NAMES[0].available])[0])
            subscription.heard(now_s)
            return None
        measured = kpm.read_indication(message, self.measurements)
        subscription.heard(now_s)
        self.has_ues = True
        if len(message) > LARGE_BYTES:
            self._shorten(now_s)
        return measured if len(self.of_ues) == 1 else self._join(subscription, measured)

    def keep_up(self, now_s: float) -> None:
        """Renew what is overdue. With no UE attached, srsRAN rightly reports nothing."""
        if self.of_cell and now_s > self.of_cell.due_s:
            self.has_ues = None
            self.of_cell.renew(now_s)
        for each in self.of_ues:
            if now_s > each.due_s and not (self.has_ues is False and each.admitted_s < inf):
                if self.has_ues and each.admitted_s < inf and each.heard_s == -inf and self._shorten(now_s):
                    return
                each.renew(now_s)

    def cancel(self) -> None:
        for each in filter(None, (*self.of_ues, self.of_cell)):
            each.cancel()

    def _subscribe_to_ues(self, now_s: float) -> None:
        config, offered = self._config, self._node.measurements[UE_STYLE]
        self.measurements: list[str] = []
        for names in NAMES[: 1 + self._uplink]:
            wanted = [(names.throughput,), (names.used, names.percent), (names.delay, names.air_delay)]
            for choices in wanted if self._brief else [*wanted, (names.volume,), (names.drop_rate,)]:
                self.measurements += [name for name in choices if name in offered][:1]
        self.of_ues = []
        for index, snssai in enumerate(_conditions(config)):
            action = kpm.action_definition(UE_STYLE, self.measurements, config.period_ms, snssai)
            instance = _SLICE_INSTANCES + index if index else _UE_INSTANCE
            self.of_ues.append(Subscription(self._node, instance, config.period_ms, action, config.patience_s))
            self.of_ues[-1].renew(now_s)

    def _shorten(self, now_s: float) -> bool:
        """Subscribe to fewer measurements, unless that is already so, or the node has no limit on their size."""
        if self._brief or self._config.gnb != "srsran":
            return False
        self._brief, [old] = True, self.of_ues
        old.cancel()
        self._subscribe_to_ues(now_s)
        self.of_ues[0].admitted_s, self.of_ues[0].heard_s = old.admitted_s, old.heard_s
        return True

    def _count_prbs(self, indication: Indication) -> None:
        match [(indication.meas_data or {}).get(name) for name in (NAMES[0].used, NAMES[0].available)]:
            case [[*_, int(used)], [*_, int(available)]]:  # Both are 0 with no UE.
                self.has_ues = used + available > 0
                self.prbs = used + available or self.prbs

    def _join(self, subscription: Subscription, measured: Measured) -> Measured | None:
        """A period ends when every slice has reported, or one reports again."""
        ended = self._parts
        if subscription in ended:
            self._parts = {subscription: measured}
        else:
            ended[subscription] = measured
            if len(ended) < len(self.of_ues):
                return None
            self._parts = {}
        blocks: dict[str, Block | None] = {}
        ids: dict[str, kpm.UeId] = {}
        for indication, ue_ids in ended.values():
            blocks |= indication.ue_meas_data or {}
            ids |= ue_ids
        return Indication(ue_meas_data=blocks), ids


def _conditions(config: CellConfig) -> list[tuple[int, str | None] | None]:
    """OAI reports only the UEs of the S-NSSAI that a subscription names, so it gets one for each slice."""
    return [slice_.key for slice_ in config.slices] if config.gnb == "oai" else [None]
