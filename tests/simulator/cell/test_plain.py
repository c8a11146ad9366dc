import itertools

import numpy as np
import pytest

from simulator.cell.plain import Traffic
from simulator.cell.plain_optimum import best_score
from simulator.cell.plain_traffic import PlainCells
from xapp.oran.plain_cell import Ratios, Setup


def cell(wanted_pct):
    wanted = np.array([wanted_pct], float)
    return Traffic(wanted > 0, wanted * 1e5, np.full(wanted.shape, 1e5))


def served(wanted_pct, least, most, ue_most=None):
    ratios = Ratios(*(np.array([part], float) for part in (least, most, ue_most) if part))
    return cell(wanted_pct).serve(ratios)[0]


def test_minimums_come_first_then_round_robin_up_to_the_maximums():
    wanted = [[90, 90, 2], [90, 0, 0], [5, 0, 0]]
    assert served(wanted, [10, 40, 50], [100] * 3) == pytest.approx(np.array([[19, 19, 2], [55, 0, 0], [5, 0, 0]]))
    assert served(wanted, [10, 40, 50], [20, 60, 50]) == pytest.approx(np.array([[9, 9, 2], [60, 0, 0], [5, 0, 0]]))


def test_steering_by_ue_sends_maximums_alone():
    assert served([[90, 90], [90, 0]], [90, 10], [100, 10], [[10, 100], [100, 1]]).tolist() == [[10, 45], [45, 0]]


def test_satisfaction_is_against_the_lesser_of_requirement_and_offer():
    traffic = cell([[4, 40, 0], [0, 0, 0]])
    satisfaction = traffic.satisfaction(np.array([[[4.0, 10, 0], [0, 0, 0]]]), np.array([[[2e6], [2e6]]]))
    assert satisfaction[0] == pytest.approx([0.75, 1])


def test_reported_prbs_are_rounded_and_only_a_starved_ue_has_a_queue():
    measured = cell([[1, 50, 0]]).measure(np.array([[[1.0, 7, 0]]]), 25)
    np.testing.assert_equal(measured.used_pct[0, 0], [0, 8, np.nan])
    assert measured.delay_s[0, 0, 0] < 0.01 < 0.1 < measured.delay_s[0, 0, 1]


@pytest.mark.parametrize("kind", ["steady", "full buffer"])
def test_the_yardstick_is_as_good_as_any_quotas_and_hardly_better(kind):
    cells = PlainCells(np.random.default_rng(3), 20, 2, 4, kind)
    traffic, setup = cells.next_period(), Setup(52, cells.required_bps)
    tried = []
    for first, capped in itertools.product(range(10, 91), itertools.product((False, True), repeat=2)):
        least = np.tile([first, 100.0 - first], (20, 1))
        granted_pct = traffic.serve(Ratios(least, np.where(capped, least, 100)))
        tried.append(traffic.satisfaction(granted_pct, setup.required_bps).mean(axis=1))
    lead = best_score(traffic, setup) - np.max(tried, axis=0)
    assert lead.min() > -0.001
    assert lead.mean() < 0.002
