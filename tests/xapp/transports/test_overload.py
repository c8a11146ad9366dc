import asyncio
import json
from functools import partial

import httpx
import pytest

from tests.support.processes import eventually, options_for
from xapp import wire
from xapp.service.batches import Origin
from xapp.service.engine import MAX_BATCH, Engine
from xapp.service.metrics import Metrics
from xapp.service.service import Service
from xapp.transports.http.app import make_app
from xapp.transports.http.auth import Auth
from xapp.transports.http.batcher import MAX_WAITING, Batcher
from xapp.transports.http.fast_path import FastPath

REPORT = {"hour": 1, "gain": [1], "demand_bps": {"embb": [1e7], "urllc": [3e5], "mmtc": [1e5]}}


class Caller:
    def __init__(self):
        self.statuses = []

    def reply(self, status, body, times=1):
        assert (json.loads(body)["title"] == "overloaded") == (status == 503)
        self.statuses += [status] * times


def in_one_turn(reads):
    """With no policies, a request that is not turned away gets 404, or 422 if it is an empty one."""

    async def run():
        metrics = Metrics(lambda _: None)
        batcher = Batcher(Engine(lambda *_: None), metrics)
        for index, (caller, bodies) in enumerate(reads):
            first, *more = [(body, Origin("rest", False)) for body in bodies]
            batcher.add(caller, *first, index * 1e-9, more)
        while sum(len(caller.statuses) for caller in dict(reads)) < sum(len(bodies) for _, bodies in reads):
            await asyncio.sleep(0)
        return metrics.registry.get_sample_value("xapp_rejections_total", {"transport": "rest", "status": "503"})

    return asyncio.run(run())


def test_a_flood_loses_its_own_oldest_requests_and_nobody_elses():
    early, flood, late = Caller(), Caller(), Caller()
    old, new = [b"{}"] * MAX_WAITING, [b'{"state": []}'] * MAX_WAITING
    shed = in_one_turn([(early, new[:2]), *[(flood, old)] * 4, (flood, new), (late, new[:1])])
    assert early.statuses + late.statuses == [404] * 3
    assert flood.statuses == [503] * (4 * MAX_WAITING + 3) + [404] * (MAX_WAITING - 3)
    assert shed == 4 * MAX_WAITING + 3


def test_of_too_many_callers_the_first_are_turned_away():
    callers = [Caller() for _ in range(3 * MAX_WAITING)]
    in_one_turn([(caller, [b"{}"]) for caller in callers])
    assert [caller.statuses for caller in callers] == [[503]] * 2 * MAX_WAITING + [[422]] * MAX_WAITING


def test_too_many_batches_at_once_get_a_clear_answer(tmp_path):
    body = json.dumps({"requests": [{"report": REPORT}] * 3 * MAX_BATCH}).ljust(wire.MAX_BATCH_BYTES)

    async def run():
        service = Service(options_for(tmp_path))
        auth = Auth(service.token, None)
        app = make_app(service, auth, FastPath(Batcher(service.engine, service.metrics), auth), list)
        async with service.running(), httpx.AsyncClient(transport=httpx.ASGITransport(app)) as http:
            post = partial(http.post, "http://xapp/decide/batch", content=body)
            return [*await asyncio.gather(post(), post(), post()), await post()]

    titles = [reply.json().get("title", "answered") for reply in asyncio.run(run())]
    assert titles == ["answered", "answered", "overloaded", "answered"]


@pytest.mark.parametrize(("age_s", "expired"), [(2000, True), (200, False)])
def test_behind_a_backlog_fresh_reports_go_first_and_all_are_answered(start_xapp, redis_server, age_s, expired):
    redis, stale, fresh = redis_server.client, 9 * MAX_BATCH, 5
    long_ago = f"{(redis.time()[0] - age_s) * 1000}-*"
    with redis.pipeline() as commands:
        for seq in range(stale + fresh):
            body = json.dumps({"node": "mso", "seq": seq, "report": REPORT})
            commands.xadd(wire.REPORTS_STREAM, {"json": body}, long_ago if seq < stale else "*")
        commands.execute()
    start_xapp("--redis", redis_server.url, "--max-report-age", 1000)
    eventually(lambda: not redis.xlen(wire.REPORTS_STREAM))
    replies = [json.loads(fields[b"json"]) for _, fields in redis.xrange(wire.REPLY_PREFIX + "mso")]
    assert sorted(reply["seq"] for reply in replies) == [*range(stale + fresh)]
    first = [reply["seq"] for reply in replies[: 3 * MAX_BATCH] if "decision" in reply]
    assert [seq for seq in first if seq >= stale] == [*range(stale, stale + fresh)]
    outcomes = {reply["error"]["title"] if "error" in reply else "decided" for reply in replies if reply["seq"] < stale}
    assert outcomes == {"expired" if expired else "decided"}


def test_a_long_batch_is_answered_up_to_the_limit_and_refused_past_it(xapp):
    def post(count):
        return xapp.http.post("/decide/batch", content=json.dumps({"requests": [0] * count}).ljust(2 << 20))

    assert len(post(wire.MAX_BATCH_ITEMS).json()["responses"]) == wire.MAX_BATCH_ITEMS
    assert post(wire.MAX_BATCH_ITEMS + 1).status_code == post(3_000_000).status_code == 413


def test_a_request_that_offers_http2_keeps_its_body(xapp):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    body = json.dumps({"report": REPORT}).encode()
    assert xapp.client._connection.request("POST", "/decide", body, offer, 60)[0] == 200
