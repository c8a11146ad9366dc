import gymnasium
import numpy as np
import pytest

from simulator.aoi import WORLD
from simulator.aoi.rewards import PaperReward
from simulator.aoi.single_node_mdp import CostDistribution, solve
from xapp.errors import BadInput
from xapp.problems.aoi import PROBLEM, radio
from xapp.problems.aoi.batch import idle
from xapp.problems.aoi.rule import proportional_fair
from xapp.problems.aoi.scenario import Node, Scenario
from xapp.problems.aoi.schedule import on_best_prbs, price_updates


def at(*distances_m, prbs=None):
    nodes = (Node(reliability=(0.99, 0.95)[index % 2], distance_m=each) for index, each in enumerate(distances_m))
    return Scenario(prbs=prbs, nodes=tuple(nodes))


def start(scenario, count=100, seed=0):
    world = WORLD(scenario, count, np.random.default_rng(seed))
    world.reset()
    return world


def play(world, decide, steps=400):
    outcomes = [world.step(decide(world.reports())) for _ in range(steps)]
    power_w = np.mean([outcome.details["power_w"] for outcome in outcomes])
    return power_w, np.mean([outcome.fresh for outcome in outcomes], axis=(0, 1)), outcomes


@pytest.mark.parametrize(
    ("scenario", "fair_w", "bound_w"),
    [
        (at(400, 1000), 0.98, 0.068),
        (at(800, 1400), 3.39, 0.246),
        (at(1400, 2000), 11.1, 0.98),
        (at(*np.linspace(200, 1900, 16), prbs=32), 29, 1.60),
    ],
)
def test_proportional_fair_and_the_bound_match_a_separate_implementation(scenario, fair_w, bound_w):
    power_w, _, outcomes = play(start(scenario, 40), proportional_fair, 200)
    assert power_w == pytest.approx(fair_w, rel=0.05)
    assert outcomes[0].details["bound_w"] == pytest.approx(bound_w, rel=0.02)


@pytest.mark.parametrize(("max_age", "arrival", "cap"), [(10, 0.6, np.inf), (25, 0.2, 1.0), (3, 1.0, np.inf)])
def test_a_plan_gets_in_the_world_what_it_promises(max_age, arrival, cap):
    costs = CostDistribution(6, 2 * np.log(2), 40_000, np.random.default_rng(1))
    plan = solve(max_age, [costs], np.array([arrival]), np.array([0.05]), np.array([cap]), bisections=12)
    floor_w = radio.floor_w(radio.mean_gain(500, 1.8e9, 3.5), 10**-14.4)

    def follow(reports):
        ages = np.minimum([reports.node_age - 1, reports.source_age], np.array(plan.bids.shape[1:])[:, None, None] - 1)
        bid_w = np.minimum(plan.bids[0][tuple(ages.astype(int))], cap) * floor_w
        return on_best_prbs(reports, price_updates(reports), bid_w, max_age - reports.node_age)

    scenario = Scenario(nodes=(Node(max_age, 0.95, arrival=arrival, distance_m=500),))
    power_w, fresh, _ = play(start(scenario, 300), follow, 1000)
    assert plan.stale.item() == pytest.approx(0.05, abs=5e-4)
    assert fresh.item() == pytest.approx(0.95, abs=0.003)
    assert power_w == pytest.approx(plan.power.item() * floor_w, rel=0.02)


def test_the_rule_is_as_fresh_as_arrivals_allow_and_scores_under_the_bound():
    world = start(Scenario())
    _, fresh, outcomes = play(world, PROBLEM.rule)
    assert fresh == pytest.approx(1 - 0.4**9, abs=5e-4)
    assert (np.mean([outcome.score for outcome in outcomes], axis=0) < world.best_score()).all()


def test_an_update_a_little_short_of_its_rate_is_not_delivered():
    def stingy(reports):
        decisions = PROBLEM.rule(reports)
        return decisions._replace(power_w=decisions.power_w * 0.999)

    assert not play(start(Scenario(), 10), stingy, 12)[2][-1].fresh.any()


def test_silence_costs_more_than_the_bound_and_the_papers_penalty():
    world = start(at(800, 1400), 3)
    last = play(world, lambda _: idle(3, 6), 12)[2][-1]
    assert (world.worst_score < last.score).all()
    assert (last.score < world.best_score()).all()
    assert PaperReward(100.0)(last) == pytest.approx(2 * 10**1.6 - 200)


def test_reports_count_down_the_error_budget_of_each_window():
    world = start(at(800, 1400), 3)
    _, _, outcomes = play(world, lambda _: idle(3, 6), 30)
    budget = world.reports().budget
    np.testing.assert_allclose(budget.stale_slots, [10, 50] - sum(~outcome.fresh for outcome in outcomes))
    assert (budget.slots_left == 970).all()
    play(world, lambda _: idle(3, 6), 970)
    assert np.array(world.reports().budget)[:, 0].tolist() == [[10, 50], [1000, 1000]]


def test_what_happens_does_not_depend_on_the_decisions():
    scenario = Scenario(nodes=(Node(speed_mps=900), Node()))
    first, second = start(scenario, 5), start(scenario, 5)
    play(first, PROBLEM.rule, 50)
    play(second, proportional_fair, 50)
    np.testing.assert_array_equal(first.reports().gain, second.reports().gain)


def test_moving_nodes_stay_in_the_cell():
    world = start(Scenario(period_s=1, nodes=(Node(speed_mps=80), Node())), 20)
    means = []
    for _ in range(200):
        means.append(world.reports().mean_gain)
        world.step(world.current_allocation())
    assert radio.mean_gain(2000, 1.8e9, 3.5) <= np.min(means) < np.max(means) <= radio.mean_gain(100, 1.8e9, 3.5)
    assert (np.ptp(means, axis=0) > 0).tolist() == [[True, False]] * 20


@pytest.mark.parametrize(
    "node", [Node(max_age=1), Node(arrival=0), Node(arrival=1), Node(reliability=0), Node(reliability=1),
             Node(rate_bps=0), Node(rate_bps=1e13), Node(max_age=300)]
)  # fmt: skip
def test_any_node_has_a_finite_bound(node):
    world = start(Scenario(nodes=(node,)), 4)
    outcome = world.step(PROBLEM.rule(world.reports()))
    assert np.isfinite([outcome.score, outcome.details["bound_w"], world.best_score()]).all()


def test_an_age_limit_too_long_to_solve_is_refused():
    with pytest.raises(BadInput, match="max_age is 5000"):
        start(Scenario(nodes=(Node(max_age=5000),)))


def test_the_environment_has_the_papers_state_and_actions():
    env = gymnasium.make("xapp/Aoi-v0")
    assert env.action_space == gymnasium.spaces.Discrete(64)
    env.reset(seed=0)
    state, reward, _, _, info = env.step(21)
    assert state.shape == (18,)
    assert state in env.observation_space
    assert reward == info["score"]
