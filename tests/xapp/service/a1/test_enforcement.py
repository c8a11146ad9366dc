import asyncio

from xapp.service.a1 import last_seen
from xapp.service.a1.enforcement import ENFORCED, NOT_REPORTED, REPORTED, WINDOW_S, StatusEvaluator, event


def test_the_worst_recent_outcome_decides():
    seen_s = {REPORTED: 5, event("a", "met"): 5, event("b", "met"): 5, event("b", "unmet"): 1}
    statuses = StatusEvaluator().evaluate(["a", "b"], seen_s)
    assert statuses["a"] == ENFORCED
    assert statuses["b"].status.enforce_reason == "OTHER_REASON"


def test_a_slice_is_missed_only_after_a_whole_window_of_reports_without_it():
    evaluator = StatusEvaluator()
    assert evaluator.evaluate(["a"], {REPORTED: 0}) == {}
    assert evaluator.evaluate(["a"], {}) == {}
    assert evaluator.evaluate(["a"], {REPORTED: 100}) == {}
    assert evaluator.evaluate(["a"], {REPORTED: 100 + WINDOW_S}) == {"a": NOT_REPORTED}
    assert evaluator.evaluate(["a"], {REPORTED: 120, event("a", "met"): 120}) == {"a": ENFORCED}


def test_an_event_is_forgotten_after_the_window(monkeypatch):
    own = last_seen.OwnLastSeen()
    asyncio.run(own.exchange(["old"]))
    assert asyncio.run(own.exchange(["new"])).keys() == {"old", "new"}
    monkeypatch.setattr(last_seen, "WINDOW_S", 0)
    assert asyncio.run(own.exchange(["newest"])).keys() == {"newest"}
