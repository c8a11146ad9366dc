import json
import re

import jsonschema
import pytest

from tests.support.processes import eventually
from tests.support.receiver import Receiver

TYPES = "/A1-P/v2/policytypes"
TYPE = f"{TYPES}/ORAN_SliceSLATarget_1.0.0"
POLICIES = f"{TYPE}/policies"
PLMN = {"mcc": "001", "mnc": "01"}
ENFORCED = {"enforceStatus": "ENFORCED"}
CELLS = {"cellIdList": [{"plmnId": PLMN, "cId": {"ncI": 7}}]}


def policy(sd="000001", plmn=PLMN, **objectives):
    scope = {"sliceId": {"sst": 1, "sd": sd, "plmnId": plmn}}
    return {"scope": scope, "sliceSlaObjectives": objectives or {"guaDlThptPerSlice": 150_000}}


def not_enforced(reason):
    return {"enforceStatus": "NOT_ENFORCED", "enforceReason": reason}


def put(xapp, name, body, receiver=None):
    query = {"notificationDestination": receiver.url} if receiver else {}
    return xapp.admin.put(f"{POLICIES}/{name}", json=body, params=query)


def status(xapp, name):
    return xapp.http.get(f"{POLICIES}/{name}/status").json()


def first_slice_prbs(xapp, name="cell"):
    example = xapp.http.get(f"/policies/{name}").json()["example"]
    return xapp.admin.post("/decide", json=example).json()["decision"]["prbs"]["dl"][0]


@pytest.fixture(autouse=True)
def no_targets_left(xapp):
    """Targets change the shipped policies' decisions, on which other tests rely."""
    yield
    for name in xapp.http.get(POLICIES).json():
        assert xapp.admin.delete(f"{POLICIES}/{name}").status_code == 204


def test_a_policy_is_created_read_updated_and_deleted(xapp):
    assert xapp.http.get(TYPES).json() == [f"ORAN_SliceSLATarget_{major}.0.0" for major in (1, 2, 3)]
    created = put(xapp, "gold é", policy())
    assert (created.status_code, created.json()) == (201, policy())
    assert xapp.http.get(created.headers["location"]).json() == policy()
    assert (xapp.http.get(POLICIES).json(), status(xapp, "gold é")) == (["gold é"], ENFORCED)
    assert xapp.metric("xapp_a1_policies", status="ENFORCED") == 1

    updated = put(xapp, "gold é", policy(maxUlThptPerSlice=2.5))
    assert (updated.status_code, updated.json()) == (200, policy(maxUlThptPerSlice=2.5))
    assert [xapp.admin.delete(f"{POLICIES}/gold é").status_code for _ in range(2)] == [204, 404]
    assert xapp.http.get(POLICIES).json() == []
    assert put(xapp, "gold é", policy()).status_code == 201


