import socket

from tests.support.e2_node import CALM, CCC, CONTENDED, KPM, RC, cell_toml, node_name
from tests.support.processes import command, eventually
from xapp.e2 import e2ap


def explained(site, name, kind):
    """A fault's fix, once the API, the log and the metrics all have it."""
    fault = eventually(lambda: site.faults(name).get(kind))
    assert site.xapp.metric("xapp_cell_fault", cell=name, kind=kind) == 1
    eventually(lambda: any(f'"{name}"' in line and f'"{kind}"' in line for line in site.xapp.log().splitlines()))
    return fault["fix"]


def test_silence_is_told_apart_from_an_empty_cell_and_from_a_frozen_du(site):
    numbers = [site.add(name, "apply = true") for name in ("silent", "empty", "frozen")]
    with site.node(numbers[0]) as silent, site.node(numbers[1]) as empty, site.node(numbers[2]) as frozen:
        silent.admit().report_cell(48, 4)
        assert frozen.admit().report(CONTENDED)
        empty.admit()
        eventually(lambda: empty.report_cell(0, 0) or site.xapp.client.cell("empty")["notes"] == ["no UE is attached"])
        assert site.faults("empty") == {}
        assert "enable_rlc" in explained(site, "silent", "silent")
        assert "five cores" in explained(site, "frozen", "frozen")
        shown = command("xapp", "cell", "show", "frozen", "--url", site.xapp.url).stdout
        assert "Fault: the DU did not answer a control" in shown
        assert "4 Mbit/s, 10 ms" in shown


def test_a_refused_subscription_is_explained_and_tried_again(site):
    with site.node(site.add("refusing")) as node:
        request = node.expect(e2ap.SubscriptionRequest)
        node.send(e2ap.SubscriptionFailure(request.request_id, 2, e2ap.Cause()))
        explained(site, "refusing", "subscription_refused")
        node.admit().report(CALM)
        assert site.faults("refusing") == {}


def test_controls_that_are_acknowledged_and_ignored_point_at_the_sd(site):
    with site.node(site.add("deaf", "apply = true")) as node:
        node.admit()
        eventually(lambda: node.obey(node.report(CONTENDED)) or '"control_ignored"' in site.xapp.log())
        assert " sd " in site.faults("deaf")["control_ignored"]["fix"]


def test_a_ue_in_no_slice_can_be_assigned_or_taken_by_other_ues(site):
    number = site.add("strays")
    with site.node(number) as node:
        node.admit().report({**CALM, 5: CALM[0], 6: CALM[0]})
        assert "xapp cell assign strays 5" in site.faults("strays")["ues_in_no_slice"]["fix"]
        assert site.xapp.http.put("/cells/strays/ues/5", json={"slice": "video"}).status_code == 401
        refused = site.xapp.admin.put("/cells/strays/ues/5", json={"slice": "vidoe"}).json()
        assert 'Did you mean "video"?' in refused["detail"]
        site.xapp.client.assign("strays", 5, "video")
        node.report({**CALM, 5: CALM[0], 6: CALM[0]})
        assert site.xapp.client.cell("strays")["ues_in_no_slice"] == ["6"]
        site.write("strays", cell_toml("strays", number) + "other_ues = true")
        node.report({**CALM, 5: CALM[0], 6: CALM[0]})
        cell = site.xapp.client.cell("strays")
        assert ([each["ues"] for each in cell["slices"]], cell["faults"]) == ([["0", "5"], ["1"], ["2", "6"]], [])


def test_the_gnbs_own_count_of_prbs_is_used(site):
    with site.node(site.add("wide")) as node:
        node.admit().report_cell(7, 99)
        node.report(CALM)
        assert site.faults("wide")["wrong_prbs"]["fix"] == "Set prbs = 106."
        assert site.xapp.client.cell("wide")["prbs"] == 106


