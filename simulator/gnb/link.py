"""An agent's connection to the xApp or a RIC."""

import socket
import time
from selectors import EVENT_READ, BaseSelector

from simulator.gnb.agent import Agent
from xapp.e2 import e2ap
from xapp.e2.address import Address
from xapp.errors import XappError

RETRY_S = 0.5
TIMEOUT_S = 5.0


class Link:
    """It connects again whenever it is lost. `trouble` says why it is not up."""

    def __init__(self, agent: Agent, address: Address, selector: BaseSelector) -> None:
        self.agent = agent
        self.trouble: str | None = "it has not yet connected"
        self.updates_unanswered = 0
        self._address, self._selector = address, selector
        self._socket: socket.socket | None = None
        self._retry_at = 0.0

    def connect(self) -> None:
        """Try to connect, unless it is connected or has only just tried."""
        if self._socket or time.monotonic() < self._retry_at:
            return
        self._socket = self._address.socket()
        self._selector.register(self._socket, EVENT_READ, self)
        self._socket.settimeout(TIMEOUT_S)
        try:
            self._socket.connect(self._address.target)
        except OSError as error:
            self.close(error.strerror or str(error))
        else:
            self.send(self.agent.set_up())

    def close(self, trouble: str) -> None:
        if self._socket:
            self._selector.unregister(self._socket)
            self._socket.close()
            self._socket, self._retry_at = None, time.monotonic() + RETRY_S
            self.trouble, self.updates_unanswered = trouble, 0
            self.agent.subscriptions.clear()

    def send(self, message: e2ap.Message) -> None:
        if self._socket:
            try:
                self._socket.send(e2ap.encode(message))
            except OSError as error:
                self.close(error.strerror or str(error))

    def send_empty_update(self) -> None:
        """Send a configuration update that changes nothing. Its answer shows that all before it has been read."""
        if not self.trouble:
            self.updates_unanswered += 1
            self.send(e2ap.ConfigurationUpdate(1))

    def receive(self) -> None:
        """Take one message, and answer it."""
        if not self._socket:
            return
        try:
            if not (pdu := self._socket.recv(e2ap.MAX_PDU_BYTES)):
                raise ConnectionError("the other end closed the link")
            message = e2ap.decode(pdu)
        except OSError as error:
            self.close(error.strerror or str(error))
            return
        except XappError:
            self.send(e2ap.ErrorIndication(cause=e2ap.Cause("protocol", "transfer-syntax-error")))
            return
        match message:
            case e2ap.SetupResponse():
                self.trouble = None
            case e2ap.SetupFailure(cause=cause):
                self.close(f"its E2 Setup was refused: {cause}")
            case e2ap.ConfigurationUpdateAcknowledge():
                self.updates_unanswered = max(self.updates_unanswered - 1, 0)
            case _ if answer := self.agent.answer(message):
                self.send(answer)
