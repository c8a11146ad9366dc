"""Costly work is cut into steps, and other nodes are answered between them."""

import asyncio
import json
import math
import socket
import threading
import time
import tracemalloc
from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.support.large_reports import batch_of, large_request, post
from tests.support.kpm import indication
from tests.support.processes import eventually
from tests.xapp.transports.test_protocol import Peer
from xapp import wire
from xapp.errors import Malformed, XappError
from xapp.parsing import Reader
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.base import LARGE_REPORT_BYTES
from xapp.service.batches import Origin, skim_request
from xapp.service.cost import Cost
from xapp.service.engine import MAX_BATCH, Engine
from xapp.service.loaded_policy import LoadedPolicy
from xapp.service.metrics import Metrics
from xapp.service.pacing import TIME_BUDGET_S, Pacer
from xapp.service.routing import Rollout
from xapp.transports.http import batch_body
from xapp.transports.http.batcher import Batcher

SMALL = large_request(nodes=2, prbs=3, node="small")
REST = Origin("rest", False)


@pytest.fixture
def engine():
    engine = Engine(lambda *_: None)
    engine.rollouts = {"aoi": Rollout(LoadedPolicy("aoi", Policy(shipped_files()["aoi"].read_bytes())))}
    return engine


def test_the_largest_reports_are_read_and_decided_one_at_a_time(engine):
    bodies = [large_request()] * MAX_BATCH
    tracemalloc.start()
    counts = [len(engine.decide_some(bodies, [REST] * MAX_BATCH)) for _ in range(3)]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts == [1, 1, 1]
    assert peak_bytes < 10 << 20


@pytest.mark.parametrize("slow", ["size", "stack"])
def test_small_reports_are_cut_too_where_a_problem_is_slow_to_read_or_decide_them(engine, monkeypatch, slow):
    problem = engine.rollouts["aoi"].live.policy.problem
    method = getattr(problem, slow)

    def slowly(given):
        until_s = time.thread_time() + TIME_BUDGET_S / 2 * (len(given) if slow == "stack" else 1)
        while time.thread_time() < until_s:
            pass
        return method(given)

    monkeypatch.setattr(problem, slow, slowly)
    assert {len(engine.decide_some([SMALL] * MAX_BATCH, [REST] * MAX_BATCH)) for _ in range(10)} <= {1, 2, 3}


def test_cheap_reports_soon_fill_whole_batches_and_dear_ones_at_once_do_not():
    cost, reports = Cost((4,)), 1
    for _ in range(3):
        cost.record(reports, 50e-6 + reports * 2e-6)
        reports = min(math.ceil(TIME_BUDGET_S / cost.further_s), MAX_BATCH)
    assert reports == MAX_BATCH
    cost.record(reports, reports * TIME_BUDGET_S)
    assert cost.further_s == pytest.approx(TIME_BUDGET_S, rel=0.01)


def test_a_cell_of_many_ues_is_timed_apart_from_a_small_one_with_as_many_slices(engine, monkeypatch):
    monkeypatch.setattr("xapp.service.engine.TIME_BUDGET_S", 1000)
    engine.rollouts = {"ran": Rollout(LoadedPolicy("ran", Policy(shipped_files()["ran"].read_bytes())))}

    def step(ues):
        slices = [{"sst": sst, "ues": [*range(sst, ues, 2)], "dl_bps": 1e6} for sst in (0, 1)]
        report = {"prbs": 273, "slices": slices, "indication": indication(dict.fromkeys(range(ues), (100, 0, 3000)))}
        bodies = [json.dumps({"policy": "ran", "report": report}).encode()] * 8
        return len(engine.decide_some(bodies, [REST] * 8))

    assert [step(ues) for ues in (2, 2, 256, 256)] == [1, 8, 1, 8]


