"""Learning from one's own cell: train on the earlier part of its recordings, and judge on the later part."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simulator.replay.compare import play_all
from simulator.replay.frames import with_frames
from simulator.replay.methods import prepare
from simulator.replay.slas import Stated, scenario_of, with_stated
from simulator.traces import Trace
from trainer.evaluation import half_width
from xapp.client import Client
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files

ROUNDS = 36
"""How long a policy that is already trained goes on by default."""
TRAINED_SHARE = 0.7
BLOCKS, MIN_REPORTS = 10, 30
"""Neighbouring reports are alike, so the interval of a gain comes from its means over blocks of them."""


@dataclass(frozen=True)
class HeldOut:
    """Two policies' weighted SLA misses on the reports with any demand that training did not see."""

    started_from: str
    """The version of the policy that training began with."""
    reports: int
    start_misses: float
    trained_misses: float
    interval: float | None
    """Half the width of the 95% interval of the difference, or None if there are too few reports."""
    wins: bool

    def __str__(self) -> str:
        scores = (
            f"On the last {1 - TRAINED_SHARE:.0%} of the recording, which it did not train on, the new policy misses "
            f"{self.trained_misses:.2%} of the SLAs. The one that it started from, version {self.started_from}, "
            f"misses {self.start_misses:.2%}."
        )
        if self.interval is None:
            return f"{scores} That is {self.reports} reports with demand, and a win takes at least {MIN_REPORTS}."
        gain = f"{100 * (self.start_misses - self.trained_misses):.2f} ± {100 * self.interval:.2f} points"
        return f"{scores} The gain is {gain}, so it {'wins' if self.wins else 'does not win'}."


def live_or_shipped(client: Client | None, name: str) -> bytes:
    """Return the file of the policy that a running xApp serves under this name, or else that of the shipped `ran`."""
    if client:
        with client:
            if any(policy["name"] == name for policy in client.policies()):
                return client.download(name)
    return shipped_files()["ran"].read_bytes()


def split(traces: Sequence[Trace], stated: Stated) -> tuple[list[Trace], list[Trace]]:
    """Return the earlier part of each trace, and the later part of each that has slices to share between."""
    earlier, later = [], []
    for trace in (with_stated(each, stated) for each in traces):
        periods = np.arange(len(trace.time_s))
        cut = math.ceil(TRAINED_SHARE * len(periods))
        earlier.append(with_frames(trace.take(periods[:cut])))
        if cut < len(periods) and len(trace.slices) > 1:
            later.append(dataclasses.replace(trace.take(periods[cut:]), slas=earlier[-1].slas))
    return earlier, later


def judge(later: Sequence[Trace], start: Policy, trained: Policy) -> HeldOut:
    """Replay both policies as the xApp would serve them. The trained one wins if its gain is more than its interval."""
    parts = [np.empty((2, 0))]
    for trace in later:
        scenario = scenario_of(trace, {})
        policies = {"start": start, "trained": trained}
        methods = {label: prepare(label, policy, scenario, []) for label, policy in policies.items()}
        parts.append(np.array([each.weighted_misses(scenario) for each in play_all(trace, scenario, methods).values()]))
    misses = np.concatenate(parts, axis=1)
    misses = np.nan_to_num(misses[:, ~np.isnan(misses).all(axis=0)])
    reports = misses.shape[1]
    start_misses, trained_misses = (misses.sum(axis=1) / max(reports, 1)).tolist()
    if reports < MIN_REPORTS:
        return HeldOut(start.version, reports, start_misses, trained_misses, None, wins=False)
    interval = half_width(np.array([block.mean() for block in np.array_split(misses[0] - misses[1], BLOCKS)]))
    wins = start_misses - trained_misses > interval + 1e-9
    return HeldOut(start.version, reports, start_misses, trained_misses, interval, wins)
