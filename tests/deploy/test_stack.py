"""One run of everything that `docker compose up --scale replica=1` starts, Grafana aside."""

import json
import math
import re
import signal

import httpx
import pytest
import redis
import yaml

from tests.deploy.stack import ROOT, Stack
from tests.support.processes import eventually
from xapp import wire
from xapp.policy.shipped import shipped_files

PROBLEMS = ("aoi", "backhaul", "cell")
SIMULATORS = [f"sim-{problem}" for problem in PROBLEMS]
PANELS = {
    panel["title"]: [target["expr"].replace("$__rate_interval", "1m") for target in panel["targets"]]
    for panel in json.loads((ROOT / "deploy/grafana/dashboards/slicing-xapp.json").read_text())["panels"]
    if panel["type"] != "row"
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory, http):
    stack = Stack(tmp_path_factory.mktemp("stack"))
    try:
        # A new installation first compiles the cell's scheduler. The other services would only take its CPU time.
        stack.up("xapp", "sim-gnb")
        stack.wait_until_healthy("xapp")
        eventually(lambda: http.get(f"{stack.url('xapp')}/cells/demo").json()["controls"].get("acknowledged"), 240)
        stack.up("prometheus", "replica", *SIMULATORS)
        for name in ("prometheus", "replica"):
            stack.wait_until_healthy(name)
        yield stack
    finally:
        stack.stop(*stack.processes)


