"""The codec of the policy `ran`."""

from xapp.problems.arrays import Floats
from xapp.problems.base import Codec, Feature, Size
from xapp.problems.ran.batch import Decisions, Reports
from xapp.problems.ran.projection import decide_ratios
from xapp.problems.ran.state import SHARE, STATE, states_of

_ACTION = (Feature("min_ratio", SHARE, 0, 1), Feature("max_ratio", SHARE, 0, 1))


class RatioCodec(Codec[Reports, Decisions]):
    """A slice's action is its minimum and maximum ratio, as fractions. With two directions, each number of the state is
    the larger of the two."""

    name = "ratios"

    def state_layout(self, size: Size) -> tuple[Feature, ...]:
        return STATE

    def action_layout(self, size: Size) -> tuple[Feature, ...]:
        return _ACTION

    def leading_axes(self, size: Size) -> tuple[int, ...]:
        return size

    def encode(self, reports: Reports) -> Floats:
        return states_of(reports)

    def decode(self, actions: Floats, reports: Reports) -> Decisions:
        return decide_ratios(actions, reports)
