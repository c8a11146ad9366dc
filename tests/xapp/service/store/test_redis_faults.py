"""What a real Redis does to the store: eviction, failover, a full memory, an old version and another deployment."""

import asyncio
import shutil
import signal
import socket
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.policy_files import linear_policy
from tests.support.processes import TOKEN, RedisServer, command, eventually
from xapp.client import RedisClient
from xapp.errors import Conflict
from xapp.policy.metadata import version_of
from xapp.service.metrics import Metrics
from xapp.service.shared.connection import RedisConnection
from xapp.service.shared.store import RedisStore
from xapp.service.store.folder import Folder
from xapp.service.store.store import Store

REPORT = {"hour": 1, "gain": [1] * 4, "demand_bps": {"embb": [1e7] * 4, "urllc": [3e5] * 4, "mmtc": [1e5] * 4}}
A, B, C = (linear_policy(seed=seed) for seed in range(3))
DATA_KEYS = ("xapp:store:revisions", "xapp:store:records", "xapp:store:files:policy/rapo-td3")


@pytest.fixture
def replica(start_xapp, redis_server):
    return lambda **keywords: start_xapp("--redis", redis_server.url, **keywords)


def live(xapp):
    return xapp.http.get("/policies/rapo-td3").json().get("live")


@contextmanager
def paused(xapp):
    xapp.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        xapp.process.send_signal(signal.SIGCONT)


def test_a_running_replica_writes_back_each_key_that_is_evicted(replica, redis_server):
    redis = redis_server.client
    replica().client.push("rapo-td3", A)
    eventually(lambda: redis.hget("xapp:store:deployment", "records"))
    for key in (*DATA_KEYS, "xapp:store:deployment"):
        before = redis.hgetall(key)
        redis.delete(key)
        eventually(lambda key=key, before=before: redis.hgetall(key) == before)


def test_a_key_that_is_evicted_straight_after_a_sync_is_written_back(replica, redis_server, tmp_path):
    """Each time, Redis then has as many of the replica's keys as before the sync, under the same stamp."""
    redis = redis_server.client
    (first := replica()).client.push("rapo-td3", A)
    first.stop()
    evictions = ["xapp:store:revisions", *["xapp:store:deployment"] * 3]

    class EvictedStore(Store):
        async def sync(self):
            await super().sync()
            if evictions:
                redis.delete(evictions.pop(0))

    async def follow(folder):
        connection = RedisConnection(redis_server.url, Metrics(print))
        shared = RedisStore(connection, folder, TOKEN)
        following = asyncio.create_task(shared.follow(EvictedStore(folder, shared)))
        await asyncio.to_thread(eventually, lambda: not evictions and redis.exists("xapp:store:deployment"))
        following.cancel()
        await connection.close()

    with closing(Folder(tmp_path / "follower", shared=True)) as folder:
        asyncio.run(follow(folder))
    assert redis.exists(*DATA_KEYS) == len(DATA_KEYS)


def test_after_an_eviction_a_new_replica_waits_for_the_lost_records(replica, redis_server):
    first = replica()
    first.client.push("rapo-td3", A)
    eventually(lambda: redis_server.client.hget("xapp:store:deployment", "records"))
    with paused(first):
        redis_server.client.delete(*DATA_KEYS)
        second = replica(ready=False)
        eventually(lambda: "lost 1 of 1 records" in second.http.get("/readyz").text)
        assert second.admin.put("/policies/rapo-td3", content=B).status_code == 503
    eventually(lambda: second.http.get("/readyz").is_success and live(second) == version_of(A))


def test_a_shipped_policy_does_not_stand_in_for_one_whose_file_is_evicted(replica, redis_server):
    first = replica()
    first.client.push("rapo-td3", A)
    with paused(first):
        redis_server.client.delete(DATA_KEYS[2])
        second = replica()
        assert second.http.get("/policies/rapo-td3").status_code == 503
    eventually(lambda: live(second) == version_of(A))


def test_a_push_made_while_redis_held_nothing_erases_no_history(replica, redis_server):
    first = replica()
    shipped = live(first)
    for file in (A, B):
        first.client.push("rapo-td3", file)
    with paused(first):
        redis_server.client.flushall()
        second = replica()
        second.client.push("rapo-td3", C)
    for xapp in (first, second):
        eventually(lambda xapp=xapp: len(xapp.client.policy("rapo-td3")["history"]) == 3)
        policy = xapp.client.policy("rapo-td3")
        assert [policy["live"], *policy["previous"]] == [*map(version_of, (C, B, A)), shipped]
    assert second.client.rollback("rapo-td3")["live"] == version_of(B)


class Endpoint:
    """One address for whichever Redis is the primary. Like a DNS name, it leaves open connections where they are."""

    def __init__(self, port):
        self.port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self.port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        with source, suppress(OSError):
            while chunk := source.recv(1 << 16):
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_RDWR)


