import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xapp.service.rollout.blocks import block_is_treated, block_of


def pairs(node, percent, count=500):
    return np.reshape([block_is_treated("a" * 12, node, block, percent) for block in range(2 * count)], (count, 2))


@given(st.text(max_size=8), st.floats(0, 100))
def test_a_node_gets_its_share_of_the_blocks_in_as_many_mixed_pairs_as_that_allows(node, percent):
    treated = pairs(node, percent, 200)
    assert treated.mean() == pytest.approx(percent / 100, abs=0.015)
    assert (treated.sum(axis=1) == 1).sum() == min(treated.sum(), (~treated).sum())


def test_the_order_within_a_pair_follows_neither_the_pair_before_nor_another_node():
    first, other = (pairs(node, 50)[:, 0] for node in ("first", "other"))
    for agrees in (first, first[1:] == first[:-1], first == other):
        assert agrees.mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(("washout", "length"), [(0, 10), (2, 10), (100, 250)])
def test_a_block_counts_once_the_one_before_has_washed_out(washout, length):
    periods = [block_of(seq, washout) for seq in range(length, 2 * length)]
    assert periods == [(1, False)] * washout + [(1, True)] * (length - washout)
