"""Limits that the docs state, at their values and one past them, on a running xApp."""

import json
from itertools import pairwise

import pytest
from onnx.helper import make_node

from tests.support.edited_files import GOOD, with_extra_work
from tests.support.processes import RedisServer, Xapp, eventually
from tests.support.receiver import Receiver
from xapp import wire

KIB, MIB = 1 << 10, 1 << 20
REQUEST = {"report": {"hour": 1, "gain": [1], "demand_bps": {"embb": [1e6], "urllc": [1e5], "mmtc": [1e5]}}}
KPI = {"policy": "backhaul", "version": "0", "score": 1}
A1 = "/A1-P/v2/policytypes/ORAN_SliceSLATarget_1.0.0/policies"


@pytest.fixture(scope="module")
def redis():
    server = RedisServer()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def xapp(tmp_path_factory, redis):
    running = Xapp(tmp_path_factory.mktemp("limits"), "--redis", redis.url, "--max-report-age", 60)
    yield running
    running.stop()


def padded(document, size=0):
    return json.dumps(document).ljust(size)


def kpm(prbs=106, slices=2, ues=8):
    parts = [{"sst": sst, "dl_bps": 1e6, "ues": [*range(sst, ues, slices)]} for sst in range(slices)]
    measured = {"measData": {"DRB.UEThpDl": [900], "RRU.PrbUsedDl": [1]}}
    return {"prbs": prbs, "slices": parts, "indication": {"ueMeasData": dict.fromkeys(range(ues), measured)}}


def a1_policy(number=0, kbps=1):
    slice_id = {"sst": 9, "sd": f"{number:06}", "plmnId": {"mcc": "001", "mnc": "01"}}
    return {"scope": {"sliceId": slice_id}, "sliceSlaObjectives": {"guaDlThptPerSlice": kbps}}


def file_of_nodes(count):
    names = ["state", *(f"x{number}" for number in range(count - 5)), "waste"]
    return with_extra_work(*(make_node("Abs", [old], [new]) for old, new in pairwise(names)))


POSTS = {
    "a request's bytes": ("/decide", lambda size: padded(REQUEST, size), MIB, 413),
    "a node's name": ("/decide", lambda length: padded(REQUEST | {"node": "é" * length}), 256, 422),
    "a batch's bytes": ("/decide/batch", lambda size: padded({"requests": [REQUEST]}, size), 16 * MIB, 413),
    "the bytes of KPIs": ("/kpis", lambda size: padded({"kpis": [KPI]}, size), 4 * MIB, 413),
    "KPIs in a call": ("/kpis", lambda count: padded({"kpis": [KPI] * count}), 10_000, 422),
    "an indication's bytes": ("/kpm", lambda size: padded(kpm(), size), MIB, 413),
    "a cell's PRBs": ("/kpm", lambda count: padded(kpm(prbs=count)), 1100, 422),
    "a cell's slices": ("/kpm", lambda count: padded(kpm(slices=count)), 32, 422),
    "a cell's UEs": ("/kpm", lambda count: padded(kpm(ues=count)), 1024, 422),
}
PUTS = {
    "an A1 policy's bytes": (lambda size: (f"{A1}/large", padded(a1_policy(), size)), 256 * KIB, 413),
    "an A1 policy's id": (lambda length: (f"{A1}/{'é' * length}", padded(a1_policy())), 256, 400),
    "an A1 objective": (lambda kbps: (f"{A1}/high", padded(a1_policy(kbps=kbps))), 10**12, 400),
    "a policy's name": (lambda length: (f"/policies/{'p' * length}", GOOD), 64, 422),
    "a file's nodes": (lambda count: ("/policies/deep", file_of_nodes(count)), 5000, 413),
}


def put_and_delete(xapp, requests):
    """Return the status of each PUT."""
    statuses = [xapp.admin.put(path, content=body).status_code for path, body in requests]
    for path, _ in requests:
        xapp.admin.delete(path)
    return statuses


def through(redis, stream, body, result, count=1):
    """Add entries to a stream, and return what the stream `result` holds once they are all handled."""
    script = "for _ = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'json', ARGV[2]) end"
    redis.client.delete(result)
    redis.client.eval(script, 1, stream, count, body)
    eventually(lambda: not redis.client.xlen(stream))
    return [fields[b"json"] for _, fields in redis.client.xrange(result)]


@pytest.mark.parametrize("name", POSTS)
def test_a_post_is_taken_at_its_limit_and_refused_past_it(xapp, name):
    path, body, limit, refusal = POSTS[name]
    xapp.admin.post(path, content=body(limit)).raise_for_status()
    assert xapp.admin.post(path, content=body(limit + 1)).status_code == refusal


@pytest.mark.parametrize("name", PUTS)
def test_a_put_is_taken_at_its_limit_and_refused_past_it(xapp, name):
    request, limit, refusal = PUTS[name]
    assert put_and_delete(xapp, [request(limit)]) in ([200], [201])
    assert put_and_delete(xapp, [request(limit + 1)]) == [refusal]


def test_a_state_past_its_limit_is_refused_for_its_length(xapp):
    at, past = (xapp.http.post("/decide", json={"state": [1] * count}).json()["detail"] for count in (8192, 8193))
    assert "takes 14 N" in at
    assert "length <= 8192" in past


def test_a_notification_url_has_a_limit(xapp):
    with Receiver() as receiver:
        queries = ({"notificationDestination": f"{receiver.url}/".ljust(length, "x")} for length in (2048, 2049))
        replies = [xapp.admin.put(f"{A1}/told", json=a1_policy(), params=query) for query in queries]
        xapp.admin.delete(f"{A1}/told")
    assert [reply.status_code for reply in replies] == [201, 400]


def test_there_is_room_for_256_a1_policies_and_64_policies(start_xapp):
    xapp = start_xapp()
    statuses = [xapp.admin.put(f"{A1}/{number}", json=a1_policy(number)).status_code for number in range(257)]
    assert statuses == [201] * 256 + [413]
    room = 64 - len(xapp.client.policies())
    statuses = [xapp.admin.put(f"/policies/p{number}", content=GOOD).status_code for number in range(room + 1)]
    assert statuses == [200] * room + [413]


def test_redis_has_the_same_limits_on_bytes_as_http(xapp, redis):
    def reply(size):
        redis.client.xadd(wire.REPORTS_STREAM, {"json": padded(REQUEST, size), "reply_to": size})
        [(_, fields)] = eventually(lambda: redis.client.xrange(f"{wire.REPLY_PREFIX}{size}"))
        return json.loads(fields[b"json"])

    assert reply(MIB)["source"] == "policy"
    assert reply(MIB + 1)["error"]["status"] == 413
    for size, dead in ((4 * MIB, 0), (4 * MIB + 1, 1)):
        assert len(through(redis, wire.KPIS_STREAM, padded({"kpis": [KPI]}, size), wire.DEAD_STREAM)) == dead


@pytest.mark.usefixtures("xapp")
def test_redis_keeps_a_bounded_part_of_dead_entries_and_unread_replies(redis):
    assert through(redis, wire.REPORTS_STREAM, "?" * (4 * KIB + 1), wire.DEAD_STREAM) == [b"?" * 4 * KIB]
    assert len(through(redis, wire.REPORTS_STREAM, "?", wire.DEAD_STREAM, 1001)) == 1000
    # Redis trims replies a block of 100 at a time.
    replies = through(redis, wire.REPORTS_STREAM, padded(REQUEST | {"node": "n"}), f"{wire.REPLY_PREFIX}n", 10_200)
    assert 10_000 <= len(replies) <= 10_100