def test_refusals_are_problems_and_change_nothing(xapp):
    put(xapp, "first", policy("00000a"))
    refusals = [
        (401, xapp.http.put(f"{POLICIES}/p", json=policy())),
        (401, xapp.http.delete(f"{POLICIES}/first")),
        (404, xapp.admin.put(f"{TYPES}/other/policies/p", json=policy())),
        *((404, xapp.http.get(path)) for path in (f"{TYPES}/x", f"{TYPES}/x/policies", f"{POLICIES}/p/status")),
        (409, put(xapp, "p", policy("00000A"))),
        (400, put(xapp, "p" * 257, policy())),
        (400, xapp.admin.put(f"{POLICIES}/p", content=b"{")),
        (400, xapp.admin.put(f"{POLICIES}/p?notificationDestination=nowhere", json=policy())),
        (413, xapp.admin.put(f"{POLICIES}/p", content=b" " * 300_000)),
    ]
    for code, reply in refusals:
        assert (reply.status_code, reply.headers["content-type"]) == (code, "application/problem+json")
    assert xapp.http.get(POLICIES).json() == ["first"]


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (policy(), None),
        (policy(maxNumberOfUes=3), None),
        ({**policy(), "sliceSlaResources": CELLS}, None),
        ({**policy(), "sliceSlaResources": {"taIList": [{"plmnId": PLMN, "tac": "00000f"}]}}, None),
        ({**policy(), "sliceSlaResources": {**CELLS, "taIList": []}}, "either cellIdList or taIList"),
        ({**policy(), "sliceSlaResources": {"cellIdList": [{"plmnId": PLMN, "cId": {}}]}}, "either ncI or ecI"),
        ({**policy(), "sliceSlaObjectives": {}}, "at least one objective"),
        ({**policy(), "extra": 1}, "extra"),
        (policy("00001"), "scope.sliceId.sd"),
        (policy(None), "scope.sliceId.sd"),
        (policy(plmn={"mcc": "001", "mnc": "01\n"}), "plmnId.mnc"),
        (policy(plmn={"mcc": "001\n", "mnc": "01"}), "plmnId.mcc"),
        (policy("000001\n"), "scope.sliceId.sd"),
        (policy(guaDlThptPerSlice=-1), "guaDlThptPerSlice"),
        (policy(guaDlThptPerSlice="9"), "guaDlThptPerSlice"),
        (policy(guaDlThptPerSlice=True), "guaDlThptPerSlice"),
        (policy(guaDlThptPerSlice=10**30), "guaDlThptPerSlice"),
    ],
)
def test_the_published_schema_is_the_one_that_is_held(xapp, body, fault):
    schemas = xapp.http.get(TYPE).json()
    jsonschema.Draft7Validator.check_schema(schemas["policySchema"])
    assert jsonschema.Draft7Validator(schemas["policySchema"]).is_valid(body) == (fault is None)
    reply = put(xapp, "p", body)
    if fault:
        assert reply.status_code == 400
        assert fault in reply.json()["detail"]
    else:
        assert reply.json() == body
        jsonschema.validate(status(xapp, "p"), schemas["statusSchema"])


@pytest.mark.parametrize("path", [TYPE, "/openapi.json"])
def test_published_patterns_mean_the_same_to_go_and_javascript(xapp, path):
    """Go's regular expressions have no lookaround or backreference, and JavaScript's have no \\A or \\Z."""
    patterns = re.findall(r'"pattern": ?("(?:[^"\\]|\\.)*")', xapp.http.get(path).text)
    assert patterns
    assert not [pattern for pattern in map(json.loads, patterns) if re.search(r"\(\?[^:]|\\[AZ1-9]|[*+?}]\+", pattern)]


@pytest.mark.parametrize("name", ["cell", "qgjra"])
def test_a_target_changes_decisions_until_it_is_deleted(xapp, name):
    free = first_slice_prbs(xapp, name)
    put(xapp, "p", policy())
    assert first_slice_prbs(xapp, name) > free
    put(xapp, "p", policy(maxDlThptPerSlice=1000))
    assert first_slice_prbs(xapp, name) == 25 < free
    xapp.admin.delete(f"{POLICIES}/p")
    assert first_slice_prbs(xapp, name) == free


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (policy(maxNumberOfUes=0), "STATEMENT_NOT_APPLICABLE"),
        (policy(guaDlThptPerSlice=1, maxNumberOfPduSessions=9), "STATEMENT_NOT_APPLICABLE"),
        (policy(guaUlThptPerSlice=2e5, maxUlThptPerSlice=1e5), "STATEMENT_NOT_APPLICABLE"),
        ({**policy(), "sliceSlaResources": CELLS}, "SCOPE_NOT_APPLICABLE"),
    ],
)
def test_what_can_never_be_enforced_says_so_at_once(xapp, body, reason):
    free = first_slice_prbs(xapp)
    put(xapp, "p", body)
    assert (status(xapp, "p"), first_slice_prbs(xapp)) == (not_enforced(reason), free)


