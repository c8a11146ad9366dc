"""The bridge on Python 3.8, between a stand-in for the RIC and either a scripted /kpm or the real one."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from simulator.traces import read_traces
from tests.deploy.stack import ROOT, compose_services
from tests.support.processes import TOKEN, eventually, program
from tests.support.receiver import Receiver
from xapp.tokens import kpi_token

FOLDER = ROOT / "deploy/oran-sc-ric"
SLICES = json.loads((FOLDER / "slices.json").read_text())
CONFIGURED = {"PRB_DL 1 000001": [1, 20, 100], "PRB_DL 2": [1, 0, 100]}
RATIOS = ("rRMPolicyDedicatedRatio", "rRMPolicyMinRatio", "rRMPolicyMaxRatio")


def indication(ues=(0, 1), kbps=7100.0):
    measured = {"DRB.UEThpDl": [kbps], "RRU.PrbUsedDl": [11], "DRB.RlcSduDelayDl": [27.6]}
    return {"ueMeasData": {ue: {"measData": measured, "granulPeriod": 1000} for ue in ues}}


def answer(first=60, second=30):
    quotas = [
        {"sst": 1, "sd": "000001", "dedicated_prb_ratio": 0, "min_prb_ratio": first, "max_prb_ratio": 100},
        {"sst": 2, "dedicated_prb_ratio": 0, "min_prb_ratio": second, "max_prb_ratio": 90},
    ]
    ue_quotas = [{"ue": ue, "max_prb_ratio": 40 + ue} for ue in range(3)]
    return {"policy": "ran", "version": "abc", "source": "policy", "quotas": quotas, "ue_quotas": ue_quotas}


class Bridge:
    """Installed as the manual says: the two files, beside the RIC's `lib`."""

    def __init__(self, folder, url, *options, slices=SLICES):
        shutil.copytree(Path(__file__).with_name("lib"), folder / "lib", dirs_exist_ok=True)
        shutil.copy(FOLDER / "slicing_bridge.py", folder)
        self.folder, self.recording = folder, folder / "run.jsonl"
        self.write_slices(slices)
        words = [program("python3.8", "Python 3.8"), "-S", "slicing_bridge.py", "--url", url, "--record", "run.jsonl"]
        with (folder / "calls").open("w") as calls, (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [*words, "--timeout", "60", "--patience", "600", *options],
                cwd=folder,
                env={"XAPP_KPI_TOKEN": kpi_token(TOKEN)},
                stdin=subprocess.PIPE,
                stdout=calls,
                stderr=log,
            )
        eventually(lambda: self.lines("calls") or self.process.poll() is not None)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()

    def write_slices(self, slices):
        text = slices if isinstance(slices, str) else json.dumps(slices, indent=1)
        (self.folder / "slices.json").write_text(text, encoding="utf-8-sig", newline="\r\n")

    def lines(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().split("\n")[:-1] if line.endswith("}")]

    def log(self):
        return (self.folder / "log").read_text()

    def send(self, **message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def indicate(self, measured=None):
        """The line that is recorded once the indication has been dealt with."""
        before = len(self.lines("run.jsonl"))
        self.send(indication=indication() if measured is None else measured)
        return eventually(lambda: self.lines("run.jsonl")[before:])[0]

    def end(self, ending=signal.SIGTERM):
        self.process.send_signal(ending)
        return self.process.wait(60)

    def controls(self):
        """Each control's slice or UE, and its ratios."""
        return [_read_control(call["control"]) for call in self.lines("calls") if "control" in call]


def _read_control(control):
    if "ue" in control:
        return control["ue"], control["ratios"]
    assert control["header"] == {"controlHeaderFormat": {"ricStyleType": 2}}
    (cell,) = control["message"]["controlMessageFormat"]["listOfCellsControlled"]
    assert cell["cellGlobalId"] == {"plmnIdentity": {"mcc": "001", "mnc": "01"}, "nRCellIdentity": "00066C000"}
    values = cell["listOfConfigurationStructures"][0]["newValuesOfAttributes"]["ranConfigurationStructure"]
    (member,) = values["rRMPolicyMemberList"]
    return " ".join(map(str, [values["resourceType"], *member["snssai"].values()])), [values[name] for name in RATIOS]


def minimums(line):
    return [part["min_prb_ratio"] for part in line["request"]["slices"]]


@pytest.fixture
def kpm():
    with Receiver(lambda _: (200, answer())) as receiver:
        yield receiver


def test_it_only_logs_until_it_is_told_to_apply(tmp_path, kpm):
    with Bridge(tmp_path, kpm.url) as bridge:
        lines = [bridge.indicate(), bridge.indicate()]
        assert bridge.end() == 0
    assert bridge.controls() == []
    assert "would set: PRB_DL 1-000001 60-100%, PRB_DL 2 30-90%" in bridge.log()
    assert [(minimums(line), line["request"]["previous"], line["applied"]) for line in lines] == [
        ([20, 0], None, False)
    ] * 2
    assert (kpm.paths[0], kpm.headers[0]["authorization"]) == ("/kpm", f"Bearer {kpi_token(TOKEN)}")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_it_sends_what_changed_and_restores_the_configured_quotas_on_exit(tmp_path, kpm, ending):
    with Bridge(tmp_path, kpm.url, "--apply") as bridge:
        bridge.indicate()
        line = bridge.indicate()
        assert (minimums(line), line["request"]["previous"]) == ([60, 30], {"version": "abc", "source": "policy"})
        assert sorted(bridge.controls()) == [("PRB_DL 1 000001", [1, 60, 100]), ("PRB_DL 2", [1, 30, 90])]
        kpm.answer = lambda _: (200, answer(85, 10))
        bridge.indicate()
        assert [ratios[1] for _, ratios in bridge.controls()[2:]] == [10, 85], "a falling minimum goes first"
        assert bridge.end(ending) == 0
    assert dict(bridge.controls()) == CONFIGURED
    assert bridge.lines("calls")[-1] == {"unsubscribe": True}


def test_steering_by_ue_sends_maximums_alone_to_attached_ues(tmp_path, kpm):
    with Bridge(tmp_path, kpm.url, "--apply", "--steer", "ue") as bridge:
        bridge.indicate()
        assert bridge.controls() == [(0, [0, 0, 40]), (1, [0, 0, 41])]
        assert bridge.indicate(indication([0]))["request"]["ue_quotas"] == answer()["ue_quotas"]
        bridge.end()
    assert bridge.controls()[2:] == [(0, [0, 0, 100]), (1, [0, 0, 100])]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (None, "no answer from 127.0.0.1"),
        ((422, {"detail": "prbs is wrong"}), "prbs is wrong"),
        ((307, None), "answers 307"),
        ((200, []), "not of the form"),
        ((200, answer(80, 30)), "more than 100"),
        ((200, answer(10, 95)), "min <= max"),
    ],
)
def test_it_restores_the_quotas_while_it_gets_no_sound_answers(tmp_path, kpm, reply, said):
    with Bridge(tmp_path, kpm.url, "--apply", "--patience", "0.3", "--timeout", "0.3") as bridge:
        eventually(lambda: bridge.indicate()["applied"])
        kpm.answer = lambda _: reply
        eventually(lambda: not bridge.indicate()["applied"] and dict(bridge.controls()) == CONFIGURED)
        eventually(lambda: not bridge.indicate()["applied"] and said in bridge.log())
        kpm.answer = lambda _: (200, answer())
        line = eventually(lambda: (line := bridge.indicate())["applied"] and line)
    assert (minimums(line), line["request"]["previous"]) == ([20, 0], None)
    assert set(kpm.paths) == {"/kpm"}


