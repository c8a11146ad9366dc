import msgspec
import pytest

from tests.support.history import GOOD, NOON_S, ONE_ROBOT_LATE, History, local_zone, reports
from xapp.errors import NotFound
from xapp.service.history.describing import indication_of
from xapp.service.history.entries import Change, Control, Outcome
from xapp.service.history.explanation_text import as_text
from xapp.service.history.views import Explanation


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """One control at the end of the first minute, which is acknowledged in the second, and a link that is lost."""
    history = History(tmp_path_factory.mktemp("why"))
    entries = reports(NOON_S, 59, GOOD) + reports(NOON_S + 59, 241, ONE_ROBOT_LATE, applying=True, seq=8)
    entries[59].request = msgspec.structs.replace(entries[59].request, seq=7)
    entries[59].slices = entries[60].slices
    entries += [
        Outcome(NOON_S + 10, 5, "unanswered", "of an earlier run"),
        Control(NOON_S + 59.26, 5, {"robots": (35, 100)}, {}, 7, ""),
        Outcome(NOON_S + 60.5, 5, "acknowledged", ""),
        undecided := indication_of(NOON_S + 300.25, entries[-1].request, None, None, False),
        Change(NOON_S + 302, "applying", "the link is down: the node closed it"),
    ]
    undecided.undecided = "the report repeats the one before"
    history.store(entries + reports(NOON_S + 7230, 1, GOOD))
    return history


def text(history, at_s):
    with local_zone("America/New_York"):
        return as_text(msgspec.convert(history.why(at_s), Explanation))


def test_a_decision_comes_with_what_was_measured_sent_and_acknowledged(history):
    why = history.why(NOON_S + 59)
    assert why["time_s"] == NOON_S + 59.25
    assert [(each["status"], each["dl_delay_ms"]) for each in why["slices"]] == [
        ("met", 1.5),
        ("missed", 15),
        ("best effort", 1),
    ]
    assert [each["why"] for each in why["slices"]] == [quota["why"] for quota in why["answer"]["quotas"]]
    assert why["request"]["indication"]["ueMeasData"]["2"]["measData"]["DRB.RlcSduDelayDl"] == [150]
    assert text(history, NOON_S + 59).splitlines()[-3:] == [
        "The cell was applying.",
        "08:00:59.260  control 5 sent: robots 35 to 100%",
        "08:01:00.500  control 5 acknowledged",
    ]


def test_a_decision_that_was_not_sent_says_so_and_names_the_control_in_force(history):
    assert "was watching" in text(history, NOON_S + 30)
    assert "Other ratios were next decided at 08:00:59." in text(history, NOON_S + 30)
    assert "sent no control for this decision" in text(history, NOON_S + 200)
    assert [event["time_s"] - NOON_S for event in history.why(NOON_S + 200)["events"]] == pytest.approx([59.26, 60.5])


def test_a_time_with_no_decision_gets_the_nearest_and_what_happened_since(history):
    silent = text(history, NOON_S + 3600)
    assert "This decision came 55 min 1 s before 2026-07-01 09:00:00 EDT." in silent
    assert "A later report got no decision: the report repeats the one before." in silent
    assert silent.endswith("the link is down: the node closed it\n")
    assert history.why(NOON_S + 7200)["time_s"] == NOON_S + 7230.25
    assert history.why(NOON_S - 30)["time_s"] == NOON_S + 0.25
    with pytest.raises(NotFound, match="no decision at or before"):
        history.why(NOON_S - 100)