def test_a_target_changes_the_quotas_of_kpm_and_its_status_follows_them(xapp):
    measured = {"measData": {"DRB.UEThpDl": [16000.0], "RRU.PrbUsedDl": [24], "DRB.RlcSduDelayDl": [900]}}
    slices = [{"sst": 1, "sd": "000001", "ues": [0], "dl_bps": 7e6}, {"sst": 2, "ues": [1], "dl_bps": 7e6}]
    body = {"prbs": 52, "indication": {"ueMeasData": {"0": measured, "1": measured}}, "slices": slices}

    def quota():
        return xapp.admin.post("/kpm", json=body).json()["quotas"][0]

    free, cell_kbps = quota(), 2 * 16000
    put(xapp, "p", policy(guaDlThptPerSlice=0.8 * cell_kbps))
    assert quota()["min_prb_ratio"] == pytest.approx(82, abs=3)
    put(xapp, "p", policy(maxDlThptPerSlice=0.15 * cell_kbps))
    assert quota()["max_prb_ratio"] == pytest.approx(15, abs=2) != free["max_prb_ratio"]
    for objectives, reason in (
        ({"guaDlThptPerSlice": 2 * cell_kbps}, "OTHER_REASON"),
        ({"guaUlThptPerSlice": 100}, "STATEMENT_NOT_APPLICABLE"),
    ):
        put(xapp, "p", policy(**objectives))
        eventually(lambda reason=reason: quota() and status(xapp, "p") == not_enforced(reason))


def test_a_second_plmn_waits_for_the_slice(xapp):
    put(xapp, "b", policy())
    put(xapp, "a", policy(plmn={"mcc": "999", "mnc": "70"}))
    assert [status(xapp, "b"), status(xapp, "a")] == [ENFORCED, not_enforced("SCOPE_NOT_APPLICABLE")]
    xapp.admin.delete(f"{POLICIES}/b")
    eventually(lambda: status(xapp, "a") == ENFORCED)


def test_a_state_cannot_show_a_throughput_held(xapp):
    put(xapp, "p", policy())
    assert xapp.admin.post("/decide", json={"policy": "qgjra", "state": [0.5] * 19}).status_code == 200
    eventually(lambda: status(xapp, "p") == not_enforced("STATEMENT_NOT_APPLICABLE"))


def test_a_silent_destination_holds_nothing_up(xapp):
    with Receiver(lambda _: None) as receiver:
        assert put(xapp, "p", policy(maxNumberOfUes=1), receiver).status_code == 201
        eventually(lambda: receiver.bodies)
        assert first_slice_prbs(xapp)
        assert xapp.admin.delete(f"{POLICIES}/p").status_code == 204


def test_targets_and_statuses_reach_every_replica_survive_restarts_and_notify_once(start_xapp, redis_server):
    first, second = (start_xapp("--redis", redis_server.url) for _ in range(2))
    free, no_room = first_slice_prbs(second), not_enforced("OTHER_REASON")
    with Receiver() as receiver:
        put(first, "gone", policy("000002"))
        put(first, "p", policy(guaDlThptPerSlice=10**7), receiver)
        eventually(lambda: first_slice_prbs(second) > free and first_slice_prbs(first) > free)
        eventually(lambda: receiver.bodies and status(first, "p") == status(second, "p") == no_room)

        second.stop()
        assert first.admin.delete(f"{POLICIES}/gone").status_code == 204
        second.start()
        assert (second.http.get(POLICIES).json(), status(second, "p")) == (["p"], no_room)
        assert put(second, "p", policy(), receiver).status_code == 200
        eventually(lambda: len(receiver.bodies) > 1 and status(first, "p") == ENFORCED)
    assert receiver.bodies == [no_room, ENFORCED]

    redis_server.stop()
    assert put(first, "p", policy(maxDlThptPerSlice=1)).status_code == 503
    first.stop()
    first.start(ready=False)
    assert first.http.get(f"{POLICIES}/p").json() == policy()
    assert first_slice_prbs(first) > free
