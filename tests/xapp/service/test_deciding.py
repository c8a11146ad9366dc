import json
import math

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

from tests.support.policy_files import constant_policy, graph_policy
from tests.support.processes import eventually
from tests.support.receiver import Receiver
from xapp.client import Client, Kpi, NoAnswer, Refused, Request
from xapp.policy.metadata import INPUT, OUTPUT
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario
from xapp.service.loaded_policy import LoadedPolicy
from xapp.tokens import kpi_token
from xapp.wire import MAX_BATCH_ITEMS, MAX_REQUEST_BYTES

REPORT = {
    "hour": 13.5,
    "gain": [1.21, 0.83, 1.90, 0.44],
    "demand_bps": {"embb": [1.4e7, 1.5e7, 1.3e7, 1.6e7], "urllc": [3e5, 1.5e6, 2.7e5, 3.3e5], "mmtc": [1.5e5] * 4},
}


@pytest.fixture(scope="module")
def state(xapp):
    return xapp.client.policy("rapo-td3")["example_state"]


def hertz(answer):
    return np.array(list(answer.decision["bandwidth_hz"].values()))


def test_a_report_gets_a_whole_band_and_its_own_node_and_seq(xapp):
    answer = xapp.http.post("/decide", json={"node": "mso-1", "seq": 17, "report": REPORT}).json()
    decision = answer.pop("decision")
    version = xapp.client.policy("backhaul")["version"]
    assert answer == {"policy": "backhaul", "version": version, "node": "mso-1", "seq": 17, "source": "policy"}
    for service, share in decision["slice_share"].items():
        assert sum(decision["bandwidth_hz"][service]) == pytest.approx(share * 10e6)
    assert sum(decision["slice_share"].values()) == pytest.approx(1)


def test_a_state_gets_the_actors_own_shares(xapp, state):
    shares = Policy(shipped_files()["rapo-td3"].read_bytes()).act(np.float32([state]))[0].reshape(5, 3)
    answer = xapp.client.decide(policy="rapo-td3", state=np.array(state))
    np.testing.assert_allclose(hertz(answer), (shares[1:] * shares[0] * 10e6).T, rtol=1e-5)


@pytest.mark.parametrize("name", shipped_files())
def test_each_policys_example_works_as_it_is(xapp, name):
    described = xapp.client.policy(name)
    assert xapp.http.post("/decide", json=described["example"]).json()["source"] == "policy"
    assert len(described["state_layout"]) == len(described["example_state"] or described["codec"]["state"]) > 0
    if described["example_state"]:
        assert xapp.client.decide(policy=name, state=described["example_state"]).source == "policy"


@pytest.mark.parametrize("name", ["rapo-td3", "backhaul"])
def test_a_state_is_read_as_the_report_that_it_encodes(xapp, name):
    described = xapp.client.policy(name)
    by_state = xapp.client.decide(policy=name, state=described["example_state"])
    by_report = xapp.client.decide(policy=name, report=described["example"]["report"])
    np.testing.assert_allclose(hertz(by_state), hertz(by_report), rtol=1e-3)


def test_a_state_that_two_policies_would_read_differently_needs_a_name(xapp, state):
    short = xapp.client.policy("qgjra")["example_state"]
    long = PROBLEM.codecs["rapo"].encode(PROBLEM.stack([PROBLEM.example(Scenario(haas=2))]))[0]
    with pytest.raises(Refused, match="Name the one"):
        xapp.client.decide(state=short)
    for name in ("backhaul", "qgjra"):
        assert xapp.client.decide(policy=name, state=short).policy == name
    assert xapp.client.decide(state=state).policy == xapp.client.decide(state=long).policy == "backhaul"


