import asyncio
import random
from itertools import repeat

import msgspec
import numpy as np

from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.backhaul.messages import PerService
from xapp.service import sampler as sampling
from xapp.service.batches import Origin
from xapp.service.engine import MAX_BATCH, Engine
from xapp.service.loaded_policy import LoadedPolicy
from xapp.service.routing import Rollout

ORIGIN = Origin("rest", False)


def decided(name, count, node, **changes):
    """One batch of the policy's example, in which the last report has these changes."""
    results, loaded = [], LoadedPolicy(name, Policy(shipped_files()["backhaul"].read_bytes()))
    engine = Engine(results.append)
    engine.rollouts = {name: Rollout(loaded)}
    requests = [msgspec.structs.replace(loaded.example, node=node, seq=seq) for seq in range(count)]
    requests[-1].report = msgspec.structs.replace(requests[-1].report, **changes)
    runner, _ = loaded.prepare(None, loaded.example.report)
    while not results or len(results[-1].inputs) < count:
        runner.cost.first_s = runner.cost.further_s = 0
        engine.decide_some(requests, repeat(ORIGIN))
    return results[-1]


def sampled(monkeypatch, periods):
    """For each period's batches, what a listener got."""
    monkeypatch.setattr(sampling, "PERIOD_S", 0)
    random.seed(0)

    async def run():
        sampler, samples = sampling.DecisionSampler(), []
        sampler.listeners.append(lambda result: samples[-1].append(result))
        for batches in periods:
            samples.append([])
            for batch in batches:
                sampler.record(batch)
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return samples

    return asyncio.run(run())


def test_of_full_batches_few_are_kept_but_each_gets_its_turn_and_light_ones_are_never_lost(monkeypatch):
    heavy = [decided("heavy", MAX_BATCH, str(number)) for number in range(12)]
    samples = sampled(monkeypatch, [[*heavy[:6], decided("light", 1, "light"), *heavy[6:]]] * 200)
    nodes = [[result.requests[0].node for result in sample] for sample in samples]
    assert all("light" in sample and len(sample) == 2 for sample in nodes)
    assert set().union(*nodes) == {*map(str, range(12)), "light"}


def test_past_the_time_budget_each_policy_still_gets_one_batch_and_at_low_rates_all(monkeypatch):
    monkeypatch.setattr(sampling, "TIME_BUDGET_S", 0)
    for batches, handed_over in ((sampling.MAX_BATCHES + 1, 1), (sampling.MAX_BATCHES, sampling.MAX_BATCHES)):
        [sample] = sampled(monkeypatch, [[decided("a", 1, "n"), decided("b", 1, "n")] * batches])
        assert [result.runner.name for result in sample] == ["a", "b"] * handed_over


def test_after_a_period_under_load_few_batches_are_held_until_the_load_falls(monkeypatch):
    monkeypatch.setattr(sampling, "TIME_BUDGET_S", 60)
    monkeypatch.setattr(sampling, "LOW_RATE_BUDGET_S", 60)
    heavy, light = [decided("a", 8, "n")] * 40, [decided("a", 8, "n")] * 10
    samples = sampled(monkeypatch, [heavy, heavy, light, light])
    assert list(map(len, samples)) == [sampling.MAX_BATCHES, 1, 1, len(light)]


def test_the_rows_drawn_from_a_large_batch_stay_in_line_and_include_its_rare_fallback(monkeypatch):
    batch = decided("p", 200, "n", demand_bps=PerService(*[[1e11] * 4] * 3))
    assert list(batch.reasons) == [199]
    [[rows]] = sampled(monkeypatch, [[batch]])
    assert [request.seq for request in rows.requests] == [*range(200 - sampling.MAX_ROWS, 200)]
    assert rows.reasons == {sampling.MAX_ROWS - 1: batch.reasons[199]}
    assert np.array_equal(rows.decisions, batch.decisions[-sampling.MAX_ROWS :])
    assert np.array_equal(rows.reports.gain, batch.reports.gain[-sampling.MAX_ROWS :])


def test_a_flood_with_no_token_does_not_crowd_out_a_report_with_one(monkeypatch):
    flood = decided("p", MAX_BATCH, "flood")
    trusted = msgspec.structs.replace(decided("p", 1, "cell"), origin=Origin("rest", True))
    samples = sampled(monkeypatch, [[*[flood] * 20, trusted, *[flood] * 20]] * 20)
    assert [sum(result is trusted for result in sample) for sample in samples] == [1] * 20
