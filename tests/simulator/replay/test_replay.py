import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.support.traces import recorded, row, write_metrics
from simulator.replay import loop
from simulator.replay.slas import scenario_of
from simulator.traces import read_traces
from tests.support.replay import run
from xapp.errors import BadInput
from xapp.problems.ran import PROBLEM

pytestmark = pytest.mark.usefixtures("short_search")

FULL = 50 * 250
"""The PRBs of a whole period."""


def shifting(folder, periods=400, slice_prb=25):
    """Two UEs, each in a slice of its own, that take turns to want 80% and 30% of the cell."""
    for ue in (0, 1):
        wanted = [FULL * (0.8 if period // 100 % 2 == ue else 0.3) for period in range(periods)]
        rows = [row(250 * at, int(prbs), ue, slice_id=ue, slice_prb=slice_prb) for at, prbs in enumerate(wanted)]
        write_metrics(folder, rows, ue)
    return folder


def unmet(*arguments):
    return {result["method"]: result["unmet"] for result in json.loads(run(*arguments, "--json"))["results"]}


def curves(path):
    """The x and the y of each line of data in a picture."""
    groups = ElementTree.parse(path).iterfind("{*}g/{*}g/{*}g")
    lines = [group.find("{*}path").get("d") for group in groups if group.get("id").startswith("line2d")]
    return [np.array(line.split()).reshape(-1, 3)[:, 1:].astype(float).T for line in lines]


def test_each_method_is_scored_on_the_same_demand(tmp_path):
    shares = unmet(shifting(tmp_path), "--policy", "ran", "--policy", "even-split")
    assert list(shares) == ["ran", "even split", "no quotas", "best static ratios", "recorded split", "recorded grants"]
    # The queues hold a little of each overload, and the cell spends a few PRBs on control channels.
    assert shares["even split"] == shares["recorded split"] == pytest.approx(0.3 / 1.1, abs=0.03)
    assert shares["no quotas"] == pytest.approx(0.1 / 1.1, abs=0.06)
    assert shares["recorded grants"] == 0
    assert shares["ran"] == pytest.approx(shares["no quotas"], abs=0.03)
    assert unmet(tmp_path, "--load", 0.5)["ran"] == 0


def test_a_weight_moves_the_loss_to_the_other_slice(tmp_path):
    for ue in range(4):
        write_metrics(tmp_path, [row(250 * at, FULL * 0.35, ue, slice_id=ue % 2) for at in range(200)], ue)
    options = ("--slice", "a=000,002", "--slice", "b=001,003", "--json")
    for heavy, light in ("ab", "ba"):
        lost = json.loads(run(tmp_path, *options, "--weight", f"{heavy}=4"))["results"][0]["unmet_by_slice"]
        assert lost[heavy] < 0.1 < 0.4 < lost[light]


def test_segments_give_what_one_unbroken_loop_gives(tmp_path, monkeypatch):
    [trace] = read_traces([shifting(tmp_path, 1003)])
    scenario = scenario_of(trace, {})
    methods = PROBLEM.rule, loop.Schedule(trace.ratios)
    monkeypatch.setattr(loop, "SEGMENT_REPORTS", 80)
    segmented = [loop.play(trace, scenario, method) for method in methods]
    monkeypatch.setattr(loop, "SEGMENT_REPORTS", 1000)
    for parts, whole in zip(segmented, (loop.play(trace, scenario, method) for method in methods), strict=True):
        assert parts.misses.mean() == pytest.approx(whole.misses.mean(), abs=0.02)
        assert parts.sent_bps.sum(axis=0) == pytest.approx(whole.sent_bps.sum(axis=0), rel=0.01)
        assert parts.offered_bps[:80] == pytest.approx(whole.offered_bps[:80], rel=0.02)
        assert np.median(abs(parts.offered_bps / whole.offered_bps - 1)) < 0.01


def test_gaps_and_absent_ues_are_not_idle_time(tmp_path):
    write_metrics(tmp_path, [row(250 * at + 600_000 * (at > 9), FULL, 0) for at in range(20)], 0)
    write_metrics(tmp_path, [row(250 * at, FULL, 1, slice_id=1) for at in range(10)], 1)
    [cell] = json.loads(run(tmp_path, "--policy", "even-split", "--json"))["cells"]
    assert cell["seconds"] == 5
    assert {each["method"]: each["unmet"] for each in cell["results"]}["even split"] == pytest.approx(0.5, abs=0.05)


def test_the_table_and_the_plot_keep_names_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = run(shifting(tmp_path / "bs1"), "--slice", "[b]<&=000", "--slice", "b\x1b=001")
    assert "of [b]<&" in printed
    assert "\x1b" not in printed
    picture = ElementTree.parse("replay.svg").getroot()
    assert {"[b]<&", "b?"} <= set(picture.itertext())
    assert len(curves("replay.svg")) == 2 + 2 + 2 + 4


def test_the_table_of_many_slices_has_every_figure_whole(tmp_path):
    for ue in range(32):
        write_metrics(tmp_path, [row(0, FULL // 20, ue, slice_id=ue)], ue)
    printed = run(tmp_path, "--plot", tmp_path / "many.svg")
    (line,) = (line for line in printed.splitlines() if "no quotas" in line)
    assert re.fullmatch(r"(\d+\.\d% ){34}\d+\.\d\d", " ".join(line.split()[2:]))


def test_the_rule_decides_reports_outside_the_policys_ranges_as_in_the_service(tmp_path):
    for ue in range(9):
        write_metrics(tmp_path, [row(250 * at, FULL // 6, ue, slice_id=ue) for at in range(40)], ue)
    [cell] = json.loads(run(tmp_path, "--policy", "ran", "--policy", "rule", "--json"))["cells"]
    policy, rule = ({**result, "method": ""} for result in cell["results"][:2])
    assert policy == rule
    assert cell["notes"] == [
        "the rule decided 10 reports in the place of ran: slices is 9, but the policy was trained for 1 to 8"
    ]


measurement = st.none() | st.floats(0, 60) | st.floats(0, 1e9) | st.sampled_from([5e-324, 1e-320, 1e-300, 1e-3])


@settings(max_examples=20)
@given(st.lists(st.dictionaries(st.integers(0, 3), st.tuples(measurement, measurement, measurement)), max_size=4))
def test_any_measurements_give_shares_and_a_picture(tmp_path, seconds):
    lines = [recorded(second, ues) for second, ues in enumerate([{9: (500, 1, 0)}, *seconds])]
    (tmp_path / "run.jsonl").write_text("\n".join(lines))
    printed = run(tmp_path / "run.jsonl", "--json", "--plot", tmp_path / "run.svg")
    assert all(0 <= each["unmet"] <= 1 and 0 <= each["q"] <= 1 for each in json.loads(printed)["results"])
    assert "nan" not in (tmp_path / "run.svg").read_text()


def test_the_plot_shows_a_short_burst_at_its_time(tmp_path):
    path = write_metrics(tmp_path, [row(250 * at, FULL * (at == 400)) for at in range(1000)])
    run(path, "--plot", tmp_path / "burst.svg")
    x, y = curves(tmp_path / "burst.svg")[0]
    assert (x[y.argmin()] - x[0]) / (x[-1] - x[0]) == pytest.approx(0.4, abs=0.003)


def test_a_recording_and_several_cells_add_up(tmp_path):
    lines = [recorded(second, {0: (7100, 11, 27.6), 2: (900, 2, 30)}) for second in range(12)]
    (tmp_path / "bridge.jsonl").write_text("\n".join(lines))
    result = json.loads(run(shifting(tmp_path / "bs1"), tmp_path / "bridge.jsonl", "--json"))
    assert result["rows"] == 824
    light, heavy = sorted(cell["results"][0]["unmet"] for cell in result["cells"])
    assert light == 0 < result["results"][0]["unmet"] < heavy


def test_a_recordings_slices_have_the_names_that_its_requests_give(tmp_path):
    line = json.loads(recorded(0, {0: (7100, 11, 27.6), 2: (900, 2, 30)}))
    line["request"]["slices"][1]["name"] = "robots"
    (tmp_path / "bridge.jsonl").write_text(json.dumps(line))
    [cell] = json.loads(run(tmp_path / "bridge.jsonl", "--weight", "robots=4", "--json"))["cells"]
    assert list(cell["offered_bits"]) == ["1-00000a", "robots"]


def test_one_slice_of_one_row_is_answered_with_advice(tmp_path):
    printed = run(write_metrics(tmp_path, [row(0, 0)]), "--plot", tmp_path / "one.svg")
    assert "--slice NAME=UE,UE" in printed
    assert (tmp_path / "one.svg").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--policy", "aoi"], 'a replay needs "ran"'),
        (["--policy", "rann"], 'Did you mean "ran"'),
        (["--need", "embb"], "expected NAME=BPS"),
        (["--need", "nobody=1e6"], "there is no slice"),
        (["--delay", "0=0"], "expected NAME=MS"),
        (["--offer", "embb=0"], "expected NAME=BPS from 1"),
        (["--static", "embb=60:50"], "expected NAME=MIN:MAX"),
        (["--static", "nobody=0:50"], "there is no slice"),
        (["--static", "embb=60:100", "--static", "mtc=41:100"], "add up to 101"),
        (["--plot", "a.png"], r"ends in \.svg"),
    ],
)
def test_a_bad_option_is_explained(tmp_path, options, message):
    with pytest.raises(BadInput, match=message):
        run(shifting(tmp_path, 4), *options)


def test_a_run_with_no_demand_does_not_raise_the_mean_q(tmp_path):
    write_metrics(tmp_path / "idle", [row(0, 0)])
    result = json.loads(run(shifting(tmp_path / "busy", 8), tmp_path / "idle", "--json"))
    assert [each["q"] for each in result["results"][:3]] == [each["q"] for each in result["cells"][0]["results"][:3]]
