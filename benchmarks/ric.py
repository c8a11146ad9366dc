"""The CPU time that `--ric` adds to an indication, its control and the acknowledgement: RMR, and translating ids."""

import asyncio
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from benchmarks.harness import cpu_time_s
from benchmarks.scale import scaled
from benchmarks.tables import record
from xapp.e2 import e2ap, rmr
from xapp.transports.e2.ric.connections import RmrConnection
from xapp.transports.e2.ric.link import RicLink
from xapp.transports.e2.ric.subscriptions import Subscription

RECORDED = Path(__file__).parents[1] / "tests/xapp/e2/recorded"
NODE = "gnbd_001_001_00019b_0"


async def times_us(count: int) -> list[float]:
    """Return the time of one exchange with E2AP alone, as on a direct link, and through the RIC's transport."""
    names = "indication_style4", "control_request_ccc", "control_answer_ccc", "sub_request_style4"
    indication, control_pdu, answer, request = (bytes.fromhex((RECORDED / f"{n}.hex").read_text()) for n in names)
    control: Any = e2ap.decode(control_pdu)
    instance, written, answers = control.request_id.instance, [], []

    async def subscribe(*_: object) -> Subscription:
        return Subscription("", instance, print)

    def receive(message: e2ap.Message, _: float) -> None:
        link.send(control) if type(message) is e2ap.Indication else answers.append(type(message))

    connection = RmrConnection(set(), print, b"xapp:4560", lambda message, _: link.take(message, 0))
    connection.connection_made(SimpleNamespace(get_write_buffer_size=int, is_closing=bool, write=written.append))
    link = RicLink(
        NODE,
        "",
        connection,
        SimpleNamespace(room=asyncio.Semaphore(), subscribe=subscribe),
        asyncio.ensure_future,
        print,
    )
    link.session = SimpleNamespace(receive=receive)
    link.send(e2ap.decode(request))
    await asyncio.sleep(0)
    kinds = (rmr.INDICATION, indication), (rmr.CONTROL_ACKNOWLEDGE, answer)
    frames = [rmr.encode(rmr.Message(kind, pdu, NODE.encode(), instance), b"e2term:38000") for kind, pdu in kinds]

    def direct() -> None:
        for _ in range(count):
            e2ap.decode(indication), e2ap.encode(control), e2ap.decode(answer)

    def through_ric() -> None:
        for _ in range(count):
            for frame in frames:
                connection.data_received(frame)

    rounds = [(cpu_time_s(direct), cpu_time_s(through_ric)) for _ in range(7)]
    assert len(written) == answers.count(e2ap.ControlAcknowledge) == 7 * count
    return [1e6 * min(times_s) / count for times_s in zip(*rounds, strict=True)]


def main() -> None:
    direct, through_ric = asyncio.run(times_us(scaled(2000, 2)))
    record("ric", ["E2AP alone, µs", "Through RMR, µs", "Added, µs"], [[direct, through_ric, through_ric - direct]])


if __name__ == "__main__":
    main()
