import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from trainer import aoi, backhaul, cell, reproduce
from trainer.compare import report, workers
from trainer.compare.cache import RunCache
from trainer.compare.plan import Plan
from trainer.compare.study import Budget
from trainer.reproduce.d3qn import converged_at
from trainer.reproduce.qgjra import ues_carried
from xapp.policy.shipped import shipped_files


def tiny(paper=None, own=()):
    small = {"budget": Budget(1, 1), "sweep_budget": None, "networks": 3, "eval_points": 1, "periods": 10}
    return [Plan(replace(plan.study, **small)) for plan in reproduce.plans(paper, "default", own=own)]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        for recipes in (backhaul.RECIPES, cell.RECIPES, aoi.RECIPES):
            for name, recipe in recipes.items():
                if hasattr(recipe.config, "round_steps"):
                    patch.setitem(recipes, name, replace(recipe, config=replace(recipe.config, round_steps=5)))
        workers.run("", tiny(), out, cores=1)
        yield out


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
    assert all("one seed, which settles nothing" in line for line in re.findall("<li>[^<]*(?:held|hold)[^<]*", page))
    assert not re.search('class="(holds|fails)"', page)


def test_a_users_policy_joins_its_paper_and_is_flagged_outside_its_ranges(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(report.plots, "draw", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(whole / "runs", "runs")
    shutil.copy(shipped_files()["d3qn"], "mine.onnx")
    plans = tiny(own=["mine.onnx"])
    assert {(task.run.problem, task.run.method) for task in workers.pending(plans, RunCache(tmp_path))} == {
        ("aoi", "mine.onnx")
    }
    workers.run("", plans[2:], tmp_path, cores=1)
    assert re.search(r"mine.onnx † \| reliability\S* is 0.8, but", Path("results.md").read_text("utf-8"))


def test_a_papers_headline_methods_have_its_budget_and_equal_settings():
    for plan, rounds, shared in zip(
        reproduce.plans(None, "default"),
        (500, 50, 300),
        ({"gamma": 0.99}, {"num_envs": 1}, {"num_envs": 1}),
        strict=True,
    ):
        runs = [run for method in plan.methods if method.learns and not method.sweep for run in method.runs]
        assert {(run.rounds, run.seed) for run in runs} == {(rounds, seed) for seed in range(3)}
        assert all(shared.items() <= vars(run.config).items() for run in runs if run.method not in ("dnsie", "static"))


def test_the_manual_lists_the_departures_that_the_recipes_state():
    manual = (Path(__file__).parents[3] / "docs/results.md").read_text("utf-8").replace("\\", "")
    for plan in reproduce.plans(None, "default"):
        assert "".join(f"- {line}\n" for line in report.departures(plan)) in manual


def test_a_run_converges_where_it_stays_good():
    good = np.array([[1, 1, 1, 1], [1, 0, 1, 1], [0, 1, 1, 0]], bool)
    assert converged_at(good, np.array([0.0, 10, 20, 30])).tolist() == [0, 20, 30]


def test_the_load_carried_is_where_q_last_crosses_the_level():
    q = np.array([0.9, 1, 1, 1, 0.99, 0.97, 0.9, 0.8, 0.7, 0.6])
    assert ues_carried(q, 0.98) == pytest.approx(75)
    assert np.isnan(ues_carried(q, 0.5))
