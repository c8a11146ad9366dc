import asyncio
import math
from types import SimpleNamespace

import msgspec
import pytest

from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.service import keep_warm
from xapp.service.batches import Origin
from xapp.service.engine import Engine
from xapp.service.loaded_policy import LoadedPolicy
from xapp.service.routing import Rollout
from xapp.service.sampler import PERIOD_S, DecisionSampler


class Counted(Policy):
    runs = 0

    def act(self, states):
        self.runs += 1
        return super().act(states)


async def serving(costs_s, asked, *listeners):
    """Policies by name, once those asked have each decided one report."""
    sampler = DecisionSampler()
    engine = Engine(sampler.record)
    sampler.listeners = [keep_warm.CacheWarmer(engine, sampler).decided, *listeners]
    loaded_policies = {name: LoadedPolicy(name, Counted(shipped_files()[name].read_bytes())) for name in costs_s}
    engine.rollouts = {name: Rollout(loaded) for name, loaded in loaded_policies.items()}
    for name in asked:
        engine.decide(msgspec.json.encode(loaded_policies[name].example), Origin("rest", False))
    for name, loaded in loaded_policies.items():
        loaded.cost_s, loaded.policy.runs = costs_s[name], 0
    return engine, {name: loaded.policy for name, loaded in loaded_policies.items()}


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def test_only_quick_policies_in_use_are_kept_warm(monkeypatch):
    monkeypatch.setattr(keep_warm, "WARM_S", math.inf)

    async def run():
        _, policies = await serving({"aoi": 0, "cell": 0, "backhaul": 0, "d3qn": 1}, ["aoi", "cell", "d3qn"])
        await until(lambda: min(policies["aoi"].runs, policies["cell"].runs) > 3)
        assert policies["backhaul"].runs == policies["d3qn"].runs == 0

    asyncio.run(run())


def test_a_canary_is_not_kept_warm_since_it_may_be_slow(monkeypatch):
    monkeypatch.setattr(keep_warm, "WARM_S", math.inf)

    async def run():
        engine, policies = await serving({"aoi": 0, "d3qn": 1}, ["aoi"])
        live, canary = (engine.rollouts[name].live for name in policies)
        trial = SimpleNamespace(version="any", split="nodes", percent=100)
        engine.rollouts = {"aoi": Rollout(live, trial=trial, treatment=canary, control=live)}
        await until(lambda: policies["aoi"].runs + policies["d3qn"].runs > 3)
        assert policies["d3qn"].runs == 0

    asyncio.run(run())


@pytest.mark.parametrize("ending", ["reports stop", "the policy is deleted"])
def test_keeping_warm_ends(monkeypatch, ending):
    monkeypatch.setattr(keep_warm, "WARM_S", math.inf)

    async def run():
        engine, policies = await serving({"aoi": 0}, ["aoi"])
        await until(lambda: policies["aoi"].runs)
        if ending == "reports stop":
            monkeypatch.setattr(keep_warm, "WARM_S", 0)
        else:
            engine.rollouts = {}
        runs = policies["aoi"].runs
        await asyncio.sleep(10 * keep_warm.PAUSE_S)
        assert policies["aoi"].runs == runs

    asyncio.run(run())


def test_dummy_inferences_reach_no_listener(monkeypatch):
    monkeypatch.setattr(keep_warm, "WARM_S", math.inf)

    async def run():
        seen = []
        _, policies = await serving({"aoi": 0}, ["aoi"], seen.append)
        await until(lambda: policies["aoi"].runs > 3)
        await asyncio.sleep(2 * PERIOD_S)
        assert len(seen) == 1

    asyncio.run(run())
