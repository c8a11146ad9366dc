import re
from importlib.resources import files

import pytest

from tests.support.policy_files import linear_policy
from tests.support.problems import NAMES
from tests.support.processes import Xapp, eventually
from xapp.client import Kpi, Request
from xapp.demo.messages import DEMO
from xapp.service.page.recent_nodes import MAX_NODES, MAX_REASONS, SHOWN_NODES
from xapp.service.page.tick import MAX_SLICES, MAX_VERSIONS


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """Other tests' traffic would be in the shared xApp's last minute."""
    running = Xapp(tmp_path_factory.mktemp("live"), **{DEMO: "1"})
    yield running
    running.stop()


def live(xapp, after=-1):
    return xapp.http.get("/page/live", params={"after": after}).json()


def settled(xapp):
    """The number of a tick after which nothing of an earlier test comes."""

    def quiet():
        news = live(xapp)
        return news if not news["ticks"] or news["ticks"][-1]["number"] < news["latest"] - 1 else None

    return eventually(quiet)["latest"]


def sums_of(xapp, after, problem):
    return [sums for tick in live(xapp, after)["ticks"] for sums in tick["problems"] if sums["name"] == problem]


def test_every_decision_and_fallback_is_counted_once(own):
    start, report = settled(own), own.client.policy("rapo-td3")["example"]["report"]
    five = {**report, "gain": [1] * 5, "demand_bps": {name: [1e5] * 5 for name in report["demand_bps"]}}

    def counted(least=730):
        ticks = live(own, start)["ticks"]
        return ticks if sum(sum(tick["latencies"]) for tick in ticks) >= least else None

    for _ in range(30):
        own.client.decide(policy="rapo-td3", report=report)
    eventually(lambda: counted(30))
    settled(own)  # Reasons come from a sample of the batches, which must not be drawn from those 30 too.
    own.client.decide_batch([Request("rapo-td3", "big", report=five)] * 700)
    eventually(counted)
    settled(own)
    ticks = counted()
    counts = [policy for tick in ticks for policy in tick["policies"]]
    assert [sum(policy[key] for policy in counts) for key in ("decisions", "fallbacks")] == [730, 700]
    assert sum(sum(tick["latencies"]) for tick in ticks) == 730
    assert [tick["number"] for tick in ticks] == sorted({tick["number"] for tick in ticks})
    assert live(own, ticks[-1]["number"])["ticks"] == []
    [reason] = eventually(lambda: live(own)["reasons"])
    assert (reason["node"], reason["policy"]) == ("big", "rapo-td3")
    assert "haas" in reason["reason"]


@pytest.mark.parametrize("form", ["report", "state"])
def test_a_tick_has_the_demand_reported_and_the_shares_decided(own, form):
    start, detail = settled(own), own.client.policy("rapo-td3")
    report = detail["example"]["report"]
    answer = own.client.decide(policy="rapo-td3", **{form: report if form == "report" else detail["example_state"]})
    [sums] = eventually(lambda: sums_of(own, start, "backhaul"))
    assert sums["reports"] == 1
    assert {s["name"]: s["share"] for s in sums["slices"]} == pytest.approx(answer.decision["slice_share"])
    demand_bps = {name: sum(values) for name, values in report["demand_bps"].items()}
    assert {s["name"]: s["demand_bps"] for s in sums["slices"]} == pytest.approx(demand_bps, rel=1e-5)


@pytest.mark.parametrize("problem", NAMES)
def test_every_problem_is_described_and_sliced(own, problem):
    start = settled(own)
    own.client.push(f"any-{problem}", linear_policy(problem))
    detail = own.client.policy(f"any-{problem}")
    state = detail["example_state"]
    own.client.decide(policy=detail["name"], **{"state": state} if state else {"report": detail["example"]["report"]})
    [sums] = eventually(lambda: sums_of(own, start, problem))
    assert 0 <= sum(s["share"] for s in sums["slices"]) <= 1 + 1e-6
    assert all(s["demand_bps"] > 0 and 0 < s["promised"] <= 1 for s in sums["slices"])
    assert {p["name"]: p["summary"] for p in own.http.get("/page/about").json()["problems"]}[problem]


def test_a_tick_stays_small_whatever_the_kpis_name(own):
    start = settled(own)
    own.client.send_kpis(
        [
            Kpi(policy="rapo-td3", version=f"v{n}", score=1, satisfaction={f"s{n}-{m}": 1 for m in range(20)})
            for n in range(2 * MAX_VERSIONS)
        ]
    )
    [sums] = eventually(lambda: sums_of(own, start, "backhaul"))
    assert (len(sums["slices"]), len(sums["versions"]), sums["more_slices"]) == (MAX_SLICES, MAX_VERSIONS, True)


def test_the_lists_stay_short_however_many_nodes_report(own):
    state = own.client.policy("rapo-td3")["example_state"]
    requests = [Request("rapo-td3", f"node-{n}", state=state) for n in range(3 * MAX_NODES)]

    def full():
        own.client.decide_batch(requests)
        return live(own)["node_count"] >= MAX_NODES

    eventually(full)
    own.client.decide_batch(requests)
    settled(own)
    news = live(own)
    assert (news["node_count"], len(news["nodes"])) == (MAX_NODES, SHOWN_NODES)
    assert len(news["reasons"]) <= MAX_REASONS


def test_a_bad_cursor_and_an_unknown_file_are_explained(own):
    for after in ("soon", "", "9" * 5000):
        reply = own.http.get("/page/live", params={"after": after})
        assert (reply.status_code, reply.json()["detail"][:6]) == (422, "after:")
    for name in ("nothing.js", "%2e%2e/routes.py", "vendor"):
        assert own.http.get(f"/page/static/{name}").status_code == 404


def test_the_chart_library_comes_with_its_licence(own):
    assert "MIT License" in own.http.get("/page/static/vendor/uPlot.LICENSE.txt").text
    assert "default-src 'self'" in own.http.get("/").headers["content-security-policy"]


def test_no_script_of_ours_writes_markup():
    scripts = [path for path in (files("xapp.service.page") / "static").iterdir() if path.name.endswith(".js")]
    assert scripts
    assert not [path.name for path in scripts if re.search(r"HTML\b|document\.write", path.read_text())]


def test_only_the_demo_has_controls(xapp):
    offer = {"policy": "backhaul", "events": {"surge": "Surge"}}
    assert xapp.admin.post("/page/demo/backhaul", json=offer).status_code == 404
    assert xapp.admin.patch("/page/demo/backhaul", json={"event": "surge"}).status_code == 404
    assert live(xapp)["panels"] == []


def test_a_simulator_gets_each_order_once_and_only_those_that_it_offers(own):
    path, offer = "/page/demo/backhaul", {"policy": "backhaul", "events": {"surge": "Surge"}}
    assert own.http.patch(path, json={"event": "surge"}).status_code == 404
    assert own.http.post(path, json=offer).status_code == 401
    assert own.admin.post(path, json=offer).json() == []
    for order, status in (({"event": "flood"}, 422), ({"policy": "cell"}, 422), ({"event": "surge"}, 202)):
        assert own.http.patch(path, json=order).status_code == status
    assert own.admin.post(path, json=offer).json() == [{"policy": None, "event": "surge"}]
    assert own.admin.post(path, json=offer).json() == []
