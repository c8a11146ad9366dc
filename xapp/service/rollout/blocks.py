"""The design of a trial: which nodes, or which of each node's blocks of time, the treatment gets.

In blocks it is a randomised crossover. Everything follows from the version, the node's name and its own count of
periods, so every replica gives a report the same version, and puts the report and its KPI in the same block.
"""

import hashlib
import time
from functools import lru_cache

MIN_BLOCK_PERIODS = 10
WASHOUTS_PER_BLOCK = 2.5
"""Longer blocks waste fewer KPIs, and shorter ones find a gross fault sooner."""
PERIOD_S = 0.2
"""What counts as a period where there is no `seq`."""
_GOLDEN = 0.6180339887498949


def block_of(seq: int | None, washout_periods: int) -> tuple[int, bool]:
    """Return a period's block of time, and whether the effects of the block before have washed out by then."""
    length = max(MIN_BLOCK_PERIODS, int(WASHOUTS_PER_BLOCK * washout_periods))
    block, period = divmod(int(time.time() / PERIOD_S) if seq is None else seq, length)
    return block, period >= washout_periods


def node_is_treated(version: str, node: str | None, percent: float) -> bool:
    """Return whether a node is among the `percent` that get `version`."""
    return _uniform(version, node, None) * 100 < percent


def block_is_treated(version: str, node: str | None, block: int, percent: float) -> bool:
    """Return whether a node's block is among the `percent` that get `version`.

    Blocks 2k and 2k + 1 are a pair. As many pairs as the share allows have one block of each version, in random order,
    so that no trend or cycle of the load favours either. The other pairs go whole to the version with the larger share.
    """
    pair, second = divmod(block, 2)
    # Steps of the golden ratio keep the share steady.
    position = (_uniform(version, node, None) + pair % 1_000_003 * _GOLDEN) % 1
    if position * 50 >= min(percent, 100 - percent):
        return percent > 50
    return (_uniform(version, node, pair) < 0.5) == second


@lru_cache(maxsize=16_384)
def _uniform(version: str, node: str | None, pair: int | None) -> float:
    key = f"{version}/{node or ''}" if pair is None else f"{pair}/{version}/{node or ''}"
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=6).digest()) / 2**48
