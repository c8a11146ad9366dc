"""`--e2`: E2 nodes connect straight to the xApp, which stands in for a RIC."""

import asyncio
import errno
import logging
import os
import socket
import struct
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from time import perf_counter, time_ns

from xapp.e2 import e2ap
from xapp.e2.address import Address, NoSctp
from xapp.errors import Conflict, XappError
from xapp.service.cells.cells import MAX_NODES, Cells
from xapp.service.cells.link import Session
from xapp.service.cells.views import Fault
from xapp.service.jobs import in_background
from xapp.transports.e2.poller import Poller

SETUP_S = 10.0
"""A link that has sent no E2 Setup by then is closed."""
MAX_UNSENT = 4096
"""A node that leaves this many messages unread is dropped."""
MAX_BAD_IN_A_ROW = 100
QUIET_S = 10.0
"""A link's bad messages are all counted, and logged once in this time."""
RETRY_S = 1.0

log = logging.getLogger(__name__)

_NO_SCTP_FIX = (
    "Run `sudo modprobe sctp` on the host. Some systems have that module in linux-modules-extra or "
    "kernel-modules-extra. The xApp starts to listen as soon as it is there."
)
# All links read into one buffer, since a new one of this size for each message would cost more than the read.
_BUFFER = memoryview(bytearray(e2ap.MAX_PDU_BYTES + 1))
_END_OF_RECORD = int(socket.MSG_EOR)
# From linux/sctp.h: the option, and its struct sctp_status, of which only the count of unacknowledged chunks is read.
_SCTP_STATUS, _STATUS = 14, struct.Struct("12xH162x")
_USUAL = (e2ap.Indication, e2ap.ControlAcknowledge)


class Association:
    """One node's link."""

    set_up_ns: int

    def __init__(
        self,
        connection: socket.socket,
        address: str,
        host_cores: int | None,
        cells: Cells,
        links: set[Association],
        poller: Poller,
    ) -> None:
        self.address, self.host_cores = address, host_cores
        self._socket, self._cells, self._links, self._poller = connection, cells, links, poller
        self._in_parts = connection.family != socket.AF_UNIX
        """SCTP may deliver a message in parts, and marks the last."""
        self._parts = b""
        self._unsent: deque[bytes] = deque()
        self._session: Session | None = None
        self._functions: dict[int, e2ap.RanFunction] = {}
        self._bad_in_a_row, self._quiet_until_s = 0, 0.0
        self._loop = asyncio.get_running_loop()
        self._setup_timer = self._loop.call_later(SETUP_S, self.close, "it sent no E2 Setup")
        poller.add(connection.fileno(), self._read)
        links.add(self)

    @property
    def has_delivered(self) -> bool:
        if self._socket.family == socket.AF_UNIX:
            return True
        try:
            return _STATUS.unpack(self._socket.getsockopt(socket.IPPROTO_SCTP, _SCTP_STATUS, _STATUS.size)) == (0,)
        except OSError:  # The association has ended.
            return False

    def send(self, message: e2ap.Message) -> None:
        self._unsent.append(e2ap.encode(message))
        if len(self._unsent) == 1:
            self._write()
        elif len(self._unsent) == MAX_UNSENT:
            self._loop.call_soon(self.close, "the node does not read its messages")

    def close(self, reason: str) -> None:
        if self not in self._links:
            return
        self._links.remove(self)
        self._setup_timer.cancel()
        self._poller.remove(self._socket.fileno())
        self._loop.remove_writer(self._socket.fileno())
        self._socket.close()
        if self._session:
            self._session.close(reason)

    def _write(self, waited: bool = False) -> None:
        try:
            while self._unsent:
                self._socket.send(self._unsent[0])
                self._unsent.popleft()
        except BlockingIOError:
            self._loop.add_writer(self._socket.fileno(), self._write, True)
        except OSError as error:
            self._loop.call_soon(self.close, str(error.strerror))
        else:
            if waited:
                self._loop.remove_writer(self._socket.fileno())

    def _read(self) -> None:
        """Take one message."""
        received_s = perf_counter()
        try:
            size, _, flags, _ = self._socket.recvmsg_into([_BUFFER])
        except BlockingIOError:
            return
        except OSError as error:
            self.close(str(error.strerror))
            return
        pdu, self._parts = self._parts + _BUFFER[:size], b""
        if not size:
            self.close("the node closed it")
        elif len(pdu) > e2ap.MAX_PDU_BYTES:
            self._cells.count_bad("oversized")
            self.close(f"the node sent a PDU of over {e2ap.MAX_PDU_BYTES} bytes")
        elif self._in_parts and not flags & _END_OF_RECORD:
            self._parts = pdu
        else:
            try:
                message = e2ap.decode(pdu)
            except XappError as error:
                self._drop("malformed", str(error))
            else:
                self._take(message, received_s)

    def _take(self, message: e2ap.Message, received_s: float) -> None:
        session = self._session
        if session and type(message) in _USUAL:
            self._bad_in_a_row = 0
            session.receive(message, received_s)
            return
        self._cells.decide_waiting()  # A node is answered in the order of its messages.
        match message:
            case e2ap.SetupRequest():
                self._set_up(message)
            case _ if session is None:
                self._drop("unexpected", "it came before E2 Setup")
            case e2ap.ConfigurationUpdate():
                self.send(e2ap.acknowledge(message))
            case e2ap.ResetRequest():
                self.send(e2ap.acknowledge(message))
                session.reset(list(self._functions.values()))
            case e2ap.ServiceUpdate():
                self.send(e2ap.acknowledge(message))
                kept = {id_: function for id_, function in self._functions.items() if id_ not in message.deleted}
                functions = kept | {function.id: function for function in (*message.added, *message.modified)}
                if sum(len(each.definition) + len(each.oid or "") for each in functions.values()) > e2ap.MAX_PDU_BYTES:
                    self._cells.count_bad("oversized")
                    self.close(f"the node's functions come to over {e2ap.MAX_PDU_BYTES} bytes")
                elif functions != self._functions:
                    self._functions = functions
                    session.reset(list(functions.values()))
            case e2ap.ErrorIndication():
                self._drop("unexpected", f"the node reports an error: {message.cause}")
            case _:
                session.receive(message, received_s)

    def _set_up(self, request: e2ap.SetupRequest) -> None:
        if self._session:
            self._session.close("the node set it up again")
        self._functions, self._session = {function.id: function for function in request.functions}, None
        # The answer must go before the subscriptions, which the cells send as soon as they have the node.
        try:
            self._cells.admit(request.node.name)
        except XappError as error:
            self._cells.count_bad("refused")
            self.send(e2ap.SetupFailure(request.transaction_id, e2ap.Cause()))
            self.close(str(error))
            return
        self._setup_timer.cancel()
        self.set_up_ns = time_ns()
        self.send(e2ap.acknowledge(request))
        self._session = self._cells.connect(request.node.name, request.node, request.functions, self)

    def _drop(self, kind: str, why: str) -> None:
        self._cells.count_bad(kind)
        self._bad_in_a_row += 1
        if (now_s := perf_counter()) > self._quiet_until_s:
            self._quiet_until_s = now_s + QUIET_S
            log.warning("an E2 message is dropped", extra={"address": self.address, "detail": why})
        if self._bad_in_a_row >= MAX_BAD_IN_A_ROW:
            self.close(f"the node sent {MAX_BAD_IN_A_ROW} unusable messages in a row")


