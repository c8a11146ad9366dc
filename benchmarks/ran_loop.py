"""What the benchmarks of `ran` share: ways to decide that go through the wire, and the figures of an episode."""

import http.client
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

import simulator.ran
from simulator.ran.world import RanWorld
from xapp.policy.policy import Policy
from xapp.policy.safe import SafePolicy
from xapp.policy.shipped import shipped_files
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.decisions import UNMEASURED
from xapp.problems.ran.messages import RanDecision, RanReport
from xapp.problems.ran.scenario import Scenario
from xapp.problems.scenario_file import load_scenario

SEED = 2027
"""No policy was trained or chosen on it."""
THREE_SLICES = Scenario()
FIVE_SLICES = load_scenario(PROBLEM, Path(simulator.ran.__file__).with_name("five_slices.toml"))
POLICY = Policy(shipped_files()["ran"].read_bytes())

_REPORTS = msgspec.json.Decoder(list[RanReport])


def read_from_json(world):
    """The world's reports, as the service has them after a trip through JSON."""
    return PROBLEM.stack(_REPORTS.decode(msgspec.json.encode(world.wire_reports())))


def by_policy(world):
    """The shipped policy's decisions, by the function that the service calls."""
    cells = read_from_json(world)
    decisions, fallbacks = SafePolicy(POLICY, RanReport.scenario, (len(cells[0].slices),)).decide(cells)
    assert set(fallbacks.values()) <= {UNMEASURED}, "the figures would not be the policy's"
    return decisions


def by_rule(world):
    return PROBLEM.rule(read_from_json(world))


def through_kpm(xapp):
    """A way to decide that posts each cell's report to a running xApp's /kpm."""
    connection = http.client.HTTPConnection("127.0.0.1", xapp.port)

    def ask(report):
        connection.request("POST", "/kpm", msgspec.json.encode(report))
        answer = msgspec.json.decode(connection.getresponse().read())
        assert (answer.get("policy"), answer.get("version")) == ("ran", POLICY.version), answer
        # With every UE gone, nothing is measured and the ratios in force stay. That is the only fallback allowed.
        assert answer["source"] == "policy" or not report.indication.ue_meas_data, answer
        return msgspec.convert(
            {key: answer[key] for key in RanDecision.__struct_fields__ if key in answer}, RanDecision
        )

    def decide(world):
        connection.connect()
        decisions = [ask(report) for report in world.wire_reports()]
        connection.close()
        return PROBLEM.read_decisions(decisions, world.reports())

    return decide


def holding(ratios):
    """A way to decide that asks `ratios` once for the decisions of a world's first reports, and keeps to them."""
    kept = {}

    def decide(world):
        if world not in kept:
            kept[world] = ratios(world.reports())
        return kept[world]

    return decide


class Episode(NamedTuple):
    """Arrays of (periods, cells), or of (periods, cells, slices)."""

    weighted_misses: np.ndarray
    misses: np.ndarray
    active: np.ndarray
    sent_bits: np.ndarray

    def miss_rate(self, slices):
        """The mean misses of these slices, over the periods in which each was active."""
        return self.misses[..., slices].sum() / max(self.active[..., slices].sum(), 1)


def play(scenario, decide, cells, seconds, flood_at=None):
    """One episode of the cells that `SEED` draws."""
    world, periods = RanWorld(scenario, cells, np.random.default_rng(SEED)), []
    world.reset()
    members = np.eye(len(scenario.slices))[world.traffic.layout.slice_of]
    for period in range(round(seconds / scenario.period_s)):
        if period == flood_at:
            world.trigger("flood")
        outcome = world.step(decide(world))
        sent_bits = outcome.served.sent_bits.sum(axis=1) @ members
        periods.append((1 - outcome.score, outcome.misses, outcome.active, sent_bits))
    return Episode(*map(np.array, zip(*periods, strict=True)))


def miss_ratio(episode, baseline):
    """Weighted misses over the baseline's, and the half-width of that ratio's 95% interval over the cells."""
    own, theirs = episode.weighted_misses.mean(axis=0), baseline.weighted_misses.mean(axis=0)
    scale = max(theirs.mean(), 1e-9)
    ratio = own.mean() / scale
    return ratio, 1.96 * np.std(own - ratio * theirs, ddof=1) / np.sqrt(len(own)) / scale


def carried(episode, baseline):
    """The bits that were carried, over the baseline's."""
    return episode.sent_bits.sum() / baseline.sent_bits.sum()
