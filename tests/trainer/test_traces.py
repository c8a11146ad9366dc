"""Training `ran` on recorded traces."""

import json
import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from benchmarks.support.traces import recorded, row, write_metrics
from simulator.traces import read_traces
from tests.support.processes import TOKEN
from trainer import cli
from trainer.export import with_evaluation
from trainer.ran import RECIPES, own_cell
from trainer.run import digest
from xapp.client import Client
from xapp.errors import BadInput
from xapp.policy.metadata import version_of
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.ran.scenario import Scenario

CUTS = {"scenarios": 2, "cells": 4, "periods": 3, "critic_steps": 30, "actor_steps": 3, "batch_size": 16}
SHORT = replace(RECIPES["tuned"].config, **CUTS)


def write_trace(folder, slices=2, most=9000):
    rng = np.random.default_rng(0)
    for ue in range(2):
        write_metrics(
            folder, [row(250 * at, int(rng.integers(most)), ue, slice_id=ue % slices) for at in range(40)], ue
        )
    return folder


def train(folder, trace, *options):
    """Train for one short round, and write `mine.onnx`."""
    (scenario := folder / "short.toml").write_text("episode_periods = 2")
    words = ["run", "ran", "--trace", trace, "--scenario", scenario, "--rounds", 1, "--out", folder / "mine.onnx"]
    words += [*options, "--json", *(f"--set={key}={value}" for key, value in CUTS.items())]
    return CliRunner().invoke(cli.app, list(map(str, words)), env={"XAPP_TOKEN": TOKEN}, catch_exceptions=False)


def test_training_starts_from_the_live_policy_holds_the_end_out_and_pushes_no_loser(tmp_path, start_xapp, caplog):
    write_trace(tmp_path / "sliced")
    write_trace(tmp_path / "unsliced", slices=1)
    (tmp_path / "sliced/9_metrics.csv").write_text("")
    xapp, shipped = start_xapp(), Policy(content := shipped_files()["ran"].read_bytes())
    live = with_evaluation(content, shipped.metadata, {"note": "Another version of the same network."})
    with Client(xapp.url, TOKEN) as client:
        client.push("mine", live)
    result = train(tmp_path, tmp_path, "--push", xapp.url, "--name", "mine")

    assert f"skipped {tmp_path}/sliced/9_metrics.csv" in result.stderr
    assert "unsliced: has one slice" in result.stderr
    trained = Policy((tmp_path / "mine.onnx").read_bytes())
    assert (trained.metadata.settings["trace_rows"], trained.metadata.settings["started_from"]) == (
        56,
        version_of(live),
    )
    held_out = json.loads(result.stdout)["results"][0]["about"]["held_out"]
    assert (held_out["reports"], held_out["wins"]) == (3, False)
    assert "not pushed" in result.stderr
    assert trained.version not in xapp.http.get("/policies/mine").text
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def write_late_contention(folder):
    """Video needs most of the cell, and shares it with bulk only from second 70 on."""

    def line(second):
        ues = {0: (17000, 24, 900), 1: (17000, 24, 900)} if second >= 70 else {0: (24000, 34, 12), 1: (0, 0, None)}
        slices = [{"sst": 1, "ues": [0], "dl_bps": 24e6, "weight": 2}, {"sst": 2, "ues": [1], "dl_bps": 3e6}]
        return recorded(second, ues, slices=slices)

    (path := folder / "run.jsonl").write_text("\n".join(map(line, range(100))))
    return path


def test_a_policy_wins_only_if_it_misses_fewer_slas_in_the_later_part(tmp_path):
    [earlier], later = own_cell.split(read_traces([write_late_contention(tmp_path)]), {})
    assert not earlier.assumed.any()
    good, idle = (Policy(shipped_files()["ran"].read_bytes()) for _ in range(2))
    idle.act = lambda states: np.tile(np.float32([0, 1]), (*states.shape[:2], 1))
    better = own_cell.judge(later, idle, good)
    assert (better.reports, better.start_misses, better.wins) == (30, pytest.approx(2 / 3), True)
    assert not own_cell.judge(later, good, idle).wins
    assert not own_cell.judge(later, good, good).wins


def test_a_winner_is_pushed_as_a_canary_beside_the_live_policy(tmp_path, start_xapp, monkeypatch):
    def judge_against_no_quotas(later, start, trained, judge=own_cell.judge):
        """One round cannot beat the shipped policy."""
        start.act = lambda states: np.tile(np.float32([0, 1]), (*states.shape[:2], 1))
        return judge(later, start, trained)

    monkeypatch.setattr(own_cell, "judge", judge_against_no_quotas)
    xapp = start_xapp()
    result = train(tmp_path, write_late_contention(tmp_path), "--push", xapp.url)
    assert json.loads(result.stdout)["results"][0]["about"]["held_out"]["wins"]
    policy = xapp.http.get("/policies/ran").json()
    versions = [version_of(path.read_bytes()) for path in (shipped_files()["ran"], tmp_path / "mine.onnx")]
    assert ([policy["live"], policy["candidate"]["version"]], policy["candidate"]["stage"]) == (versions, "canary")


def test_a_trained_actor_waits_for_its_new_critic():
    training = SHORT.start(Scenario(), 0, 3)
    training.on_warm_start()
    changed = []
    for _ in range(2):
        before = training.artifact.actor.logits.last.weight.tolist()
        training.advance()
        changed.append(training.artifact.actor.logits.last.weight.tolist() != before)
    assert changed == [False, True]


def test_what_is_learned_depends_on_the_trace_and_repeats_under_one_seed(tmp_path):
    def learned(most):
        traces = read_traces([write_trace(tmp_path, most=most)])
        torch.manual_seed(0)
        training = SHORT.start(Scenario(), 0, 1, traces)
        training.advance()
        return [weights.tolist() for weights in training.artifact.actor.parameters()], digest(traces)

    first, again, other = learned(9000), learned(9000), learned(5000)
    assert first == again
    assert first[0] != other[0]
    assert first[1] != other[1]


def test_what_it_cannot_learn_from_is_explained(tmp_path):
    with pytest.raises(BadInput, match="has one slice"):
        SHORT.start(Scenario(), 0, 1, read_traces([write_trace(tmp_path, slices=1)]))
    words = ["run", "cell", "--trace", str(tmp_path), "--out", str(tmp_path / "a.onnx")]
    with pytest.raises(BadInput, match="xapp-train run ran --trace"):
        CliRunner().invoke(cli.app, words, catch_exceptions=False)