def test_it_restores_the_quotas_when_indications_stop(tmp_path, kpm):
    with Bridge(tmp_path, kpm.url, "--apply", "--patience", "0.2") as bridge:
        assert bridge.indicate()["applied"]
        eventually(lambda: dict(bridge.controls()) == CONFIGURED)


def test_a_refused_control_is_reported_sent_again_and_not_taken_to_be_in_force(tmp_path, kpm):
    with Bridge(tmp_path, kpm.url, "--apply") as bridge:
        bridge.send(controls="fail")
        bridge.indicate()
        line = bridge.indicate()
        assert (minimums(line), line["request"]["previous"]) == ([20, 0], None)
        assert "ERROR the gNB refused 2 control(s)" in bridge.log()
        assert len(bridge.controls()) == 4


def test_controls_that_nobody_acknowledges_are_reported(tmp_path, kpm):
    with Bridge(tmp_path, kpm.url, "--apply") as bridge:
        bridge.indicate(), bridge.indicate()
        assert "no acknowledgement" not in bridge.log()
        bridge.send(controls="ignore")
        kpm.answer = lambda _: (200, answer(50))
        bridge.indicate(), bridge.indicate()
        assert "no acknowledgement" in bridge.log()


def test_the_slices_file_is_read_again_and_a_broken_one_loses_nothing(tmp_path, kpm):
    kpm.answer = lambda body: (200, {**answer(), "quotas": answer()["quotas"][: len(body["slices"])]})
    with Bridge(tmp_path, kpm.url, "--apply") as bridge:
        bridge.indicate()
        bridge.write_slices({**SLICES, "slices": [{**SLICES["slices"][0], "ues": [7]}]})
        bridge.indicate()
        assert bridge.controls()[2:] == [("PRB_DL 2", CONFIGURED["PRB_DL 2"])]
        bridge.write_slices('{"prbs": ')
        assert [bridge.indicate()["request"]["slices"][0]["ues"] for _ in range(2)] == [[7], [7]]
    assert bridge.log().count("slices.json: not valid JSON") == 1


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"prb": 52}, "unknown key 'prb'"),
        ({"plmn": 101}, "plmn: expected"),
        ({"slices": [{"sst": 1, "dl_bps": "10M"}]}, "slices[0].dl_bps"),
        ({"slices": [{"sst": 1, "sd": 1, "dl_bps": 1}]}, "slices[0].sd"),
        ({"slices": [{"sst": 1, "dl_bps": 1, "ues": [0, 0]}]}, "listed twice"),
        ({"slices": [{"sst": sst, "dl_bps": 1, "min_prb_ratio": 60} for sst in (1, 2)]}, "more than 100"),
    ],
)
def test_it_does_not_start_on_a_bad_slices_file(tmp_path, kpm, change, said):
    with Bridge(tmp_path, kpm.url, slices={**SLICES, **change}) as bridge:
        assert bridge.process.wait(60) == 1
    assert said in bridge.log()
    assert "Traceback" not in bridge.log()


