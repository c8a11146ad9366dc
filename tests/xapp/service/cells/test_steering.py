import signal
from contextlib import ExitStack

import pytest

from tests.support.e2_node import CALM, CONTENDED, KPM, RC, STATIC, cell_toml
from tests.support.processes import command, eventually
from xapp.e2 import ccc, e2ap


def in_force(site, name):
    slices = site.xapp.client.cell(name)["slices"]
    return {sst: tuple(each["in_force"].values()) for sst, each in enumerate(slices, 1)}


def steered(node):
    node.admit().obey(node.report(CONTENDED))
    assert node.ratios != STATIC
    return node


def test_a_cell_is_only_watched_until_it_is_told_to_apply_and_watch_restores_it(site):
    client = site.xapp.client
    with site.node(site.add("lab")) as node:
        assert node.admit().report(CONTENDED) == []
        watched = client.cell("lab")
        assert (watched["link"], watched["mode"], watched["source"]) == ("reporting", "watching", "policy")
        assert [each["status"] for each in watched["slices"]] == ["missed", "missed", "met"]
        assert watched["slices"][2]["decided"]["max_prb_ratio"] < 50
        for route in ("apply", "watch"):
            assert site.xapp.http.post(f"/cells/lab/{route}").status_code == 401

        client.apply("lab")
        [control] = node.report(CONTENDED)
        assert in_force(site, "lab") == STATIC
        node.obey([control])
        assert in_force(site, "lab") == node.ratios != STATIC
        assert (
            site.xapp.metric("xapp_cell_slice_prb_percent", cell="lab", slice="bulk", kind="max") == node.ratios[3][1]
        )

        client.watch("lab")
        node.obey_next()
        assert node.ratios == STATIC
        assert node.report(CONTENDED) == []


def test_only_what_changed_is_sent_and_a_repeated_report_is_waited_out(site):
    with site.node(site.add("changes", "apply = true")) as node:
        [control] = node.admit().report(CALM)
        assert [each[2:4] for each in ccc.read_ratio_control(control.message).slices] == [(0, 100)] * 3
        node.obey([control])
        assert node.report(CALM) == []
        decided = site.xapp.metric("xapp_decision_seconds_count", transport="e2")
        [control] = node.report(CONTENDED, fresh=False)
        assert [each.sst for each in ccc.read_ratio_control(control.message).slices] == [
            3,
            2,
        ]  # The minimum that rises is last.
        node.obey([control])
        assert node.report({**CONTENDED, 0: (14000, 20, 690)}, fresh=False) == []
        assert site.xapp.metric("xapp_decision_seconds_count", transport="e2") == decided + 1


@pytest.mark.parametrize("within_an_acknowledgement", [False, True])
def test_a_refused_control_is_not_in_force_and_is_sent_again(site, within_an_acknowledgement):
    name = f"refused-{within_an_acknowledgement}"
    with site.node(site.add(name, "apply = true")) as node:
        [control] = node.admit().report(CONTENDED)
        outcome = ccc.outcome(ccc.read_ratio_control(control.message), "NotSupported")
        failure = e2ap.ControlFailure(control.request_id, 4, e2ap.Cause())
        node.send(e2ap.ControlAcknowledge(control.request_id, 4, outcome) if within_an_acknowledgement else failure)
        assert node.controls() == []
        assert in_force(site, name) == STATIC
        assert "nr_cell_id" in site.faults(name)["control_refused"]["fix"]
        node.obey(node.report(CONTENDED))
        assert in_force(site, name) == node.ratios != STATIC
        assert site.faults(name) == {}


def test_the_static_ratios_return_when_reports_stop_and_the_xapp_subscribes_again(site):
    with steered(site.node(site.add("quiet", "apply = true"))) as node:
        first = node.subscriptions[4]
        node.obey_next()
        assert node.ratios == STATIC
        assert node.expect(e2ap.SubscriptionDeleteRequest).request_id == first
        node.admit(1).obey(node.report(CONTENDED))
        assert node.ratios != STATIC


def test_the_static_ratios_return_when_the_policy_is_gone(site):
    number = site.add("orphan", "apply = true")
    with steered(site.node(number)) as node:
        site.write("orphan", cell_toml("orphan", number, 'apply = true\npolicy = "rna"'))
        node.obey(eventually(lambda: node.report(CONTENDED)))
        assert node.ratios == STATIC
        assert 'Did you mean "ran"' in site.faults("orphan")["undecided"]["what"]


