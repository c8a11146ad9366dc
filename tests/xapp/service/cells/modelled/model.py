"""Cells on a clock that the test turns, with gNBs whose links it plays message by message."""

import asyncio
import time
from collections import deque
from contextlib import asynccontextmanager

from tests.support.e2_node import CALM, CONTENDED, KPM, MEASURED, RC, SLICES, STATIC
from xapp.e2 import ccc, e2ap, kpm, rc
from xapp.problems.ran.indication import Block, Indication
from xapp.service.cells.cells import Cells
from xapp.service.cells.config import read_cells
from xapp.service.cells.context import Context
from xapp.service.cells.describe import detail_of
from xapp.service.jobs import in_background
from xapp.service.store.folder import Folder
from xapp.service.store.store import Store

CELL_IDS = ("000000001", "000000002")
CCC = e2ap.RanFunction(
    4, ccc.encode_function(ccc.Function([ccc.Cell("00101", each) for each in CELL_IDS], True)), 0, ccc.OIDS[0]
)


def cell_text(name="lab", node="a", cell_id=CELL_IDS[0], control="ccc", apply=True):
    named = f'e2_node = "{node}"\n' if node else ""
    keys = f'prbs = 52\nperiod_ms = 500\nnr_cell_id = "{cell_id}"\napply = {str(apply).lower()}'
    keys += f'\ncontrol = "{control}"' if control else ""
    return f'[[cell]]\nname = "{name}"\n{named}{keys}\n{SLICES}'


class Gnb:
    """A node of two cells, and its link. `inbox` waits for the node, and `answers` for the xApp."""

    address, host_cores, has_delivered = "a model", None, True

    def __init__(self, name, site):
        self.name, self.site, self.session, self.functions = name, site, None, (KPM, RC, CCC)
        self.inbox, self.answers, self.controls, self.subscription, self.noise = deque(), [], [], None, 0
        self.refusals = 0
        """Since the last acknowledgement that was delivered."""
        self.restart()

    @property
    def is_static(self):
        return all(each == STATIC for each in self.ratios.values()) and set(self.caps.values()) <= {100}

    def restart(self):
        self.close("it restarts")
        self.ratios, self.caps = {each: dict(STATIC) for each in CELL_IDS}, {}

    def connect(self):
        if self.session is None:
            self.set_up_ns = time.time_ns()
            self.session = self.site.cells.connect(self.name, None, self.functions, self)

    def close(self, reason):
        session, self.session, self.subscription = self.session, None, None
        self.inbox.clear()
        self.answers.clear()
        if session:
            session.close(reason)

    def send(self, message):
        match message:
            case e2ap.ControlRequest():
                self.controls.append(message)
                self.inbox.append(message)
                self.site.on_control(self, message)
            case e2ap.SubscriptionRequest() if kpm.read_action_definition(message.actions[0].definition).style == 4:
                self.subscription = message.request_id

    def report(self, ues=CONTENDED):
        if self.session and self.subscription:
            self.noise += 1 / 64
            values = {ue: [[float(kbps)], [prbs], [delay + self.noise % 1]] for ue, (kbps, prbs, delay) in ues.items()}
            blocks = {str(ue): Block(dict(zip(MEASURED, each, strict=True)), 500) for ue, each in values.items()}
            message = kpm.write_indication(Indication(None, None, blocks))
            self.session.receive(e2ap.Indication(self.subscription, 2, 1, b"", message), self.site.now_s)
            self.site.cells.decide_waiting()

    def obey(self):
        control = self.inbox.popleft()
        if control.function_id == RC.id:
            cap = rc.read_cap_control(control.header, control.message)
            self.caps[cap.ue.number] = cap.max_ratio
        elif (asked := ccc.read_ratio_control(control.message)).nr_cell_id in CELL_IDS:
            self.ratios[asked.nr_cell_id] |= {each.sst: (each.min_ratio, each.max_ratio) for each in asked.slices}
        else:
            self.inbox.appendleft(control)
            return self.refuse()
        return self.answers.append(e2ap.ControlAcknowledge(control.request_id, control.function_id))

    def refuse(self):
        control, self.refusals = self.inbox.popleft(), self.refusals + 1
        self.answers.append(e2ap.ControlFailure(control.request_id, control.function_id, e2ap.Cause()))

    def answer(self, index=0):
        answer = self.answers.pop(index)
        self.refusals *= not isinstance(answer, e2ap.ControlAcknowledge)
        self.session.receive(answer, self.site.now_s)

    def catch_up(self):
        while self.inbox or self.answers:
            self.obey() if self.inbox else self.answer()


class Site:
    """The xApp's folder and two gNBs. The xApp runs inside `running`, at whose end it is killed."""

    def __init__(self, folder, service):
        self.file, self.data_dir, self.service, self.now_s = folder / "cells.toml", folder / "data", service, 1000.0
        self.a, self.b = self.gnbs = Gnb("a", self), Gnb("b", self)
        self.on_control = lambda *_: None
        self.file.write_text(cell_text())

    def run(self, life):
        """Each life has a loop of its own, so that no timer outlives it."""

        async def on_our_clock():
            asyncio.get_running_loop().time = lambda: self.now_s
            asyncio.get_running_loop().set_exception_handler(lambda _, context: failures.append(context))
            async with self._running():
                await life()

        failures = []
        asyncio.run(on_our_clock())
        assert failures == []

    async def wait(self, seconds, reporting=None):
        """Let time pass. With `reporting`, the gNBs report these UEs, and answer every control."""
        for _ in range(round(seconds * 2)):
            self.now_s += 0.5
            for _ in range(4):
                await asyncio.sleep(0)
            for gnb in self.gnbs if reporting else ():
                gnb.report(reporting)
                gnb.catch_up()

    async def write(self, text):
        self.file.write_text(text)
        await self.wait(1.5)
        assert self.cells.configs == read_cells(self.file)

    async def steer(self):
        self.a.connect()
        await self.wait(1, CALM)
        await self.wait(1, CONTENDED)
        assert not self.a.is_static

    def view(self, name="lab"):
        return detail_of(self.cells, self.cells.cell(name))

    def faults(self, name="lab"):
        return [fault.kind for fault in self.view(name).faults]

    @asynccontextmanager
    async def _running(self):
        self.store = Store(Folder(self.data_dir, shared=False), None)
        context = Context(self.service.engine, self.service.metrics, self.data_dir, lambda _: None)
        self.cells = Cells(self.file, self.store, context)
        await self.store.open()
        try:
            async with in_background(*self.cells.jobs):
                await asyncio.sleep(0)
                yield
        finally:
            self.store.folder.close()
            for gnb in self.gnbs:
                gnb.session = None
                gnb.close("the xApp is killed")
