import numpy as np
import pytest

from trainer.reproduce.d3qn import converged_at
from trainer.reproduce.findings import Claim, Estimate
from trainer.reproduce.qgjra import ues_carried


def test_an_interval_is_students():
    # The deviation is 1, and t for two degrees of freedom is 4.303.
    assert str(Estimate(np.array([1.0, 2.0, 3.0]))) == "2.000 ± 2.484"
    assert str(Estimate(np.array([0.15]), "+.1%")) == "+15.0%"


@pytest.mark.parametrize(
    ("samples", "below", "short_budget", "verdict"),
    [
        ([2.0, 2.1, 2.2], False, True, "holds"),
        ([2.0, 2.1, 2.2], True, False, "does not hold"),
        ([0.1, 0.2, 0.3], False, True, "does not hold at this budget"),
        ([1.0, 1.0, 1.0], False, False, "does not hold"),
        ([1.1, 2.0, 3.0], False, False, "not settled: 3 of 3 seeds agree"),
        ([9.0], False, False, "not settled: one seed, which agrees"),
        ([9.0], True, False, "not settled: one seed, which disagrees"),
        ([2.0, np.nan], False, False, "not settled: it could not be measured"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side(samples, below, short_budget, verdict):
    assert Claim("", "", "", Estimate(np.array(samples)), 1.0, below).verdict(short_budget) == verdict


def test_a_run_converges_where_it_stays_good():
    good = np.array([[1, 1, 1, 1], [1, 0, 1, 1], [0, 1, 1, 0]], bool)
    assert converged_at(good, np.array([0.0, 10, 20, 30])).tolist() == [0, 20, 30]


def test_the_load_carried_is_where_q_last_crosses_the_level():
    q = np.array([0.9, 1, 1, 1, 0.99, 0.97, 0.9, 0.8, 0.7, 0.6])
    assert ues_carried(q, 0.98) == pytest.approx(75)
    assert np.isnan(ues_carried(q, 0.5))
