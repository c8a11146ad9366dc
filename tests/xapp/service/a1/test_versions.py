"""The slice SLA target's versions 2.0.0 and 3.0.0."""

import jsonschema
import pytest

from tests.support.kpm import indication
from tests.support.processes import eventually

RELIABILITY = {"packetSize": 200, "userPlaneLatency": 10}


def path(major, rest="/policies/p"):
    return f"/A1-P/v2/policytypes/ORAN_SliceSLATarget_{major}.0.0{rest}"


def policy(sst=2, **objectives):
    return {"scope": {"sliceId": {"sst": sst, "plmnId": {"mcc": "001", "mnc": "01"}}}, "sliceSlaObjectives": objectives}


@pytest.fixture(autouse=True)
def no_targets_left(xapp):
    yield
    for major in (1, 2, 3):
        for name in xapp.http.get(path(major, "/policies")).json():
            xapp.admin.delete(path(major, f"/policies/{name}")).raise_for_status()


@pytest.mark.parametrize(
    ("objectives", "majors"),
    [
        ({"guaDlThptPerSlice": 5}, {1, 2, 3}),
        ({"maxDlPacketDelayPerUe": 10, "dlSlicePriority": 1}, {2, 3}),
        ({"maxUlRlcSduPacketLossRatePerUe": 0.01, "maxUlJitterPerUe": 2.5}, {2, 3}),
        ({"minDlReliabilityPerUe": RELIABILITY | {"successProbability": 0.99}}, {2, 3}),
        ({"minUlReliabilityPerUe": RELIABILITY | {"successProbility": 0.99}}, {2, 3}),
        ({"maxDlPktSize": 1500}, {3}),
        ({"minDlReliabilityPerUe": RELIABILITY}, set()),
        ({"dlSlicePriority": 0.5}, set()),
        ({"maxDlPdcpSduPacketLossRatePerUe": 2}, set()),
        ({}, set()),
    ],
)
def test_each_version_takes_what_its_published_schema_allows(xapp, objectives, majors):
    body = policy(**objectives)
    for major in (1, 2, 3):
        schema = xapp.http.get(path(major, "")).json()["policySchema"]
        assert jsonschema.Draft7Validator(schema).is_valid(body) == (major in majors)
        assert xapp.admin.put(path(major), json=body).status_code == (201 if major in majors else 400)
        if major in majors:
            assert xapp.http.get(path(major)).json() == body
            xapp.admin.delete(path(major))


def test_a_policy_belongs_to_one_type_across_a_restart(start_xapp):
    xapp = start_xapp()
    xapp.admin.put(path(2), json=policy(dlSlicePriority=1))
    xapp.restart()
    assert [xapp.http.get(path(major, "/policies")).json() for major in (1, 2, 3)] == [[], ["p"], []]
    assert xapp.http.get(path(3)).status_code == xapp.admin.delete(path(3)).status_code == 404
    assert xapp.admin.put(path(3), json=policy(sst=3, dlSlicePriority=1)).status_code == 409


def test_an_objective_that_kpm_cannot_show_is_never_reported_as_enforced(xapp):
    xapp.admin.put(path(2), json=policy(maxDlJitterPerUe=2))
    assert xapp.http.get(path(2, "/policies/p/status")).json()["enforceReason"] == "STATEMENT_NOT_APPLICABLE"


def test_a_delay_target_raises_the_minimum_and_is_not_enforced_while_packets_are_late(xapp):
    ues = {0: (14000, 21, 9000), 1: (14000, 21, 9000), 2: (2000, 3, 300), 3: (2000, 3, 300)}
    slices = [{"sst": 1, "ues": [0, 1], "dl_bps": 1e7}, {"sst": 2, "ues": [2, 3], "dl_bps": 2e6}]

    def quota():
        return xapp.admin.post("/kpm", json={"prbs": 52, "indication": indication(ues), "slices": slices}).json()

    free = quota()
    xapp.admin.put(path(3), json=policy(maxDlPacketDelayPerUe=10, dlSlicePriority=1))
    assert (free["kpis"]["misses"]["2"], quota()["kpis"]["misses"]["2"]) == (0, 1)
    assert quota()["quotas"][1]["min_prb_ratio"] > free["quotas"][1]["min_prb_ratio"]
    status = path(3, "/policies/p/status")
    eventually(lambda: quota() and xapp.http.get(status).json().get("enforceReason") == "OTHER_REASON")