def test_a_node_that_the_file_does_not_name_is_listed_and_left_alone(site):
    with site.node(999) as stranger, site.node(site.add("cu"), functions=(RC, CCC)) as unit:
        assert (stranger.controls(), stranger.unread, unit.controls(), unit.unread) == ([], [], [], [])
        assert node_name(999) in site.faults("first")["not_connected"]["fix"]
        assert list(site.faults("cu")) == ["no_kpm"]
        assert node_name(999) in command("xapp", "cell", "list", "--url", site.xapp.url).stdout
        unit.send(e2ap.ServiceUpdate(3, added=[KPM]))
        assert unit.admit().report(CALM) == []
        assert site.faults("cu") == {}


def test_a_second_node_with_a_live_nodes_id_is_refused(site):
    with site.node(number := site.add("twins")) as node:
        node.admit().report(CALM)
        with site.node(number) as twin:
            assert isinstance(twin.answer, e2ap.SetupFailure)
        assert "gnb_id" in site.faults("twins")["duplicate_node"]["fix"]
        assert node.report(CALM) == []
    with site.node(number) as node:
        node.admit()


def test_a_broken_file_keeps_the_last_good_one_and_says_why(site):
    site.file.write_text(cell_toml("first", 1).replace("dl_bps", "dl_mbps"))
    fault = eventually(lambda: site.faults("first").get("broken_file"))
    assert 'unknown field "dl_mbps". Did you mean "dl_bps"?' in fault["what"]
    assert len(site.xapp.client.cells()["cells"]) == len(site.texts)
    site.write("first", site.texts["first"])
    assert "broken_file" not in site.faults("first")


def test_bad_pdus_cost_the_message_or_the_link_and_are_counted(site):
    def counts():
        kinds = ("malformed", "unexpected", "oversized")
        return [site.xapp.metric("xapp_e2_bad_messages_total", kind=kind) for kind in kinds]

    with site.node(site.add("sound", "apply = true")) as sound, site.node(site.add("unsound")) as node:
        sound.admit()
        before, whole = counts(), e2ap.encode(indication := node.admit().indication(CALM))
        with site.node(0, set_up=False) as early:
            early.socket.send(whole)
            early.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, e2ap.MAX_PDU_BYTES)
            early.socket.send(bytes(e2ap.MAX_PDU_BYTES + 1))
            assert early.receive() is None
        node.socket.send(whole[:-9])
        node.send(e2ap.Indication(indication.request_id, 2, 1, b"", indication.message[:-9]))
        node.send(e2ap.ControlAcknowledge(e2ap.RequestId(9, 9), 4))
        node.report(CALM)
        assert site.xapp.client.cell("unsound")["link"] == "reporting"
        assert [now - then for now, then in zip(counts(), before, strict=True)] == [2, 2, 1]
        for _ in range(100):
            node.socket.send(b"\xff")
        eventually(lambda: site.xapp.client.cell("unsound")["link"] == "down")
        assert sound.report(CONTENDED)


def test_a_node_cannot_pile_up_functions_by_service_updates(site):
    with site.node(998) as node:
        for number in range(10, 19):
            node.send(e2ap.ServiceUpdate(3, added=[e2ap.RanFunction(number, bytes(30_000), 0, "1.2")]))
            assert node.receive()
        assert node.receive() is None


def test_an_empty_slice_on_oai_is_subscribed_to_again_and_the_others_stay(site):
    with site.node(site.add("sparse", 'gnb = "oai"')) as node:
        node.admit(3)
        eventually(lambda: node.report({1: CALM[1]}, subscription=(2, None)) or node.unread)
        assert node.expect(e2ap.SubscriptionDeleteRequest).request_id == node.subscriptions[1, "000001"]
        assert "Traceback" not in site.xapp.log()


def test_a_delay_that_overflowed_is_not_shown_as_a_number(site):
    with site.node(site.add("overflow")) as node:
        node.admit().report({**CONTENDED, 2: (14000, 21, -3807.9)}, fresh=False)
        assert [each["dl_delay_ms"] for each in site.xapp.client.cell("overflow")["slices"]] == [69, 7.2, None]
