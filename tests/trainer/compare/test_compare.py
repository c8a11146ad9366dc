import csv
import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster
from scipy import stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer.testing import CliRunner

import simulator
from tests.support.processes import free_port
from trainer import algorithms, cli
from trainer.backhaul import rapo
from trainer.compare import report, runs, workers
from trainer.compare.cache import RunCache
from trainer.compare.methods import Candidate
from trainer.compare.metrics import EvalSet
from trainer.recipe import Artifact
from xapp import problems
from xapp.errors import Unavailable, XappError
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.scenario import Scenario

HOSTILE = "=<b>|$_.onnx"
TRAINED = "ppo,net_arch=4,4,n_steps=20,batch_size=20,n_epochs=1"
COMMON = (
    "--scenario usual.toml --scenario wide.toml --train-on usual.toml --set learning_rate=0.1 --rounds 2 --networks 30"
)


def xapp_train(line):
    return CliRunner().invoke(cli.app, line.split(), catch_exceptions=False)


def compare(more="--jobs 1"):
    return xapp_train(f"compare backhaul {HOSTILE} {TRAINED} {COMMON} --seeds 2 {more}")


def numbers(name, column, folder=Path()):
    """Each seed's value, by the first cell of its row."""
    found = {}
    for row in csv.DictReader((folder / f"results/tables/{name}.csv").read_text("utf-8").splitlines()):
        if row["column"] == column:
            found.setdefault(row["row"], []).append(float(row["value"]))
    return found


def remove(pattern):
    (folder,) = Path("results/runs").glob(pattern)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("compare")):
        Path("usual.toml").write_text("day_periods = 4")
        Path("wide.toml").write_text("day_periods = 4\nbandwidth_hz = 2e7")
        shutil.copy(shipped_files()["rapo-td3"], HOSTILE)
        assert compare().exit_code == 0
    return folder


