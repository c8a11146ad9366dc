"""Training `ran` on recorded traces."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from benchmarks.support.traces import row, write_metrics
from simulator.traces import read_traces
from trainer import cli
from trainer.ran import RECIPES
from trainer.run import digest
from xapp.errors import BadInput
from xapp.policy.policy import Policy
from xapp.problems.ran.scenario import Scenario

SHORT = replace(RECIPES["tuned"].config, scenarios=2, cells=4, periods=3, critic_steps=30, actor_steps=3, batch_size=16)


def write_trace(folder, slices=2, most=9000):
    rng = np.random.default_rng(0)
    for ue in range(2):
        write_metrics(
            folder, [row(250 * at, int(rng.integers(most)), ue, slice_id=ue % slices) for at in range(40)], ue
        )
    return folder


def test_a_trace_trains_a_policy_file_and_what_is_left_out_is_named(tmp_path, monkeypatch, caplog):
    write_trace(tmp_path / "sliced")
    write_trace(tmp_path / "unsliced", slices=1)
    (tmp_path / "sliced/9_metrics.csv").write_text("")
    (tmp_path / "short.toml").write_text("episode_periods = 2")
    monkeypatch.setitem(RECIPES, "tuned", replace(RECIPES["tuned"], config=SHORT))
    out = tmp_path / "mine.onnx"
    words = ["run", "ran", "--trace", tmp_path, "--scenario", tmp_path / "short.toml", "--rounds", 1, "--out", out]
    told = CliRunner().invoke(cli.app, list(map(str, words)), catch_exceptions=False).stderr
    assert f"skipped {tmp_path}/sliced/9_metrics.csv" in told
    assert "unsliced: has one slice" in told
    assert Policy(out.read_bytes()).metadata.settings["trace_rows"] == 80
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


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
