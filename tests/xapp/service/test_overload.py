import asyncio
import json
import signal
from contextlib import ExitStack, closing
from http.client import HTTPConnection

from tests.support.processes import eventually
from xapp import wire
from xapp.service.engine import MAX_BATCH, Engine
from xapp.service.http.batcher import MAX_WAITING, Batcher
from xapp.service.metrics import Metrics

REPORT = {"hour": 1, "gain": [1], "demand_bps": {"embb": [1e7], "urllc": [3e5], "mmtc": [1e5]}}


def test_past_the_limit_the_oldest_requests_are_turned_away_and_all_keep_their_order():
    async def run():
        batcher, results = Batcher(Engine(lambda *_: None), Metrics(lambda _: None), None), []
        for seq in range(MAX_WAITING + 3):
            batcher.add(b'{"seq": %d}' % seq, results.append, 0.0)
        batcher.read_ended(1)
        await asyncio.sleep(0)
        return results

    results = asyncio.run(run())
    assert [result.error.title for result in results[:3]] == ["overloaded"] * 3
    assert [result.seq for result in results[3:]] == list(range(3, MAX_WAITING + 3))


def test_too_many_batches_at_once_get_a_clear_answer(xapp):
    body = json.dumps({"requests": [{"report": REPORT}] * wire.MAX_BATCH_ITEMS}).ljust(wire.MAX_BATCH_BYTES).encode()
    with ExitStack() as stack:
        peers = [stack.enter_context(closing(HTTPConnection("127.0.0.1", xapp.port, timeout=60))) for _ in range(3)]
        for peer in peers:
            peer.request("POST", "/decide/batch", body[:-1], {"content-length": str(len(body))})
        for _ in range(200):  # Turns of the xApp's loop, in which it reads all that was sent.
            xapp.client.call("GET", "/healthz")
        xapp.process.send_signal(signal.SIGSTOP)
        for peer in peers:
            peer.send(body[-1:])
        xapp.process.send_signal(signal.SIGCONT)
        titles = [json.load(peer.getresponse()).get("title", "answered") for peer in peers]
    assert sorted(titles) == ["answered", "answered", "overloaded"]
    assert xapp.http.post("/decide/batch", json={"requests": [{"report": REPORT}]}).is_success


def test_behind_a_backlog_fresh_reports_go_first_and_all_are_answered(start_xapp, redis_server):
    redis, stale, fresh = redis_server.client, 10 * MAX_BATCH, 5
    with redis.pipeline() as commands:
        for seq in range(stale + fresh):
            body = json.dumps({"node": "mso", "seq": seq, "report": REPORT})
            commands.xadd(wire.REPORTS_STREAM, {"json": body}, "1-*" if seq < stale else "*")
        commands.execute()
    start_xapp("--redis", redis_server.url, "--max-report-age", 1000)
    eventually(lambda: not redis.xlen(wire.REPORTS_STREAM))
    replies = [json.loads(fields[b"json"]) for _, fields in redis.xrange(wire.REPLY_PREFIX + "mso")]
    assert {reply["seq"] for reply in replies} == set(range(stale + fresh))
    assert [reply["seq"] for reply in replies[: 3 * MAX_BATCH] if "decision" in reply] == [*range(stale, stale + fresh)]
    assert {reply["error"]["title"] for reply in replies if reply["seq"] < stale} == {"expired"}


def test_a_long_batch_is_answered_up_to_the_limit_and_refused_past_it(xapp):
    def post(count):
        return xapp.http.post("/decide/batch", content=json.dumps({"requests": [0] * count}).ljust(2 << 20))

    assert len(post(wire.MAX_BATCH_ITEMS).json()["responses"]) == wire.MAX_BATCH_ITEMS
    assert post(wire.MAX_BATCH_ITEMS + 1).status_code == post(3_000_000).status_code == 413


def test_a_request_that_offers_http2_keeps_its_body(xapp):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    body = json.dumps({"report": REPORT}).encode()
    assert xapp.client._connection.request("POST", "/decide", body, offer, 60)[0] == 200
