import asyncio
import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ConnectionError as RedisConnectionError

from benchmarks.support.variants import blended
from simulator.backhaul import WORLD
from simulator.nodes import Nodes
from tests.support.policy_files import linear_policy
from tests.support.processes import RedisServer, command, eventually, free_port, program
from xapp import wire
from xapp.client import Answer, NoAnswer, RedisClient, Refused, Request
from xapp.errors import BadInput, StorageFailed
from xapp.policy.metadata import version_of
from xapp.policy.shipped import shipped_files
from xapp.problems.backhaul.scenario import Scenario
from xapp.service.metrics import Metrics
from xapp.service.rollout.evidence import Sums
from xapp.service.shared.connection import RedisConnection
from xapp.service.shared.evidence import KEEP_S, MAX_BYTES, RedisEvidence
from xapp.service.shared.store import RedisStore
from xapp.service.store.folder import Folder
from xapp.service.store.store import Edit, Store

REPORT = {"hour": 1, "gain": [1] * 4, "demand_bps": {"embb": [1e7] * 4, "urllc": [3e5] * 4, "mmtc": [1e5] * 4}}
A, B, C = (linear_policy(seed=seed) for seed in range(3))


@pytest.fixture
def replica(start_xapp, redis_server):
    """Reports get long enough to be answered on a loaded machine."""
    return lambda *options, **keywords: start_xapp(
        "--redis", redis_server.url, "--max-report-age", 30, *options, **keywords
    )


def send(redis, body, entry="*", **fields):
    redis.xadd(wire.REPORTS_STREAM, {"json": json.dumps(body), **fields}, entry)


def replies(redis, name, count=1):
    eventually(lambda: redis.xlen(wire.REPLY_PREFIX + name) >= count)
    return [json.loads(fields[b"json"]) for _, fields in redis.xrange(wire.REPLY_PREFIX + name)]


def live(xapp, name):
    return xapp.http.get(f"/policies/{name}").json().get("live")


def test_a_stream_gets_the_same_answers_as_rest_and_is_left_empty(replica, redis_server):
    redis, body = redis_server.client, {"node": "mso-1", "seq": 4, "report": REPORT}
    send(redis, body | {"node": "old"}, "1-1")
    xapp = replica()
    send(redis, body)
    send(redis, body | {"report": {}}, reply_to="desk")
    assert replies(redis, "mso-1") == [xapp.http.post("/decide", json=body).json()]
    error = xapp.http.post("/decide", json=body | {"report": {}}).json()
    assert replies(redis, "desk") == [{"node": "mso-1", "seq": 4, "error": error}]
    assert replies(redis, "old")[0]["error"]["title"] == "expired"
    assert 0 < redis.ttl(wire.REPLY_PREFIX + "mso-1") <= 60
    assert redis.xlen(wire.REPORTS_STREAM) == redis.xpending(wire.REPORTS_STREAM, "xapp")["pending"] == 0
    assert xapp.metric("xapp_decision_seconds_count", transport="redis") == 1


def test_what_cannot_be_answered_is_set_aside_once_and_blocks_nothing(replica, redis_server):
    redis, xapp = redis_server.client, replica()
    redis.set(wire.REPLY_PREFIX + "taken", "not a stream")
    for fields in (
        {"json": b"\xff{"},
        {"other": "field"},
        {"json": "[" * 100_000},
        {"json": json.dumps({"report": REPORT})},
    ):
        redis.xadd(wire.REPORTS_STREAM, fields)
    send(redis, {"node": "taken", "report": REPORT})
    redis.xadd(wire.KPIS_STREAM, {"json": '{"kpis": 1}'})
    send(redis, {"node": "after", "report": REPORT})
    assert replies(redis, "after")[0]["source"] == "policy"
    eventually(lambda: xapp.metric("xapp_stream_dead_total") == 6)
    assert all(fields[b"error"] for _, fields in redis.xrange(wire.DEAD_STREAM))
    assert (redis.xlen(wire.DEAD_STREAM), redis.xlen(wire.REPORTS_STREAM), redis.xlen(wire.KPIS_STREAM)) == (6, 0, 0)


