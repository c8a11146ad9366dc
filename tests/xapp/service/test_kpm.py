import json
import socket
from functools import partial

import numpy as np
import pytest

from simulator.cell.plain import even_split, no_quotas
from simulator.cell.plain_optimum import best_score
from simulator.cell.plain_traffic import PlainCells
from tests.support.kpm import Loop, assert_valid, indication
from tests.support.processes import eventually
from xapp.oran.plain_cell import Setup
from xapp.policy.shipped import shipped_files

QUOTA, CELL = (shipped_files()[name].read_bytes() for name in ("quota", "cell"))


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
    assert (answer["node"], answer["policy"], answer["source"]) == ("gnb-1", "quota", "policy")
    assert answer["version"] == xapp.client.policy("quota")["version"]
    assert answer["quotas"] == [
        {"sst": 1, "sd": "000001", "ues": [0], "dedicated_prb_ratio": 0, "min_prb_ratio": 50, "max_prb_ratio": 100},
        {"sst": 2, "ues": [], "dedicated_prb_ratio": 0, "min_prb_ratio": 50, "max_prb_ratio": 100},
    ]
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
        ({"policy": "backhaul"}, 422, 'but /kpm needs "cell"'),
        ({"policy": "qouta"}, 404, 'Did you mean "quota"?'),
    ],
)
def test_a_bad_body_gets_an_error_that_names_the_cause(xapp, change, status, detail):
    reply = xapp.http.post("/kpm", json=body(**change))
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert detail in reply.json()["detail"]


def test_what_is_left_out_is_answered_named_and_counted(xapp):
    before = xapp.metric("xapp_kpm_left_out_total", kind="absurd_values")
    sent = body(indication=indication({0: (7100, float("nan"), None), 5: (1, 1, 1)}))
    answer = xapp.http.post("/kpm", content=json.dumps(sent)).json()
    assert_valid(answer, 10)
    assert {kind: entry["names"] for kind, entry in answer["left_out"].items()} == {
        "absurd_values": ["RRU.PrbUsedDl of UE 0"],
        "null_items": ["DRB.RlcSduDelayDl of UE 0"],
        "ues_not_reported": ["1"],
        "ues_in_no_slice": ["5"],
    }
    assert xapp.metric("xapp_kpm_left_out_total", kind="absurd_values") == before + 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"indication": {}}, "ratios in force stay"), ({"slices": body()["slices"][:1]}, "slices is 1")],
)
def test_where_the_policy_cannot_decide_the_answer_says_why(xapp, change, reason):
    answer = xapp.http.post("/kpm", json=body(**change)).json()
    assert_valid(answer, 10)
    assert answer["source"] == "fallback"
    assert reason in answer["reason"]
    assert answer["notes"]


def test_only_a_caller_with_the_token_names_slices_in_metrics_or_reaches_the_guard(start_xapp):
    xapp = start_xapp()
    live = xapp.client.policy("quota")["version"]
    canary = xapp.client.push("quota", CELL, "canary", 50)["version"]

    def send(client, version, nodes, **more):
        for node in nodes:
            sent = body(sst=node, node=f"gnb-{node}", seq=1, previous=version and {"version": version}, **more)
            assert client.post("/kpm", json=sent).json()["kpis"]["score"] == 0.75

    def verdict():
        return json.dumps(xapp.client.policy("quota"))

    send(xapp.http, canary, range(40), most=30)
    assert xapp.metric("xapp_kpi_score_sum", policy="quota", stage="canary") == 0
    assert xapp.metric("xapp_kpm_ignored_controls_total", slice="slice1") == 40
    assert xapp.metric("xapp_kpm_prb_percent_sum", slice="slice1", kind="max") == 40 * 30
    assert xapp.metric("xapp_kpm_prb_percent_sum", slice="slice1", kind="observed") == 40 * 50
    assert "00000a" not in xapp.http.get("/metrics").text

    send(xapp.admin, None, range(5))
    send(xapp.admin, canary, range(2))
    send(xapp.admin, live, range(2, 5))
    eventually(lambda: "2 KPIs against 3 " in verdict())
    assert xapp.metric("xapp_kpi_satisfaction_sum", stage="live", slice="2-00000a") == 0.5
    assert xapp.metric("xapp_decision_seconds_count", policy="quota", transport="kpm") == 50


def test_a_shadow_sees_what_comes_through_kpm(xapp):
    xapp.client.push("shadowed-quota", CELL)
    xapp.client.push("shadowed-quota", QUOTA, "shadow")
    assert_valid(xapp.http.post("/kpm", json=body(policy="shadowed-quota")).json())
    eventually(lambda: xapp.metric("xapp_shadow_difference_count", policy="shadowed-quota") == 1)


def test_quota_decides_plain_reports_at_decide_and_leaves_others_to_the_rule(xapp):
    assert xapp.http.post("/decide", json=xapp.client.policy("quota")["example"]).json()["source"] == "policy"
    answer = xapp.http.post("/decide", json=xapp.client.policy("cell")["example"] | {"policy": "quota"}).json()
    assert answer["reason"] == "sul_prbs is 25, but the policy was trained for 0"


@pytest.mark.parametrize("by_ue", [False, True])
@pytest.mark.parametrize(("prbs", "slices", "kind"), [(25, 3, "steady"), (273, 8, "steady"), (106, 4, "full buffer")])
def test_the_closed_loop_comes_near_the_best_quotas(xapp, prbs, slices, kind, by_ue):
    cells = PlainCells(np.random.default_rng([5, prbs]), 12, slices, 6, kind, prbs=prbs)
    setup, traffic = Setup(prbs, cells.required_bps, by_ue), cells.next_period()
    loop = Loop(partial(xapp.client.call, "POST", "/kpm"), setup, 12)
    score = np.mean([loop.period(traffic) for _ in range(12)][10:])
    assert loop.fallbacks == 0
    assert score >= best_score(traffic, setup).mean() - 0.01
    even = even_split(12, slices)
    for fixed in (no_quotas(12, slices), even._replace(most=even.least)):
        assert score > traffic.satisfaction(traffic.serve(fixed), setup.required_bps).mean()


@pytest.mark.parametrize("by_ue", [False, True])
def test_a_slice_that_wakes_among_full_buffers_is_served_within_three_reports(xapp, by_ue):
    cells = PlainCells(np.random.default_rng(6), 8, 2, 6, "full buffer", loads=(0.6, 0.7), prbs=106)
    loop, awake = (
        Loop(partial(xapp.client.call, "POST", "/kpm"), Setup(106, cells.required_bps, by_ue), 8),
        cells.next_period(),
    )
    asleep = awake._replace(offered_bps=awake.offered_bps * np.array([[0], [1]]))
    satisfaction = [loop.period(traffic)[:, 0].mean() for traffic in [asleep] * 4 + [awake] * 9]
    assert satisfaction[4] < satisfaction[7] >= satisfaction[-1] - 0.02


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
