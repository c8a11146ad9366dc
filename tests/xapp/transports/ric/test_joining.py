"""`xapp serve --ric`, between the stand-in RIC and its simulated gNB."""

import json
import signal
import socket
from contextlib import suppress
from functools import partial

import httpx
import pytest

from simulator.gnb.agent import Agent
from simulator.gnb.cells import Results, SimulatedCells
from tests.support.e2_node import CONTENDED, MEASURED, SLICES
from tests.support.processes import eventually, free_port
from tests.support.ric import NODE, POLICY, Ric, a1_request
from xapp.e2 import rmr
from xapp.problems.ran.scenario import Scenario
from xapp.transports.e2.ric.connections import MAX_CONNECTIONS, MAX_NOTIFICATION_BYTES

STATIC = {(1, "000001"): (0, 100), (2, None): (10, 100), (3, None): (0, 100)}


@pytest.fixture
def ric():
    ues = {str(ue): dict(zip(MEASURED, values, strict=True)) for ue, values in CONTENDED.items()}
    running = Ric(Agent(411, 52, MEASURED, dict(STATIC), ues=ues))
    yield running
    running.stop()


@pytest.fixture
def join(ric, start_xapp, tmp_path):
    """With the long period, the cell never loses patience, so only the RIC's transport can make it subscribe again."""

    def start(*options, period_ms=60_000, cells=None):
        (tmp_path / "cells.toml").write_text(cells or one_cell(period_ms))
        ports = "--rmr-port", free_port(), "--notify-port", free_port()
        return start_xapp("--cells", tmp_path / "cells.toml", *ric.options(), *ports, *options)

    return start


def one_cell(period_ms):
    return f'[[cell]]\nname = "lab"\nprbs = 52\napply = true\nperiod_ms = {period_ms}\n{SLICES}'


def cell(xapp):
    return xapp.http.get("/cells/lab").json()


def faults(xapp):
    return {fault["kind"]: fault["what"] for fault in cell(xapp)["faults"]}


def is_steered(ric):
    return ric.gnb.ratios != STATIC


def steer(ric, xapp):
    """Indicate until ratios that the xApp decided are set in the gNB, and it knows so."""

    def agreed():
        ric.gnb.ues["0"]["DRB.UEThpDl"] ^= 1  # Or the report would only repeat the last.
        ric.indicate()
        in_force = [tuple(each["in_force"].values()) for each in cell(xapp)["slices"]]
        return ric.gnb.subscriptions and is_steered(ric) and in_force == list(ric.gnb.ratios.values())

    eventually(agreed)


def test_the_loop_closes_and_beats_the_static_ratios(ric, join):
    simulated, results = SimulatedCells(Scenario(), seed=3, first_gnb_id=411), Results()
    [ric.gnb] = simulated.agents
    ric.set_up_again()
    xapp = join(cells=simulated.cells_toml("lab"))
    eventually(lambda: len(ric.records) == 2)

    def answered(before):
        now = cell(xapp)
        return now["reported_s"] != before and now["controls"]["sent"] == now["controls"]["acknowledged"]

    for _ in range(20):
        before = cell(xapp)["reported_s"]
        ric.indicate()
        eventually(partial(answered, before))
        with ric.lock:
            results.add(simulated.step())
    assert results.summary()["score"] > results.summary()["static_score"] + 0.1


def test_what_beats_the_201_is_kept_and_at_exit_the_ratios_are_restored_before_the_subscriptions_go(ric, join):
    ric.early = True
    xapp = join()
    eventually(lambda: cell(xapp)["controls"]["acknowledged"])
    assert is_steered(ric), "from the one indication, which came before the notification, which came before the 201"
    assert (cell(xapp)["e2_node"], ric.registered) == (NODE, None)
    eventually(lambda: len(ric.records) == 2)
    ric.events.clear()
    xapp.stop(signal.SIGTERM)
    assert [event.split()[0] for event in ric.events] == ["control", "delete", "delete"]
    assert (is_steered(ric), ric.records, xapp.process.returncode) == (False, {}, 0)


def test_a_refusal_is_shown_in_the_rics_words_and_leaves_nothing_behind(ric, join):
    ric.refusal = {"ErrorSource": "E2Node", "ErrorCause": "RICSubscriptionFailure. E2NodeCause: (Cause:1, Value 2)"}
    xapp = join(period_ms=200)
    assert "E2NodeCause: (Cause:1, Value 2)" in eventually(lambda: faults(xapp).get("subscription_refused"))
    ric.refusal = None
    steer(ric, xapp)
    eventually(lambda: all(each.instance for each in list(ric.records.values())))


def test_an_assignment_outlasts_a_restart_of_the_xapp_but_not_one_of_the_gnb(ric, join):
    def slice_of_ue():
        ric.indicate()
        return [ue["slice"] for ue in cell(xapp)["ues"] if ue["id"] == "2"]

    xapp = join()
    eventually(slice_of_ue)
    xapp.client.assign("lab", 2, "video")
    xapp.restart()
    assert eventually(slice_of_ue) == ["video"]
    xapp.stop()
    ric.set_up_again()
    xapp.start()
    assert eventually(slice_of_ue) == ["bulk"]