def test_reports_of_a_dead_replica_are_claimed(replica, redis_server):
    redis = redis_server.client
    redis.xgroup_create(wire.REPORTS_STREAM, "xapp", "0", mkstream=True)
    for seq in range(300):
        send(redis, {"node": "mso", "seq": seq, "report": REPORT})
    [(_, entries)] = redis.xreadgroup("xapp", "dead", {wire.REPORTS_STREAM: ">"})
    redis.xdel(wire.REPORTS_STREAM, entries[0][0])
    replica()
    assert [reply["seq"] for reply in replies(redis, "mso", 299)] == list(range(1, 300))


def test_killing_one_of_two_replicas_under_load_loses_no_report(replica, redis_server):
    first, _ = replica(), replica()
    requests = [Request("rapo-td3", "mso", seq, report=REPORT) for seq in range(5000)]
    with RedisClient(redis_server.url, 60) as client, ThreadPoolExecutor(1) as pool:
        results = pool.submit(client.decide_batch, requests)
        eventually(lambda: first.metric("xapp_decisions_total") or results.done())
        first.process.kill()
        assert [result.seq for result in results.result() if isinstance(result, Answer)] == list(range(5000))


def test_past_the_hard_limit_unread_reports_are_dropped_and_counted(replica, redis_server):
    fill = "for i = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'json', '') end"
    redis_server.client.eval(fill, 1, wire.REPORTS_STREAM, wire.MAX_STREAM_LENGTH + 20_000)
    xapp = replica()
    assert 0 < eventually(lambda: xapp.metric("xapp_stream_dropped_total")) <= 20_000


def test_a_push_reaches_every_replica_and_one_that_joins_later(replica):
    first, second = replica(), replica()
    first.client.push("shared", A)
    second.client.push("shared", B, "canary", 20)
    eventually(lambda: first.client.policy("shared")["candidate"])
    assert replica().client.policy("shared") == first.client.policy("shared")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda xapp, file: xapp.client.push("shared", file), (first, second), (B, C)))
    eventually(
        lambda: len(first.client.policy("shared")["history"]) == 4 and live(first, "shared") == live(second, "shared")
    )


@pytest.mark.parametrize("loss", ["restart", "flush"])
def test_losing_redis_loses_no_policy_and_an_absent_replica_revives_nothing(replica, redis_server, loss):
    stayed, away = replica(), replica()
    for name, file in (("kept", A), ("kept", B), ("gone", C)):
        stayed.client.push(name, file)
    eventually(lambda: live(away, "gone") and live(away, "kept") == version_of(B))
    away.stop()
    stayed.client.rollback("kept")
    stayed.client.delete("gone")

    if loss == "restart":
        redis_server.stop()
        eventually(lambda: not stayed.metric("xapp_redis_up"))
        assert stayed.client.decide(policy="kept", report=REPORT).version == version_of(A)
        assert stayed.admin.put("/policies/kept", content=C).status_code == 503
        redis_server.start()
    else:
        redis_server.client.flushall()
    with RedisClient(redis_server.url, 60) as client:
        assert client.decide(policy="kept", report=REPORT).version == version_of(A)
    away.start()
    for xapp in (away, stayed):
        eventually(lambda xapp=xapp: (live(xapp, "kept"), live(xapp, "gone")) == (version_of(A), None))
    assert stayed.client.policy("kept")["last_change"]["action"] == "rollback"
    assert "redis-password" not in stayed.log()


def test_a_replica_is_not_ready_until_it_has_caught_up(replica, redis_server):
    redis_server.stop()
    xapp = replica(ready=False, new_interpreter=True)
    assert "caught up" in xapp.http.get("/readyz").json()["detail"]
    redis_server.start()
    eventually(lambda: xapp.http.get("/readyz").is_success)
    xapp.process.send_signal(signal.SIGTERM)
    assert xapp.process.wait(60) == 0