def test_whole_floats_are_integers_in_a_request_in_its_report_and_in_a_refusal(xapp):
    plain = {"seq": 17, "report": REPORT | {"scenario": {"haas": 4}}}
    floats = {"seq": 17.0, "report": REPORT | {"scenario": {"haas": 4.0}}}
    assert xapp.http.post("/decide", json=floats).text == xapp.http.post("/decide", json=plain).raise_for_status().text
    assert '"seq":17,' in xapp.http.post("/decide/batch", json={"requests": [{"seq": 17.0}]}).text


def with_number(state, text):
    return f'{{"policy": "rapo-td3", "state": [{text}, {json.dumps(state[1:])[1:]}}}'


BAD = [
    (lambda s: '{"state": [1, 2', 400, "not valid JSON"),
    (lambda s: b"\xff\xfe\x00", 400, "not valid JSON"),
    (lambda s: "", 400, "not valid JSON"),
    # From Python 3.14, nesting is limited by the size of the stack, which takes over 100,000 levels.
    (lambda s: '{"report": '.ljust(MAX_REQUEST_BYTES, "["), 400, "nested too deeply"),
    (lambda s: "[]", 422, "expected object"),
    (lambda s: {"policy": "rapo-td3", "state": s[:19]}, 422, 'policy "rapo-td3" takes 61. Policy "backhaul" takes 19'),
    (lambda s: {"state": s[:19]}, 422, 'one thing to "backhaul" and another to "qgjra"'),
    (lambda s: {"state": s, "seq": 1.5}, 422, "seq: expected int"),
    (lambda s: {"state": s[:20]}, 422, "14 N + 5"),
    (lambda s: {"policy": "cell", "state": s}, 422, "takes only a report"),
    (lambda s: with_number(s, "NaN"), 422, "state[0]: expected a finite number"),
    (lambda s: with_number(s, "-Infinity"), 422, "state[0]: expected a finite number"),
    (lambda s: with_number(s, "1e999"), 422, "state[0]: expected a finite number"),
    (lambda s: with_number(s, "1e39"), 422, "state[0]: expected float <="),
    (lambda s: with_number(s, '"2"'), 422, "state[0]: expected float, got str"),
    (lambda s: with_number(s, "true"), 422, "state[0]: expected float, got bool"),
    (lambda s: {"policy": "rapo-td3", "state": [*s[:3], -1, *s[4:]]}, 422, "state[3]: gain[0] is -1"),
    (lambda s: {"state": [*s[:3], -1, *s[4:]]}, 422, "state[3]: gain[0] is -1"),
    (lambda s: {"report": REPORT | {"gain": [1, -1, 1, 1]}}, 422, "report.gain[1]: expected float >= 0"),
    (lambda s: {"report": REPORT | {"gain": [1, math.nan, 1, 1]}}, 422, "report.gain[1]: expected a finite"),
    (lambda s: {"report": REPORT | {"gain": [1, 1]}}, 422, "demand_bps.embb has 4 items, but gain has 2"),
    (lambda s: {"report": REPORT | {"scenario": {"bandwith_hz": 1}}}, 422, 'Did you mean "bandwidth_hz"'),
    (lambda s: {"policy": "backhual", "state": s}, 404, 'Did you mean "backhaul"'),
    (lambda s: {"stat": s}, 422, 'unknown field "stat"'),
    (lambda s: {"state": s, "report": REPORT}, 422, "both"),
    (lambda s: {"report": None}, 422, "neither"),
    (lambda s: {"state": s, "seq": 2**64}, 422, "seq"),
    (lambda s: " " * MAX_REQUEST_BYTES + "{}", 413, "limit"),
]


@pytest.mark.parametrize(("make", "status", "cause"), BAD)
@pytest.mark.parametrize("path", ["/decide", "/decide?through=fastapi"])
def test_bad_input_gets_its_cause(xapp, state, path, make, status, cause):
    body = make(state)
    reply = xapp.http.post(path, content=json.dumps(body) if isinstance(body, dict) else body)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert cause in reply.json()["detail"]


