"""What a caller with no token, or a web page on another site, cannot do."""

import time

import pytest

from benchmarks.support.variants import blended
from tests.support.processes import eventually
from xapp.policy.shipped import shipped_files

REPORT = {"hour": 1, "gain": [1], "demand_bps": {"embb": [1e7], "urllc": [3e5], "mmtc": [1e5]}}
POLICIES = "/A1-P/v2/policytypes/ORAN_SliceSLATarget_1.0.0/policies"
CLOSING = {"connection": "close"}
"""This takes a request off the fast path."""


def statuses(xapp, **headers):
    posts = [xapp.http.post("/decide", json={"report": REPORT}, headers=headers | more) for more in ({}, CLOSING)]
    others = [xapp.http.post("/decide/batch", json={"requests": []}, headers=headers)]
    return {reply.status_code for reply in (*posts, *others, xapp.http.get("/policies", headers=headers))}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "[::1]:8080"}, 200),
        ({"host": "rebound.example"}, 403),
        ({"host": "rebound.example", "origin": "http://rebound.example"}, 403),
        ({"host": "localhost.rebound.example"}, 403),
        ({"host": "["}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_on_loopback_a_foreign_host_or_origin_is_refused_on_every_path(xapp, headers, status):
    assert statuses(xapp, **headers) == {status}


def test_a_proxys_host_can_be_named(start_xapp, xapp):
    assert "--allow-host" in xapp.http.get("/", headers={"host": "ric.example"}).json()["detail"]
    proxied = start_xapp("--allow-host", "RIC.example:8443")
    assert statuses(proxied, host="ric.example") == statuses(proxied, origin="https://ric.example:8443") == {200}
    assert statuses(proxied, host="other.example") == {403}


def test_the_name_under_which_it_listens_is_not_foreign(start_xapp):
    # Like a machine's own name on Debian, this spelling leads to loopback and does not show it.
    named = start_xapp("--host", "127.1")
    assert statuses(named, host="127.1:8080") == {200}
    assert statuses(named, host="rebound.example") == {403}


def test_only_reports_with_a_token_change_a_canary_or_an_a1_status(start_xapp):
    xapp = start_xapp()
    xapp.client.push("backhaul", blended(shipped_files()["backhaul"].read_bytes(), 0), "canary", 10)
    scope = {"sliceId": {"sst": 1, "sd": "000001", "plmnId": {"mcc": "001", "mnc": "01"}}}
    xapp.admin.put(f"{POLICIES}/gold", json={"scope": scope, "sliceSlaObjectives": {"guaDlThptPerSlice": 1e9}})
    requests = [{"node": "one", "report": REPORT}] * 64 + [xapp.client.policy("cell")["example"]]

    def after_reports(http):
        http.post("/decide/batch", json={"requests": requests})
        for request in requests[-2:]:
            http.post("/decide", json=request)
        time.sleep(0.06)
        status = http.get(f"{POLICIES}/gold/status").json()["enforceStatus"]
        return xapp.client.policy("backhaul")["guard"]["split"], status

    assert {after_reports(xapp.http) for _ in range(20)} == {("nodes", "ENFORCED")}
    eventually(lambda: after_reports(xapp.admin) == ("blocks", "NOT_ENFORCED"))
