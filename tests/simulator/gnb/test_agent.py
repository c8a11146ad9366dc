"""The simulated node is sent what srsRAN was sent, and must answer as srsRAN did."""

import json

import pytest

from simulator.gnb.agent import Agent, Quirks
from tests.support import srsran
from xapp.e2 import e2ap, kpm

THREE = ["DRB.UEThpDl", "RRU.PrbUsedDl", "DRB.RlcSduDelayDl"]
NO_QUOTAS = {(1, "000001"): (0, 100), (2, None): (0, 100)}


def new_agent(**quirks):
    blocks = srsran.read_by_oran_sc_ric("indication_style4")["ueMeasData"]
    ues = {ue: {name: value for name, [value] in block["measData"].items()} for ue, block in blocks.items()}
    return Agent(411, 52, THREE, dict(NO_QUOTAS), Quirks(**quirks), ues)


def subscribe(agent, style, measurements, period_ms=1000, ues=()):
    action = e2ap.Action(1, kpm.action_definition(style, measurements, period_ms, ues=[*map(kpm.UeId.of_du, ues)]))
    return agent.answer(e2ap.SubscriptionRequest(e2ap.RequestId(1, style), 2, kpm.event_trigger(period_ms), [action]))


def reports(agent, clock_ms=0):
    return [kpm.read_indication(indication.message)[0] for indication in agent.indications(clock_ms, 1000)]


def test_it_sets_up_as_srsran_does():
    ours, theirs = new_agent().set_up(), srsran.message("e2_setup_request")
    assert ours.node == theirs.node
    assert [(f.id, f.oid) for f in ours.functions] == [(f.id, f.oid) for f in theirs.functions]
    assert [function.id for function in new_agent(ccc=False).set_up().functions] == [2, 3]


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("ccc", {(2, None): (10, 50)}),
        ("ccc_min_0", {(2, None): (0, 50)}),
        ("ccc_dedicated_0", {}),
        ("ccc_unknown_slice", {}),
        ("ccc_wrong_cell", {}),
        ("ccc_wrong_sd", {}),
        ("rc", {}),
        ("rc_unknown_ue", {}),
    ],
)
def test_it_answers_each_control_as_srsran_did(name, changed):
    agent = new_agent()
    ours, theirs = agent.answer(srsran.message(f"control_request_{name}")), srsran.message(f"control_answer_{name}")
    for answer in (ours, theirs):
        answer.outcome = answer.outcome and json.loads(answer.outcome)
    assert ours == theirs
    assert (agent.ratios, agent.caps) == (NO_QUOTAS | changed, {2: 30} if name == "rc" else {})


def test_it_answers_subscriptions_and_reports_as_srsran_did():
    agent = new_agent()
    assert agent.answer(srsran.message("sub_request_slice_label")) == srsran.message("sub_failure_slice_label")
    assert type(subscribe(agent, 4, ["DRB.Unheard"])) is e2ap.SubscriptionFailure
    assert agent.answer(srsran.message("sub_request_style4")) == srsran.message("sub_response_style4")
    [indication] = agent.indications(0, 1000)
    assert indication.message == srsran.message("indication_style4").message

    deletion = e2ap.SubscriptionDeleteRequest(indication.request_id, 2)
    assert type(agent.answer(deletion)) is e2ap.SubscriptionDeleteResponse
    assert type(agent.answer(deletion)) is e2ap.SubscriptionDeleteFailure
    assert not reports(agent)


def test_each_style_reports_its_own_ues_at_its_own_period():
    agent = new_agent()
    subscribe(agent, 1, ["DRB.UEThpDl", "RRU.PrbUsedDl", "RRU.PrbAvailDl"], 5000)
    subscribe(agent, 2, ["RRU.PrbTotDl"], ues=[0])
    subscribe(agent, 3, ["RRU.PrbUsedDl"])
    subscribe(agent, 5, ["RRU.PrbUsedDl"], 200, ues=[1, 2, 9])
    cell, one, all_ues, some = reports(agent)
    assert cell.meas_data == {"DRB.UEThpDl": [31402.0], "RRU.PrbUsedDl": [47], "RRU.PrbAvailDl": [5]}
    assert one.meas_data == {"RRU.PrbTotDl": [21]}
    assert (list(all_ues.ue_meas_data), list(some.ue_meas_data)) == (["0", "1", "2", "3"], ["1", "2"])
    assert [len(reports(agent, clock_ms)) for clock_ms in (100, 200, 1000)] == [0, 1, 3]


def test_with_rlc_metrics_off_only_the_cell_is_reported_and_with_no_throughput():
    agent = new_agent(rlc_metrics=False)
    assert {type(subscribe(agent, style, THREE)) for style in (1, 4)} == {e2ap.SubscriptionResponse}
    [cell] = reports(agent)
    assert list(cell.meas_data.values()) == [[0.0], [47], [None]]


def test_a_du_that_freezes_answers_and_reports_nothing_more():
    agent = new_agent(freezes=True)
    subscribe(agent, 4, THREE)
    assert reports(agent)
    assert agent.answer(srsran.message("control_request_ccc")) is None
    assert (reports(agent), subscribe(agent, 1, THREE)) == ([], None)
