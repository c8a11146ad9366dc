"""Whatever a report holds and a model asks for, the decision is feasible and within what was promised."""

import msgspec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.ran import CODEC
from tests.support.random_ran import decisions_for, draw_report, draw_targets
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.limits import RESERVE
from xapp.problems.targets import NO_TARGETS

SEEDS = st.integers(0, 2**32)


@settings(max_examples=150)
@given(SEEDS, st.integers(1, 9), st.booleans(), st.booleans())
def test_every_decision_is_feasible_and_survives_the_wire(seed, slices, bounded, with_targets):
    rng = np.random.default_rng(seed)
    plain = PROBLEM.stack([draw_report(rng, slices, bounded) for _ in range(4)])
    targets = draw_targets(rng, slices) if with_targets else NO_TARGETS
    cells = PROBLEM.with_targets(plain, targets)
    states = CODEC.encode(cells)
    assert ((states >= 0) & (states <= 4)).all()
    for decisions in decisions_for(rng, cells):
        decisions = PROBLEM.apply_targets(decisions, cells, targets)
        assert PROBLEM.feasible(decisions, plain).all()
        sent = msgspec.json.encode(PROBLEM.write_decisions(decisions, plain))
        messages = msgspec.json.decode(sent, type=list[PROBLEM.decision_type])
        assert all(map(np.array_equal, PROBLEM.read_decisions(messages, plain), decisions, strict=True))
        assert all(0 <= message.kpis.score <= 1 for message in messages if message.kpis)
        assert len(PROBLEM.outcomes(decisions, plain, targets)) == len(plain) * len(targets)


@settings(max_examples=100)
@given(SEEDS, st.integers(1, 9))
def test_no_slice_is_starved_and_only_a_slice_with_a_delay_gets_a_minimum(seed, slices):
    rng = np.random.default_rng(seed)
    cells = PROBLEM.stack([draw_report(rng, slices, False) for _ in range(4)])
    for decisions in decisions_for(rng, cells):
        for cell, ratios, caps in zip(cells, decisions.ratios, decisions.ue_caps, strict=True):
            if cell.measured:
                timed = [bool(each.dl_delay_ms or each.ul_delay_ms) for each in cell.report.slices]
                assert ratios[:, 0].sum() == ratios[timed, 0].sum() <= 100 - RESERVE
                assert (ratios[:, 1] * cell.report.prbs // 100 >= min(3, cell.report.prbs)).all()
            assert (caps * cell.report.prbs // 100 >= min(2, cell.report.prbs)).all()


@settings(max_examples=60)
@given(SEEDS, st.integers(1, 50))
def test_no_ratio_moves_further_than_the_step(seed, step):
    rng = np.random.default_rng(seed)
    drawn, mins = draw_report(rng, 3, False), rng.multinomial(100, [0.25] * 4)[:3]
    in_force = np.array([mins, rng.integers(np.maximum(mins, 1), 101)]).T
    slices = [
        msgspec.structs.replace(slice_, min_prb_ratio=low, max_prb_ratio=high)
        for slice_, (low, high) in zip(drawn.slices, in_force.tolist(), strict=True)
    ]
    cells = PROBLEM.stack([msgspec.structs.replace(drawn, slices=slices, max_step=step)])
    for decisions in decisions_for(rng, cells):
        assert abs(decisions.ratios[0] - in_force).max() <= step


def test_a_nan_action_is_refused_and_can_still_be_written():
    cells = PROBLEM.stack([draw_report(np.random.default_rng(seed), 2, False) for seed in range(8)])
    actions = np.full((8, 2, 2), 0.5, np.float32)
    actions[1:, 1, 0] = np.nan
    decisions = CODEC.decode(actions, cells)
    assert PROBLEM.feasible(decisions, cells).tolist() == [True] + [False] * 7
    assert len(PROBLEM.write_decisions(decisions, cells)) == 8