def test_it_subscribes_again_after_the_node_or_the_ric_restarts(ric, join):
    def restart_gnb():
        with ric.lock:
            ric.set_up_again()
            ric.gnb.ratios = dict(STATIC)

    ric.stop()
    xapp = join()
    assert f"127.0.0.1:{ric.http_port} does not answer" in eventually(lambda: faults(xapp).get("ric_e2mgr"))
    ric.start()
    steer(ric, xapp)
    assert "ric_e2mgr" not in faults(xapp)

    eventually(lambda: len(ric.records) == 2)
    restart_gnb()  # The gNB was back before the xApp looked.
    steer(ric, xapp)

    ric.connected = False
    restart_gnb()
    eventually(lambda: cell(xapp)["link"] == "down")
    ric.connected = True
    steer(ric, xapp)

    ric.stop()
    eventually(lambda: cell(xapp)["link"] == "down")
    ric.start()
    steer(ric, xapp)
    eventually(lambda: len(ric.records) == 2)


def test_after_kill_9_it_deletes_only_its_own_subscriptions_and_restores_the_ratios(ric, join):
    xapp = join()
    steer(ric, xapp)
    left = eventually(lambda: len(ric.records) == 2 and set(ric.records))
    ric.events.clear()
    xapp.restart()
    eventually(lambda: len(ric.records) == 2 and not left & set(ric.records) and not is_steered(ric))
    calls = [event for event in ric.events if event != "control"]
    assert (set(calls[:2]), calls[2:]) == ({f"delete {name}" for name in left}, ["subscribe"] * 2)


def test_bad_input_costs_its_message_or_its_connection_and_is_counted(ric, join):
    xapp = join("--notify-port", notify_port := free_port())
    eventually(lambda: cell(xapp)["link"] != "down" and len(ric.records) == 2)

    def counted(kind, count):
        eventually(lambda: xapp.metric("xapp_e2_bad_messages_total", kind=kind) == count)

    def is_cut_off(port, data):
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            try:
                connection.sendall(data)
                return connection.recv(1) == b""
            except ConnectionError:
                return True

    assert is_cut_off(ric.xapp_port, b"not a frame of RMR")
    ric.send(rmr.Message(rmr.CONTROL_ACKNOWLEDGE, b"\xff\xff", NODE.encode()))
    for body in (b"{", b"[]"):
        assert httpx.post(f"http://127.0.0.1:{notify_port}", content=body, trust_env=False).status_code == 400
    counted("malformed", 4)

    assert is_cut_off(ric.xapp_port, rmr.encode(rmr.Message(1, bytes(rmr.MAX_FRAME_BYTES)), b"")[:9])
    assert is_cut_off(notify_port, b"POST /" + b"a" * MAX_NOTIFICATION_BYTES)
    counted("oversized", 2)

    ric.send(a1_request("CREATE", POLICY))  # A1 over RMR is off unless it is asked for.
    counted("unexpected", 1)

    idle = [socket.create_connection(("127.0.0.1", ric.xapp_port), timeout=60) for _ in range(MAX_CONNECTIONS + 1)]
    assert idle[0].recv(1) == b""
    steer(ric, xapp)
    for connection in idle:
        connection.close()
    assert xapp.metric("xapp_a1_policies") == 0


def test_on_kubernetes_it_registers_takes_route_tables_and_a1_policies_and_deregisters(ric, join):
    ric.kubernetes = True
    host = "service-ricxapp-north-rmr.ricxapp"
    xapp = join("--ric-host", host, "--rmr-port", port := two_free_ports(), "--a1-policy-type", 20100)
    steer(ric, xapp)
    assert (ric.registered["appInstanceName"], ric.registered["rmrEndpoint"]) == ("north", f"{host}:{port}")
    routes = json.loads(ric.registered["config"])["rmr"]
    assert (routes["policies"], "RIC_INDICATION" in routes["rxMessages"]) == ([20100], True)

    with socket.create_connection(("127.0.0.1", port + 1), timeout=60) as connection:
        table = rmr.Message(rmr.ROUTE_TABLE, b"newrt|start\nnewrt|end\n", transaction=b"7", call=42)
        connection.sendall(rmr.encode(table, b"rtmgr:4560"))
        [state] = rmr.Decoder().feed(connection.recv(1000))
    assert (state.type, state.payload[:3], state.transaction, state.call) == (22, b"OK ", b"7", 42)

    def answer_to(request):
        ric.a1_messages.clear()
        ric.send(request)
        return eventually(lambda: [body for kind, body in ric.a1_messages if kind == rmr.A1_POLICY_RESPONSE])[0]

    eventually(lambda: (rmr.A1_POLICY_QUERY, {"policy_type_id": 20100}) in ric.a1_messages)
    answer = {"policy_type_id": 20100, "policy_instance_id": "gold", "handler_id": "slicing-xapp", "status": "OK"}
    assert answer_to(a1_request("CREATE", POLICY)) == answer
    assert xapp.http.get("/A1-P/v2/policytypes/20100/policies/gold").json() == POLICY
    assert answer_to(a1_request("DELETE", None)) == answer | {"status": "DELETED"}
    assert xapp.metric("xapp_a1_policies") == 0

    xapp.stop(signal.SIGTERM)
    assert (is_steered(ric), ric.records, ric.registered) == (False, {}, None)


def two_free_ports():
    """Return a port that is free, as is the next."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", (port := free_port()) + 1)):
            return port
