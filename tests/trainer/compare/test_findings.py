import numpy as np
import pytest

from trainer.compare.findings import NO_SIZE, Claim, Estimate


def test_an_interval_is_students():
    # The deviation is 1, and t for two degrees of freedom is 4.303.
    assert str(Estimate(np.array([1.0, 2.0, 3.0]))) == "2.000 ± 2.484"
    assert str(Estimate(np.array([0.15]), "+.1%")) == "+15.0%"


@pytest.mark.parametrize(
    ("samples", "claim", "verdict"),
    [
        ([2.0, 2.1, 2.2], {"threshold": 1}, "holds"),
        ([2.0, 2.1, 2.2], {"threshold": 1, "below": True}, "does not hold"),
        ([1.0, 1.0, 1.0], {"threshold": 1}, "does not hold"),
        ([1.1, 2.0, 3.0], {"threshold": 1}, "not settled: 3 of 3 agree"),
        ([9.0], {"threshold": 1}, "not settled: one seed"),
        ([2.0, np.nan], {}, "not settled: it could not be measured"),
        ([0.22, 0.22, 0.23], {"effect": 0.23}, "holds"),
        ([0.0004, 0.0005, 0.0006], {"effect": 0.23}, "only the sign holds"),
        ([0.19, 0.22, 0.25], {"effect": 0.23}, "the sign holds"),
        ([0.22, 0.22, 0.23], {"effect": NO_SIZE}, "the sign holds"),
        ([-0.22, -0.22, -0.23], {"effect": NO_SIZE, "below": True}, "the sign holds"),
        ([-0.01, 0.0, 0.02], {"effect": 0.23}, "does not hold"),
        ([-0.01, 0.0, 0.02], {"effect": NO_SIZE}, "not settled: 1 of 3 agree"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side_and_the_papers_size(samples, claim, verdict):
    assert Claim("", "", Estimate(np.array(samples)), **claim).verdict == verdict
