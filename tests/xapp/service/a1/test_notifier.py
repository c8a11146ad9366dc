import asyncio

import pytest

from tests.support.receiver import Receiver
from xapp.errors import Malformed
from xapp.service.a1 import notifier
from xapp.service.a1.policy_type import Status
from xapp.service.metrics import Metrics

ENFORCED = Status("ENFORCED")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(notifier, "PAUSES_S", (0, 0, 0))


def notify(url, *statuses):
    """How many were delivered, and how many failed."""
    metrics = Metrics(print)

    async def send():
        sender = notifier.Notifier(metrics, lambda *_: url)
        for status in statuses:
            sender.notify("p", status)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    asyncio.run(send())
    count = metrics.registry.get_sample_value
    return tuple(count("xapp_a1_notifications_total", {"result": result}) for result in ("delivered", "failed"))


@pytest.mark.parametrize(
    ("codes", "counts"), [([204], (1, 0)), ([503, 200], (1, 0)), ([500] * 3, (0, 1)), ([404], (0, 1)), ([307], (0, 1))]
)
def test_only_a_receiver_in_trouble_is_tried_again_and_no_redirect_is_followed(codes, counts):
    answers = iter(codes)
    with Receiver(lambda _: (next(answers), None)) as receiver:
        assert notify(f"{receiver.url}/status?of=p#part", ENFORCED) == counts
    assert receiver.paths == ["/status?of=p"] * len(codes)
    assert receiver.bodies[0] == {"enforceStatus": "ENFORCED"}


def test_a_silent_receiver_is_given_up_on(monkeypatch):
    monkeypatch.setattr(notifier, "TIME_LIMIT_S", 0.3)
    with Receiver(lambda _: None) as receiver:
        assert notify(receiver.url, ENFORCED) == (0, 1)
    assert len(receiver.bodies) <= 1


def test_a_status_that_is_out_of_date_before_it_goes_is_dropped():
    with Receiver() as receiver:
        assert notify(receiver.url, Status("NOT_ENFORCED", "OTHER_REASON"), ENFORCED) == (1, 0)
    assert receiver.bodies == [{"enforceStatus": "ENFORCED"}]


@pytest.mark.parametrize(
    "url",
    [
        "smo",
        "ftp://smo",
        "http://",
        "http://smo:x",
        "http://a:b@smo",
        "http://smo/a b",
        "http://smo/\r\nx",
        "http://..",
    ],
)
def test_a_destination_that_cannot_go_into_a_request_is_refused(url):
    with pytest.raises(Malformed, match="notificationDestination"):
        notifier.check_destination(url)
