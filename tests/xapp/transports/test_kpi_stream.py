import json

from tests.support.processes import eventually
from xapp import wire
from xapp.transports.redis.kpis import CLAIM_AFTER_MS

KPI = {"policy": "backhaul", "version": "any", "score": 1}


def add(redis, count):
    redis.xadd(wire.KPIS_STREAM, {"json": json.dumps({"kpis": [KPI] * count})})


def taken(xapp, redis):
    eventually(lambda: not redis.xlen(wire.KPIS_STREAM))
    return xapp.metric("xapp_kpi_score_count")


def test_a_backlog_of_any_sizes_is_counted_once_with_what_a_dead_replica_held(start_xapp, redis_server):
    redis, counts = redis_server.client, [1] * 600 + [wire.MAX_BATCH_ITEMS] * 20 + [0, 3] * 50
    for count in counts:
        add(redis, count)
    redis.xgroup_create(wire.KPIS_STREAM, "xapp", "0")
    [(_, held)] = redis.xreadgroup("xapp", "dead", {wire.KPIS_STREAM: ">"}, 10)
    redis.xclaim(wire.KPIS_STREAM, "xapp", "dead", 0, [entry for entry, _ in held], idle=CLAIM_AFTER_MS)
    assert taken(start_xapp("--redis", redis_server.url), redis) == sum(counts)
    assert not redis.xpending(wire.KPIS_STREAM, "xapp")["pending"]
    assert not redis.exists(wire.DEAD_STREAM)


def test_kpis_flow_again_after_their_stream_alone_is_deleted(start_xapp, redis_server):
    redis, xapp = redis_server.client, start_xapp("--redis", redis_server.url)
    for count in (1, 2):
        add(redis, 1)
        assert taken(xapp, redis) == count
        redis.delete(wire.KPIS_STREAM)