@pytest.fixture(scope="module")
def http():
    with httpx.Client(timeout=60, verify=False, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def ask(stack, http):
    def ask(query, by="__name__"):
        """Prometheus's finite values, by one label."""
        reply = http.get(f"{stack.url('prometheus')}/api/v1/query", params={"query": query}).json()
        assert reply["status"] == "success", (query, reply)
        values = {row["metric"].get(by): float(row["value"][1]) for row in reply["data"]["result"]}
        return {key: value for key, value in values.items() if math.isfinite(value)}

    return ask


@pytest.fixture(scope="module")
def headers(stack):
    return {"authorization": f"Bearer {stack.run('xapp', 'xapp', 'token').stdout.strip()}"}


def connect(stack, service, user):
    url = stack.path(service, f"/secrets/{user}/redis-url").read_text().strip()
    return redis.Redis.from_url(url, protocol=2, socket_timeout=60)


def test_prometheus_has_the_latency_of_every_problem(ask):
    median = 'histogram_quantile(0.5, sum by (le, policy) (rate(xapp_decision_seconds_bucket{transport="redis"}[1m])))'
    eventually(lambda: sorted(ask(f"{median} > 0", "policy")) == list(PROBLEMS))
    eventually(lambda: ask("xapp_kpi_score_count > 0", "policy").keys() >= set(PROBLEMS))


def test_the_simulated_gnb_is_steered_over_e2(ask):
    eventually(lambda: "demo" in ask('xapp_cell_controls_total{outcome="acknowledged"} > 0', "cell"))


def test_both_replicas_are_scraped_and_both_decide(ask):
    eventually(lambda: len(ask('xapp_decisions_total{source="policy"} > 0', "instance")) == 2)


def test_the_dashboard_shows_the_first_event_of_a_kind(stack, http, ask, headers):
    eventually(lambda: len(ask("xapp_policy_info", "instance")) == 2)
    url, file = stack.url("xapp"), shipped_files()["rapo-td3"].read_bytes()
    for query, content in (("", shipped_files()["backhaul"].read_bytes()), ("?stage=canary", file)):
        assert http.put(f"{url}/policies/once{query}", content=content, headers=headers).is_success
    assert http.post(f"{url}/policies/once/promote", headers=headers).is_success
    assert http.delete(f"{url}/policies/once", headers=headers).is_success
    assert http.post(f"{url}/policies/once/promote").status_code == 401

    eventually(lambda: ask(*PANELS["Changes"], "action").keys() == {"push", "promote", "delete"})
    eventually(lambda: "401" in ask(*PANELS["Rejections"], "status"))


def test_every_panel_of_the_dashboard_has_data(stack, http, ask, headers):
    url, shadow = stack.url("xapp"), shipped_files()["qgjra"].read_bytes()
    assert http.put(f"{url}/policies/cell?stage=shadow", content=shadow, headers=headers).status_code == 200
    assert http.post(f"{url}/decide", content=b"{").status_code == 400

    queries = [query for queries in PANELS.values() for query in queries]
    assert queries
    for query in queries:
        print(query)
        eventually(lambda query=query: ask(query))


def test_the_alert_rules_are_loaded_and_ask_for_series_that_exist(stack, http, ask):
    (group,) = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"]
    (loaded,) = http.get(f"{stack.url('prometheus')}/api/v1/rules").json()["data"]["groups"]
    assert [rule["name"] for rule in loaded["rules"]] == [rule["alert"] for rule in group["rules"]]

    with connect(stack, "xapp", "xapp") as store, store.pipeline() as together:
        # An entry's id is its time, so this report has expired. Only a new stream takes so low an id.
        together.delete(wire.REPORTS_STREAM).xadd(wire.REPORTS_STREAM, {"json": '{"node": "late"}'}, id="1-0").execute()
    stack.stop("sim-gnb")  # A fault has a series only while it lasts, and this brings on one kind.
    for rule in group["rules"]:
        for selector in re.findall(r"\b(?:xapp_\w+|up)\b(?:\{.*?\})?", rule["expr"].replace("kind!=", "kind=")):
            print(selector)
            eventually(lambda selector=selector: ask(selector))


def test_redis_lets_nodes_reach_only_their_streams_and_strangers_nothing(stack):
    with connect(stack, "sim-cell", "nodes") as node:
        for words in (
            ("HSET", "xapp:store:revisions", "policy/cell", 99),
            ("XADD", "xapp:guard:evidence:1", "*", "json", "[]"),
            ("XADD", f"{wire.REPLY_PREFIX}other", "*", "json", "{}"),
            ("XREAD", "STREAMS", wire.REPORTS_STREAM, 0),
            ("DEL", wire.REPORTS_STREAM),
            ("FLUSHALL",),
        ):
            with pytest.raises(redis.exceptions.NoPermissionError):
                node.execute_command(*words)
    stranger = redis.Redis.from_url(f"redis://127.0.0.1:{stack.ports['redis']}", protocol=2)
    with stranger, pytest.raises(redis.AuthenticationError):
        stranger.get("xapp:store:stamp")


def test_a_second_up_keeps_the_secrets_and_no_log_shows_them(stack):
    def secrets():
        return {path: path.read_text().strip() for path in stack.path("secrets", "/secrets").glob("*/*")}

    before = secrets()
    stack.start("secrets")
    stack.wait("secrets")
    assert secrets() == before
    assert len(set(before.values())) == 5
    logs = "".join(map(stack.log, stack.processes))
    assert not [word for text in before.values() for word in re.findall(r"[\w-]{40,}", text) if word in logs]


def test_the_image_has_no_torch_and_has_the_descriptor(stack, http):
    assert "No module named 'torch'" in stack.run("xapp", "python", "-c", "import torch").stderr
    assert http.get(f"{stack.url('xapp')}/ric/v1/config").json()[0]["metadata"]["xappName"] == "slicing-xapp"


def test_the_trainer_pushes_a_canary_that_outlives_redis_and_every_replica(stack, http):
    def canary(name):
        metrics = http.get(f"{stack.url(name)}/metrics").text
        return re.findall(r'xapp_policy_info\{policy="backhaul",stage="canary",version="(\w+)"', metrics)

    # With no KPIs the guard leaves so briefly trained a canary in place. The others would only take CPU time.
    stack.stop("sim-backhaul", "sim-aoi", "prometheus")
    stack.processes["sim-cell"].send_signal(signal.SIGSTOP)
    stack.services["trainer"]["command"] += ["--rounds", "1"]
    stack.up("trainer")
    stack.wait("trainer")
    stack.processes["sim-cell"].send_signal(signal.SIGCONT)
    (version,) = canary("xapp")
    eventually(lambda: canary("replica") == [version])

    stack.stop("redis", "xapp", "replica")
    assert not any(map(stack.is_healthy, ("redis", "xapp")))
    stack.start("redis")
    stack.start("xapp")
    stack.wait_until_healthy("xapp")
    assert canary("xapp") == [version]
    eventually(lambda: 'xapp_decisions_total{policy="cell"' in http.get(f"{stack.url('xapp')}/metrics").text)
