"""The fast path, over raw sockets."""

import json
import signal
import socket
import time

import httptools
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.processes import eventually
from xapp.service.engine import MAX_BATCH


@pytest.fixture(scope="module")
def example(xapp):
    return xapp.client.policy("rapo-td3")["example"]


def post(example, seq, extra="", chunked=False, path="/decide"):
    body = json.dumps(example if seq is None else example | {"seq": seq}).encode()
    length = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(body)}"
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-www-form-urlencoded\r\n"
    head += f"{extra}{length}\r\n\r\n"
    return head.encode() + (b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body) if chunked else body)


class Peer:
    def __init__(self, xapp):
        self.socket = socket.create_connection(("127.0.0.1", xapp.port), 60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._parser, self._body, self._replies = httptools.HttpResponseParser(self), b"", []

    def on_body(self, chunk):
        self._body += chunk

    def on_message_complete(self):
        self._replies.append((self._parser.get_status_code(), self._body))
        self._body = b""

    def replies(self, count):
        while len(self._replies) < count:
            data = self.socket.recv(1 << 16)
            assert data, "closed early"
            self._parser.feed_data(data)
        return self._replies

    def seqs(self, count):
        return [json.loads(body or "{}").get("seq") for status, body in self.replies(count) if status != 100]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()


@settings(max_examples=60)
@given(
    kinds=st.lists(
        st.sampled_from(["plain", "plain", "chunked", "other", "bad", "batch", "kpis", "other post"]),
        min_size=1,
        max_size=8,
    ),
    cuts=st.lists(st.floats(0, 1), max_size=5),
)
def test_any_mix_of_requests_cut_anywhere_is_answered_in_order(xapp, example, kinds, cuts):
    others = {"other": b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", "bad": post({}, None)}
    others["batch"] = post({"requests": [example]}, None, path="/decide/batch")
    others["kpis"] = post({"kpis": []}, None, f"Authorization: Bearer {xapp.token}\r\n", path="/kpis")
    others["other post"] = post({}, None, path="/nowhere")
    statuses = {"bad": 422, "kpis": 204, "other post": 404}
    stream = b"".join(others.get(kind) or post(example, n, chunked=kind == "chunked") for n, kind in enumerate(kinds))
    indices = [0, *sorted(int(cut * len(stream)) for cut in cuts), len(stream)]
    with Peer(xapp) as peer:
        for start, end in zip(indices, indices[1:], strict=False):  # noqa: RUF007
            peer.socket.sendall(stream[start:end])
            time.sleep(0.001)
        assert peer.seqs(len(kinds)) == [None if kind in others else n for n, kind in enumerate(kinds)]
        assert [status for status, _ in peer.replies(0)] == [statuses.get(kind, 200) for kind in kinds]


@pytest.mark.parametrize("count", [0, 1, MAX_BATCH, MAX_BATCH + 1])
@pytest.mark.parametrize("token", ["token-for-tests", "wrong"])
def test_the_fast_path_and_fastapi_give_the_same_answers_and_count_once(xapp, example, count, token):
    kpi = {"policy": "rapo-td3", "version": "any", "score": 1}
    documents = [("/decide/batch", {"requests": [example] * count}), ("/kpis", {"kpis": [kpi] * count})]
    documents += [("/decide/batch", {"request": []}), ("/kpis", {"kpis": [{}]})]
    before = [xapp.metric(name) for name in ("xapp_decisions_total", "xapp_kpi_score_count")]
    for path, document in documents:
        with Peer(xapp) as peer:
            for done, chunked in enumerate((False, True), start=1):
                peer.socket.sendall(post(document, None, f"Authorization: Bearer {token}\r\n", chunked, path))
                replies = peer.replies(done)
        assert replies[0] == replies[1]
    assert xapp.metric("xapp_decisions_total") - before[0] == 2 * count
    assert xapp.metric("xapp_kpi_score_count") - before[1] == 2 * count * (token == xapp.token)


def test_a_long_pipeline_is_answered_even_after_the_client_stops_sending(xapp, example):
    with Peer(xapp) as peer:
        peer.socket.sendall(b"".join(post(example, seq) for seq in range(300)))
        peer.socket.shutdown(socket.SHUT_WR)
        assert peer.seqs(300) == list(range(300))


def test_expect_and_close_are_honoured(xapp, example):
    head, _, body = post(example, 1, "Expect: 100-continue\r\nConnection: close\r\n").partition(b"\r\n\r\n")
    with Peer(xapp) as peer:
        peer.socket.sendall(head + b"\r\n\r\n")
        assert peer.replies(1) == [(100, b"")]
        peer.socket.sendall(body)
        assert peer.seqs(2) == [1]
        assert peer.socket.recv(1) == b""


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ("Content-Length: 99999999999", 413),
        ("Content-Length: -1", 400),
        ("Content-Length: 2\r\nContent-Length: 3", 400),
        ("Content-Length: 2\r\nTransfer-Encoding: chunked", 400),
    ],
)
def test_a_wrong_length_is_refused_before_the_body(xapp, headers, status):
    with Peer(xapp) as peer:
        peer.socket.sendall(f"POST /decide HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode())
        assert peer.replies(1)[0][0] == status


def test_a_chunked_body_past_the_limit_is_refused(xapp):
    assert xapp.http.post("/decide", content=(b" " * 65536 for _ in range(20))).status_code == 413


def test_a_head_without_end_is_cut_off(xapp):
    def send_for_ever(peer):
        peer.socket.sendall(b"GET / HTTP/1.1\r\nX: ")
        for _ in range(4000):
            peer.socket.sendall(b"x" * 65536)

    with Peer(xapp) as peer, pytest.raises(ConnectionError):
        send_for_ever(peer)


def test_sigterm_answers_a_request_that_is_half_sent(start_xapp, example):
    xapp = start_xapp(new_interpreter=True)
    with Peer(xapp) as peer, Peer(xapp) as idle:
        idle.socket.sendall(post(example, 0))
        idle.replies(1)
        peer.socket.sendall(post(example, 1) + post(example, 2)[:-10])
        peer.replies(1)
        xapp.process.send_signal(signal.SIGTERM)
        assert idle.socket.recv(1) == b""
        peer.socket.sendall(post(example, 2)[-10:])
        assert peer.seqs(2) == [1, 2]
    assert xapp.process.wait(60) == 0


def test_a_draining_xapp_is_not_ready_but_still_decides(start_xapp, example):
    xapp = start_xapp("--busy-poll", XAPP_DRAIN="60")
    assert xapp.http.post("/decide", json=example).is_success
    xapp.process.send_signal(signal.SIGTERM)
    eventually(lambda: xapp.http.get("/readyz").status_code == 503)
    eventually(lambda: xapp.http.post("/decide", json=example).raise_for_status().headers.get("connection") == "close")
