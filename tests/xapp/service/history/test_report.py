import csv
import io
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.history import BOTH_ROBOTS_LATE, GOOD, NOON_S, ONE_ROBOT_LATE, History, reports
from xapp.errors import NotFound
from xapp.service.history.entries import Control, Outcome

HOUR = NOON_S, NOON_S + 3600
NAMES = ('=cmd|"/c calc"!A1', "<script>alert(1)</script>", "a\x1b[2J\nb")


@pytest.fixture
def history(tmp_path):
    return History(tmp_path)


def slices_of(report):
    return {slice_["name"]: slice_ for slice_ in report["slices"]}


@pytest.fixture(scope="module")
def afternoon(tmp_path_factory):
    """Ten minutes of watching with two spells of misses, ten with no reports, and ten of applying with none."""
    history = History(tmp_path_factory.mktemp("afternoon"))
    entries = reports(NOON_S, 50, GOOD) + reports(NOON_S + 50, 20, ONE_ROBOT_LATE)
    entries += reports(NOON_S + 70, 330, GOOD) + reports(NOON_S + 400, 40, ONE_ROBOT_LATE)
    entries += reports(NOON_S + 440, 30, BOTH_ROBOTS_LATE) + reports(NOON_S + 470, 130, GOOD)
    entries += [Control(NOON_S + 1200, 1, {"robots": (20, 100)}, {}, 1, ""), Outcome(NOON_S + 1201, 1, "refused", "no")]
    history.store(entries + reports(NOON_S + 1200, 600, GOOD, applying=True))
    return history


def test_a_report_gives_each_slices_attainment_throughput_and_delay_by_mode(afternoon):
    report = afternoon.report(*HOUR)
    assert {mode: part["reported_s"] for mode, part in report["totals"].items()} == {
        "all": 1200,
        "watching": 600,
        "applying": 600,
    }
    assert (report["controls"], report["failed_controls"]) == (1, 1)
    video, robots, bulk = (slice_["totals"] for slice_ in report["slices"])
    attained = {mode: figures["attainment"] for mode, figures in robots.items()}
    assert attained == pytest.approx({"all": 0.95, "watching": 0.9, "applying": 1})
    assert (robots["all"]["dl_bps"], robots["all"]["longest_dl_delay_ms"]) == (2e6, 15)
    assert robots["watching"]["dl_delay_ms"] == pytest.approx((90 * 15 + 510 * 3) / 600)
    assert (robots["all"]["min_in_force"], robots["all"]["max_in_force"]) == (10, 80)
    assert video["all"]["used_prb_percent"] == pytest.approx(100 * 12.5 / 52, abs=1)
    assert (video["all"]["attainment"], bulk["all"]["attainment"], bulk["all"]["dl_bps"]) == (1, None, 5e5)
    assert report["applying"] == [0] * 10 + [None] * 10 + [1] * 10 + [None] * 30
    assert report["slices"][1]["misses"][:3] == pytest.approx([5 / 60, 5 / 60, 0], abs=1e-5)


def test_the_worst_spell_comes_first_and_leads_to_its_decision(afternoon):
    worst, other = slices_of(afternoon.report(*HOUR))["robots"]["spells"]
    assert [worst[key] - NOON_S for key in ("start_s", "end_s", "worst_s")] == [400.25, 469.25, 440.25]
    assert (worst["missed_s"], worst["worst_misses"], other["missed_s"], other["end_s"]) == (50, 1, 10, NOON_S + 69.25)
    table = afternoon.report(*HOUR, "table", "Europe/Rome")
    assert "robots  2026-07-01 14:06:40 CEST  1 min 10 s  50 s" in table
    assert "100% of its UEs at 2026-07-01 14:07:20 CEST" in table
    assert "Nothing recorded for 40 min." in table
    assert slices_of(afternoon.why(NOON_S + 440))["robots"]["misses"] == 1


