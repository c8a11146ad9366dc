"""A codec's layouts, as the API and `xapp layout` list them."""

from collections.abc import Iterable

from msgspec import Struct

from xapp.problems.base import AnyCodec, Feature, Size


class FeatureView(Struct):
    name: str
    unit: str
    low: float
    high: float


class CodecView(Struct):
    """What an actor takes and gives at one size. `state` and `action` list the last axis of their shapes."""

    name: str
    state_shape: tuple[int, ...]
    state: list[FeatureView]
    action_shape: tuple[int, ...]
    action: list[FeatureView]
    choices: int | None
    """The number of actions, where an action is one index."""


def feature_views(layout: Iterable[Feature]) -> list[FeatureView]:
    """Return each number's name, unit and range."""
    return [FeatureView(feature.name, feature.unit, feature.low, feature.high) for feature in layout]


def codec_view(codec: AnyCodec, size: Size) -> CodecView:
    """Return a codec's layouts at one size."""
    return CodecView(
        name=codec.name,
        state_shape=codec.state_shape(size),
        state=feature_views(codec.state_layout(size)),
        action_shape=codec.action_shape(size),
        action=feature_views(codec.action_layout(size)),
        choices=codec.choices(size),
    )
