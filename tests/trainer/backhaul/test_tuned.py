import numpy as np
import pytest
import torch

from simulator.backhaul.world import BackhaulWorld
from trainer.backhaul.fleet_actor import Bids, clear
from trainer.backhaul.sla_probability import SlaProbability
from trainer.backhaul.tuned import CODEC, Tuned
from trainer.evaluation import evaluate
from trainer.export import TorchPolicy
from trainer.methods import unaided
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario


@pytest.mark.parametrize("correlation", [0.0, 0.8, 0.99, 1.0])
def test_the_sla_probabilities_predict_the_simulators_score(correlation):
    world = BackhaulWorld(Scenario(report_correlation=correlation), 4000, np.random.default_rng(0))
    world.reset()
    decisions = (PROBLEM.rule(world.reports()) + world.current_allocation()) / 2
    shares = torch.from_numpy(decisions.mT.reshape(4000, -1) / 10e6).float()
    expected = 3 * SlaProbability.of(CODEC.encode(world.reports())).at(shares).mean().item()
    assert expected == pytest.approx(world.outcome(decisions).score.mean(), abs=0.015)


def test_clearing_grants_the_smallest_asks_and_shares_the_rest_by_the_claims():
    bids = Bids(*torch.tensor([[[0.5, 0.1, 0.6, 0.2]], [[2, 1, 9, 0.5]], [[9, 9, 0.5, 9]]]).log())
    assert clear(bids)[0].tolist() == pytest.approx([0.6, 0.15, 0.025, 0.225])


def test_a_few_seconds_of_training_beat_the_rule_on_stale_reports():
    scenario = Scenario(report_correlation=0.95, day_periods=20)
    torch.manual_seed(0)
    training = Tuned().start(scenario, 0, 2)
    for _ in range(2):
        training.advance()
    decide = unaided(TorchPolicy(training.artifact.actor, "backhaul", "fleet"), scenario)
    assert evaluate("backhaul", scenario, {"tuned": decide}).results[0].over_rule > 0.03
