"""Entries in Redis that are large, many or late."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.probes.bench import KPI, REQUEST, Bench, as_bytes, kept
from tests.support.processes import eventually
from xapp import wire
from xapp.transports.redis.maintenance import GROUP


def _add(bench: Bench, stream: str, body: Any, count: int = 1, reply_to: str = "") -> None:
    script = "for _ = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'json', ARGV[2], 'reply_to', ARGV[3]) end"
    bench.redis.eval(script, 1, stream, count, as_bytes(body), reply_to)


def _settled(bench: Bench, stream: str, key: str) -> list[dict[bytes, bytes]]:
    """What `key` holds once the stream is answered. It is left empty."""
    eventually(lambda: not bench.redis.xlen(stream), 20)
    entries = [fields for _, fields in bench.redis.xrange(key)]
    bench.redis.delete(key)
    return entries


def _reply(bench: Bench) -> str:
    [entry] = _settled(bench, wire.REPORTS_STREAM, f"{wire.REPLY_PREFIX}node")
    reply = json.loads(entry[b"json"])
    return reply.get("source") or reply["error"]["title"]


@contextmanager
def _unread(bench: Bench, stream: str) -> Iterator[None]:
    """Inside, the group is given no entries."""
    bench.redis.xgroup_setid(stream, GROUP, str(2**62))
    try:
        yield
    finally:
        bench.redis.xgroup_setid(stream, GROUP, "0")


def report_bytes(bench: Bench, size: int) -> str:
    _add(bench, wire.REPORTS_STREAM, json.dumps(REQUEST).ljust(size), reply_to="node")
    return _reply(bench)


def kpi_bytes(bench: Bench, size: int) -> str:
    _add(bench, wire.KPIS_STREAM, json.dumps({"kpis": [KPI]}).ljust(size))
    return "dead" if _settled(bench, wire.KPIS_STREAM, wire.DEAD_STREAM) else "taken"


def backlog(bench: Bench, count: int, stream: str = wire.REPORTS_STREAM, body: Any = REQUEST) -> str:
    before = bench.xapp.metric("xapp_stream_dropped_total", stream=stream)
    with _unread(bench, stream):
        _add(bench, stream, body, count, "node")
        eventually(lambda: bench.xapp.metric("xapp_stream_lag", stream=stream) == wire.MAX_STREAM_LENGTH, 5)
    _settled(bench, stream, f"{wire.REPLY_PREFIX}node")
    eventually(lambda: not bench.xapp.metric("xapp_stream_lag", stream=stream), 5)
    return f"{bench.xapp.metric('xapp_stream_dropped_total', stream=stream) - before:g} dropped"


def kpi_backlog(bench: Bench, count: int) -> str:
    return backlog(bench, count, wire.KPIS_STREAM, {"kpis": [KPI]})


def replies(bench: Bench, count: int) -> str:
    _add(bench, wire.REPORTS_STREAM, REQUEST, count, "node")
    return kept(len(_settled(bench, wire.REPORTS_STREAM, f"{wire.REPLY_PREFIX}node")), count)


def reply_life(bench: Bench, seconds: float) -> str:
    _add(bench, wire.REPORTS_STREAM, REQUEST, reply_to=str(seconds))
    eventually(lambda: bench.redis.exists(f"{wire.REPLY_PREFIX}{seconds}"), 5)
    time.sleep(seconds)
    return "kept" if bench.redis.exists(f"{wire.REPLY_PREFIX}{seconds}") else "gone"


def dead_entries(bench: Bench, count: int) -> str:
    _add(bench, wire.REPORTS_STREAM, "?", count)
    return kept(len(_settled(bench, wire.REPORTS_STREAM, wire.DEAD_STREAM)), count)


def dead_bytes(bench: Bench, size: int) -> str:
    _add(bench, wire.REPORTS_STREAM, "?" * size)
    return kept(len(_settled(bench, wire.REPORTS_STREAM, wire.DEAD_STREAM)[0][b"json"]), size)


def late_report(bench: Bench, seconds: float) -> str:
    with _unread(bench, wire.REPORTS_STREAM):
        _add(bench, wire.REPORTS_STREAM, REQUEST, reply_to="node")
        time.sleep(seconds)
    return _reply(bench)


def held_report(bench: Bench, milliseconds: float) -> str:
    with bench.redis.pipeline() as commands:
        commands.xadd(wire.REPORTS_STREAM, {"json": json.dumps(REQUEST), "reply_to": "node"})
        commands.xreadgroup(GROUP, "a dead replica", {wire.REPORTS_STREAM: ">"}).execute()
    time.sleep(milliseconds / 1000)
    answer = "left" if bench.redis.xlen(wire.REPORTS_STREAM) else "claimed"
    _reply(bench)
    return answer