def test_a_failed_subscription_ends_it_with_an_error(tmp_path, kpm):
    with Bridge(tmp_path, kpm.url, "--e2_node_id", "unknown") as bridge:
        assert bridge.process.wait(60) == 1


@pytest.mark.parametrize("steer", ["slice", "ue"])
def test_the_real_xapp_answers_it_and_its_recording_replays(tmp_path, xapp, steer):
    slices = {**SLICES, "slices": [{**part, "ul_bps": 1e6} for part in SLICES["slices"]]}
    (tmp_path / "run.jsonl").write_text(" ")
    with Bridge(tmp_path, xapp.url, "--apply", "--steer", steer, slices=slices) as bridge:
        measured = [indication(), indication(kbps=float("nan")), {}, indication([0, 1, 9])]
        lines = [bridge.indicate(each) for each in measured]
        told = dict(bridge.controls())
    assert all(line["applied"] for line in lines), bridge.log()
    assert "DRB.UEThpUl" in bridge.lines("calls")[0]["metrics"]
    last = lines[-1]["answer"]
    assert (last["policy"], last["quotas"][1]["name"]) == ("ran", "robots")
    assert lines[1]["request"]["slices"][0]["dl_bps_per_prb"] == lines[0]["answer"]["quotas"][0]["dl_bps_per_prb"]
    if steer == "slice":
        assert told["PRB_DL 2"][1] == last["quotas"][1]["min_prb_ratio"]
        assert told["PRB_UL 2"][1] == last["ul_quotas"][1]["min_prb_ratio"]
    else:
        assert told[0][2] == last["ue_quotas"][0]["max_prb_ratio"]
    # The test's indications came faster than any gNB's.
    bridge.recording.write_text("".join(json.dumps({**line, "time_s": k}) + "\n" for k, line in enumerate(lines)))
    (trace,) = read_traces([bridge.recording])
    assert (trace.ues, trace.slice_of.tolist()) == (("0", "1", "9"), [0, 1, -1])
    assert trace.demand_prbs[0, 0] == pytest.approx(12, abs=0.8)  # The gNB rounds its 11 down, and counts every slot.


def test_the_override_puts_only_the_xapp_on_the_rics_network():
    services = compose_services("-f", ROOT / "docker-compose.yml", "-f", FOLDER / "compose.yml")
    assert [name for name, service in services.items() if "ric" in service.get("networks", {})] == ["xapp"]
    assert services["xapp"]["networks"] == {"default": {"aliases": ["xapps"]}, "ric": {"aliases": ["slicing-xapp"]}}
