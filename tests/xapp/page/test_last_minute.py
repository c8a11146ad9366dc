import asyncio
import json
from types import SimpleNamespace

import pytest

from xapp.service.metrics import Metrics
from xapp.service.page import last_minute, recent_nodes
from xapp.wire import Answer, Kpi

KPI = Kpi(policy="p", version="v", score=1)


@pytest.fixture
def clock(monkeypatch):
    """Time and timers that the test moves."""
    clock = SimpleNamespace(now=0.0, timers=[])
    loop = SimpleNamespace(call_later=lambda _, call, *arguments: clock.timers.append(lambda: call(*arguments)))
    monkeypatch.setattr(asyncio, "get_running_loop", lambda: loop)
    for module in (last_minute, recent_nodes):
        monkeypatch.setattr(module, "monotonic", lambda: clock.now)
    return clock


def ticks_of(recorded, after=-1):
    return [json.loads(bytes(tick)) for tick in recorded.after(after)]


def test_it_keeps_one_minute_and_sets_no_timer_when_idle(clock):
    recorded = last_minute.LastMinute(Metrics(print))
    for _ in range(3 * last_minute.TICKS):
        recorded.achieved("backhaul", KPI)
        recorded.achieved("backhaul", KPI)
        clock.now += last_minute.TICK_S
        clock.timers.pop()()
        assert clock.timers == []
    assert [tick["number"] for tick in ticks_of(recorded)] == [*range(2 * last_minute.TICKS, 3 * last_minute.TICKS)]
    clock.now += last_minute.WINDOW_S
    assert ticks_of(recorded) == []


def test_a_page_misses_no_tick_when_the_timer_is_early_or_late(clock):
    recorded, seen, cursor = last_minute.LastMinute(Metrics(print)), [], -1
    for wait_s in (0.249, 0.0005, 0.9, 0.1, 0.25):
        recorded.achieved("backhaul", KPI)
        clock.now += wait_s
        for step in (lambda: None, clock.timers.pop()):
            step()
            seen, cursor = seen + ticks_of(recorded, cursor), recorded.latest()
    assert len({tick["number"] for tick in seen}) == len(seen) == 5


def test_a_policy_that_is_deleted_and_pushed_again_counts_from_zero(clock):
    metrics = Metrics(print)
    recorded = last_minute.LastMinute(metrics)
    for decisions in (5, 2):
        metrics.forget("p")
        metrics.replied_together([Answer(policy="p", version="v", source="policy", decision=0)] * decisions, "rest", 0)
        recorded.achieved("backhaul", KPI)
        clock.timers.pop()()
    assert [tick["policies"][0]["decisions"] for tick in ticks_of(recorded)] == [5, 2]


def test_a_node_is_forgotten_a_minute_after_its_last_report(clock):
    nodes = recent_nodes.Latest(limit=10)
    for name, time in (("a", 0), ("b", 1), ("a", 30)):
        nodes.record(name, name, "p", None, time)
    clock.now = last_minute.WINDOW_S + 2
    assert [(last.node, last.ago_s) for last in nodes.newest(5)] == [("a", last_minute.WINDOW_S - 28)]