def test_one_bad_request_spoils_no_other_in_its_batch(xapp, state):
    good, far = {"policy": "rapo-td3", "state": state}, {"policy": "rapo-td3", "state": [*state[:4], 400, *state[5:]]}
    negative, nan = good | {"state": [-1, *state[1:]]}, good | {"state": [math.nan, *state[1:]], "node": "NaN"}
    requests = [item | {"seq": seq} for seq, item in enumerate([good, negative, far, nan, {"report": REPORT}, good])]
    responses = xapp.http.post("/decide/batch", content=json.dumps({"requests": [*requests, 7]})).json()["responses"]
    assert [item.get("source") for item in responses] == ["policy", None, "fallback", None, "policy", "policy", None]
    assert [item.get("seq") for item in responses] == [0, 1, 2, 3, 4, 5, None]
    assert responses[3]["node"] == "NaN"
    assert "state[0]" in responses[3]["error"]["detail"]
    assert responses[0]["decision"] == responses[5]["decision"] != responses[2]["decision"]


def test_a_large_batch_keeps_its_order_and_a_larger_one_is_refused(xapp, state):
    requests = [Request("rapo-td3", seq=seq, state=state) for seq in range(700)]
    assert [answer.seq for answer in xapp.client.decide_batch(requests)] == list(range(700))
    assert xapp.http.post("/decide/batch", json={"requests": [{}] * (MAX_BATCH_ITEMS + 1)}).status_code == 413


def test_the_client_divides_what_is_past_a_calls_limit_in_bytes(xapp):
    requests = [Request("none", seq=seq, report="x" * 900_000) for seq in range(20)]
    assert [(r.seq, r.error.status) for r in xapp.client.decide_batch(requests)] == [(seq, 404) for seq in range(20)]
    before = xapp.metric("xapp_kpi_score_count", policy="d3qn", stage="previous")
    xapp.client.send_kpis([Kpi(policy="d3qn", version="v" * 250, node="n" * 250, score=1)] * 9000)
    assert xapp.metric("xapp_kpi_score_count", policy="d3qn", stage="previous") == before + 9000


@pytest.mark.parametrize("reply", [None, "a page", {"other": "service"}])
def test_the_client_says_so_when_another_program_has_the_port(reply):
    with Receiver(lambda _: (200, reply)) as other, Client(other.url, "token") as client:
        for call in (lambda: client.decide(state=[1]), lambda: client.decide_batch([Request(state=[1])])):
            with pytest.raises(NoAnswer, match="is not an xApp"):
                call()


def test_what_the_policy_was_not_trained_for_falls_back_and_says_why(xapp):
    wide = xapp.client.decide(policy="rapo-td3", report=REPORT | {"scenario": {"bandwidth_hz": 20e6}})
    assert (wide.source, wide.reason) == ("fallback", "bandwidth_hz is 2e+07, but the policy was trained for 1e+07")
    assert hertz(wide).sum() == pytest.approx(20e6)
    one = {"hour": 1, "gain": [1], "demand_bps": {"embb": [1], "urllc": [1], "mmtc": [1]}}
    assert "haas is 1" in xapp.client.decide(policy="rapo-td3", report=one).reason


def test_a_state_that_the_graph_fails_on_costs_the_rest_of_its_batch_nothing(state):
    nodes = [
        helper.make_node("Constant", [], ["place"], value_int=4),
        helper.make_node("Gather", [INPUT, "place"], ["number"], axis=1),
        helper.make_node("Cast", ["number"], ["row"], to=TensorProto.INT64),
        helper.make_node("Gather", ["table", "row"], [OUTPUT]),
    ]
    loaded = LoadedPolicy("lookup", Policy(graph_policy("backhaul", nodes, {"table": np.full((400, 15), 1 / 4)})))
    runner, _ = loaded.prepare(state, None)
    _, decisions, reasons = runner.decide([state, [*state[:4], 400, *state[5:]], state])
    assert list(reasons) == [1]
    assert reasons[1].startswith("the model failed")
    assert (
        decisions[0].tolist() == decisions[2].tolist() == runner.decide([state])[1][0].tolist() != decisions[1].tolist()
    )


