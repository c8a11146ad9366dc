"""A hand-written function in an actor's place. It is a plug-in's codec, since code never comes from a policy file."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from xapp.problems.arrays import Floats
from xapp.problems.base import Feature, Size
from xapp.problems.ran.batch import Reports
from xapp.problems.ran.feature_codec import FeatureCodec

log = logging.getLogger(__name__)


class Heuristic(FeatureCodec):
    """A codec whose state is the action that `function` chose, so that its policy file needs no model.

    The function gets one cell's features by name, each as (slices,) or, with earlier values, as (slices, reports).
    Where it fails, the state is NaN, and so the rule decides.
    """

    def __init__(self, name: str, function: Callable[..., ArrayLike], features: Sequence[str], action: str) -> None:
        super().__init__(features, action)
        self.name = name
        self._function = function
        self._has_failed = False
        ends = np.cumsum(list(self.depths.values())).tolist()
        self._columns = {
            name: slice(end - depth, end) if depth > 1 else end - 1
            for (name, depth), end in zip(self.depths.items(), ends, strict=True)
        }

    def state_layout(self, size: Size) -> list[Feature]:
        return self.action_layout(size)

    def encode(self, reports: Reports) -> Floats:
        slices = len(reports[0].slices)
        layout = self.action_layout((slices,))
        actions = np.full((len(reports), len(layout)), np.nan)
        for row, table in enumerate(super().encode(reports).astype(float).reshape(len(reports), slices, -1)):
            try:
                action = self._function(**{name: table[:, column] for name, column in self._columns.items()})
                actions[row] = np.asarray(action, float).reshape(len(layout))
            except Exception:  # A user's function may fail in any way.
                if not self._has_failed:
                    log.exception(f'heuristic "{self.name}" failed. Only its first failure is logged')
                self._has_failed = True
        return actions.clip(0, layout[0].high).astype(np.float32)
