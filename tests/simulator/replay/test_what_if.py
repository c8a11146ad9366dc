"""A replay of a recording: how well it matches, and what would have happened otherwise."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.support.traces import recorded, write_recording
from simulator.ran.world import RanWorld, held
from simulator.replay.frames import with_frames
from simulator.replay.match import match
from simulator.replay.slas import with_stated
from simulator.traces import read_traces
from tests.support.replay import replayed, run
from xapp.policy.shipped import shipped_files
from xapp.problems.ran.scenario import Scenario, Slice

RECORDINGS = Path(__file__).parent / "recordings"
"""The bridge's recordings of srsRAN 25.10, under minimums, maximums and caps on UEs."""

ALWAYS = {"ues": 1, "ue_busy_share": 1.0}
ROBOT = Slice(sst=2, name="robots", traffic="frames", interval_ms=24, dl_bps=6e6, dl_delay_ms=8, weight=4, **ALWAYS)
BULK = Slice(sst=1, name="bulk", traffic="steady", dl_bps=5e6, offer=8, **ALWAYS)
CELL = Scenario(52, (BULK, ROBOT), cqi=15, cqi_drift=0, cqi_fading=0, measurements="all")


def capped(path, max_ratio=40, **first):
    """A UE that needs 30 Mbit/s gets 16 from 40 PRBs of 100."""
    slices = [{"sst": 1, "name": "video", "ues": [0], "dl_bps": 3e7, "max_prb_ratio": max_ratio, **first}]
    slices.append({"sst": 2, "name": "rest", "ues": [1], "dl_bps": 4e6})
    ues = {0: (16000, 40, 2000), 1: (4000, 10, 20)}
    path.write_text("\n".join(recorded(second, ues, slices=slices, prbs=100) for second in range(10)))
    return path


def too_little(report):
    return {"quotas": [{"sst": 1, "ues": [], "dedicated_prb_ratio": 0, "min_prb_ratio": 0, "max_prb_ratio": 5}] * 2}


def too_much(report):
    return {"quotas": [quota | {"min_prb_ratio": 70, "max_prb_ratio": 70} for quota in too_little(report)["quotas"]]}


@pytest.mark.parametrize("path", sorted(RECORDINGS.iterdir()), ids=lambda path: path.stem)
def test_a_real_gnbs_throughput_is_replayed_within_a_tenth(path):
    [trace] = read_traces([path])
    assert [abs(each.error) < 0.1 for each in match(with_stated(trace, {}))] == [True, True]


def test_a_maximum_shows_as_unmet_demand_whose_size_is_said_to_be_assumed(tmp_path, short_search):
    path = capped(tmp_path / "run.jsonl")
    results = replayed(path)["results"]
    assert results["recorded grants"]["unmet"] == pytest.approx(14 / 34)
    assert results["recorded split"]["unmet"] == pytest.approx(14 / 34, abs=0.04)
    assert [results[name]["misses"] for name in ("static ratios", "no quotas", "ran")] == [0.5, 0, 0]
    printed = run(path, "--plot", tmp_path / "run.svg")
    assert "matches each slice's throughput to within" in printed
    assert "Slice video was held back throughout" in printed
    assert replayed(path, "--offer", "video=2e7")["results"]["no quotas"]["carried_bps"] == pytest.approx(24e6, 0.01)
    assert replayed(path, "--static", "video=0:90")["results"]["static ratios"]["misses"] == 0


def test_a_gnb_that_ignored_its_ratios_does_not_match(tmp_path, short_search):
    printed = run(capped(tmp_path / "run.jsonl", max_ratio=20), "--plot", tmp_path / "run.svg")
    assert "does not match: slice video is off by -5" in printed


def test_each_policy_given_has_a_row(tmp_path, short_search):
    files = [tmp_path / folder / "mine.onnx" for folder in "ab"]
    for file in files:
        file.parent.mkdir()
        shutil.copy(shipped_files()["ran"], file)
    names = [*map(str, files), "rule", f"{__name__}:too_little", f"{__name__}:too_much"]
    cell = replayed(capped(tmp_path / "run.jsonl"), *(word for name in names for word in ("--policy", name)))
    assert [cell["results"][name]["misses"] for name in names] == [0, 0, 0, 1, 0]
    assert cell["notes"] == [f"the rule decided 10 reports in the place of {names[-1]}: its decision is not feasible"]


def test_frames_are_found_from_delays_so_that_other_ratios_miss_as_they_truly_would(tmp_path, short_search):
    path = write_recording(tmp_path / "run.jsonl", CELL, 12, [[0, 100], [90, 100]])
    [trace] = read_traces([path])
    assert with_frames(trace).slas[1]["interval_ms"] == 24
    world = RanWorld(CELL, 1, np.random.default_rng(1))
    world.reset()
    truth = world.step(held(np.array([[[0.0, 100.0]] * 2])))
    results = replayed(path, "--policy", "rule")["results"]
    assert results["static ratios"]["misses_by_slice"]["robots"] == 0
    assert results["no quotas"]["misses_by_slice"]["robots"] == truth.misses[0, 1] == 1
    assert results["no quotas"]["delay_ms_by_slice"]["robots"] == pytest.approx(truth.delay_ms[0, 1], rel=0.1)


def test_a_sensors_packets_are_found_to_be_small_so_that_it_is_not_late_under_a_low_maximum(tmp_path, short_search):
    sensor = Slice(sst=2, name="sensors", traffic="sensor", dl_bps=4e4, dl_delay_ms=6, **ALWAYS)
    path = write_recording(tmp_path / "run.jsonl", replace(CELL, slices=(BULK, sensor)), 12, [[0, 100], [0, 4]])
    results = replayed(path, "--policy", "rule")["results"]
    assert [results[row]["misses_by_slice"]["sensors"] for row in ("recorded grants", "recorded split")] == [0, 0]


def test_the_best_static_ratios_meet_every_sla_within_the_operators_bounds(tmp_path):
    video = replace(BULK, sst=2, name="video", dl_bps=27e6, offer=1, floor_prb_ratio=0)
    cell = replace(CELL, slices=(replace(BULK, dl_bps=2e6, offer=20, ceiling_prb_ratio=15), video))
    path = write_recording(tmp_path / "run.jsonl", cell, 6, [[0, 100], [0, 100]])
    found = replayed(path, "--policy", "rule")
    assert [found["results"][name]["misses"] for name in ("static ratios", "best static ratios")] == [0.5, 0]
    assert found["best_static_ratios"]["bulk"]["max_prb_ratio"] <= 15
    assert found["best_static_ratios"]["video"] == {"min_prb_ratio": 0, "max_prb_ratio": 100}
