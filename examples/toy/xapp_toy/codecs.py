"""A second codec, added as any package may add one to any problem."""

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.base import Feature, Size, by_name
from xapp_toy.problem import LoadCodec, Reports


class LogLoadCodec(LoadCodec):
    """The state is the logarithm of each queue's load, so a soft-max alone gives shares in proportion to the loads."""

    name = "log-load"

    def state_layout(self, size: Size) -> list[Feature]:
        return [Feature("log_load", "ln of a share of the link", -30, 30, str(queue)) for queue in range(*size)]

    def encode(self, reports: Reports) -> Floats:
        return np.log(super().encode(reports))


CODECS = by_name(LogLoadCodec())
