import csv
import pickle
import re
import shutil
import sys
from dataclasses import replace

import pytest
from distributed import LocalCluster

from tests.support.processes import free_port
from trainer import aoi, backhaul, cell, cli
from trainer.reproduce import report, runs, study
from trainer.reproduce.budget import BUDGETS, Budget, RunBudget
from trainer.reproduce.cache import RunCache
from xapp.errors import Unavailable, XappError
from xapp.policy.shipped import shipped_files

TINY = Budget(dict.fromkeys(("backhaul", "cell", "aoi"), RunBudget(1)), networks=3, eval_points=1, periods=10)


def pending(papers, out):
    cache = RunCache(out)
    return [task for run, eval_sets in study.needs(papers).items() if (task := cache.task(run, eval_sets))]


def numbers(out):
    with (out / "tables" / "qgjra-load.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module", autouse=True)
def short_rounds():
    """Cuts a round to five steps, but for the recipe that a Dask worker trains too, which this patch cannot reach."""
    with pytest.MonkeyPatch.context() as patch:
        for recipes in (backhaul.RECIPES, cell.RECIPES, aoi.RECIPES):
            for name, recipe in recipes.items():
                if hasattr(recipe.config, "round_steps") and name != "qgjra-no-sul":
                    patch.setitem(recipes, name, replace(recipe, config=replace(recipe.config, round_steps=5)))
        yield


@pytest.fixture(scope="module")
def whole(short_rounds, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    study.run(study.papers(None, TINY, []), out, cores=1)
    return out


@pytest.fixture
def again(whole, tmp_path, monkeypatch):
    """A folder with the finished runs. Drawing is slow, and `whole` has tested it."""
    monkeypatch.setattr(report.plots, "draw", lambda *_: None)
    shutil.copytree(whole / "runs", tmp_path / "runs")
    return tmp_path


def test_every_experiment_is_reported_and_every_link_leads_to_a_file(whole):
    page = (whole / "index.html").read_text("utf-8")
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert {link.rpartition(".")[2] for link in links} == {"png", "pdf", "tex", "csv"}
    assert all((whole / link).stat().st_size for link in links)
    assert "not all finished" not in page
    pictures = re.findall(r"\]\((.+?)\)", (whole / "results.md").read_text("utf-8"))
    assert pictures == [link for link in links if link.endswith(".png")]


def test_one_seed_settles_no_claim(whole):
    page = (whole / "index.html").read_text("utf-8")
    assert "not settled: one seed" in page
    assert not re.search('class="(holds|fails)"', page)


def test_a_changed_setting_reruns_only_what_it_touches(whole):
    assert not pending(study.papers(None, TINY, []), whole)
    longer = replace(TINY, by_problem={**TINY.by_problem, "cell": RunBudget(2)})
    assert {(task.run.problem, task.run.rounds) for task in pending(study.papers(None, longer, []), whole)} == {
        ("cell", 2)
    }
    assert {task.run.seed for task in pending(study.papers(None, TINY.with_seeds(2), []), whole)} == {1}


def test_a_damaged_test_is_made_again_from_the_kept_actor(whole, again, monkeypatch):
    for path in again.glob("runs/cell-qgjra-seed0-*/test-*.json"):
        path.write_text("{")
    monkeypatch.setattr(runs, "_train", None)
    study.run(study.papers("qgjra", TINY, []), again, cores=1)
    assert numbers(again) == numbers(whole)


def test_a_failed_run_is_named_and_the_others_are_kept(again, monkeypatch):
    (again / "broken_method.py").write_text("def decide(report):\n    raise ValueError('no luck')")
    monkeypatch.syspath_prepend(again)
    shutil.rmtree(next(again.glob("runs/cell-static-*")))
    papers = study.papers("qgjra", TINY, ["broken_method:decide"])
    with pytest.raises(XappError, match=r"1 of 2 runs failed(.|\n)*broken_method:decide raised ValueError: no luck"):
        study.run(papers, again, cores=1)
    assert [task.run.method for task in pending(papers, again)] == ["broken_method:decide"]


def test_a_stopped_command_keeps_its_runs_and_reports_what_finished(again, monkeypatch):
    for folder in [*again.glob("runs/cell-static-*"), *again.glob("runs/cell-dnsie-*")]:
        shutil.rmtree(folder)

    def work(task):
        if task.run.method == "static":
            raise KeyboardInterrupt
        return runs.work(task)

    monkeypatch.setattr(study, "work", work)
    papers = study.papers("qgjra", TINY, [])
    with pytest.raises(KeyboardInterrupt):
        study.run(papers, again, cores=1)
    assert [task.run.method for task in pending(papers, again)] == ["static"]
    assert (again / "results.md").read_text("utf-8").count("not all finished") == 2


def test_a_users_policy_joins_its_paper_and_its_name_stays_text(again, monkeypatch):
    monkeypatch.chdir(again)
    name = "=<b>|$_.onnx"
    shutil.copy(shipped_files()["qgjra"], name)
    study.run(study.papers("qgjra", TINY, [name]), again, cores=1)
    assert f"'{name}" in {row["row"] for row in numbers(again)}
    assert "<b>" not in (again / "index.html").read_text("utf-8")
    assert r"| =\<b>\|\$\_.onnx |" in (again / "results.md").read_text("utf-8")
    assert r"=$<$b$>$$|$\$\_.onnx &" in (again / "tables" / "qgjra-load.tex").read_text("utf-8")


def test_a_dask_cluster_gives_the_same_numbers(whole, again):
    for folder in [*again.glob("runs/cell-qgjra-no-sul-*"), *again.glob("runs/cell-dnsie-*")]:
        shutil.rmtree(folder)
    # Dask serves health checks over HTTP even with no dashboard, by default on a fixed port.
    local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, threads_per_worker=1, local_directory=again / "dask", **local) as cluster:
        study.run(study.papers("qgjra", TINY, []), again, dask=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == 2
    assert numbers(again) == numbers(whole)


def test_a_missing_scheduler_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "_CONNECT_S", 0.2)
    with pytest.raises(Unavailable, match="no Dask scheduler answers"):
        study.run(study.papers("qgjra", TINY, []), tmp_path, dask=f"tcp://127.0.0.1:{free_port()}")


def test_a_run_that_comes_back_from_a_worker_is_named_by_what_sets_it_apart():
    names = {str(pickle.loads(pickle.dumps(run))) for run in study.needs(study.papers("qgjra", TINY, []))}
    assert {"cell rule", "cell qgjra, seed 0", "cell dnsie, seed 0, prbs 275, sul_prbs 0"} <= names


def test_compared_methods_get_one_budget_and_headline_runs_come_first():
    trained = [run for run in study.needs(study.papers(None, BUDGETS["default"], [])) if run.rounds]
    assert len({(run.problem, run.rounds) for run in trained}) == 3
    repeated = [replace(run, seed=2) in trained for run in trained]
    assert repeated == sorted(repeated, reverse=True)


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("qgjar", 'no paper "qgjar". Did you mean "qgjra"?'),
        ("--out file/report", "cannot write to file/report: Not a directory"),
        ("--quick --budget paper", "Choose one"),
        ("qgjra --with aoi", 'aoi decides "aoi"'),
        ("--with json:dumps", "name the paper"),
        ("--with missing.onnx", "no shipped policy, file or module:callable"),
    ],
)
def test_bad_input_is_one_clear_line(line, error, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "argv", ["xapp-train", "reproduce", *line.split()])
    with pytest.raises(SystemExit, match=re.escape(error)):
        cli.main()
    assert not (tmp_path / "results").exists()
