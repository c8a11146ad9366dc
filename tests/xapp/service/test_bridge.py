"""Users still run copies of slicing_bridge.py, which earlier releases had. bridge/ holds what its first and last
versions recorded, by slice and by UE: the bodies that they posted to /kpm."""

import json
from pathlib import Path

import pytest

from simulator.traces import read_traces
from tests.support.kpm import assert_valid

RECORDINGS = sorted(Path(__file__).with_name("bridge").glob("*.jsonl"))


def requests_in(recording):
    return [json.loads(line)["request"] for line in recording.read_text().splitlines()]


def snssais(slices):
    return [(part["sst"], part.get("sd")) for part in slices]


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_a_bridge_gets_answers_that_pass_its_checks(xapp, recording):
    for request in requests_in(recording):
        answer = xapp.http.post("/kpm", json=request).raise_for_status().json()
        assert_valid(answer)
        assert answer.keys() >= {"policy", "version", "source"}
        assert snssais(answer["quotas"]) == snssais(request["slices"])
        assert all(quota["max_prb_ratio"] > 0 for quota in answer["quotas"])
        if request["steer"] == "ue":
            listed = {ue for part in request["slices"] for ue in part["ues"]}
            assert {quota["ue"] for quota in answer["ue_quotas"]} == listed


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_a_bridges_recording_opens_with_every_ue(recording):
    (trace,) = read_traces([recording])
    assert set(trace.ues) == {ue for request in requests_in(recording) for ue in request["indication"]["ueMeasData"]}
