"""What the policies are compared with."""

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.cell.allocation import TINY
from xapp.problems.cell.batch import Reports

STATIC_DL_SYMBOLS = 14


def static(reports: Reports) -> Floats:
    """Return the static baseline: a quarter of the time for the downlink, the lowest threshold, and PRBs by demand."""
    params, count = reports.params, len(reports.table)
    settings = np.tile([float(STATIC_DL_SYMBOLS), params.thresholds_dbm[0]], (count, 1))
    return params.in_proportion(settings, np.tile(params.required_bps + TINY, (count, 1, 1)))
