import logging

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from benchmarks.support.traces import row, write_metrics
from simulator.cell.plain import even_split, steer
from simulator.cell.plain_traffic import PlainCells
from simulator.traces import read_traces
from trainer import cli
from trainer.cell import quota
from trainer.cell.quota_actor import QuotaActor
from trainer.run import digest
from xapp.errors import BadInput
from xapp.oran.plain_cell import Setup
from xapp.policy.policy import Policy
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.scenario import Scenario

CODEC = PROBLEM.codecs["quota"]


def closed_loop_score(actor):
    def decide(reports):
        with torch.no_grad():
            return CODEC.decode(actor(torch.from_numpy(CODEC.encode(reports))).numpy(), reports)

    cells = PlainCells(np.random.default_rng(9), 100, 4, 6, "full buffer")
    setup, traffic, ratios = Setup(52, cells.required_bps), cells.next_period(), even_split(100, 4)
    for _ in range(6):
        ratios = steer(decide, traffic.measure(traffic.serve(ratios), 52), setup, ratios)
    return traffic.satisfaction(traffic.serve(ratios), setup.required_bps).mean()


def write_trace(folder, slices=2, most=9000):
    for ue in range(2):
        write_metrics(
            folder, [row(250 * at, (at + 5 * ue) * 997 % most, ue, slice_id=ue % slices) for at in range(40)], ue
        )
    return folder


def test_a_short_run_beats_the_actor_that_it_started_from():
    torch.manual_seed(0)
    training = quota.Quota(cells=32).start(quota.PLAIN, 0, 2)
    before = closed_loop_score(training.artifact.actor)
    for _ in range(2):
        training.advance()
    assert closed_loop_score(training.artifact.actor) > before + 0.005


def test_reordering_the_slices_reorders_the_shares():
    torch.manual_seed(0)
    actor, states, order = QuotaActor(16, 2), torch.rand(5, 2, 4, 7), [2, 0, 3, 1]
    assert torch.allclose(actor(states[:, :, order]), actor(states)[:, :, order], atol=1e-6)


def test_a_trace_trains_a_policy_file_with_no_noise_from_the_exporter(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(quota, "ROUND_UPDATES", 10)
    words = ["run", "cell", "--trace", write_trace(tmp_path / "bs1"), "--rounds", 1, "--out", tmp_path / "mine.onnx"]
    CliRunner().invoke(cli.app, list(map(str, words)), catch_exceptions=False)
    metadata = Policy((tmp_path / "mine.onnx").read_bytes()).metadata
    assert (metadata.recipe, metadata.settings["trace_rows"]) == ("quota", 80)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_training_names_the_files_and_runs_that_it_leaves_out(tmp_path, monkeypatch):
    write_trace(tmp_path / "sliced")
    write_trace(tmp_path / "unsliced", slices=1)
    (tmp_path / "sliced/9_metrics.csv").write_text("")
    monkeypatch.setattr(quota, "ROUND_UPDATES", 1)
    words = ["run", "cell", "--trace", tmp_path, "--rounds", 1, "--out", tmp_path / "mine.onnx"]
    told = CliRunner().invoke(cli.app, list(map(str, words)), catch_exceptions=False).stderr
    assert f"skipped {tmp_path}/sliced/9_metrics.csv" in told
    assert "unsliced: has one slice" in told
    assert Policy((tmp_path / "mine.onnx").read_bytes()).metadata.settings["trace_rows"] == 80


def test_what_is_learned_depends_on_the_trace_and_repeats_under_one_seed(tmp_path, monkeypatch):
    monkeypatch.setattr(quota, "ROUND_UPDATES", 10)

    def learned(most):
        traces = read_traces([write_trace(tmp_path, most=most)])
        torch.manual_seed(0)
        training = quota.Quota(cells=8).start(quota.PLAIN, 0, 1, traces)
        training.advance()
        return training.artifact.actor.last.weight.tolist(), digest(traces)

    first, again, other = learned(9000), learned(9000), learned(5000)
    assert first == again
    assert first[0] != other[0]
    assert first[1] != other[1]


def test_what_it_cannot_learn_from_is_explained(tmp_path):
    with pytest.raises(BadInput, match="is for plain cells"):
        quota.RECIPE.config.start(Scenario(), 0, 1)
    with pytest.raises(BadInput, match="has one slice"):
        quota.Quota().start(quota.PLAIN, 0, 1, read_traces([write_trace(tmp_path, slices=1)]))
    words = ["run", "cell", "--recipe", "tuned", "--trace", str(tmp_path), "--out", str(tmp_path / "a.onnx")]
    with pytest.raises(BadInput, match="cannot train on traces"):
        CliRunner().invoke(cli.app, words, catch_exceptions=False)
