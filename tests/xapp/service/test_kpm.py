import json
import socket
from pathlib import Path

import msgspec
import numpy as np
import pytest

from benchmarks.support.variants import altered
from simulator.ran.baselines import no_quotas
from simulator.ran.world import RanWorld
from tests.support.kpm import assert_valid, indication
from tests.support.processes import eventually
from xapp.client import RedisClient
from xapp.policy.shipped import shipped_files
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.messages import RanDecision
from xapp.problems.ran.scenario import Scenario
from xapp.transports.http.kpm import KpmAnswer

RAN = shipped_files()["ran"].read_bytes()
OTHER = altered(RAN, 0.5, 0)
QUOTA = (Path(__file__).parents[1] / "policy/released/quota.onnx").read_bytes()


def body(sst=1, most=100, **more):
    slices = [
        {"sst": sst, "sd": "00000A", "ues": [0], "dl_bps": 1e7, "min_prb_ratio": 20, "max_prb_ratio": most},
        {"sst": 200, "ues": ["1"], "dl_bps": 1e7, "min_prb_ratio": 50, "max_prb_ratio": 100},
    ]
    ues = {0: (5000, 26, 9000), 1: (10000, 26, 27.6)}
    return {"node": "gnb-1", "prbs": 52, "indication": indication(ues), "slices": slices, **more}


def test_the_documented_example_is_answered_in_the_documented_shape(xapp):
    content = xapp.http.get("/openapi.json").json()["paths"]["/kpm"]["post"]["requestBody"]["content"]
    [example] = content["application/json"]["examples"].values()
    answer = xapp.http.post("/kpm", json=example["value"]).json()
    assert (answer["node"], answer["policy"], answer["source"]) == ("gnb-1", "ran", "policy")
    assert answer["version"] == xapp.client.policy("ran")["version"]
    first, second = answer["quotas"]
    assert first.items() >= {"sst": 1, "sd": "000001", "ues": [0], "min_prb_ratio": 0, "max_prb_ratio": 100}.items()
    assert (first["why"], second["why"]) == ("no UE queues, and it uses 22% of the PRBs", "it has no UEs")
    assert answer["kpis"] == {"score": 1, "satisfaction": {"1-000001": 1}, "misses": {"1-000001": 0}}
    assert "ue_quotas" not in answer


@pytest.mark.parametrize(
    ("change", "status", "detail"),
    [
        ({"prbs": 1}, 422, "slices has 2 items, but prbs is 1"),
        ({"slices": []}, 422, "slices: expected array of length >= 1"),
        ({"slices": [{"sst": 1, "dl_bps": 1}] * 2}, 422, "S-NSSAI 1 twice"),
        ({"slices": [{"sst": 1, "dl_bps": 1, "ues": [4, "4"]}]}, 422, 'UE "4" twice'),
        ({"stear": "ue"}, 422, 'Did you mean "steer"?'),
        ({"indication": 3}, 422, "indication: expected object"),
        ({"policy": "backhaul"}, 422, 'decides problem "backhaul", and /kpm needs a policy of problem "ran"'),
        ({"policy": "cell"}, 422, 'Leave "policy" out'),
        ({"policy": "quota"}, 422, '"quota" is retired'),
        ({"policy": "rann"}, 404, 'Did you mean "ran"?'),
    ],
)
def test_a_bad_body_gets_an_error_that_names_the_cause(xapp, change, status, detail):
    reply = xapp.http.post("/kpm", json=body(**change))
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert detail in reply.json()["detail"]


def test_what_is_left_out_is_answered_named_and_counted(xapp):
    before = xapp.metric("xapp_kpm_left_out_total", kind="absurd_values")
    sent = body(indication=indication({0: (7100, -1, 20), 5: (1, 1, 1)}))
    answer = xapp.http.post("/kpm", content=json.dumps(sent)).json()
    assert_valid(answer)
    assert {kind: entry["names"] for kind, entry in answer["left_out"].items()} == {
        "absurd_values": ["RRU.PrbUsedDl of UE 0"],
        "ues_not_reported": ["1"],
        "ues_in_no_slice": ["5"],
    }
    assert xapp.metric("xapp_kpm_left_out_total", kind="absurd_values") == before + 1


@pytest.mark.parametrize("overflow", ["Infinity", "-Infinity", "NaN", "1e999"])
def test_a_delay_that_is_not_finite_is_a_long_queue_and_only_a_measurement_may_be_so(xapp, overflow):
    report = body(prbs=52.0, indication=indication({0: (5000, 26, "?"), 1: (10000, 26, 27.6)}))
    del report["node"]
    sent = [("/kpm", report), ("/decide", {"policy": "ran", "report": report}), ("/kpm", body(floor_prb_ratio="?"))]
    flat, nested, refused = (
        xapp.http.post(path, content=json.dumps(each).replace('"?"', overflow)).json() for path, each in sent
    )
    assert flat["kpis"]["satisfaction"] == nested["decision"]["kpis"]["satisfaction"] == {"1-00000a": 0.5, "200": 1}
    assert refused["detail"].startswith("floor_prb_ratio: expected a finite number")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"indication": {}}, "ratios in force stay"),
        ({"slices": [{"sst": sst, "ues": [sst]} for sst in range(9)]}, "slices is 9"),
    ],
)
def test_where_the_policy_cannot_decide_the_answer_says_why(xapp, change, reason):
    answer = xapp.http.post("/kpm", json=body(**change)).json()
    assert_valid(answer)
    assert answer["source"] == "fallback"
    assert reason in answer["reason"]
    assert json.loads(msgspec.json.encode(msgspec.convert(answer, KpmAnswer))) == answer