def test_the_xapp_recovers_from_a_failover_that_leaves_it_on_a_read_only_replica(start_xapp, request, tmp_path):
    old, new = (RedisServer("--dir", tmp_path, "--dbfilename", name) for name in ("old.rdb", "new.rdb"))
    for server in (old, new):
        request.addfinalizer(server.stop)
    with closing(Endpoint(old.port)) as endpoint:
        xapp = start_xapp("--redis", endpoint.url, "--max-report-age", 30)
        xapp.client.push("rapo-td3", A)
        old.client.replicaof("127.0.0.1", new.port)
        eventually(lambda: "read-only replica" in xapp.log())
        assert xapp.metric("xapp_redis_up") == 0
        endpoint.port = new.port
        with RedisClient(endpoint.url, 60) as client:
            assert client.decide(policy="rapo-td3", report=REPORT).version == version_of(A)
        assert xapp.client.push("rapo-td3", B)["previous"][0] == version_of(A)
        assert new.client.hget(DATA_KEYS[2], version_of(A)) == A


def test_a_full_redis_refuses_a_push_without_quoting_the_file(replica, redis_server):
    xapp = replica()
    redis_server.client.config_set("maxmemory", 1)
    reply = xapp.admin.put("/policies/rapo-td3", content=A)
    assert (reply.status_code, "maxmemory" in reply.text) == (503, True)
    assert "\\x" not in reply.text + xapp.log()
    assert len(reply.text) < 300


def test_a_second_deployment_is_refused_and_changes_nothing(replica, redis_server, start_xapp):
    first, other = replica(), start_xapp(XAPP_TOKEN=None)
    first.client.push("rapo-td3", A)
    assert command("xapp", "policy", "delete", "rapo-td3", **found(other)).returncode == 0
    other.stop()
    options = ("--port", 0, "--data-dir", other.data_dir, "--redis", redis_server.url)
    result = command("xapp", "serve", *options, XAPP_TOKEN=None)
    assert (result.returncode, "belongs to another deployment" in result.stderr.splitlines()[-1]) == (1, True)
    assert live(first) == version_of(A)
    start_xapp("--redis", f"{redis_server.url}/1", XAPP_TOKEN="another")


def found(xapp):
    return {"XAPP_TOKEN": None, "XAPP_DATA_DIR": str(xapp.data_dir), "XAPP_URL": xapp.url}


def test_a_second_deployment_that_finds_out_late_leaves_the_database_alone(replica, redis_server):
    redis = redis_server.client
    replica().stop()
    redis.config_set("requirepass", "for-a-while")
    other = replica(ready=False, XAPP_TOKEN="another")
    redis.config_set("requirepass", "redis-password")
    eventually(lambda: "another deployment" in other.http.get("/readyz").text)
    redis.flushall()
    reply = other.http.put("/policies/rapo-td3", content=A, headers={"authorization": "Bearer another"})
    assert (reply.status_code, "another deployment" in reply.text) == (409, True)
    assert set(redis.keys()) <= {b"xapp:store:stamp"}


def test_replicas_can_be_given_a_new_token_one_by_one(replica, tmp_path):
    (token := tmp_path / "token").write_text("old")
    secret = {"XAPP_TOKEN": None, "XAPP_TOKEN_FILE": str(token)}
    first = replica(**secret)
    token.write_text("new")
    first.restart()
    assert replica(**secret).http.get("/readyz").is_success


def test_a_replica_with_a_token_of_its_own_is_known_by_a_record_that_it_shares(replica, tmp_path):
    for number in range(2):
        shutil.copytree(Path(__file__).parents[1] / "data-format-1", tmp_path / f"xapp-{number}" / "data")
    first, second = replica(), replica(XAPP_TOKEN=None)
    first.client.delete("stored")
    eventually(lambda: second.http.get("/policies/stored").status_code == 404)


def test_redis_keys_of_format_1_open_whole(start_xapp, tmp_path, request):
    """The snapshot is of a Redis that commit f89debf filled from data-format-1, and with one A1 policy."""
    shutil.copy(Path(__file__).parent / "redis-format-1.rdb", tmp_path / "dump.rdb")
    server = RedisServer("--dir", tmp_path)
    request.addfinalizer(server.stop)
    records = server.client.hgetall("xapp:store:records")
    xapp = start_xapp("--redis", server.url)
    stored = xapp.client.policy("stored")
    assert (stored["live"], stored["previous"], len(stored["history"])) == ("ab17bc916e9c", ["fc2311387d9f"], 3)
    assert stored["candidate"]["version"] == "8d09804992c7"
    assert xapp.http.get("/policies/d3qn").status_code == 404
    assert (xapp.metric("xapp_a1_policies"), len(list(xapp.data_dir.glob("files/*")))) == (1, 3)
    assert server.client.hget("xapp:store:records", "policy/stored") == records[b"policy/stored"]


def test_a_redis_that_is_too_old_is_refused_by_its_version(redis_server, monkeypatch):
    async def check():
        connection = RedisConnection(redis_server.url, Metrics(print))
        try:
            await connection.check()
        finally:
            await connection.close()

    monkeypatch.setattr("xapp.service.shared.connection.OLDEST_REDIS", (99, 0))
    version = redis_server.client.info()["redis_version"]
    with pytest.raises(Conflict, match=f"needs Redis 99.0 or later, but this one is {version}"):
        asyncio.run(check())


def test_the_xapp_does_not_start_on_a_redis_from_before_hello(tmp_path, request):
    server = RedisServer("--rename-command", "HELLO", "")
    request.addfinalizer(server.stop)
    result = command("xapp", "serve", "--port", 0, "--data-dir", tmp_path, "--redis", server.url)
    assert (result.returncode, result.stderr.count("\n"), "needs Redis 7.0" in result.stderr) == (1, 1, True)