def test_a_cell_that_leaves_the_file_gets_its_static_ratios_and_nothing_more(site):
    with steered(site.node(site.add("leaving", "apply = true"))) as node:
        site.write("leaving", "")
        node.obey_next()
        assert node.ratios == STATIC
        assert node.report(CONTENDED) == []


def test_a_control_addresses_the_nodes_own_cell_and_not_the_one_that_srsran_always_lists(site):
    number = site.add("renumbered", "apply = true")
    with site.node(number) as node:
        control = ccc.read_ratio_control(node.admit().report(CONTENDED)[0].message)
        assert (control.plmn, int(control.nr_cell_id, 16)) == ("00101", number << 14)


def test_a_node_without_ccc_is_steered_by_caps_on_its_ues(site):
    with site.node(site.add("old", "apply = true"), functions=(KPM, RC)) as node:
        node.admit().obey(node.report(CONTENDED))
        assert list(node.caps) == [2]
        assert [ue["max_prb_ratio"] for ue in site.xapp.client.cell("old")["ues"]] == [100, 100, node.caps[2]]
        assert "e2sm_ccc_enabled" in site.faults("old")["no_ccc"]["fix"]
        site.xapp.client.watch("old")
        node.obey_next()
        assert node.caps == {2: 100}


def test_oai_gets_a_subscription_for_each_slice_and_no_control(site):
    with site.node(site.add("oai", 'gnb = "oai"\napply = true')) as node:
        node.admit(3)
        for ue, snssai in enumerate([(1, "000001"), (2, None), (3, None)]):
            assert node.report({ue: CONTENDED[ue]}, subscription=snssai) == []
        ues = site.xapp.client.cell("oai")["ues"]
        assert [(ue["slice"], round(ue["dl_delay_ms"], 1)) for ue in ues] == [
            ("video", 0.7),
            ("robots", 0.1),
            ("bulk", 0.7),
        ]
        assert site.xapp.admin.post("/cells/oai/apply").status_code == 409


def test_apply_survives_a_restart_and_every_ending_restores_the_static_ratios(own_site):
    xapp = own_site.xapp

    def run(*words):
        done = command("xapp", "cell", *words, "--url", xapp.url)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("apply", "first")
    with steered(own_site.node(1)) as node:
        run("assign", "first", "7", "bulk")
        xapp.restart()
        left = node.ratios
    with own_site.node(1) as node:
        node.ratios = left
        node.obey_next()
        assert node.ratios == STATIC
        node.admit().obey(node.report(CONTENDED | {7: CALM[0]}))
        assert node.ratios[3][1] < 50
        assert xapp.client.cell("first")["ues_in_no_slice"] == ["7"], "the gNB may have restarted too"
        xapp.process.send_signal(signal.SIGHUP)
        last = node.expect(e2ap.ControlRequest)
        asked = ccc.read_ratio_control(last.message)
        assert node.ratios | {each.sst: (each.min_ratio, each.max_ratio) for each in asked.slices} == STATIC
        node.send(e2ap.ControlAcknowledge(last.request_id, 4))
        assert node.expect(e2ap.SubscriptionDeleteRequest)
        assert xapp.process.wait(60) == 0
    assert list((xapp.data_dir / "restore").iterdir()) == []


def test_the_file_overtakes_a_command_for_good(site):
    number, client = site.add("both"), site.xapp.client
    assert client.apply("both")["mode"] == "applying"
    site.write("both", cell_toml("both", number, "max_step = 50"))
    assert client.cell("both")["mode"] == "applying"
    site.write("both", cell_toml("both", number, "apply = true"))
    site.write("both", cell_toml("both", number, "apply = false"))
    assert client.cell("both")["mode"] == "watching"


def test_cells_that_report_together_get_the_controls_that_each_gets_alone(own_site):
    numbers, loads = range(2, 22), (CALM, CONTENDED, {0: (0, 9, 0)})
    own_site.write("many", "".join(cell_toml(f"cell-{number}", number, "apply = true") for number in numbers))
    with ExitStack() as stack:
        nodes = [stack.enter_context(own_site.node(number)).admit() for number in numbers]
        for node, load in zip(nodes, loads, strict=False):
            node.obey(node.report(load))
        own_site.xapp.process.send_signal(signal.SIGSTOP)
        for index, node in enumerate(nodes[3:]):
            node.send(node.indication(loads[index % 3]))
        own_site.xapp.process.send_signal(signal.SIGCONT)
        for node in nodes[3:]:
            node.obey(node.controls())
        assert len({str(node.ratios) for node in nodes}) == 3
        assert [node.ratios for node in nodes] == [nodes[index % 3].ratios for index in range(len(nodes))]
