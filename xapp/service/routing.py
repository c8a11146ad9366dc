"""Which version of a policy answers a request."""

import hashlib
import time
from dataclasses import dataclass
from functools import lru_cache

from xapp.service.decider import Decider
from xapp.service.store.policy_state import Trial

BLOCK_PERIODS = 10
PERIOD_S = 0.2
"""What counts as a period where there is no `seq`."""
_GOLDEN = 0.6180339887498949


@dataclass(frozen=True, slots=True)
class Route:
    """What is in force for one policy name. A change makes a new one."""

    live: Decider
    shadow: Decider | None = None
    trial: Trial | None = None
    treatment: Decider | None = None
    """The version on trial, while the trial splits the traffic."""
    control: Decider | None = None
    """What it is compared with."""

    def choose(self, node: str | None, seq: int | None) -> Decider:
        trial = self.trial
        if trial is None or self.treatment is None or self.control is None:
            return self.live
        place = _place(trial.version, node)
        if trial.split == "blocks":
            # Steps of the golden ratio keep the share steady, and fall in with no cycle of the load.
            place = (place + self.block(seq)[0] % 1_000_003 * _GOLDEN) % 1
        return self.treatment if place * 100 < trial.percent else self.control

    def block(self, seq: int | None) -> tuple[int, bool]:
        """A period's block of time, and whether the effects of the block before have washed out by then.

        A node's own count of periods is its clock, so that every replica puts a report and its KPI in one block.
        """
        washout = self.live.policy.problem.washout_periods
        block, period = divmod(int(time.time() / PERIOD_S) if seq is None else seq, max(BLOCK_PERIODS, 2 * washout))
        return block, period >= washout


@lru_cache(maxsize=16_384)
def _place(version: str, node: str | None) -> float:
    return int.from_bytes(hashlib.blake2b(f"{version}/{node or ''}".encode(), digest_size=6).digest()) / 2**48
