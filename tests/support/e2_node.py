"""An E2 node that a test plays step by step, on a real socket, with the functions that srsRAN offers."""

import itertools
import socket

from xapp.e2 import ccc, e2ap, kpm, rc
from xapp.problems.ran.indication import Block, Indication

MEASURED = ["DRB.UEThpDl", "RRU.PrbUsedDl", "DRB.RlcSduDelayDl"]
KPM = e2ap.RanFunction(
    2, kpm.encode_function(kpm.Function({1: ["RRU.PrbUsedDl", "RRU.PrbAvailDl"], 4: MEASURED})), 0, kpm.OIDS[0]
)
RC = e2ap.RanFunction(3, rc.encode_function(), 0, rc.OIDS[0])
CCC = e2ap.RanFunction(4, ccc.encode_function(ccc.Function([ccc.Cell("00101", "00066C000")], True)), 0, ccc.OIDS[0])

# Each UE's kbit/s, PRBs and delay in 0.1 ms: video starves, a robot is late, and bulk takes far more than it needs.
CONTENDED = {0: (14000, 21, 690), 1: (4000, 6, 72), 2: (14000, 21, 690)}
CALM = {0: (2000, 3, 15), 1: (1000, 2, 15), 2: (1000, 2, 15)}
SLICES = """
[[cell.slice]]
name = "video"
sst = 1
sd = "000001"
ues = [0]
dl_bps = 2e7
weight = 2
[[cell.slice]]
name = "robots"
sst = 2
ues = [1]
dl_bps = 4e6
dl_delay_ms = 10
weight = 4
static_min_prb_ratio = 10
[[cell.slice]]
name = "bulk"
sst = 3
ues = [2]
dl_bps = 3e6
"""
STATIC = {1: (0, 100), 2: (10, 100), 3: (0, 100)}


def node_name(number):
    return e2ap.NodeId("00101", number, du_id=0).name


def cell_toml(name, number, extra=""):
    return f'[[cell]]\nname = "{name}"\ne2_node = "{node_name(number)}"\nprbs = 52\nperiod_ms = 400\n{extra}\n{SLICES}'


class ScriptedNode:
    """`ratios` and `caps` are what its acknowledged controls have set."""

    def __init__(self, path, number, functions=(KPM, RC, CCC), set_up=True):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.settimeout(60)
        self.socket.connect(str(path))
        self.ratios, self.caps, self.subscriptions, self.unread = dict(STATIC), {}, {}, []
        self._counter = itertools.count(1)
        if set_up:
            self.send(e2ap.SetupRequest(1, e2ap.NodeId("00101", number, du_id=0), list(functions)))
            self.answer = self.receive()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, message):
        self.socket.send(e2ap.encode(message))

    def receive(self):
        """The next message, or None once the link is closed."""
        pdu = self.socket.recv(1 << 17)
        return e2ap.decode(pdu) if pdu else None

    def expect(self, kind):
        """The first message of this kind. Others wait in `unread`."""
        while not any(isinstance(message, kind) for message in self.unread):
            self.unread.append(self.receive())
            assert self.unread[-1], "the link is closed"
        return self.unread.pop(next(i for i, message in enumerate(self.unread) if isinstance(message, kind)))

    def controls(self):
        """All the controls that the xApp has sent by the time that it has read what we have sent."""
        self.send(e2ap.ConfigurationUpdate(2))
        self.expect(e2ap.ConfigurationUpdateAcknowledge)
        found = [message for message in self.unread if isinstance(message, e2ap.ControlRequest)]
        self.unread = [message for message in self.unread if message not in found]
        return found

    def admit(self, count=2):
        for _ in range(count):
            request = self.expect(e2ap.SubscriptionRequest)
            action = kpm.read_action_definition(request.actions[0].definition)
            self.subscriptions[action.snssai or action.style] = request.request_id
            self.send(e2ap.SubscriptionResponse(request.request_id, 2, [1]))
        return self

    def indication(self, ues, fresh=True, subscription=4):
        """A fresh one differs a little from the one before, as a real measurement does."""
        noise = fresh and next(self._counter) / 8
        values = {ue: [[float(kbps)], [prbs], [delay + noise]] for ue, (kbps, prbs, delay) in ues.items()}
        blocks = {str(ue): Block(dict(zip(MEASURED, each, strict=True)), 400) for ue, each in values.items()}
        return e2ap.Indication(
            self.subscriptions[subscription], 2, 1, b"", kpm.write_indication(Indication(None, None, blocks))
        )

    def report(self, ues, **options):
        """Send an indication, and return the controls that it brings."""
        self.send(self.indication(ues, **options))
        return self.controls()

    def report_cell(self, used, available):
        counts = Indication({"RRU.PrbUsedDl": [used], "RRU.PrbAvailDl": [available]}, 2000)
        self.send(e2ap.Indication(self.subscriptions[1], 2, 1, b"", kpm.write_indication(counts)))

    def obey(self, controls):
        for control in controls:
            outcome = None
            if control.function_id == CCC.id:
                asked = ccc.read_ratio_control(control.message)
                self.ratios |= {each.sst: (each.min_ratio, each.max_ratio) for each in asked.slices}
                outcome = ccc.outcome(asked)
            else:
                cap = rc.read_cap_control(control.header, control.message)
                self.caps[cap.ue.number] = cap.max_ratio
            self.send(e2ap.ControlAcknowledge(control.request_id, control.function_id, outcome))
        assert self.controls() == []

    def obey_next(self):
        self.obey([self.expect(e2ap.ControlRequest)])
