import csv
import signal
from dataclasses import replace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from trainer import run as runs
from trainer.backhaul import RECIPES, rapo_recipe
from trainer.backhaul.rapo import Rapo
from trainer.run import Job, checkpoint_path, curve_path, run, tensorboard_path
from xapp.errors import BadInput, XappError
from xapp.policy.policy import Policy
from xapp.problems.backhaul.scenario import Scenario

JOB = Job("backhaul", "tiny", Scenario(haas=2, day_periods=30), seed=3, rounds=2)


@pytest.fixture(scope="module", autouse=True)
def tiny_recipe():
    tiny = Rapo(
        batch_size=16, buffer_size=500, critic_widths=(8,), actor_widths=(8,), learning_starts=150, actor_lr=0.01
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(RECIPES, "tiny", rapo_recipe("", tiny))
        yield


@pytest.fixture(scope="module")
def unbroken(tiny_recipe, tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "new folder" / "policy.onnx"
    return out, run(JOB, out)


def interrupt(done, row):
    signal.raise_signal(signal.SIGINT)


def crash(done, row):
    if done == 2:
        raise MemoryError


def test_a_run_leaves_a_policy_that_says_how_it_was_made_and_its_curve(unbroken):
    out, evaluation = unbroken
    policy = Policy(out.read_bytes())
    metadata = policy.metadata
    assert (metadata.recipe, metadata.seed, policy.size) == ("tiny", 3, (2,))
    assert metadata.reward == RECIPES["tiny"].reward
    assert {*RECIPES["tiny"].departures, "actor_lr is 0.01, where the paper has 5e-05."} < set(metadata.departures)
    assert not any(line.startswith("critic_lr") for line in metadata.departures)
    assert metadata.evaluation["results"][0]["score"] == evaluation.results[0].score
    assert evaluation.results[0].about["version"] == policy.version
    assert [row["steps"] for row in csv.DictReader(curve_path(out).read_text().splitlines())] == ["200", "400"]
    assert {path.name for path in out.parent.iterdir()} == {"policy.onnx", "policy.curve.csv", "policy.tensorboard"}


@pytest.mark.parametrize(("stop", "error"), [(interrupt, KeyboardInterrupt), (crash, MemoryError)])
def test_a_stopped_run_goes_on_to_the_very_same_file(stop, error, unbroken, tmp_path, monkeypatch):
    out, resumed_rounds = tmp_path / "policy.onnx", []
    if stop is crash:
        monkeypatch.setattr(runs, "CHECKPOINT_EVERY_S", 0)
    with pytest.raises(error):
        run(JOB, out, stop)
    assert not out.exists()
    run(JOB, out, lambda done, row: resumed_rounds.append(done))
    assert resumed_rounds == [2]
    assert out.read_bytes() == unbroken[0].read_bytes()
    # TensorBoard's own reader finds each round once, as the CSV file has it.
    points = EventAccumulator(str(tensorboard_path(out))).Reload().Scalars("score")
    rows = list(csv.DictReader(curve_path(out).read_text().splitlines()))
    assert [point.step for point in points] == [200, 400]
    assert [point.value for point in points] == pytest.approx([float(row["score"]) for row in rows])


def test_a_checkpoint_that_does_not_fit_is_named_and_kept(tmp_path):
    out = tmp_path / "policy.onnx"
    with pytest.raises(KeyboardInterrupt):
        run(JOB, out, interrupt)
    with pytest.raises(BadInput, match="unfinished run with another seed"):
        run(replace(JOB, seed=4), out)
    with pytest.raises(BadInput, match="unfinished run with another --set"):
        run(replace(JOB, config=replace(JOB.hyperparameters, tau=0.1)), out)
    checkpoint_path(out).write_bytes(checkpoint_path(out).read_bytes()[:999])
    with pytest.raises(BadInput, match="damaged"):
        run(JOB, out)


def test_a_run_that_diverges_stops_at_once(tmp_path):
    with pytest.raises(XappError, match="diverged in round 1"):
        run(replace(JOB, config=replace(JOB.hyperparameters, critic_lr=1e30)), tmp_path / "policy.onnx")


def test_a_folder_is_refused_before_any_training(tmp_path):
    with pytest.raises(BadInput, match="is a folder"):
        run(JOB, tmp_path, crash)