@pytest.mark.parametrize("connections", [1, 8])
def test_a_node_goes_ahead_of_the_large_reports_that_came_before_it(engine, connections):
    answered = []

    class Caller:
        def reply(self, status, body, times=1):
            answered.append(json.loads(body))

    async def run():
        batcher, callers = Batcher(engine, Metrics(lambda _: None)), [Caller() for _ in range(connections)]
        for seq in range(8):
            batcher.add(callers[seq % connections], large_request(seq), REST, time.perf_counter())
        while not answered:
            await asyncio.sleep(0)
        batcher.add(Caller(), SMALL, REST, time.perf_counter())
        while len(answered) < 9:
            await asyncio.sleep(0)

    asyncio.run(run())
    assert answered.pop(1)["node"] == "small"
    assert [answer["seq"] for answer in answered] == [*range(8)]


@pytest.mark.parametrize("count", [12, 40], ids=["the fast path", "FastAPI"])
def test_a_batch_that_takes_many_steps_gives_the_same_answers_and_keeps_its_place(xapp, count):
    bodies = [large_request(seq) for seq in range(count)]
    alone = xapp.http.post("/decide", content=bodies[0]).json()
    with Peer(xapp) as peer:
        peer.socket.sendall(post("/decide/batch", batch_of(bodies)))
        time.sleep(0.01)
        peer.socket.sendall(post("/decide", SMALL))
        (_, batch), (_, after) = peer.replies(2)
    assert json.loads(batch)["responses"] == [alone | {"seq": seq} for seq in range(count)]
    assert json.loads(after)["node"] == "small"


def test_a_pipeline_of_large_reports_keeps_its_order_with_other_routes_and_an_early_end(xapp):
    requests = [post("/decide", large_request(seq) if seq % 7 else SMALL) for seq in range(60)]

    def send(peer):
        peer.sendall(b"".join(requests))
        peer.shutdown(socket.SHUT_WR)

    with Peer(xapp) as peer:
        peer.socket.sendall(b"".join(requests[:5]) + b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert peer.seqs(6) == [0, 1, 2, 3, 4, None]
        threading.Thread(target=send, args=(peer.socket,)).start()
        assert peer.seqs(66)[6:] == [seq if seq % 7 else 0 for seq in range(60)]
        assert peer.socket.recv(1) == b""


def test_on_the_stream_a_node_goes_ahead_of_large_reports_and_each_is_answered_once(start_xapp, redis_server):
    redis, count = redis_server.client, 60
    start_xapp("--redis", redis_server.url, "--max-report-age", 1000)
    replies = wire.REPLY_PREFIX + "large"
    with redis.pipeline() as commands:
        for seq in range(count):
            body = large_request(seq, nodes=2, prbs=3) if seq == 30 else large_request(seq)
            commands.xadd(wire.REPORTS_STREAM, {"json": body})
        commands.execute()
    eventually(lambda: not redis.xlen(wire.REPORTS_STREAM))
    seqs = [json.loads(fields[b"json"])["seq"] for _, fields in redis.xrange(replies)]
    assert sorted(seqs) == [*range(count)]
    assert seqs[0] == 30


def test_large_reports_on_the_stream_expire_and_the_newest_go_first_behind_a_backlog(start_xapp, redis_server):
    redis = redis_server.client
    for seq, age_s in enumerate([2000, 2000, 200, 200, 0]):
        redis.xadd(wire.REPORTS_STREAM, {"json": large_request(seq)}, f"{(redis.time()[0] - age_s) * 1000}-*")
    start_xapp("--redis", redis_server.url, "--max-report-age", 1000)
    eventually(lambda: not redis.xlen(wire.REPORTS_STREAM))
    replies = [json.loads(fields[b"json"]) for _, fields in redis.xrange(wire.REPLY_PREFIX + "large")]
    assert [reply["seq"] for reply in replies] == [0, 1, 4, 3, 2]
    assert ["decision" in reply for reply in replies] == [False, False, True, True, True]


def outcome(read):
    try:
        return [Reader(object)(body) for body in read()]
    except XappError as error:
        return error


def in_pieces(text, size, large_bytes=LARGE_REPORT_BYTES):
    chunks = deque(text[start : start + size] for start in range(0, len(text), size))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch_body, "MAX_REQUEST_BYTES", 0)
        patch.setattr(batch_body, "LARGE_REPORT_BYTES", large_bytes)
        return outcome(lambda: asyncio.run(batch_body.split_in_steps(chunks, Pacer())))


texts = st.text('\\"[]{},a', max_size=6)
items = st.recursive(
    st.integers() | texts, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3)
)


