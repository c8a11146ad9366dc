"""Requests to the subscription manager, and its notifications."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from tests.support.receiver import Receiver
from tests.support.srsran import FOLDER, message
from xapp.e2 import e2ap
from xapp.errors import Unavailable
from xapp.transports.e2.ric import subscriptions
from xapp.transports.e2.ric.link import RicLink
from xapp.transports.e2.ric.peers import Rest, find_peers

NODE = "gnbd_001_001_00019b_0"


@pytest.fixture
def submgr():
    """It answers every request with 201, and never notifies."""
    with Receiver(lambda _: (201, {"SubscriptionId": "given", "SubscriptionInstances": None})) as receiver:
        yield receiver


def subscribe(submgr, notifications=()):
    """Return what a request gave or raised, and the ids that were deleted."""
    deleted = []

    class Watched(subscriptions.Subscriptions):
        async def delete(self, name):
            deleted.append(name)

    async def run():
        rest, request = Rest(find_peers(submgr.url, ())), message("sub_request_style4")
        held = Watched(rest, subscriptions.Endpoint("127.0.0.1", 28090, 24560), lambda: None)
        answer = asyncio.create_task(held.subscribe(NODE, request, lambda: None))
        await asyncio.sleep(0)
        for name, instance in notifications:
            outcomes = [{"XappEventInstanceId": 1, "E2EventInstanceId": instance}]
            held.notify(json.dumps({"SubscriptionId": name, "SubscriptionInstances": outcomes}).encode())
        [result] = await asyncio.gather(answer, return_exceptions=True)
        return result

    return asyncio.run(run()), deleted


def test_a_notification_counts_only_with_the_id_that_the_request_was_given(submgr):
    held, _ = subscribe(submgr, [("forged", 5), ("given", 7), ("forged too", 9)])
    assert held.instance == 7


def test_a_request_that_is_never_notified_is_deleted_and_the_error_names_our_port(submgr, monkeypatch):
    monkeypatch.setattr(subscriptions, "ANSWER_S", 0.01)
    error, deleted = subscribe(submgr)
    assert (type(error), str(error)) == (Unavailable, "no notification: none came to 127.0.0.1:28090")
    assert deleted == ["given"]


def test_a_request_has_the_form_of_oran_sc_rics_own(submgr):
    subscribe(submgr, [("given", 7)])
    theirs = json.loads((FOLDER / "submgr_post.json").read_text(), object_hook=without_nulls)
    [ours] = submgr.bodies
    theirs["SubscriptionDetails"][0]["XappEventInstanceId"] = ours["SubscriptionDetails"][0]["XappEventInstanceId"]
    assert (submgr.paths, ours) == (["/ric/v1/subscriptions"], theirs)


def test_a_request_that_is_withdrawn_while_it_waits_its_turn_is_never_made(submgr):
    async def run():
        held = subscriptions.Subscriptions(Rest(find_peers(submgr.url, ())), None, None)
        held.room, request = asyncio.Semaphore(0), message("sub_request_style4")
        async with asyncio.timeout(10), asyncio.TaskGroup() as tasks:
            link = RicLink(NODE, "", None, held, tasks.create_task, None)
            link.session = SimpleNamespace()
            link.send(request)
            await asyncio.sleep(0)
            link.send(e2ap.SubscriptionDeleteRequest(request.request_id, request.function_id))
            held.room.release()

    asyncio.run(run())
    assert submgr.paths == []


def without_nulls(fields):
    return {name: value for name, value in fields.items() if value is not None}