def test_only_a_caller_with_the_token_changes_kpi_metrics_or_reaches_the_guard(start_xapp):
    xapp = start_xapp()
    live = xapp.client.policy("ran")["version"]
    canary = xapp.client.push("ran", OTHER, "canary", 50)["version"]

    def send(client, version, nodes, **more):
        for node in nodes:
            sent = body(sst=node, node=f"gnb-{node}", seq=1, previous=version and {"version": version}, **more)
            assert client.post("/kpm", json=sent).json()["kpis"]["score"] == 0.5

    send(xapp.http, canary, range(40), most=30)
    assert xapp.metric("xapp_kpi_score_count") == xapp.metric("xapp_kpm_prb_percent_count") == 0
    assert "00000a" not in xapp.http.get("/metrics").text

    send(xapp.admin, None, range(5))
    send(xapp.admin, canary, range(2), most=30)
    send(xapp.admin, live, range(2, 5))
    assert [xapp.metric("xapp_kpm_ignored_controls_total", slice=f"{sst}-00000a") for sst in (1, 2)] == [1, 0]
    assert xapp.metric("xapp_kpm_prb_percent_sum", slice="1-00000a", kind="max") == 30
    assert xapp.metric("xapp_kpm_prb_percent_sum", slice="1-00000a", kind="observed") == pytest.approx(50, abs=2)
    assert xapp.metric("xapp_kpi_satisfaction_sum", stage="live", slice="2-00000a") == pytest.approx(0.5, abs=0.03)
    assert xapp.metric("xapp_decision_seconds_count", policy="ran", transport="kpm") == 50

    def guard_has_counted(client):
        send(client, canary, range(2))
        return ": 0 KPIs against 0 " not in xapp.client.policy("ran")["guard"]["reason"]

    assert not any(guard_has_counted(xapp.http) for _ in range(20))
    eventually(lambda: guard_has_counted(xapp.admin))


def test_a_shadow_sees_what_comes_through_kpm(xapp):
    xapp.client.push("shadowed-ran", RAN)
    xapp.client.push("shadowed-ran", OTHER, "shadow")
    assert_valid(xapp.http.post("/kpm", json=body(policy="shadowed-ran")).json())
    eventually(lambda: xapp.metric("xapp_shadow_difference_count", policy="shadowed-ran") == 1)


def test_a_stored_quota_policy_still_decides_at_decide_and_kpm_says_what_to_do(start_xapp):
    xapp = start_xapp()
    xapp.client.push("quota", QUOTA)
    xapp.restart()
    assert xapp.http.post("/decide", json=xapp.client.policy("quota")["example"]).json()["source"] == "policy"
    assert "xapp-train run ran" in xapp.http.post("/kpm", json=body(policy="quota")).json()["detail"]


def test_one_report_gets_one_decision_on_every_transport(start_xapp, redis_server):
    xapp, report = start_xapp("--redis", redis_server.url), body()
    flat = xapp.http.post("/kpm", json=report).json()
    request = {"policy": "ran", "node": report.pop("node"), "report": report}
    with RedisClient(redis_server.url, 60) as redis:
        decisions = [client.decide(**request).decision for client in (xapp.client, redis)]
    decisions.append(xapp.http.post("/decide/batch", json={"requests": [request]}).json()["responses"][0]["decision"])
    assert decisions == [{key: flat[key] for key in flat.keys() - {"policy", "version", "node", "source"}}] * 3


def test_in_a_closed_loop_through_kpm_under_half_as_many_slas_are_missed_as_with_no_quotas(xapp):
    def through_kpm(reports):
        answers = [xapp.client.call("POST", "/kpm", msgspec.json.encode(each)) for each in PROBLEM.unstack(reports)]
        decisions = [msgspec.convert({"quotas": json.loads(answer)["quotas"]}, RanDecision) for answer in answers]
        return PROBLEM.read_decisions(decisions, reports)

    def misses(decide):
        world = RanWorld(Scenario(), 24, np.random.default_rng(9001))
        world.reset()
        return 1 - np.mean([world.step(decide(world.reports())).score for _ in range(40)])

    assert misses(through_kpm) < 0.5 * misses(no_quotas)


def test_the_fast_path_and_fastapi_answer_alike_and_in_order(xapp):
    def request(seq, header=""):
        sent = json.dumps(body(seq=seq))
        return f"POST /kpm HTTP/1.1\r\nhost: localhost\r\n{header}content-length: {len(sent)}\r\n\r\n{sent}".encode()

    with socket.create_connection(("127.0.0.1", xapp.port), timeout=60) as connection:
        connection.sendall(request(1) + request(2) + request(3, "connection: close\r\n"))
        with connection.makefile("rb") as stream:
            replies = stream.read().split(b"HTTP/1.1 200 OK")[1:]
    answers = [json.loads(reply.partition(b"\r\n\r\n")[2]) for reply in replies]
    assert answers == [xapp.http.post("/kpm", json=body(seq=seq)).json() for seq in (1, 2, 3)]