@settings(max_examples=200)
@given(st.lists(items, max_size=6), st.integers(1, 40), st.none() | st.integers(0, 200), st.integers(1, 30))
def test_a_body_read_in_pieces_gives_what_it_gives_whole_even_with_a_byte_missing(requests, size, missing, large):
    text = json.dumps({"requests": requests}).encode()
    if missing is not None:
        text = text[: missing % len(text)] + text[missing % len(text) + 1 :]
    whole, cut = outcome(lambda: batch_body.split(text)), in_pieces(text, size, large)
    assert cut == whole if isinstance(whole, list) else isinstance(cut, XappError)


def test_a_body_is_cut_between_requests_whatever_their_strings_hold():
    requests = [{"node": 'a\\"],[{', "state": [1, 2]}] * 50
    text = json.dumps({"requests": requests}).encode()
    chunks = deque(text[start : start + 61] for start in range(0, len(text), 61))
    assert max(len(piece) for _, piece in batch_body._pieces(chunks)) < 3 * 61


@pytest.mark.parametrize("size", [5, 23, 61])
def test_only_a_single_object_between_two_cuts_is_taken_for_a_request(size):
    requests = [{"a": [{}, "},{"]}, 1, 2, {"b": 1}, {"b": 2}, [3], "c", {"d": {}}] * 3
    text = json.dumps({"requests": requests}).encode()
    assert in_pieces(text, size, 1) == requests
    assert in_pieces(text, size, 20) == requests
    assert isinstance(in_pieces(text.replace(b"}, {", b'}], "more": [{', 2), size, 1), XappError)
    chunks = deque([batch_of([large_request()] * 3), b" "])
    assert [isinstance(piece, bytes) for _, piece in batch_body._pieces(chunks)] == [True, False, True]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"large"', b'"{large}"'),
        (b"}}}", b'}}, "node": "}"}'),
        (b"}}}", b'}}, "extra": {}}'),
        (b"}}}", b'}}, "state": [1]}'),
        (b"}}}", b'}}, "report": ' + SMALL.partition(b'"report": ')[2]),
        (b"}}}", b"}}"),
        (b"}}}", b"}}}}"),
        (b"[[1, ", b"[[1 "),
        (b"[[1, ", b"[[NaN, "),
        (b"[[1, ", b"[[-1, "),
        (b'"seq": 0', b'"seq": 1.0'),
    ],
    ids=lambda text: text[:20],
)
def test_an_odd_large_request_gets_what_it_would_if_it_were_read_in_full(engine, monkeypatch, old, new):
    plain = large_request(nodes=24)
    assert len(plain) > LARGE_REPORT_BYTES
    assert json.loads(bytes(skim_request(plain).report)) == json.loads(plain)["report"]
    body = plain.replace(old, new)
    assert body != plain
    skimmed = engine.decide(body, REST)
    monkeypatch.setattr("xapp.service.engine.skim_request", lambda _: None)
    assert skimmed == engine.decide(body, REST)


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        (b'{"report": %b, "policy": "aoi", "meta": {}}', 'the body: unknown field "meta"'),
        (b'{"policy": "nobody", "report": {"a": %b,,}}', "the body is not valid JSON"),
        (b'{"policy": "aoi", "report": {"a": %b,,}}', "the body is not valid JSON"),
    ],
)
def test_a_large_request_is_refused_for_its_own_fault_where_its_braces_mislead(engine, body, detail):
    report = json.dumps(json.loads(large_request(nodes=24))["report"]).encode()
    assert skim_request(body % report)
    assert engine.decide(body % report, REST).error.detail.startswith(detail)


@pytest.mark.parametrize("size", [1, 3, 7])
def test_an_error_in_a_piece_names_its_place_in_the_whole_body(size):
    text = b'{"requests": [{}, {}, {}, {}, {"a" 1}, {}]}'
    assert str(in_pieces(text, size)) == str(outcome(lambda: batch_body.split(text)))
    for text in (b'{"requests": [,1,2,3]}', b'{"requests": [1,2,3,4,5, ]}'):
        assert isinstance(in_pieces(text, size), Malformed)
