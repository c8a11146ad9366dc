from hypothesis import given
from hypothesis import strategies as st

from xapp.errors import Conflict
from xapp.service.store import policy_state as states
from xapp.service.store.merge import merge
from xapp.service.store.policy_state import MAX_HISTORY, Candidate, PolicyState

SHIPPED = PolicyState("backhaul", "0" * 12)
STEPS = st.lists(st.tuples(st.sampled_from(["push", "push", "canary", "back", "delete"]), st.sampled_from("abcde")))


def after(state, *steps):
    for step, letter in steps:
        try:
            if step == "push":
                changed = states.make_live(state, letter * 12, "push", "operator", None)
            elif step == "canary":
                changed = states.stage_candidate(state, Candidate(letter * 12, "canary", 10))
            else:
                changed = states.roll_back(state, None) if step == "back" else states.delete(state)
        except Conflict:
            continue
        state = changed or state
    return state


@given(STEPS, STEPS)
def test_a_state_that_follows_from_ours_is_taken_as_it_is(ours, more):
    earlier = after(SHIPPED, *ours)
    assert merge(earlier, after(earlier, *more)) is None


def test_so_is_one_whose_history_has_outgrown_ours():
    earlier = after(SHIPPED, ("push", "e"))
    assert merge(earlier, after(earlier, *[("push", "a"), ("push", "b")] * MAX_HISTORY)) is None


@given(STEPS, STEPS)
def test_a_merge_keeps_both_histories_and_both_replicas_accept_it(ours, theirs):
    earlier = after(SHIPPED, *ours[:20])
    later = after(SHIPPED, *theirs[:20])
    both = merge(earlier, later) or later
    assert both.history == (*earlier.history, *later.history)
    assert both.live not in both.previous
    assert (merge(earlier, both), merge(later, both)) == (None, None)


def test_a_canary_pushed_beside_the_shipped_version_leaves_the_real_live_one():
    both = merge(after(SHIPPED, ("push", "a")), after(SHIPPED, ("canary", "b")))
    assert (both.live, both.candidate.version, both.previous) == ("a" * 12, "b" * 12, (SHIPPED.live,))


def test_a_merge_revives_nothing_that_was_rolled_back_or_deleted():
    common = after(SHIPPED, ("push", "a"))
    earlier = after(common, ("canary", "b"))
    assert merge(earlier, after(common, ("back", ""))).versions == (SHIPPED.live,)
    assert merge(earlier, after(common, ("delete", ""), ("push", "c"))).versions == ("c" * 12,)
