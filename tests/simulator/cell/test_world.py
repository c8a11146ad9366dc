import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from simulator.cell import WORLD
from simulator.cell.baselines import static
from simulator.cell.optimum import optimum
from simulator.cell.world import CellWorld
from xapp.problems.cell import PROBLEM, radio
from xapp.problems.cell.scenario import Scenario, Slice


def world(cells=300, seed=0, **keys):
    made = WORLD(Scenario(**keys), cells, np.random.default_rng(seed))
    made.reset()
    return made


@pytest.mark.parametrize(
    ("ues", "best", "no_sul", "fixed", "even"), [(70, 0.992, 0.974, 0.968, 0.898), (120, 0.895, 0.860, 0.844, 0.831)]
)
def test_scores_agree_with_a_separate_implementation(ues, best, no_sul, fixed, even):
    cells, plain = world(ues=ues, weights="even"), world(ues=ues, weights="even", prbs=275, sul_prbs=0)
    found = [cells.best_score(), plain.best_score(), cells.outcome(static(cells.reports())).score]
    found.append(cells.outcome(cells.current_allocation()).score)
    assert np.mean(found, axis=1) == pytest.approx([best, no_sul, fixed, even], abs=0.005)


def test_the_fast_model_agrees_with_one_that_takes_each_ue_in_turn():
    cell = world(1, ues=90)
    symbols, threshold_dbm, prbs = 13, -109, np.array([[60, 130, 60], [70, 70, 110]])
    pools, satisfaction = {}, np.zeros((2, 3))
    for slice_, direction in itertools.product(range(3), range(2)):
        for distance_m in cell.population.distance_m[0, slice_, : cell.population.ues[0, slice_]].astype(float):
            on_sul = direction == 1 and radio.rsrp_dbm(distance_m) < threshold_dbm
            rate_bps = radio.bps_per_prb(distance_m, (23, 3)[direction], 1.8e9 if on_sul else 3.5e9, 360e3)
            need = 1.05 * cell.params.required_bps[direction, slice_] / rate_bps
            pools.setdefault("sul" if on_sul else (direction, slice_), []).append((need, direction, slice_))
    for pool, ues in pools.items():
        left = 25 if pool == "sul" else prbs[pool] * (symbols, 56 - symbols)[pool[0]] / 56
        for served, (need, direction, slice_) in enumerate(sorted(ues)):
            granted = min(need, left / (len(ues) - served))
            left -= granted
            satisfaction[direction, slice_] += min(1, 1.05 * granted / need) / cell.population.ues[0, slice_]
    outcome = cell.outcome(np.array([[symbols, threshold_dbm, *prbs.flat]], float))
    assert satisfaction.min() < 0.95
    assert outcome.service.satisfaction[0] == pytest.approx(satisfaction, abs=1e-4)


@pytest.mark.parametrize(
    "keys", [{"ues": 100}, {"ues": 80, "deployable_patterns": True}, {"ues": 60, "duplex": "fdd", "prbs": 106}]
)
def test_packets_agree_with_the_fluid_limit(keys):
    fluid, packets = (world(3, traffic=traffic, period_s=0.6, **keys) for traffic in ("fluid", "packet"))
    decisions = static(fluid.reports())
    flowing, queued = fluid.outcome(decisions), packets.outcome(decisions)
    assert flowing.score.mean() < 0.97
    assert queued.score == pytest.approx(flowing.score, abs=0.012)
    assert queued.service.load == pytest.approx(flowing.service.load, abs=0.1)
    assert queued.service.throughput_bps.sum() == pytest.approx(flowing.service.throughput_bps.sum(), rel=0.03)


@pytest.mark.parametrize("slices", [1, 2, 4])
def test_the_optimum_is_the_best_of_every_decision_in_a_small_cell(slices):
    parts = tuple(Slice(dl_bps=1e6 * (1 + slice_), ul_bps=3e5) for slice_ in range(slices))
    cells = world(4, ues=12, prbs=7, sul_prbs=2, slices=parts, duplex="tdd", dl_symbols=20)
    splits = [split for split in itertools.product(range(1, 8), repeat=slices) if sum(split) == 7]
    # The directions do not touch, so both can take the same split at once.
    satisfaction = [
        cells.outcome(np.tile([20.0, threshold_dbm, *split, *split], (4, 1))).service.satisfaction
        for threshold_dbm in cells.params.thresholds_dbm
        for split in splits
    ]
    best = (satisfaction * cells.reports().weight).sum(axis=3).max(axis=0).sum(axis=1)
    assert PROBLEM.feasible(cells.best_decisions(), cells.reports()).all()
    assert cells.best_score() == pytest.approx(best, abs=1e-4)


def test_the_search_loses_next_to_nothing_by_its_short_list():
    cells = world(8, ues=90)
    exhaustive = cells.outcome(optimum(cells.links, cells.reports().weight, finalists=33 * 12)).score
    assert (exhaustive - cells.best_score()).mean() < 2e-4