def test_an_infeasible_action_falls_back_and_is_logged_and_counted(start_xapp):
    xapp = start_xapp()
    version = xapp.client.push("negative", constant_policy("backhaul", [1, -0.5, 0.5, *[0.25] * 12]))["version"]
    answer = xapp.client.decide(policy="negative", report=REPORT, node="mso\n9", seq=3)
    assert (answer.source, answer.version) == ("fallback", version)
    assert hertz(answer).min() >= 0
    eventually(lambda: '"fallback"' in xapp.log())
    line = json.loads(xapp.log().splitlines()[-1])
    assert (line["node"], line["seq"], line["version"]) == ("mso\n9", 3, version)
    assert xapp.metric("xapp_decisions_total", policy="negative", source="fallback") == 1
    assert xapp.metric("xapp_decision_seconds_count", policy="negative", transport="rest") == 1


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from([*REPORT, "embb"]), inner),
    max_leaves=8,
)


@given(field=st.sampled_from(["policy", "node", "seq", "state", "report", *REPORT, "scenario"]), value=JSON)
def test_no_value_in_any_field_gives_a_500(xapp, field, value):
    body = {"report": REPORT | {field: value}} if field in (*REPORT, "scenario") else {"report": REPORT, field: value}
    assert xapp.http.post("/decide", content=json.dumps(body)).status_code < 500


def test_kpis_need_a_token_and_cannot_choose_labels_freely(xapp):
    version = xapp.client.push("kpis", constant_policy("backhaul", [0.3] * 15))["version"]
    slices = {"embb": 0.75, 'a"}\n': 1} | {f"slice-{number}": 1 for number in range(100)}
    kpi = {"policy": "kpis", "version": version, "score": 2.75, "satisfaction": slices}
    body = {"kpis": [kpi, kpi | {"policy": "no-such-policy"}]}
    assert xapp.http.post("/kpis", json=body).status_code == 401
    node = {"authorization": f"Bearer {kpi_token(xapp.token)}"}
    assert xapp.http.post("/kpis", json=body, headers=node).status_code == 204
    assert xapp.http.delete("/policies/kpis", headers=node).status_code == 401
    assert xapp.metric("xapp_kpi_satisfaction_sum", policy="kpis", stage="live", slice="embb") == 0.75
    assert xapp.metric("xapp_kpi_satisfaction_count", policy="kpis", slice="other") == 70
    assert "no-such-policy" not in xapp.http.get("/metrics").text


def test_every_openapi_example_fits_its_schema_and_works(xapp):
    document = xapp.http.get("/openapi.json").json()
    tried = set()
    for path, operations in document["paths"].items():
        operation = operations.get("post", {})
        content = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
        for example in content.get("examples", {}).values():
            jsonschema.validate(example["value"], content["schema"] | {"components": document["components"]})
            reply = xapp.admin.post(path, json=example["value"])
            assert reply.is_success, reply.text
            if reply.content:
                schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
                jsonschema.validate(reply.json(), schema | {"components": document["components"]})
            tried.add(path)
    assert tried >= {"/decide", "/decide/batch", "/kpis"}


def test_openapi_has_both_answers_to_an_a1_put(xapp):
    paths = xapp.http.get("/openapi.json").json()["paths"]
    answers = paths["/A1-P/v2/policytypes/{type_id}/policies/{policy_id}"]["put"]["responses"]
    assert answers["201"]["content"] == answers["200"]["content"]


def test_an_unknown_route_is_a_problem_object_too(xapp):
    assert "no route GET" in xapp.http.get("/decide").json()["detail"]
    assert xapp.http.get("/nothing").json()["status"] == 404
