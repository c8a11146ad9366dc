import asyncio
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx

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
    requests = [{"policy": "rapo-td3", "report": REPORT | {"scenario": {"bandwidth_hz": 1e6 + n}}} for n in range(4000)]
    body = json.dumps({"requests": requests}).ljust(wire.MAX_BATCH_BYTES).encode()
    with ThreadPoolExecutor(4) as pool, httpx.Client(timeout=120, trust_env=False) as http:
        replies = list(pool.map(lambda _: http.post(f"{xapp.url}/decide/batch", content=body), range(4)))
    assert {reply.json().get("title") for reply in replies} == {None, "overloaded"}
    assert xapp.http.post("/decide/batch", json={"requests": requests[:1]}).is_success


def test_behind_a_backlog_only_fresh_reports_are_decided_until_it_is_gone(start_xapp, redis_server):
    redis = redis_server.client
    xapp = start_xapp("--redis", redis_server.url, "--max-report-age", 1000)
    xapp.stop(signal.SIGTERM)
    now_s = redis.time()[0]
    for age_s, count in ((2000, MAX_BATCH), (500, MAX_BATCH - 1), (50, 1), (40, 1)):
        body = json.dumps({"node": f"{age_s}", "report": REPORT})
        with redis.pipeline() as commands:
            for _ in range(count):
                commands.xadd(wire.REPORTS_STREAM, {"json": body}, f"{(now_s - age_s) * 1000}-*")
            commands.execute()
    xapp.start()
    eventually(lambda: redis.xlen(wire.REPLY_PREFIX + "40"))
    first = {age: json.loads(redis.xrange(wire.REPLY_PREFIX + age)[0][1][b"json"]) for age in ("2000", "500", "50")}
    assert first["2000"]["error"]["detail"] == "the report is over 1000 s old"
    assert first["500"]["error"]["detail"] == "the report is over 100 s old, and the xApp is overloaded"
    assert first["50"]["source"] == "policy"


def test_a_long_batch_is_answered_up_to_the_limit_and_refused_past_it(xapp):
    def post(count):
        return xapp.http.post("/decide/batch", content=json.dumps({"requests": [0] * count}).ljust(2 << 20))

    assert len(post(wire.MAX_BATCH_ITEMS).json()["responses"]) == wire.MAX_BATCH_ITEMS
    assert post(wire.MAX_BATCH_ITEMS + 1).status_code == post(3_000_000).status_code == 413


def test_a_request_that_offers_http2_keeps_its_body(xapp):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    body = json.dumps({"report": REPORT}).encode()
    assert xapp.client._connection.request("POST", "/decide", body, offer, 60)[0] == 200
