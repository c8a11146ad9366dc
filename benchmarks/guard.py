"""How often and how soon the guard rolls a version back, for every problem, on running xApps.

Each run is a policy name of its own, with nodes of its own. The xApp says which version each node has, once for every
ten periods. The actors then run here, in one batch, and every period's KPIs go to the xApp. The xApp that the nodes use
is killed and restarted 20 periods after the push. With Redis, the KPIs go through it, and the push to another replica.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import print_table
from simulator.world import get_world
from tests.support.processes import RedisServer, Xapp, eventually
from tests.support.variants import altered, blended
from xapp.client import Kpi, RedisClient, Request
from xapp.policy.metadata import version_of
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files

LOSS = 0.05
RESTART_AFTER = 20
SPOILERS = {
    "backhaul": lambda file, amount: blended(file, amount),
    "cell": lambda file, amount: altered(file, 1 - 8 * amount, 0),
    "aoi": lambda file, amount: altered(file, 1, -amount),
}
"""For each problem, its shipped policy made worse by an amount from 0 to 1."""


def world_of(problem, count, seed):
    kind = get_world(problem)
    return kind(kind.problem.scenario_type(), count, np.random.default_rng(seed))


def score(problem, file, seed):
    world, policy = world_of(problem, 300, seed), Policy(file)
    world.reset()
    return float(np.mean([world.step(policy.decide(world.reports())).score for _ in range(world.episode_steps)]))


def pushes(problem):
    """By label, the version that is live and the one that is pushed over it. The loss is taken on other seeds."""
    good, spoil = shipped_files()[problem].read_bytes(), SPOILERS[problem]
    low, high, full = 0.0, 1.0, score(problem, good, 1)
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if score(problem, spoil(good, middle), 1) > full - LOSS * abs(full) else (low, middle)
        )
    bad, full = spoil(good, low), score(problem, good, 2)
    loss = (full - score(problem, bad, 2)) / abs(full)
    return {f"{loss:.1%} worse": (good, bad), "as good": (good, altered(good, 1, 0, 1)), "better": (bad, good)}


def start(stack, with_redis):
    """The xApp that nodes use, the one that operators use, and the client that takes KPIs."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    options = ["--no-keep-warm"]
    if with_redis:
        stack.callback((redis := RedisServer()).stop)
        options += ["--redis", redis.url]
    xapps = [Xapp(folder / str(number), *options) for number in range(1 + with_redis)]
    for xapp in xapps:
        stack.callback(xapp.stop)
    for policy in xapps[-1].client.policies():
        xapps[-1].client.delete(policy["name"])
    return xapps[0], xapps[-1], stack.enter_context(RedisClient(redis.url, 60)) if with_redis else None


def rollbacks(problem, versions, with_redis, stage, nodes, periods, options, seed):
    """One row for each pair of versions."""
    runs = {f"run-{kind}-{run}": label for kind, label in enumerate(versions) for run in range(options.runs)}
    actors = {version_of(file): Policy(file) for pair in versions.values() for file in pair}
    senders = [(name, f"{seed}-{name}-{node}") for name in runs for node in range(nodes)]
    world, codec, ended = world_of(problem, len(senders), seed), next(iter(actors.values())).codec, {}
    with ExitStack() as stack:
        used, managed, redis = start(stack, with_redis)
        for name, label in runs.items():
            managed.client.push(name, versions[label][0])
            managed.client.push(name, versions[label][1], stage)
        eventually(lambda: sum(policy["guard"] is not None for policy in used.client.policies()) == len(runs))
        example, due, settled = used.client.policy(name)["example"]["report"], time.monotonic(), set()
        for seq in range(periods):
            time.sleep(max(due - time.monotonic(), 0))
            due = max(due + options.period, time.monotonic())
            if seq == RESTART_AFTER:
                used.restart()
            if seq % world.episode_steps == 0:
                world.reset()
            if seq % 10 == 0:
                policies = [policy for policy in managed.client.policies() if policy["guard"] is None]
                settled = {policy["name"] for policy in policies}
                ended = {p["name"]: seq for p in policies if p["last_change"]["action"] == "rollback"} | ended
                answers = used.client.decide_batch([Request(*sender, seq, report=example) for sender in senders])
                chosen = np.array([answer.version for answer in answers])
            states = codec.encode(reports := world.reports())
            actions = np.empty((len(states), *codec.action_shape(world.problem.scenario_size(world.scenario))), "f")
            for version in np.unique(chosen):
                actions[chosen == version] = actors[version].act(states[chosen == version])
            scores = world.step(codec.decode(actions, reports)).score.tolist()
            kpis = [
                Kpi(policy=answer.policy, version=answer.version, node=answer.node, seq=seq, score=value)
                for answer, value in zip(answers, scores, strict=True)
                if answer.policy not in settled
            ]
            (redis or used.client).send_kpis(kpis)
    rows = []
    for label in versions:
        ends = [end for name, end in ended.items() if runs[name] == label]
        outcome = (f"{len(ends)} of {options.runs}", *((median(ends), max(ends)) if ends else ("-", "-")))
        rows.append((problem, "yes" if with_redis else "no", stage, nodes, periods, label, *outcome))
    return rows


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=list(SPOILERS))
    parser.add_argument("--nodes", type=int, default=20)
    parser.add_argument("--periods", type=int, default=1000)
    parser.add_argument("--period", type=float, default=1.0, help="seconds between a node's KPIs")
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args(arguments)
    versions = {problem: pushes(problem) for problem in options.problems}
    setups = list(product(options.problems, (False, True), ("canary", "live")))
    with ProcessPoolExecutor(len(setups) if options.period else 1) as pool:
        jobs = [
            pool.submit(rollbacks, problem, versions[problem], *setup, options.nodes, options.periods, options, seed)
            for seed, (problem, *setup) in enumerate(setups, start=1000)
        ]
    head = ("Problem", "Redis", "Pushed as", "Nodes", "Periods", "Version", "Rolled back", "Median period", "Latest")
    print_table(f"The guard, with KPIs every {options.period:g} s", head, [row for job in jobs for row in job.result()])


if __name__ == "__main__":
    main(None)