def test_the_rule_comes_near_the_optimum():
    cells = world(100, ues=90)
    for _ in range(5):
        cells.step(PROBLEM.rule(cells.reports()))
    assert (cells.best_score() - cells.outcome(PROBLEM.rule(cells.reports())).score).mean() < 0.012


def test_ues_join_ten_a_step_and_weights_rotate_between_episodes():
    cell, counts, raised = world(1), [], []
    for _ in range(11):
        counts.append(cell.reports().ues.sum())
        cell.step(cell.current_allocation())
    assert counts == [*range(30, 121, 10), 120]
    for _ in range(6):
        cell.reset()
        assert sorted(cell.reports().weight.flat) == pytest.approx([0.13] * 5 + [0.35])
        raised.append(cell.reports().weight.argmax())
    assert sorted(raised) == list(range(6))


def test_ues_move_in_straight_lines_and_stay_spread_over_the_cell():
    cells = world(20, ues=90, speed_mps=100)
    positions_m = []
    for _ in range(100):
        positions_m.append(cells.population.position_m)
        cells.step(cells.current_allocation())
    steps_m = np.diff(positions_m, axis=0)
    assert np.isclose(abs(steps_m), 10, atol=1e-3).mean() > 0.95
    assert np.isclose(steps_m[1:], steps_m[:-1], atol=1e-3).mean() > 0.9
    assert 35 - 1e-3 <= np.abs(positions_m).min() <= np.abs(positions_m).max() <= 350 + 1e-3
    assert np.median(cells.population.distance_m) == pytest.approx(249, abs=12)


@pytest.mark.parametrize("traffic", ["fluid", "packet"])
def test_what_happens_to_a_cell_does_not_depend_on_its_decisions(traffic):
    first, second = (world(2, traffic=traffic, period_s=0.02) for _ in range(2))
    for _ in range(4):
        decisions = PROBLEM.rule(first.reports())
        assert (first.outcome(decisions).score == first.step(decisions).score).all()
        second.step(second.current_allocation())
    assert (first.population.position_m == second.population.position_m).all()
    assert (first.reports().ues == second.reports().ues).all()


def test_a_rush_raises_the_load_through_a_reset_and_then_ends():
    cell = world(1, ues=60)
    cell.trigger("rush")
    cell.reset()
    assert cell.reports().ues.sum() == 105
    for _ in range(100):
        cell.step(cell.current_allocation())
    assert cell.reports().ues.sum() == 60


@pytest.mark.parametrize("keys", [{"ues": 0}, {"slices": (Slice(dl_bps=0, ul_bps=0),), "sul_prbs": 0}])
@pytest.mark.parametrize("traffic", ["fluid", "packet"])
def test_a_cell_with_nothing_to_carry_is_satisfied(keys, traffic):
    cells = world(2, traffic=traffic, **keys)
    assert cells.best_score() == pytest.approx([1, 1])
    assert not cells.reports().load.any()


@pytest.mark.parametrize("codec", PROBLEM.codecs)
@pytest.mark.filterwarnings("ignore:.*recommend using a symmetric", "ignore:.*unconventional shape")
def test_the_environment_follows_gymnasium(codec):
    check_env(gymnasium.make("xapp/Cell-v0", codec=codec).unwrapped, skip_render_check=True)


def test_the_papers_reward_is_q_less_three_times_the_load_variance():
    env = gymnasium.make_vec("xapp/Cell-v0", 4, reward="paper")
    env.reset(seed=0)
    _, rewards, _, _, info = env.step(np.full((4, 8), 0.5))
    assert info["load_variance"].min() > 0
    assert rewards == pytest.approx(info["score"] - 3 * info["load_variance"])


def test_of_many_cells_only_the_first_are_searched_for_a_run(monkeypatch):
    monkeypatch.setattr("simulator.cell.world.SEARCHED_CELLS", 3)
    cells = CellWorld(Scenario(ues=60), 5, np.random.default_rng(0))
    cells.reset()
    assert cells.best_score_sample() == pytest.approx(cells.best_score()[:3])


@pytest.mark.parametrize("ues_at_once", [1, 500])
def test_cells_fare_the_same_when_they_are_taken_in_blocks(monkeypatch, ues_at_once):
    def episode():
        cells = world(11, speed_mps=200)
        scores = [cells.step(PROBLEM.rule(cells.reports())).score for _ in range(cells.episode_steps)]
        return np.array(scores), cells.population.position_m

    scores, position_m = episode()
    monkeypatch.setattr("simulator.cell.mobility.UES_AT_ONCE", ues_at_once)
    in_blocks = episode()
    np.testing.assert_allclose(in_blocks[0], scores, rtol=1e-6)
    np.testing.assert_array_equal(in_blocks[1], position_m)
