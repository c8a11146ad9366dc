"""How often and how soon the guard rolls a version back, for every problem, on running xApps.

Each run is a policy name of its own, with nodes of its own. The xApp says which version each node has, whenever a block
of time begins or a trial changes. The actors then run here, in one batch, and every period's KPIs go to the xApp. The
xApp that the nodes use is killed and restarted 10 periods after the push. With Redis, the KPIs go through it, and the
push to another replica. A run ends when its version is rolled back or kept, or when a canary is found clearly better.

The worse version is the shipped actor with its outputs altered, by an amount that is found on one seed, and its loss is
measured on another. The manual's figures took the defaults for `backhaul` and `cell`, `--periods 1200` for `ran`, and
`--period 0 --periods 80000` for `aoi`. With `--versions equal better`, those two ran for 500 and 20,000 periods.
"""

import argparse
import json
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
from scipy.optimize import brentq

from benchmarks.harness import print_table
from benchmarks.support.processes import RedisServer, Xapp, eventually
from benchmarks.support.variants import altered, blended
from simulator.world import get_world
from xapp.client import Kpi, RedisClient, Request
from xapp.policy.metadata import version_of
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.service.rollout.blocks import MIN_BLOCK_PERIODS, block_of
from xapp.wire import KPIS_STREAM

LOSS = 0.05
KINDS = ("worse", "equal", "better")
RESTART_AFTER = 10
MAX_BACKLOG = 30
"""Entries of KPIs that may wait in Redis, so that an unpaced run cannot leave the guard behind."""
SPOILERS = {
    "backhaul": (300, blended),
    "cell": (3000, lambda file, amount: altered(file, 1, [0, 0, amount / 2, 0])),  # Too many downlink symbols.
    "aoi": (2000, lambda file, amount: altered(file, 1, -amount / 2)),  # Bids that are too low.
    "ran": (2500, lambda file, amount: altered(file, 0.7 - 0.4 * amount, 0)),  # Ratios that are too low.
}
"""For each problem, how many networks measure a loss closely, and its policy made worse by an amount from 0 to 1."""
SEARCH_PERIODS = {"ran": 16}
"""Where whole episodes cost too much, the search for the amount scores only their start."""


def world_of(problem, count, seed):
    kind = get_world(problem)
    return kind(kind.problem.scenario_type(), count, np.random.default_rng(seed))


def score(problem, file, seed, periods=None):
    world, policy = world_of(problem, SPOILERS[problem][0], seed), Policy(file)
    world.reset()
    steps = range(periods or world.episode_steps)
    return float(np.mean([world.step(policy.decide(world.reports())).score for _ in steps]))


def spoiled(problem, good):
    """A version that loses LOSS of this one's score."""
    spoil, periods = SPOILERS[problem][1], SEARCH_PERIODS.get(problem)
    full = score(problem, good, 1, periods)
    wanted = full - LOSS * abs(full)
    return spoil(good, brentq(lambda amount: score(problem, spoil(good, amount), 1, periods) - wanted, 0, 1, xtol=2e-3))


def pushes(problem):
    """By label, the version that is live and the one that is pushed over it. The label's loss is on another seed."""
    good = shipped_files()[problem].read_bytes()
    bad = spoiled(problem, good)
    full = score(problem, good, 2)
    loss = (full - score(problem, bad, 2)) / abs(full)
    return {f"{loss:.1%} worse": (good, bad), "as good": (good, altered(good, 1, 0, 1)), "better": (bad, good)}


class Runs:
    """The runs of one pair of versions, whose nodes share one world."""

    def __init__(self, problem, kind, files, options, seed):
        self.names = [f"run-{kind}-{run}" for run in range(options.runs)]
        self.ended = {}
        """By name, the outcome and its period."""
        self._actors = {version_of(file): Policy(file) for file in files}
        self._senders = [(name, f"{seed}-{name}-{node}") for name in self.names for node in range(options.nodes)]
        self._world = world_of(problem, len(self._senders), [seed, kind])
        self._routed = None

    def follow(self, client, policies, seq):
        """Note the runs that have ended, and ask which version each node now has."""
        for name in set(self.names) - set(self.ended):
            guard = policies[name]["guard"]
            if guard is None:
                self.ended[name] = policies[name]["last_change"]["action"], seq
            elif policies[name]["candidate"] and "clearly better" in guard["reason"]:
                self.ended[name] = "keep", seq
        going = [sender for sender in self._senders if sender[0] not in self.ended]
        if 0 < len(going) < len(self._senders) and seq % self._world.episode_steps == 0:
            world, self._senders, self._routed = self._world, going, None
            self._world = type(world)(world.scenario, len(going), world.rng)
        splits = [(policies[name]["guard"] or {}).get("split") for name in self.names]
        if (routed := (block_of(seq, self._world.problem.washout_periods)[0], splits)) != self._routed:
            example = client.policy(self.names[0])["example"]["report"]
            answers = client.decide_batch([Request(*sender, seq, report=example) for sender in self._senders])
            self._routed, self._versions = routed, [answer.version for answer in answers]
            self._rows = {version: np.array(self._versions) == version for version in set(self._versions)}

    def period(self, seq):
        """Step the world, and return the KPIs of the runs that go on."""
        world, codec = self._world, next(iter(self._actors.values())).codec
        if seq % world.episode_steps == 0:
            world.reset()
        states = codec.encode(reports := world.reports())
        actions = np.empty((len(states), *codec.action_shape(world.problem.scenario_size(world.scenario))), "f")
        for version, rows in self._rows.items():
            actions[rows] = self._actors[version].act(states[rows])
        scores = world.step(codec.decode(actions, reports)).score.tolist()
        return [
            Kpi(policy=name, version=version, node=node, seq=seq, score=value)
            for (name, node), version, value in zip(self._senders, self._versions, scores, strict=True)
            if name not in self.ended
        ]

    def figures(self):
        rollbacks = sorted(seq for action, seq in self.ended.values() if action == "rollback")
        return {
            "runs": len(self.names),
            "rolled_back": len(rollbacks),
            "kept": len(self.ended) - len(rollbacks),
            "rollback_periods": rollbacks,
        }


