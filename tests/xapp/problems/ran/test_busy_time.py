"""A UE's need counts only for the time in which it had data waiting."""

import numpy as np
import pytest

from simulator.ran.baselines import no_quotas
from simulator.ran.world import RanWorld
from tests.support.ran import QUEUE, answer, report, ue
from xapp.problems.ran.kpis import kpis_of
from xapp.problems.ran.scenario import Scenario

BURST = 500
VIDEO = {"name": "video", "ues": [0], "dl_bps": 2e7, "max_prb_ratio": 100}
BULK = {"name": "bulk", "ues": [1], "max_prb_ratio": 100}


@pytest.mark.parametrize(
    ("ues", "video", "misses"),
    [
        pytest.param({0: ue(10000, 15, BURST)}, {}, 0, id="a burst in a cell with room"),
        pytest.param({0: ue(10000, 15, 2 * QUEUE)}, {}, 1, id="a queue too long to have emptied"),
        pytest.param({0: ue(10000, 15, BURST)}, {"max_prb_ratio": 31}, 1, id="at its maximum"),
        pytest.param({0: ue(10000, 15, BURST)}, {"min_prb_ratio": 31}, 1, id="held by its minimum"),
        pytest.param({0: ue(10000, 15, BURST)}, {"max_prb_ratio": None}, 1, id="under unknown ratios"),
        pytest.param({0: ue(16000, 24, BURST), 1: ue(16000, 24, BURST)}, {}, 1, id="half of a full cell"),
        pytest.param({0: ue(4000, 6, BURST), 1: ue(28000, 42, BURST)}, {}, 0, id="far less than its turns give"),
    ],
)
def test_a_queue_is_a_miss_only_if_the_ue_could_not_have_had_its_need(ues, video, misses):
    assert answer(report(ues, VIDEO | video, BULK)).kpis.misses["video"] == misses


def test_the_estimated_misses_of_ues_that_come_and_go_are_near_the_true_ones():
    world = RanWorld(Scenario(prbs=52, switch_s=8), 40, np.random.default_rng(0))
    world.reset()
    true, estimated = [], []
    for _ in range(10):
        outcome = world.step(no_quotas(world.reports()))
        true += outcome.misses[outcome.active[:, 0], 0].tolist()
        estimated += [kpis.misses["video"] for kpis in map(kpis_of, world.reports()) if kpis and "video" in kpis.misses]
    assert np.mean(estimated) == pytest.approx(np.mean(true), abs=0.05)