def test_a_file_from_redis_is_checked_like_an_upload(replica, redis_server):
    redis, xapp = redis_server.client, replica()
    xapp.client.push("checked", A)
    record, bad = json.loads(redis.hget("xapp:store:records", "policy/checked")), b"not a model"
    record = record | {"revision": record["revision"] + 1, "files": [version_of(bad)]}
    record["value"]["live"] = version_of(bad)
    redis.hset("xapp:store:files:policy/checked", version_of(bad), bad)
    redis.hset("xapp:store:records", "policy/checked", json.dumps(record))
    redis.hset("xapp:store:revisions", "policy/checked", record["revision"])
    redis.set("xapp:store:stamp", "changed")
    eventually(lambda: "refused a record" in xapp.log())
    assert live(xapp, "checked") == version_of(A)
    assert xapp.client.push("checked", B)["live"] == version_of(B)


def test_replicas_pool_their_evidence_and_share_the_verdict(replica, redis_server):
    replicas = [replica(), replica()]
    replicas[0].client.push("rapo-td3", blended(shipped_files()["rapo-td3"].read_bytes(), 0.6), "canary", 50)
    eventually(lambda: replicas[1].client.policy("rapo-td3")["candidate"])

    class Divided:
        """Each replica hears the KPIs of one version only, so neither can judge alone."""

        timeout_s = 60
        decide_batch = replicas[0].client.decide_batch
        live = replicas[0].client.policy("rapo-td3")["live"]

        def send_kpis(self, kpis):
            for is_live, xapp in enumerate(replicas):
                xapp.client.send_kpis([kpi for kpi in kpis if (kpi.version == self.live) == is_live])

    loop = Nodes(WORLD(Scenario(), 30, np.random.default_rng(0)), Divided(), "rapo-td3", "mso")
    eventually(lambda: loop.period() and not any(xapp.client.policy("rapo-td3")["candidate"] for xapp in replicas))
    assert [change["by"] for change in replicas[1].client.policy("rapo-td3")["history"]] == ["operator", "guard"]


def test_the_simulator_and_the_client_work_through_redis(replica, redis_server):
    with RedisClient(redis_server.url, 0.1) as client, pytest.raises(NoAnswer, match="no xApp answered"):
        client.decide(report=REPORT)
    xapp = replica()
    result = command("simulator", "run", "backhaul", "--redis", redis_server.url, "--nodes", 3, "--steps", 20, "--json")
    assert (json.loads(result.stdout)["decisions"], json.loads(result.stdout)["missed"]) == (60, 0)
    eventually(lambda: xapp.metric("xapp_kpi_score_count") == 60)
    with RedisClient(redis_server.url, 60) as client:
        wide = REPORT | {"scenario": {"bandwidth_hz": 2e7}}
        answers = client.decide_batch([Request("rapo-td3", report=REPORT), Request("rapo-td3", report=wide)])
        assert [(answer.seq, answer.source) for answer in answers] == [(None, "policy"), (None, "fallback")]
        for bad, cause in (({"report": {}}, "missing required field"), ({"report": REPORT, "node": "n" * 300}, "node")):
            with pytest.raises(Refused, match=cause):
                client.decide(**bad)


@pytest.mark.parametrize(
    "url",
    [
        *(f"redis://:4711{mark}secret@127.0.0.1:1" for mark in "/?#"),
        "redis://:secret@127.0.0.1:1?no_such_option=3",
        "redis://:secret@127.0.0.1:1?socket_connect_timeout=secret",
        "secret@127.0.0.1:1",
    ],
)
def test_a_url_that_would_be_misread_is_refused_and_never_quoted(url):
    for make in (RedisClient, lambda url: RedisConnection(url, Metrics(print))):
        with pytest.raises(BadInput, match="the Redis URL") as refusal:
            make(url)
        assert "secret" not in str(refusal.value)
        assert "4711" not in str(refusal.value)