def test_a_short_span_is_exact_to_the_second_and_a_long_one_has_few_points(afternoon):
    short = afternoon.report(NOON_S + 45, NOON_S + 55)
    assert (short["step_s"], slices_of(short)["robots"]["misses"]) == (1, [0] * 5 + [0.5] * 5)
    long = afternoon.report(0, 7e9)
    assert long["totals"]["all"]["decisions"] == 1200
    assert len(long["time_s"]) <= 361
    for span in ((0, 1000), (NOON_S + 700, NOON_S + 710), (6e9, 7e9)):
        assert "No decision was recorded" in afternoon.report(*span, "html")
    with pytest.raises(NotFound, match='Did you mean "lab"'):
        afternoon.report(*HOUR, cell="labs")


def test_what_is_not_known_is_left_out_and_never_counts_as_met(history):
    no_delays = {ue: values[:2] for ue, values in GOOD.items()}
    idle = GOOD | {1: (0, 0, None), 2: (0, 0, None)}
    overflowed = GOOD | {1: (300, 20, None), 2: (300, 20, None)}
    history.store(reports(NOON_S, 60, no_delays) + reports(NOON_S + 60, 60, idle) + reports(NOON_S + 120, 60, {}))
    robots = slices_of(history.report(*HOUR))["robots"]["totals"]["all"]
    assert [robots[key] for key in ("attainment", "judged_s", "idle_s", "unknown_s")] == [None, 0, 60, 120]
    assert (robots["dl_bps"], robots["dl_delay_ms"]) == (1e6, None)

    history.store(reports(NOON_S + 180, 10, overflowed))
    robots = slices_of(history.report(*HOUR))["robots"]["totals"]["all"]
    assert [robots[key] for key in ("attainment", "judged_s", "overflowed_s", "dl_delay_ms")] == [0, 10, 10, None]


def test_one_miss_in_a_day_does_not_round_to_100_percent(history):
    slow = [entry for minute in range(400) for entry in reports(NOON_S + 60 * minute, 1, GOOD)]
    for entry in slow:
        entry.request.indication.granul_period = 60_000
    history.store(slow + reports(NOON_S + 30_000, 1, ONE_ROBOT_LATE))
    assert " 99.99%   6 h 40 min" in history.report(NOON_S, NOON_S + 86_400, "table")


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from([0, 1, 2]), st.integers(2, 70), st.booleans()), min_size=1, max_size=5))
def test_figures_are_the_same_before_and_after_minutes_are_folded(tmp_path_factory, stretches):
    history, entries = History(tmp_path_factory.mktemp("folding")), []
    for late, seconds, applying in stretches:
        ues = (GOOD, ONE_ROBOT_LATE, BOTH_ROBOTS_LATE)[late]
        entries += reports(NOON_S + len(entries), seconds, ues, applying=applying)
    history.store(entries, NOON_S + 130)
    before = history.report(*HOUR)
    history.store([], NOON_S + 3600)
    assert history.report(*HOUR) == before
    missed_s = sum(late / 2 * seconds for late, seconds, _ in stretches)
    for report in (before, history.report(NOON_S, NOON_S + 360)):
        assert slices_of(report)["robots"]["totals"]["all"]["attainment"] == pytest.approx(1 - missed_s / len(entries))


class _Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), set()
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(dict(attrs))

    def handle_data(self, data):
        self.texts.add(data)


def test_names_stay_text_in_every_format(history):
    history.store(reports(NOON_S, 5, ONE_ROBOT_LATE, names=NAMES), cell="@</title><b>")
    html, table, text = (history.report(*HOUR, form, cell="@</title><b>") for form in ("html", "table", "csv"))
    page = _Page(html)
    assert {"Cell @</title><b>", *NAMES[:2], "a?[2J?b"} <= page.texts
    assert (page.tags.count("svg"), page.tags.count("script")) == (11, 0)
    assert not page.attributes & {"src", "href"}
    assert "\x1b" not in table
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {row["cell"] for row in rows} == {"'@</title><b>"}
    assert [row["slice"] for row in rows if row["mode"] == "all"] == [f"'{NAMES[0]}", NAMES[1], "a?[2J?b"]
    assert [row["attainment"] for row in rows if row["mode"] == "all"] == ["1.0", "0.5", ""]
