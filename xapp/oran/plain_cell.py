"""A plain cell: a fixed duplex, no supplementary uplink, and a scheduler that takes PRB quotas.

Everything here is one direction of many cells. Arrays are (cells, slices) or (cells, slices, seats), a seat holds one
UE or none, and PRBs are counted in percent of the cell.
"""

import math
from typing import NamedTuple

import numpy as np

from xapp.oran.messages import FLOOR_PRB_RATIO, MAX_STEP
from xapp.problems.arrays import Bools, Floats
from xapp.problems.cell.radio import round_robin

ENDLESS_PCT = 1000.0
"""What a UE wants when it would take any number of PRBs."""


class Setup(NamedTuple):
    prbs: int
    required_bps: Floats
    """Of one UE, as (cells or 1, slices, 1)."""
    by_ue: bool = False
    floor_ratio: int = FLOOR_PRB_RATIO
    max_step: int = MAX_STEP

    @property
    def prb_ratio(self) -> int:
        """The least whole ratio that holds one PRB."""
        return math.ceil(100 / self.prbs)

    @property
    def floor(self) -> int:
        """One PRB or more, unless that many slices would not fit."""
        return min(max(self.floor_ratio, self.prb_ratio), 100 // int(self.required_bps.shape[1]))


class Ratios(NamedTuple):
    """Whole percents. NaN is a ratio that is not known."""

    least: Floats
    most: Floats
    ue_most: Floats | None = None


class Measured(NamedTuple):
    """What KPM says of each seat. NaN is a value that is missing."""

    seated: Bools
    throughput_bps: Floats
    used_pct: Floats
    delay_s: Floats
    stray_pct: Floats | float = 0.0
    """What UEs in no slice use, as (cells,)."""


def schedule(wanted_pct: Floats, least: Floats, most: Floats, pool_pct: Floats) -> Floats:
    """What each UE gets. Each slice is served up to its minimum, and the rest of the pool, which is (cells,), goes
    round robin among all UEs, never past a slice's maximum."""
    assured, allowed = round_robin(wanted_pct, np.array((least, most)))
    rest = np.maximum(pool_pct - assured.sum(axis=(1, 2)), 0)
    further: Floats = round_robin((allowed - assured).reshape(len(rest), -1), rest)
    granted: Floats = assured + further.reshape(assured.shape)
    return granted