@asynccontextmanager
async def accepting_nodes(cells: Cells, address: Address) -> AsyncIterator[None]:
    """Accept E2 nodes for the length of the block. Raises Conflict if the address cannot be used."""
    links: set[Association] = set()
    listener = _listen(address, cells)
    poller = Poller(cells.decide_waiting, lambda: cells.shortest_period_s, cells.gathers.observe)

    async def accept() -> None:
        nonlocal listener
        while listener is None:
            await asyncio.sleep(RETRY_S)
            listener = _listen(address, cells)
        while True:
            connection, peer = await asyncio.get_running_loop().sock_accept(listener)
            if len(links) >= MAX_NODES:
                cells.count_bad("refused")
                connection.close()
            elif isinstance(peer, tuple):
                is_local = ip_address(peer[0]).is_loopback or peer[0] == connection.getsockname()[0]
                Association(
                    connection, f"{peer[0]}:{peer[1]}", os.cpu_count() if is_local else None, cells, links, poller
                )
            else:  # A Unix socket has a simulator or a relay at its other end.
                Association(connection, address.url, None, cells, links, poller)

    try:
        async with in_background(accept):
            yield
    finally:
        for link in list(links):
            link.close("the xApp is stopping")
        poller.close()
        if listener:
            listener.close()
            if isinstance(address.target, str):
                Path(address.target).unlink(missing_ok=True)


def _listen(address: Address, cells: Cells) -> socket.socket | None:
    """Return a listening socket, or None while the kernel has no SCTP."""
    try:
        listener = address.socket()
    except NoSctp as error:
        cells.set_fault(Fault("no_sctp", f"{error}, so no gNB can connect", _NO_SCTP_FIX))
        return None
    cells.faults.pop("no_sctp", None)
    try:
        if isinstance(address.target, str):
            _make_room(Path(address.target), address)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address.target)
        listener.listen(MAX_NODES)
    except OSError as error:
        listener.close()
        raise Conflict(f"cannot listen on {address.url}: {error.strerror or error}. Choose another --e2.") from None
    listener.setblocking(False)
    log.info("waiting for E2 nodes", extra={"e2": address.url})
    return listener


def _make_room(path: Path, address: Address) -> None:
    """Remove the socket that a killed xApp has left, and nothing else."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_socket():
        with address.socket() as probe, suppress(FileNotFoundError):
            if probe.connect_ex(address.target) == errno.ECONNREFUSED:
                path.unlink()
