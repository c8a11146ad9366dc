"""E2 nodes that play recorded indications, so that the load costs far less than the xApp does."""

import select
import socket
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from simulator.gnb.reports import report
from simulator.ran.world import RanWorld
from xapp.e2 import ccc, e2ap, kpm
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.messages import RanReport
from xapp.problems.ran.scenario import BULK, ROBOTS, VIDEO, Scenario

_CCC = 4
_UPDATE, _UPDATED = map(e2ap.encode, (e2ap.ConfigurationUpdate(2), e2ap.ConfigurationUpdateAcknowledge(2)))
_RATIOS = ccc.encode_function(ccc.Function([ccc.Cell("00101", "00066C000")], True))


def busy_reports(slices: int, ues_each: int, periods: int, **keys: str) -> list[RanReport]:
    """Return the reports of a busy cell of 273 PRBs, from five periods into a closed loop under the rule."""
    kinds = [VIDEO, ROBOTS, BULK] * 3
    busy = [
        msgspec.structs.replace(kinds[index], sst=index + 1, name=None, ues=ues_each, ue_busy_share=1.0)
        for index in range(slices)
    ]
    world, reports = RanWorld(Scenario(prbs=273, slices=tuple(busy), **keys), 1, np.random.default_rng(0)), []
    world.reset()
    for _ in range(4 + periods):
        world.step(PROBLEM.rule(world.reports()))
        reports += PROBLEM.unstack(world.reports())
    return reports[4:]


class Recording(NamedTuple):
    """A cell's slices as TOML, its KPM function, its indications' messages, and a node's answer to a control."""

    slices: str
    function: bytes
    messages: list[bytes]
    outcome: bytes


@cache
def recording(ues: int) -> Recording:
    """Three slices, with the five measurements that the xApp subscribes to."""
    reports = busy_reports(3, ues // 3, 40, measurements="all")
    keys = ("sst", "dl_bps", "dl_delay_ms", "weight")
    slices = "".join(
        f"[[cell.slice]]\nues = {list(map(int, part.ues))}\n"
        + "".join(f"{key} = {getattr(part, key)}\n" for key in keys if getattr(part, key))
        for part in reports[0].slices
    )
    names = list(next(iter(reports[0].indication.ue_meas_data.values())).meas_data)
    outcome = ccc.outcome(ccc.RatioControl("00101", "00066C000", [ccc.SliceRatios(sst, None, 0, 50) for sst in (1, 2)]))
    action, messages = kpm.ActionDefinition(4, names, 1000), []
    for each in reports:
        blocks = each.indication.ue_meas_data.items()
        values = {ue: {name: value for name, [value] in block.meas_data.items()} for ue, block in blocks}
        messages.append(report(action, values, each.prbs, 1000))
    return Recording(slices, kpm.encode_function(kpm.Function({4: names})), messages, outcome)


def cells_options(folder: Path, nodes: int, ues: int) -> list[str]:
    """Write a file of cells that apply, and return the options of an xApp that steers them."""
    (folder / "cells.toml").write_text(
        "".join(
            f'[[cell]]\nname = "cell-{number}"\ne2_node = "{_node_id(number).name}"\nprbs = 273\napply = true\n'
            # With a short period, a node that waits while the others connect would lose its subscription.
            + "period_ms = 60_000\n"
            + recording(ues).slices
            for number in range(nodes)
        )
    )
    return ["--cells", str(folder / "cells.toml"), "--e2", f"unix:{folder / 'e2'}"]


def _node_id(number: int) -> e2ap.NodeId:
    return e2ap.NodeId("00101", number, du_id=0)


class Node:
    """A node that has been set up and subscribed to."""

    def __init__(self, folder: Path, number: int, ues: int) -> None:
        self.folder = folder
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.connect(str(folder / "e2"))
        self._recording = played = recording(ues)
        functions = [
            e2ap.RanFunction(2, played.function, 0, kpm.OIDS[0]),
            e2ap.RanFunction(_CCC, _RATIOS, 0, ccc.OIDS[0]),
        ]
        self.socket.send(e2ap.encode(e2ap.SetupRequest(1, _node_id(number), functions)))
        self._number, self._ues = number, ues
        for _ in ("the answer", "a subscription"):
            self.acknowledge(self.socket.recv(1 << 16))

    def control(self, wait_s: float) -> bytes | None:
        """Return the control that the last indication brings, however late, or None if it brings none."""
        if select.select([self.socket], [], [], wait_s)[0]:
            return self.socket.recv(1 << 16)
        return self.catch_up()

    def catch_up(self) -> bytes | None:
        """Wait until the xApp has done with all that we have sent, and return any control that came of it."""
        self.socket.send(_UPDATE)  # The xApp answers in order.
        if (first := self.socket.recv(1 << 16)) == _UPDATED:
            return None
        self.socket.recv(1 << 16)
        return first

    def obey(self) -> int:
        """Acknowledge the controls that have come, and return their number."""
        count = 0
        while select.select([self.socket], [], [], 0)[0] and (pdu := self.socket.recv(1 << 16)):
            count += self.acknowledge(pdu)
        return count

    def acknowledge(self, pdu: bytes) -> bool:
        """Take a control or a subscription, and return whether it was a control."""
        match e2ap.decode(pdu):
            case e2ap.ControlRequest(request_id=id_):
                self.socket.send(e2ap.encode(e2ap.ControlAcknowledge(id_, _CCC, self._recording.outcome)))
                return True
            case e2ap.SubscriptionRequest(request_id=id_):
                self.socket.send(e2ap.encode(e2ap.SubscriptionResponse(id_, 2, [1])))
                pdus = _indications(id_, self._ues)
                self.indications = islice(cycle(pdus), self._number % len(pdus), None)
        return False


@cache
def _indications(request_id: e2ap.RequestId, ues: int) -> list[bytes]:
    header = kpm.indication_header(0)
    return [e2ap.encode(e2ap.Indication(request_id, 2, 1, header, message)) for message in recording(ues).messages]
