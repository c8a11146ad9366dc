import asyncio
import math
import time
from types import SimpleNamespace

import msgspec
import pytest

from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.service import warmth
from xapp.service.afterwork import Afterwork
from xapp.service.decider import Decider
from xapp.service.engine import Engine
from xapp.service.routing import Route


class Counted(Policy):
    runs = 0

    def act(self, states):
        self.runs += 1
        return super().act(states)


async def serving(costs_s, asked):
    """Policies by name, once those asked have each decided one report."""
    afterwork = Afterwork()
    engine = Engine(afterwork.note)
    afterwork.listeners.append(warmth.Rehearsal(engine, afterwork).decided)
    deciders = {name: Decider(name, Counted(shipped_files()[name].read_bytes())) for name in costs_s}
    engine.routes = {name: Route(decider) for name, decider in deciders.items()}
    for name in asked:
        engine.decide(msgspec.json.encode(deciders[name].example))
    for name, decider in deciders.items():
        decider.cost_s, decider.policy.runs = costs_s[name], 0
    return engine, {name: decider.policy for name, decider in deciders.items()}


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def test_only_quick_policies_in_use_are_rehearsed(monkeypatch):
    monkeypatch.setattr(warmth, "WARM_S", math.inf)

    async def run():
        _, policies = await serving({"aoi": 0, "cell": 0, "quota": 0, "d3qn": 1}, ["aoi", "cell", "d3qn"])
        await until(lambda: min(policies["aoi"].runs, policies["cell"].runs) > 3)
        assert policies["quota"].runs == policies["d3qn"].runs == 0

    asyncio.run(run())


def test_a_canary_is_not_rehearsed_since_it_may_be_slow(monkeypatch):
    monkeypatch.setattr(warmth, "WARM_S", math.inf)

    async def run():
        engine, policies = await serving({"aoi": 0, "d3qn": 1}, ["aoi"])
        live, canary = (engine.routes[name].live for name in policies)
        trial = SimpleNamespace(version="any", split="nodes", percent=100)
        engine.routes = {"aoi": Route(live, trial=trial, tried=canary, control=live)}
        await until(lambda: policies["aoi"].runs + policies["d3qn"].runs > 3)
        assert policies["d3qn"].runs == 0

    asyncio.run(run())


@pytest.mark.parametrize("ending", ["reports stop", "the policy is deleted"])
def test_rehearsing_ends(monkeypatch, ending):
    monkeypatch.setattr(warmth, "WARM_S", math.inf)

    async def run():
        engine, policies = await serving({"aoi": 0}, ["aoi"])
        await until(lambda: policies["aoi"].runs)
        if ending == "reports stop":
            monkeypatch.setattr(warmth, "WARM_S", 0)
        else:
            engine.routes = {}
        runs = policies["aoi"].runs
        await asyncio.sleep(10 * warmth.PAUSE_S)
        assert policies["aoi"].runs == runs

    asyncio.run(run())


def test_rehearsals_reach_neither_the_metrics_nor_the_page(start_xapp):
    xapp = start_xapp()
    xapp.client.decide(report=xapp.client.policy("backhaul")["example"]["report"], node="real")
    time.sleep(0.3)
    assert xapp.metric("xapp_decisions_total") == 1
    assert [seen["node"] for seen in xapp.http.get("/page/live").json()["nodes"]] == ["real"]
