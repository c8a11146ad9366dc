"""A hand-written heuristic as a plug-in. In this folder:

xapp policy wrap --plugin by_need --problem ran --codec by-need --range slices=1:32 --out by-need.onnx
xapp-sim replay --plugin by_need --policy by-need.onnx multi8 --slice urllc=3,4,7,8 --slice embb=9 --weight urllc=4
xapp serve --plugin by_need
xapp policy push by-need by-need.onnx
"""

import numpy as np

from xapp.problems.base import by_name
from xapp.problems.ran.heuristic import Heuristic


def by_need(need_share, sla_delay, weight):
    """Reserve twice its need for a slice with a delay, and hold each other slice to what the heavier ones leave."""
    minimum = np.where(sla_delay > 0, 2 * need_share, 0)
    heavier = weight[None, :] > weight[:, None]
    maximum = 1 - 1.1 * heavier @ need_share
    return np.stack([minimum, maximum], axis=1)


CODEC = Heuristic("by-need", by_need, features=["need_share", "sla_delay", "weight"], action="both")
ENTRY_POINTS = {"xapp.codecs": {"ran": by_name(CODEC)}}