def start(stack, with_redis):
    """The xApp that nodes use, the one that operators use, and their Redis."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    options, redis = ["--no-keep-warm"], None
    if with_redis:
        stack.callback((redis := RedisServer()).stop)
        options += ["--redis", redis.url]
    xapps = []
    for number in range(1 + with_redis):
        xapps.append(Xapp(folder / str(number), *options))
        stack.callback(xapps[-1].stop)
    for policy in xapps[-1].client.policies():
        xapps[-1].client.delete(policy["name"])
    return xapps[0], xapps[-1], redis


def rollbacks(problem, versions, with_redis, stage, options, seed):
    """One record for each pair of versions."""
    groups = {
        label: Runs(problem, kind, versions[label], options, seed)
        for kind, label in enumerate(versions)
        if KINDS[kind] in options.versions
    }
    with ExitStack() as stack:
        used, managed, redis = start(stack, with_redis)
        streams = redis and stack.enter_context(RedisClient(redis.url, 60))
        for label, runs in groups.items():
            for name in runs.names:
                managed.client.push(name, versions[label][0])
                managed.client.push(name, versions[label][1], stage)
        count = len(groups) * options.runs
        eventually(lambda: sum(bool(policy["guard"]) for policy in used.client.policies()) == count)
        going, started = list(groups.values()), time.monotonic()
        for seq in range(options.periods + 1):
            time.sleep(max(started + seq * options.period - time.monotonic(), 0))
            if seq == RESTART_AFTER:
                restarted = time.monotonic()
                used.restart()
                started += time.monotonic() - restarted
            if seq % MIN_BLOCK_PERIODS == 0:
                eventually(lambda: not redis or redis.client.xlen(KPIS_STREAM) <= MAX_BACKLOG)
                policies = {policy["name"]: policy for policy in used.client.policies()}
                for runs in going:
                    runs.follow(used.client, policies, seq)
                going = [runs for runs in going if len(runs.ended) < options.runs]
            if not going:
                break
            if seq % 1000 == 0:
                print(problem, with_redis, stage, seq, [runs.figures() for runs in groups.values()], file=sys.stderr)
            (streams or used.client).send_kpis([kpi for runs in going for kpi in runs.period(seq)])
        period_s = (time.monotonic() - started) / max(seq, 1)
        assert "Traceback" not in used.log() + managed.log()
    setup = {"problem": problem, "redis": with_redis, "stage": stage, "nodes": options.nodes}
    setup |= {"periods": options.periods, "period_s": period_s}
    return [setup | {"version": label} | runs.figures() for label, runs in groups.items()]


def row(record):
    periods = record["rollback_periods"]
    return (
        f"`{record['problem']}`",
        "yes" if record["redis"] else "no",
        *(record[key] for key in ("stage", "nodes", "periods", "period_s", "version")),
        f"{record['rolled_back']} of {record['runs']}",
        record["kept"],
        *((median(periods), periods[-1]) if periods else ("-", "-")),
    )


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=SPOILERS, default=list(SPOILERS))
    parser.add_argument("--stages", nargs="+", choices=("canary", "live"), default=["canary", "live"])
    parser.add_argument("--versions", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--nodes", type=int, default=20)
    parser.add_argument("--periods", type=int, default=1000)
    parser.add_argument("--period", type=float, default=1.0, help="seconds between a node's KPIs, or 0 for no pause")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args(arguments)
    versions = {problem: pushes(problem) for problem in options.problems}
    setups = list(product(options.problems, (False, True), options.stages))
    with ProcessPoolExecutor(len(setups)) as pool:
        jobs = [
            pool.submit(rollbacks, problem, versions[problem], *setup, options, seed)
            for seed, (problem, *setup) in enumerate(setups, start=1000)
        ]
    records = [record for job in jobs for record in job.result()]
    head = ("Problem", "Redis", "Pushed as", "Nodes", "Periods", "Period, s", "Version", "Rolled back", "Kept")
    print_table("The guard", (*head, "Median period", "Latest"), [row(record) for record in records])
    if options.json:
        options.json.write_text(json.dumps(records, indent=1))


if __name__ == "__main__":
    main(None)