@pytest.fixture
def again(whole, tmp_path, monkeypatch):
    """A working folder with the finished runs. Drawing and exporting are slow, and `whole` has tested them."""
    monkeypatch.setattr(report.plots, "draw", lambda *_: None)
    monkeypatch.setattr(runs, "policy_file", lambda _: [b""])
    shutil.copytree(whole, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_a_seeds_score_is_what_evaluate_gives_its_policy_file(whole, monkeypatch):
    monkeypatch.chdir(whole)
    (path,) = whole.glob("results/runs/*seed1*/policy.onnx")
    assert (
        Policy(path.read_bytes()).metadata.settings.items()
        >= {"n_steps": 20, "learning_rate": 0.1, "rounds": 2}.items()
    )
    done = xapp_train(f"evaluate {path} --scenario usual.toml --networks 30 --seed 1 --json")
    trained, rule, _ = json.loads(done.stdout)["results"]
    scores = numbers("scores-1", "Score")
    assert (scores[TRAINED][1], scores["rule"][1]) == pytest.approx((trained["score"], rule["score"]))
    assert scores["rule"][0] != scores["rule"][1]


def test_a_difference_has_the_interval_of_a_paired_t_test(whole):
    scores = numbers("scores-1", "Score", whole)
    low, high = stats.ttest_rel(scores["rule"], scores[TRAINED]).confidence_interval()
    row = f"| rule | {TRAINED} | {(low + high) / 2:+.4f} ± {(high - low) / 2:.4f} |".replace("_", r"\_")
    assert row in (whole / "results/results.md").read_text("utf-8")
    *_, last = csv.DictReader((whole / "results/tables/differences-1.csv").read_text("utf-8").splitlines())
    assert (last["row"], last["Against"], float(last["interval"])) == ("rule", TRAINED, pytest.approx((high - low) / 2))


def test_the_learning_curve_ends_at_the_score_in_the_figure_and_in_tensorboard(whole):
    rows = csv.DictReader((whole / "results/plots/learning.csv").read_text("utf-8").splitlines())
    curve = [(float(row["x"]), float(row["y"])) for row in rows if (row["method"], row["seed"]) == (TRAINED, "0")]
    assert [steps for steps, _ in curve] == [0, 20, 40]
    assert curve[0][1] != curve[-1][1] == pytest.approx(numbers("scores-1", "Score", whole)[TRAINED][0])
    points = EventAccumulator(str(next(whole.glob("results/runs/*ppo*seed0*")))).Reload().Scalars("test_score")
    assert np.allclose([(point.step, point.value) for point in points], curve[1:])
    assert (whole / "results/plots/learning.pdf").read_bytes().startswith(b"%PDF")


def test_a_policy_is_flagged_only_where_it_is_outside_its_ranges(whole):
    assert list(numbers("scores-1", "Score", whole)) == [f"'{HOSTILE}", TRAINED, "rule"]
    assert list(numbers("scores-2", "Score", whole)) == [f"'{HOSTILE} †", f"{TRAINED} †", "rule"]
    assert "bandwidth_hz is 2e+07, but the policy was trained for 1e+07" in (whole / "results/index.html").read_text()


def test_states_outside_a_policys_ranges_flag_it_too(again):
    Path("busy.toml").write_text("day_periods = 4\nembb_demand_bps = 2e8")
    printed = xapp_train("compare backhaul shipped:rapo-td3 --scenario busy.toml --seeds 1 --jobs 1").stdout
    assert "of the reports are outside, as where total_demand_mbps" in " ".join(printed.split())


def test_a_methods_name_stays_text(whole):
    assert "<b>" not in (whole / "results/index.html").read_text("utf-8")
    assert r"| =\<b>\|\$\_.onnx |" in (whole / "results/results.md").read_text("utf-8")
    assert r"=$<$b$>$$|$\$\_.onnx &" in (whole / "results/tables/scores-1.tex").read_text("utf-8")


def test_a_change_reruns_only_what_it_touches(again):
    assert "6 of 8 runs are already finished" in compare("optimum --jobs 1").stderr
    assert "4 of 6 runs" in compare("--set gamma=0 --jobs 1").stderr
    shutil.copy(shipped_files()["backhaul"], HOSTILE)
    assert "4 of 6 runs" in compare().stderr


def test_a_recipe_trains_again_when_its_code_changes(again, monkeypatch):
    monkeypatch.setattr(rapo, "__file__", shutil.copy(rapo.__file__, "copy.py"))
    assert "6 of 6 runs" in compare().stderr
    Path("copy.py").write_text("# Changed.")
    assert "4 of 6 runs" in compare().stderr


@pytest.mark.parametrize("package", [problems, simulator, algorithms])
def test_no_run_counts_as_finished_once_the_code_that_all_rest_on_changes(tmp_path, monkeypatch, package):
    run, eval_set = runs.Run("backhaul", "rule"), "any"
    monkeypatch.setattr(package, "__path__", [str(tmp_path / "package"), *package.__path__])
    (code := tmp_path / "package/part/code.py").parent.mkdir(parents=True)
    code.write_text("")
    RunCache(tmp_path).save(runs.Task(run, [], False, {runs.result_file(eval_set): b'{"metrics": {}}'}))
    assert RunCache(tmp_path).task(run, [eval_set], False) is None
    code.write_text("# Changed.")
    assert RunCache(tmp_path).task(run, [eval_set], False).eval_sets == [eval_set]


def test_a_partial_function_and_a_policy_are_tested_again_when_their_module_or_a_plug_in_changes(again, monkeypatch):
    code = "import functools\ndecide = functools.partial(print)\nENTRY_POINTS = {}\n"
    Path("my_changing.py").write_text(code)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("XAPP_PLUGINS", "my_changing")

    def planned():
        return [Candidate("backhaul", text).run(None, None) for text in ("my_changing:decide", HOSTILE)]

    before = planned()
    Path("my_changing.py").write_text(f"{code}# Changed.")
    assert not set(before) & set(planned())
    for run in before:
        assert "has changed since the command began" in runs.work(runs.Task(run, [None], False)).error


def test_no_table_or_figure_of_an_earlier_comparison_is_left(again):
    Path("results/tables/scores-final.tex").touch()
    xapp_train("compare backhaul rule --scenario usual.toml --networks 30 --seeds 2 --jobs 1")
    left = {path.stem for path in Path("results").glob("[pt]*/*")}
    assert left == {"scores", "differences", "details", "scores-final"}


def test_a_trained_actor_knows_its_slices_by_name_in_another_scenario(monkeypatch):
    scenario, codecs = Scenario(), []
    turned = Scenario(slices=scenario.slices[::-1])
    artifact = Artifact(None, {"slices": (3, 3)}, codec="weight -> maximums")
    monkeypatch.setattr(runs, "measure", lambda *arguments: codecs.append(arguments[-1][0]))
    monkeypatch.setattr(runs.methods, "unaided", lambda *_: None)
    runs._test_actor(runs.Run("ran", "ppo", scenario=scenario), artifact, EvalSet(turned, 1, 1))
    assert codecs[0].encode(PROBLEM.stack([PROBLEM.example(turned)])).tolist() == [[2, 4, 1]]


def test_a_damaged_test_is_made_again_from_the_kept_actor(whole, again, monkeypatch):
    for path in Path().glob("results/runs/*ppo*/test-*.json"):
        path.write_text("{")
    monkeypatch.setattr(runs, "_train", None)
    compare()
    assert numbers("scores-2", "Score") == numbers("scores-2", "Score", whole)


def test_a_failed_run_is_named_and_the_others_are_kept(again, monkeypatch):
    Path("broken_method.py").write_text("def decide(report):\n    raise ValueError('no luck')")
    monkeypatch.syspath_prepend(Path.cwd())
    remove("*rule-seed0*")
    with pytest.raises(XappError, match=r"2 of 3 runs failed(.|\n)*broken_method:decide raised ValueError: no luck"):
        compare("broken_method:decide --jobs 1")
    assert "6 of 6 runs" in compare().stderr


def test_a_stopped_command_reports_the_seeds_that_every_method_finished(whole, again, monkeypatch):
    remove("*ppo*seed0*")
    remove("*ppo*seed1*")

    def work(task):
        if task.run.seed == 1:
            raise KeyboardInterrupt
        return runs.work(task)

    monkeypatch.setattr(workers, "work", work)
    assert compare().exit_code == 130
    assert numbers("scores-1", "Score") == {row: each[:1] for row, each in numbers("scores-1", "Score", whole).items()}


def test_a_dask_cluster_gives_the_same_numbers(whole, again):
    remove("*rule-seed1*")
    for path in Path().glob("results/runs/*ppo*seed1*/test-*.json"):
        path.unlink()
    # Dask serves health checks over HTTP even with no dashboard, by default on a fixed port.
    local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, threads_per_worker=1, local_directory=Path("dask").absolute(), **local) as cluster:
        compare(f"--dask {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks == 2
    assert numbers("scores-2", "Score") == numbers("scores-2", "Score", whole)


def test_a_missing_scheduler_is_a_clear_error(again, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_S", 0.2)
    with pytest.raises(Unavailable, match="no Dask scheduler answers"):
        compare(f"optimum --dask tcp://127.0.0.1:{free_port()}")
