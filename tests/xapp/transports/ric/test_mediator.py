"""The A1 mediator's policies, in a service in the test's own process."""

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from tests.support.processes import options_for
from tests.support.ric import POLICY, a1_request
from xapp.e2 import rmr
from xapp.parsing import convert
from xapp.service.a1.policy_type import FIRST_TYPE_ID, SliceSlaPolicy
from xapp.service.jobs import in_background
from xapp.service.service import Service
from xapp.transports.e2.ric import a1


class Connection:
    """The mediator's end. Like the real one, it answers a query with a CREATE for each policy that it has."""

    def __init__(self, mediator):
        self.mediator, self.policies, self.statuses, self.queries = mediator, {}, [], 0
        self.closed = asyncio.get_running_loop().create_future()

    def send(self, message):
        if message.type == rmr.A1_POLICY_QUERY:
            self.queries += 1
            for name, policy in self.policies.items():
                self.mediator.take(a1_request("CREATE", policy, name))
        else:
            body = json.loads(message.payload)
            self.statuses.append((body["policy_instance_id"], body["status"]))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)


@asynccontextmanager
async def following(folder, bad=None):
    service = Service(options_for(folder))
    connection = Connection(a1.Mediator(service.a1, 20100, lambda kind: bad.update([kind])))
    async with service.running(), in_background(lambda: connection.mediator.follow(connection)):
        yield service.a1, connection


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(a1, "QUERY_S", 0.01)
    monkeypatch.setattr(a1, "TICK_S", 0.01)


def test_changes_that_were_missed_are_caught_up_with_and_each_status_is_told_once(tmp_path):
    async def run():
        async with following(tmp_path) as (policies, mediator):
            mediator.policies = {"gold": POLICY}
            await until(lambda: mediator.statuses and mediator.queries > 3 * a1.QUERIES_TO_FORGET)
            assert (mediator.statuses, list(policies.entries)) == ([("gold", "OK")], ["gold"])
        async with following(tmp_path) as (policies, mediator):
            assert list(policies.entries) == ["gold"], "it holds until the mediator has been asked"
            await until(lambda: ("gold", "DELETED") in mediator.statuses)
            assert not policies.entries

    asyncio.run(run())


def test_rmr_cannot_touch_a_policy_that_was_put_with_the_token(tmp_path):
    async def run():
        async with following(tmp_path) as (policies, mediator):
            await policies.put(FIRST_TYPE_ID, "gold", convert(POLICY, SliceSlaPolicy), None)
            before = policies.entries
            mediator.mediator.take(a1_request("UPDATE", POLICY | {"sliceSlaObjectives": {"maxDlThptPerSlice": 1}}))
            await until(lambda: mediator.statuses[:1] == [("gold", "ERROR")])
            mediator.mediator.take(a1_request("DELETE", None))
            await until(lambda: ("gold", "DELETED") in mediator.statuses)
            assert policies.entries == before

    asyncio.run(run())


def test_what_cannot_be_enforced_is_an_error_and_what_cannot_be_read_is_counted(tmp_path):
    async def run():
        async with following(tmp_path, bad := Counter()) as (policies, mediator):
            mediator.mediator.take(rmr.Message(rmr.A1_POLICY_REQUEST, b'{"operation": "CREATE"}'))
            mediator.mediator.take(rmr.Message(rmr.A1_POLICY_REQUEST, bytes(a1.MAX_MESSAGE_BYTES + 1)))
            mediator.mediator.take(a1_request("CREATE", POLICY, "of another type", policy_type="20008"))
            mediator.policies = {"broken": {"scope": 1}, "ues": POLICY | {"sliceSlaObjectives": {"maxNumberOfUes": 1}}}
            await until(lambda: len(mediator.statuses) >= 2)
            assert sorted(mediator.statuses) == [("broken", "ERROR"), ("ues", "ERROR")]
            assert (list(policies.entries), bad) == (["ues"], {"malformed": 1, "oversized": 1})

    asyncio.run(run())
