import asyncio
import socket
from contextlib import ExitStack, closing
from functools import partial

import pytest

from xapp.transports.e2 import poller


@pytest.mark.parametrize(("count", "gathers"), [(poller.CROWD - 1, False), (poller.CROWD, True)])
def test_messages_are_left_to_gather_only_while_a_crowd_of_nodes_reports(monkeypatch, count, gathers):
    now_s, read = [1.0], []
    monkeypatch.setattr(poller, "perf_counter", lambda: now_s[0])

    async def is_read_at_once(nodes):
        """Also waits until the messages are read, and any pause after them is over."""
        read.clear()
        for node in nodes:
            node.send(b"x")
        while len(read) < len(nodes):
            await asyncio.sleep(0)
        paused = bool(pauses)
        while pauses:
            pauses.pop()()
        return not paused

    async def run(stack):
        monkeypatch.setattr(asyncio.get_running_loop(), "call_later", lambda _, resume: pauses.append(resume))
        links, nodes = stack.enter_context(closing(poller.Poller(lambda: None, lambda: 1.0, waits_s.append))), []
        for _ in range(count):
            ours, theirs = map(stack.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
            links.add(ours.fileno(), partial(lambda link: read.append(link.recv(8)), ours))
            nodes.append(theirs)
        seen = []
        for step_s, senders in ((0, nodes[:1]), (0, nodes), (0.11, nodes[:1]), (0, nodes), (5, nodes[:1]), (0, nodes)):
            now_s[0] += step_s
            seen.append(await is_read_at_once(senders))
        return seen

    async def main():
        with ExitStack() as stack:
            return await run(stack)

    pauses, waits_s = [], []
    assert asyncio.run(main()) == [True, True, True, not gathers, not gathers, True]
    assert set(waits_s) == ({poller.MAX_GATHER_S} if gathers else set())
