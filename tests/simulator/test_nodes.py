import json
import signal

import numpy as np
import pytest
from typer.testing import CliRunner

from simulator.backhaul import WORLD
from simulator.cli import commands
from simulator.nodes import Nodes
from simulator.run_stats import RunStats
from simulator.world import get_world
from tests.support.problems import NAMES
from tests.support.processes import command, free_port
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.backhaul.scenario import Scenario


def test_the_score_through_the_service_is_the_actors_own(xapp):
    world, policy = WORLD(Scenario(), 5, np.random.default_rng(7)), Policy(shipped_files()["rapo-td3"].read_bytes())
    world.reset()
    expected = np.mean([world.step(policy.decide(world.reports())).score for _ in range(40)])
    options = ("--policy", "rapo-td3", "--nodes", 5, "--steps", 40, "--seed", 7, "--json")
    result = json.loads(command("simulator", "run", "backhaul", "--url", xapp.url, *options).stdout)
    assert (result["score"], result["fallback_share"]) == (pytest.approx(expected), 0)
    assert result["score"] <= result["best_score"]
    assert (result["reward"], result["departures"]) == (policy.metadata.reward, policy.metadata.departures)


@pytest.mark.parametrize("problem", NAMES)
def test_each_problem_closes_its_loop_and_its_kpis_arrive(xapp, problem):
    before = xapp.metric("xapp_kpi_score_count", policy=problem)
    result = command("simulator", "run", problem, "--url", xapp.url, "--steps", 12, "--nodes", 2)
    assert "missed        0 answers" in result.stdout, result.stderr
    assert xapp.metric("xapp_kpi_score_count", policy=problem) == before + 24


def test_a_node_keeps_its_allocation_when_the_answer_is_late(start_xapp):
    xapp, world, stats = start_xapp(), WORLD(Scenario(), 1, np.random.default_rng(0)), RunStats()
    loop = Nodes(world, xapp.client, "rapo-td3", "mso")
    stats.add(loop.period())
    held = world.current_allocation()
    xapp.process.send_signal(signal.SIGSTOP)
    xapp.client.timeout_s = 0.05
    stats.add(loop.period())
    np.testing.assert_array_equal(world.current_allocation(), held)
    xapp.process.send_signal(signal.SIGCONT)
    xapp.client.timeout_s = 60
    assert loop.period().answers[0].seq == 2
    assert (stats.summary()["decisions"], stats.summary()["missed"]) == (1, 1)


def test_an_option_names_the_xapp_whatever_the_variables_say(xapp):
    result = command(
        "simulator", "run", "backhaul", "--url", xapp.url, "--steps", 1, XAPP_REDIS=f"redis://127.0.0.1:{free_port()}"
    )
    assert "missed        0 answers" in result.stdout, result.stderr


def test_a_wrong_set_up_gives_one_clear_line(xapp, tmp_path):
    (tmp_path / "bad.toml").write_text("hass = 3\n")
    for words, cause in [
        (("backhaul", "--url", f"http://127.0.0.1:{free_port()}"), "no xApp answers at"),
        (("backhaul", "--redis", f"redis://127.0.0.1:{free_port()}"), "Redis is out of reach"),
        (("backhaul", "--url", xapp.url, "--scenario", tmp_path / "bad.toml"), 'Did you mean "haas"'),
        (("backhaul", "--url", xapp.url, "--policy", "aoi"), 'decides problem "aoi"'),
        (("backhaul", "--url", xapp.url, "--redis", f"redis://127.0.0.1:{free_port()}"), "not both"),
        (("backhall",), 'Did you mean "backhaul"'),
    ]:
        result = command("simulator", "run", *words)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
        assert cause in result.stderr


@pytest.mark.parametrize("option", ["--period", "--deadline"])
def test_an_endless_wait_is_refused_by_name(option):
    words = ["run", "backhaul", "--url", f"http://127.0.0.1:{free_port()}", option, "inf"]
    result = CliRunner().invoke(commands, words)
    assert result.exit_code == 2
    assert "86400" in result.stderr


@pytest.mark.parametrize(("problem", "most"), [("cell", 100_000), ("ran", 20_000)])
def test_more_nodes_than_fit_in_memory_are_refused_at_once(problem, most):
    words = ["run", problem, "--url", f"http://127.0.0.1:{free_port()}", "--nodes", str(most + 1)]
    assert f"at most {most:,} of {problem}" in str(CliRunner().invoke(commands, words).exception)


def test_the_rules_score_is_the_same_whichever_policy_is_run(xapp):
    def rule_score(policy):
        world = get_world("aoi")
        loop = Nodes(world(world.problem.scenario_type(), 4, np.random.default_rng(3)), xapp.client, policy, "bs")
        return np.array([loop.period().rule_score for _ in range(60)])

    world = get_world("aoi")
    alone = world(world.problem.scenario_type(), 4, np.random.default_rng(3))
    alone.reset()
    expected = [alone.step(world.problem.rule(alone.reports())).score for _ in range(60)]
    np.testing.assert_array_equal(rule_score("aoi"), expected)
    np.testing.assert_array_equal(rule_score("d3qn"), expected)


def test_the_twin_scores_the_same_in_a_thread_of_its_own(xapp, monkeypatch):
    def rule_scores():
        loop = Nodes(WORLD(Scenario(), 3, np.random.default_rng(0)), xapp.client, "backhaul", "mso")
        return [loop.period().rule_score.tolist() for _ in range(3)]

    inline = rule_scores()
    monkeypatch.setattr("simulator.nodes.MANY_NODES", 1)
    assert rule_scores() == inline
