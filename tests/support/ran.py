"""Reports of the problem `ran`, and the decisions for them."""

import json
from functools import cache

import msgspec
import numpy as np

from xapp.parsing import Reader
from xapp.policy.policy import Policy
from xapp.policy.safe import SafePolicy
from xapp.policy.shipped import shipped_files
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.indication import NAMES
from xapp.problems.ran.messages import RanReport
from xapp.problems.targets import NO_TARGETS

QUEUE, NO_QUEUE = 3000, 15
"""Mean delays in srsRAN's unit of 0.1 ms."""
CODEC = PROBLEM.codecs["ratios"]

read_report = Reader(RanReport, "report")


def ue(*downlink, uplink=()):
    """One UE's block, from as many as are given of: kbit/s, PRBs, delay in 0.1 ms, admitted kbit, percent dropped."""
    values = [*zip(NAMES[0], downlink, strict=False), *zip(NAMES[1], uplink, strict=False)]
    return {"measData": {name: [value] for name, value in values}, "granulPeriod": 1000}


def report(ues, *slices, prbs=52, **fields):
    """A report, read from JSON. `ues` has a block for each UE's id, and the slices get SSTs from 1."""
    slices = [{"sst": sst, **slice_} for sst, slice_ in enumerate(slices, start=1)]
    body = {"prbs": prbs, "indication": {"ueMeasData": ues}, "slices": slices, **fields}
    return read_report(json.dumps(body).encode())


@cache
def shipped():
    return Policy(shipped_files()["ran"].read_bytes())


def by_policy(cells, targets=NO_TARGETS):
    """The shipped policy's decisions, as the service makes them. Only a cell with no measurements falls back."""
    decisions, reasons = SafePolicy(shipped(), RanReport.scenario, (len(cells[0].slices),)).decide(cells, targets)
    assert reasons == PROBLEM.unmeasured(cells)
    return decisions


def by_rule(cells, targets=NO_TARGETS):
    cells = PROBLEM.with_targets(cells, targets)
    return PROBLEM.apply_targets(PROBLEM.rule(cells), cells, targets)


def answer(one, decide=by_rule, targets=NO_TARGETS):
    """The message that answers one report, after a trip through JSON."""
    cells = PROBLEM.stack([one])
    decisions = decide(cells, targets)
    assert PROBLEM.feasible(decisions, cells).all()
    [message] = PROBLEM.write_decisions(decisions, cells)
    return msgspec.json.decode(msgspec.json.encode(message), type=PROBLEM.decision_type)


def ratios(message):
    return [(quota.min_prb_ratio, quota.max_prb_ratio) for quota in message.quotas]


def play(world, decide, periods):
    """Reset a world, and return the outcomes of so many periods."""
    world.reset()
    return [world.step(decide(world.reports())) for _ in range(periods)]


def slice_mbps(world, outcome):
    """Each slice's throughput, as (cells, directions, slices)."""
    members = np.eye(len(world.scenario.slices))[world.traffic.layout.slice_of]
    return outcome.served.sent_bits @ members / world.period_s / 1e6
