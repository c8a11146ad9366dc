import pickle

import numpy as np
import pytest
import torch

from simulator.world import get_world
from trainer import run
from trainer.cell.baselines import NO_SUL, Dnsie
from trainer.recipe import get_recipe
from xapp.policy.policy import Policy
from xapp.policy.validation import validate_policy
from xapp.problems import get_problem
from xapp.problems.aoi.rule import proportional_fair
from xapp.problems.aoi.scenario import Node, Scenario


def first_reports(problem, scenario):
    world = get_world(problem)(scenario, 20, np.random.default_rng(0))
    world.reset()
    return world.reports()


def exported(problem, name, scenario, folder):
    run.run(run.Job(problem, name, scenario, 0, 1), folder / "policy.onnx")
    content = (folder / "policy.onnx").read_bytes()
    validate_policy(content)
    return Policy(content)


@pytest.mark.parametrize(("problem", "name"), [("backhaul", "ppo"), ("cell", "dnsie"), ("cell", "static")])
@pytest.mark.usefixtures("few_networks")
def test_a_baseline_exports_a_file_that_the_service_accepts(problem, name, tmp_path):
    scenario = get_recipe(problem, name).scenario or get_problem(problem).scenario_type()
    assert exported(problem, name, scenario, tmp_path).metadata.evaluation["results"][0]["infeasible"] == 0


def test_a_scenario_file_changes_only_its_own_keys_of_a_recipes_cell(tmp_path):
    (tmp_path / "mine.toml").write_text("radius_m = 300")
    scenario = run.plan_job("cell", "dnsie", {}, tmp_path / "mine.toml", 0, 1).scenario
    assert (scenario.radius_m, scenario.prbs, scenario.sul_prbs) == (300, 275, 0)


@pytest.mark.usefixtures("few_networks")
def test_the_fair_policy_is_proportional_fair(tmp_path):
    scenario = Scenario(nodes=(Node(rate_bps=1e6), Node(rate_bps=2e6)))
    reports = first_reports("aoi", scenario)
    decisions = exported("aoi", "fair", scenario, tmp_path).decide(reports)
    assert np.array_equal(decisions.power_w, proportional_fair(reports).power_w)


def test_ppo_goes_on_from_a_checkpoint_as_if_never_stopped():
    training = get_recipe("backhaul", "ppo").config.start(get_problem("backhaul").scenario_type(), 0, 3)
    training.advance()
    copy, generator = pickle.loads(pickle.dumps(training)), torch.get_rng_state()
    rows = [training.advance(), training.advance()]
    torch.set_rng_state(generator)
    assert [copy.advance(), copy.advance()] == rows


def test_dnsie_moves_one_step_from_the_least_to_the_most_loaded_slice():
    reports, codec = first_reports("cell", NO_SUL), get_problem("cell").codecs["slices"]
    reports.satisfaction[:] = 1
    reports.load[:] = [[0.2, 0.5, 0.9], [0.2, 0.5, 0.7]]
    moved = codec.decode(Dnsie()(torch.from_numpy(codec.encode(reports))).numpy(), reports) - reports.in_force
    assert moved[0, 2:].tolist() == [-21, 0, 21, 0, 0, 0]


def test_the_search_improves_on_its_first_settings():
    torch.manual_seed(0)
    search = get_recipe("cell", "static").config.start(NO_SUL, 0, 8)
    scores = [search.advance()["score"] for _ in range(8)]
    assert scores == sorted(scores)
    assert scores[-1] > scores[0]
