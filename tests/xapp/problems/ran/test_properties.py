"""Whatever a report holds and a model asks for, the decision is feasible and within what was promised."""

import math

import msgspec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.ran import CODEC, NO_QUEUE, QUEUE, report, ue
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.indication import NAMES
from xapp.problems.ran.limits import RESERVE
from xapp.problems.targets import NO_TARGETS, Rates, SliceTarget, Targets

ODD = (None, -1, 0, 1e-300, 1, 1e9, 1e300, "x", True, [], {})
SEEDS = st.integers(0, 2**32)


def draw_report(rng, slices, bounded):
    """Mostly plausible values, with a few of every other kind."""

    def pick(*options):
        return options[rng.integers(len(options))]

    def maybe(**fields):
        return {key: value for key, value in fields.items() if rng.random() < 0.6}

    def ratio():
        return pick(0, 1, 100, int(rng.integers(101)), int(rng.integers(101)))

    prbs, ues, drawn = max(pick(1, 6, 52, 273, 1100), slices), {}, []
    for index in range(slices):
        ids = [10 * index + own for own in range(rng.integers(4))]
        for each in ids:
            used = int(rng.integers(1 + prbs // slices))
            values = (pick(0, 600 * used + 50), used, pick(NO_QUEUE, QUEUE, None), 900 * used, pick(0, 0, 50))
            ues[each] = ue(*values[: rng.integers(1, 6)], uplink=values[: rng.integers(4)])
            for name in (*NAMES[0], *NAMES[1]) if rng.random() < 0.3 else ():
                ues[each]["measData"] |= {name: [pick(*ODD)]} if rng.random() < 0.3 else {}
        rates, delays = (0, 1e-300, 1e4, 2e6, 3e7, 1e10), (1e-300, 10, 6e5)
        slice_ = maybe(dl_bps=pick(*rates), dl_delay_ms=pick(*delays), weight=pick(0, 1, 4, 1e6))
        slice_ |= maybe(min_prb_ratio=ratio(), max_prb_ratio=ratio(), reliability=pick(1e-9, 0.99, 1 - 1e-16))
        if rng.random() < 0.2:
            slice_ |= maybe(ul_bps=pick(*rates), ul_delay_ms=pick(*delays), dl_bps_per_prb=pick(1, 5e5, 1e9))
        if bounded:
            floor = int(rng.integers(1 + 100 // slices))
            slice_ |= maybe(floor_prb_ratio=floor, ceiling_prb_ratio=max(ratio(), floor, 1))
        drawn.append(slice_ | {"ues": [*ids, 10 * index + 9][: len(ids) + pick(0, 0, 1)]})
    caps = [{"ue": each, "max_prb_ratio": ratio()} for each in ues if rng.random() < 0.5]
    fields = maybe(steer=pick("slice", "ue"), ue_quotas=caps, gnb=pick("srsran", "oai"))
    fields |= maybe(floor_prb_ratio=ratio(), max_step=max(ratio(), 1)) if bounded else {}
    return report(ues, *drawn, prbs=prbs, **fields)


def draw_targets(rng, slices):
    def rates():
        return Rates(*(rng.choice([none, none, 0, 1, 5e6, 1e15]).item() for none in (0, math.inf, math.inf)))

    def target():
        optional = (rng.choice([None, None, 1, 20]) for _ in range(4))
        return SliceTarget("id", rates(), rates() if rng.random() < 0.3 else Rates(), *optional)

    return Targets({(sst + 1, None): target() for sst in range(slices) if rng.random() < 0.5})


def decisions_for(rng, cells):
    """The rule's, and those for random actions, some of which are outside their range."""
    actions = rng.uniform(-0.3, 1.3, (len(cells), len(cells[0].slices), 2)).astype(np.float32)
    return PROBLEM.rule(cells), CODEC.decode(actions, cells)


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
