import asyncio

from xapp.service.a1 import sightings
from xapp.service.a1.verdicts import ENFORCED, NOT_REPORTED, REPORTED, WINDOW_S, Judge, sighting


def test_the_worst_recent_outcome_decides():
    seen_s = {REPORTED: 5, sighting("a", "met"): 5, sighting("b", "met"): 5, sighting("b", "unmet"): 1}
    verdicts = Judge().verdicts(["a", "b"], seen_s)
    assert verdicts["a"] == ENFORCED
    assert verdicts["b"].status.enforce_reason == "OTHER_REASON"


def test_a_slice_is_missed_only_after_a_whole_window_of_reports_without_it():
    judge = Judge()
    assert judge.verdicts(["a"], {REPORTED: 0}) == {}
    assert judge.verdicts(["a"], {}) == {}
    assert judge.verdicts(["a"], {REPORTED: 100}) == {}
    assert judge.verdicts(["a"], {REPORTED: 100 + WINDOW_S}) == {"a": NOT_REPORTED}
    assert judge.verdicts(["a"], {REPORTED: 120, sighting("a", "met"): 120}) == {"a": ENFORCED}


def test_a_sighting_is_forgotten_after_the_window(monkeypatch):
    own = sightings.OwnSightings()
    asyncio.run(own.exchange(["old"]))
    assert asyncio.run(own.exchange(["new"])).keys() == {"old", "new"}
    monkeypatch.setattr(sightings, "WINDOW_S", 0)
    assert asyncio.run(own.exchange(["newest"])).keys() == {"newest"}
