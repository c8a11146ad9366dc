import pickle
from functools import cache

import numpy as np
import pytest
import torch
from msgspec import structs

from simulator.cell import WORLD
from simulator.cell.baselines import static
from trainer.cell.domain_randomisation import ScenarioSampler
from trainer.cell.finite_differences import utility_gradient
from trainer.cell.qgjra import Qgjra
from trainer.cell.tuned import Tuned
from trainer.export import TorchPolicy
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.policy.training_ranges import out_of_range_reason
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.allocation import prbs_of
from xapp.problems.cell.scenario import Scenario, Slice

EIGHT = tuple(Slice(dl_bps=4e5 * (1 + index), ul_bps=2e5 * (8 - index)) for index in range(8))


@cache
def shipped(name):
    return Policy(shipped_files()[name].read_bytes()).decide


def after(decide, periods, cells=200, **keys):
    """Cells that have applied this many decisions."""
    world = WORLD(Scenario(**keys), cells, np.random.default_rng(404))
    world.reset()
    for _ in range(periods):
        world.step(decide(world.reports()))
    return world


def next_outcome(decide, periods, **keys):
    world = after(decide, periods, **keys)
    return world.outcome(decide(world.reports()))


def as_method(training, codec):
    return TorchPolicy(training.artifact.actor, "cell", codec).decide


@pytest.mark.parametrize(
    "keys",
    [{"ues": 70}, {"ues": 120}, {"ues": 100, "weights": "even"}, {"ues": 90, "slices": EIGHT}, {"slices": EIGHT[3:5]}],
)
def test_cell_is_near_the_optimum_by_its_third_decision(keys):
    world = after(shipped("cell"), 2, **{"ues": 90} | keys)
    assert (world.best_score() - world.outcome(shipped("cell")(world.reports())).score).mean() < 0.005


def test_cell_settles_under_a_steady_load():
    world = after(shipped("cell"), 5, ues=100)
    reports = world.reports()
    assert PROBLEM.difference(shipped("cell")(reports), world.current_allocation(), reports).mean() < 0.004


def test_reordering_the_slices_reorders_the_decision():
    batch = after(shipped("cell"), 1, ues=90, slices=EIGHT, min_share=0.02).reports()
    backwards = PROBLEM.unstack(batch)
    for report in backwards:
        report.scenario = structs.replace(report.scenario, slices=EIGHT[::-1])
        for items in (report.ues, *structs.astuple(report.dl), *structs.astuple(report.ul)):
            items.reverse()
    first, second = shipped("cell")(batch), shipped("cell")(PROBLEM.stack(backwards))
    same = (prbs_of(first) == prbs_of(second)[..., ::-1]).all(axis=(1, 2)) & (first == second)[:, :2].all(axis=1)
    assert same.mean() > 0.98  # A float32 sum in another order can tip a rounding.


@pytest.mark.parametrize("policy", ["cell", "qgjra"])
@pytest.mark.parametrize("pool", range(6))
def test_a_raised_weight_raises_its_slices_satisfaction_under_overload(policy, pool):
    weights = tuple(0.35 if index == pool else 0.13 for index in range(6))
    even, raised = (next_outcome(shipped(policy), 2, ues=135, weights=each) for each in ("even", weights))
    assert raised.service.satisfaction.mean(axis=0).flat[pool] > even.service.satisfaction.mean(axis=0).flat[pool]


def test_qgjra_holds_the_cell_at_full_load_and_beats_a_static_split():
    def scores(decide):
        world = after(decide, 3, cells=500, weights="even")
        return np.array([world.step(decide(world.reports())).score.mean() for _ in range(60, 121, 10)])

    ours = scores(shipped("qgjra"))
    assert ours[1] >= 0.975
    assert ours.mean() > scores(static).mean()


def test_the_gradient_points_to_a_better_split():
    world = after(static, 1, ues=110)
    reports, decisions = world.reports(), world.current_allocation().copy()
    gradient = prbs_of(utility_gradient(world.links, reports, decisions, 0.0, np.random.default_rng(0)))
    step = gradient - gradient.mean(axis=2, keepdims=True)
    step *= 2 / (abs(step).max(axis=(1, 2), keepdims=True) + 1e-12)
    prbs_of(decisions)[:] += step
    gained = world.outcome(decisions).score - world.outcome(world.current_allocation()).score
    assert gained.mean() > 0
    assert gained.mean() == pytest.approx((gradient * step).sum(axis=(1, 2)).mean(), rel=0.2)


@pytest.mark.parametrize(
    "own",
    [
        Scenario(),
        Scenario(prbs=6, sul_prbs=0, duplex="fdd", ues=4, slices=(Slice(),), weights=(1, 0)),
        Scenario(duplex="tdd", dl_symbols=50, radius_m=4500, slices=(Slice(),) * 12, min_share=0.5),
    ],
)
def test_the_ranges_hold_the_users_scenario_and_all_that_is_trained_on(own):
    sampler = ScenarioSampler(own, np.random.default_rng(0))
    for scenario in (own, *(sampler.scenario(slices) for slices in sampler.slices for _ in range(20))):
        assert (
            out_of_range_reason(PROBLEM.operating_point(scenario) | {"slices": len(scenario.slices)}, sampler.ranges())
            is None
        )


def test_tuned_learns_in_one_round():
    torch.manual_seed(0)
    training = Tuned(width=32, mixing_layers=1, other_groups=1).start(Scenario(), 0, 1)
    before = next_outcome(as_method(training, "slices"), 2, ues=80).score.mean()
    training = pickle.loads(pickle.dumps(training))
    training.advance()
    assert next_outcome(as_method(training, "slices"), 2, ues=80).score.mean() > before + 0.02


def test_qgjra_learns_without_sul_too():
    torch.manual_seed(0)
    keys = {"prbs": 275, "sul_prbs": 0}
    training = Qgjra(batch_size=64, critic_widths=(32, 32), actor_widths=(32,)).start(Scenario(**keys), 0, 5)
    before = next_outcome(as_method(training, "qgjra"), 4, **keys).score.mean()
    training = pickle.loads(pickle.dumps(training))
    for _ in range(5):
        training.advance()
    assert next_outcome(as_method(training, "qgjra"), 4, **keys).score.mean() > before + 0.01