def test_the_client_outlasts_a_restart_counts_what_it_lost_and_ignores_other_programs_options(start_xapp, redis_server):
    url = f"{redis_server.url}?protocol=3&decode_responses=true&socket_timeout=0.001"
    start_xapp("--redis", url, "--max-report-age", 30)
    with RedisClient(url, 60) as client:
        assert client.decide(report=REPORT).source == "policy"
        redis_server.stop()
        redis_server.start()
        results = client.decide_batch([Request(state=[0.123456789] * 100_000), Request(report=REPORT)])
        assert (results[0].error.status, results[1].source, client.unanswered) == (413, "policy", 0)
        redis_server.stop()
        with pytest.raises(NoAnswer, match="out of reach"):
            client.decide(report=REPORT)
        assert client.unanswered == 1


def test_a_record_whose_file_was_briefly_missing_is_taken_once_it_is_back(replica, redis_server):
    redis, first = redis_server.client, replica()
    first.client.push("late", A)
    first.stop()
    redis.delete("xapp:store:files:policy/late")
    second = replica()
    assert live(second, "late") is None
    redis.hset("xapp:store:files:policy/late", version_of(A), A)
    redis.set("xapp:store:stamp", "changed")
    eventually(lambda: live(second, "late") == version_of(A))


def with_link(redis_server, work):
    async def run():
        link = RedisConnection(redis_server.url, Metrics(print))
        try:
            await work(link)
        finally:
            await link.close()

    asyncio.run(run())


def change_once(redis_server, folder, edit):
    folder = Folder(folder, True)
    with_link(redis_server, lambda link: Store(folder, RedisStore(link, folder, "token")).change("k", "n", edit, {}))


def test_a_change_that_the_disk_refuses_reaches_no_other_replica(redis_server, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with pytest.raises(StorageFailed):
        change_once(redis_server, tmp_path, lambda: monkeypatch.setattr("os.fsync", full) or Edit(1))
    assert redis_server.client.hgetall("xapp:store:records") == {}


def test_a_change_whose_acknowledgement_is_lost_is_made_once(redis_server, tmp_path, monkeypatch):
    read, edits = AbstractConnection.read_response, []

    async def lose_the_first_exec(*arguments, **keywords):
        reply = await read(*arguments, **keywords)
        if len(edits) == 1 and isinstance(reply, list) and reply[-1:] == [b"OK"]:
            edits.append("lost")
            raise RedisConnectionError
        return reply

    monkeypatch.setattr(AbstractConnection, "read_response", lose_the_first_exec)
    change_once(redis_server, tmp_path, lambda: edits.append("made") or Edit(1))
    assert edits == ["made", "lost"]


def test_the_pooled_evidence_of_a_large_network_stays_small_and_expires(redis_server):
    sums = [Sums(True, f"{node:0100}", 1, 1, 0.5, 2.5) for node in range(1000)]

    async def pool_often(link):
        pool = RedisEvidence(link)
        for _ in range(150):
            await pool.exchange({"trial": sums})

    with_link(redis_server, pool_often)
    key = "xapp:guard:evidence:2:trial"
    assert 0 < sum(len(fields[b"json"]) for _, fields in redis_server.client.xrange(key)) <= MAX_BYTES
    assert 0 < redis_server.client.ttl(key) <= KEEP_S


def test_tls_works_through_the_url(start_xapp, tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "cert.pem", free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [program("openssl", "openssl"), *request.split(), "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    tls = ("--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no")
    server = RedisServer(*tls, password="secret")
    try:
        url = f"rediss://:secret@127.0.0.1:{port}?ssl_ca_certs={certificate}"
        start_xapp("--max-report-age", 30, XAPP_REDIS=url)
        with RedisClient(url, 60) as client:
            assert client.decide(report=REPORT).source == "policy"
    finally:
        server.stop()
