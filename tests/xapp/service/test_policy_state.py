from contextlib import suppress

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from xapp.errors import Conflict
from xapp.service.store import policy_state as states
from xapp.service.store.policy_state import Candidate, PolicyState

CHANGES = {
    "live": lambda state, version: states.make_live(state, version, "push", "operator", None),
    "shadow": lambda state, version: states.stage_candidate(state, Candidate(version, "shadow")),
    "canary": lambda state, version: states.stage_candidate(state, Candidate(version, "canary", 10.0)),
    "promote": lambda state, version: states.promote(state, version, None),
    "rollback": states.roll_back,
    "delete": lambda state, _: states.delete(state),
}


@given(
    st.lists(st.tuples(st.sampled_from(list(CHANGES)), st.sampled_from([letter * 12 for letter in "abc"])), max_size=30)
)
def test_any_changes_leave_a_sound_state_and_a_repeat_changes_nothing(steps):
    state = PolicyState("backhaul")
    for name, version in steps:
        with suppress(Conflict):
            state = CHANGES[name](state, version) or state
            assert CHANGES[name](state, version) is None
        candidate, trial = state.candidate, state.trial
        assert state.live not in state.previous
        assert not candidate or state.live not in (None, candidate.version)
        assert not trial or {trial.version, trial.control} <= set(state.versions)
        assert not (candidate and candidate.stage == "canary") or (trial.version, trial.control) == (
            candidate.version,
            state.live,
        )
        assert msgspec.json.decode(msgspec.json.encode(state), type=PolicyState) == state
