from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.history import local_zone
from xapp.errors import BadInput
from xapp.service.history.times import LAST_S, duration, local, parse_span, parse_time, zone_named

ROME = ZoneInfo("Europe/Rome")


def unix(iso):
    return datetime.fromisoformat(iso).timestamp()


NOW_S = unix("2026-10-26T09:30+01:00")
"""A Monday. The clocks went back the day before."""


@pytest.fixture(params=["named", "the machine's"])
def zone(request):
    with local_zone("Asia/Tokyo" if request.param == "named" else "Europe/Rome"):
        yield ROME if request.param == "named" else None


MEANINGS = {
    "2026-10-26T09:30+01:00": ["now", " Now ", "0s", "9:30", "9:30 AM", "today 09:30", str(NOW_S), f"@{NOW_S:.0f}"],
    "2026-10-25T09:30+01:00": ["24h", "1d", "-24h", "1 day ago", "24 hours", "23h60m", "1440 min"],
    "2026-10-26T08:00+01:00": ["90m", "1.5h", "1h 30min", "8am", "07:00Z", "7:00 UTC", "16:00 Asia/Tokyo"],
    "2026-10-25T14:03+01:00": ["14:03", "2:03pm", "yesterday 14:03", "Sunday at 2:03 pm", "25 Oct 14:03", "14:03 CET"],
    "2026-10-24T14:03+02:00": ["sat 14:03", "2026-10-24 14:03", "October 24th, 2026 14:03", "24.10.2026 14:03:00"],
    "2026-10-24T14:03:27.5+02:00": ["2026-10-24T12:03:27.500Z", "2026-10-24T07:03:27.5-0500"],
    "2026-10-24T12:00+02:00": ["2026-10-24 12:00 UTC+2", "2026-10-24T12:00 02:00", "24/10/2026 12pm"],
    "2026-10-25T00:00+02:00": ["yesterday", "2026-10-25", "10/25/2026", "Oct 25"],
    "2026-10-24T14:00+02:00": ["2pm saturday", "2 p.m. on 24 Oct", "14:00 Oct 24", "12:00 2026-10-24 UTC"],
    "2026-10-25T12:00+01:00": ["noon", "yesterday noon", "12:00 yesterday", "8pm yesterday Asia/Tokyo"],
    "2026-10-26T00:00+01:00": ["today", "midnight"],
    "2026-10-25T00:00Z": ["yesterday UTC", "2026-10-25 +00:00", "25 Oct Africa/Abidjan"],
    "2026-10-19T00:00+02:00": ["last monday"],
    "2025-12-24T00:00+01:00": ["24 December"],
    "2026-10-25T02:30+02:00": ["2026-10-25 02:30 CEST", "2026-10-25T02:30+02:00"],
    "2026-10-25T02:30+01:00": ["2026-10-25 02:30 CET"],
}


def test_times_are_read_as_people_type_them(zone):
    read = {text: parse_time(text, NOW_S, zone) for texts in MEANINGS.values() for text in texts}
    assert read == {text: unix(meaning) for meaning, texts in MEANINGS.items() for text in texts}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2026-10-25 02:30", 'came twice .* "2026-10-25 02:30:00 CEST" or "2026-10-25 02:30:00 CET"'),
        ("2026-03-29 02:30", "the clocks went forward"),
        ("01/02/2026", "could be 2026-01-02 or 2026-02-01"),
        ("14:03 PST", 'was CET then, not "PST"'),
        ("14:03 Mars/Olympus", "no time zone"),
        *((text, "is not a time. Write it as 24h") for text in ("24", "25:00", "13pm", "2026-02-30", "1793000000000")),
    ],
)
def test_a_time_that_is_unclear_is_refused_with_its_cause(zone, text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_time(text, NOW_S, zone)


def test_a_span_ends_now_lasts_a_day_and_takes_its_end_from_the_day_of_its_start():
    assert parse_span(None, None, NOW_S) == (NOW_S - 86_400, NOW_S)
    assert parse_span(None, "1h", NOW_S) == (NOW_S - 90_000, NOW_S - 3600)
    assert parse_span("24 Oct 14:00", "15:00", NOW_S, ROME)[1] == unix("2026-10-24T15:00+02:00")
    assert parse_span("23 Oct 23:00", "1am", NOW_S, ROME)[1] == unix("2026-10-24T01:00+02:00")
    with pytest.raises(BadInput, match="not before its end"):
        parse_span("1h", "2h", NOW_S)


@given(
    st.integers(10**9, 2 * 10**9) | st.integers(-7200, 7200).map(lambda s: s + int(unix("2026-10-25T01:00Z"))),
    st.sampled_from(["Europe/Rome", "America/Sao_Paulo", "Asia/Kathmandu", "Australia/Lord_Howe", "UTC"]),
)
def test_a_printed_time_reads_back_as_itself(time_s, name):
    assert parse_time(local(time_s, ZoneInfo(name)), NOW_S, ZoneInfo(name)) == time_s


@given(st.lists(st.sampled_from([*"0129:-+./ Tz\0\n٣\udc80", "pm", "99", "oct", "h", "0001-01-01"])).map("".join))
def test_any_text_is_a_time_or_is_refused(text):
    try:
        assert 0 <= parse_time(text, NOW_S, zone_named("UTC")) <= LAST_S
    except BadInput as error:
        assert "\n" not in str(error)  # noqa: PT017


def test_a_duration_has_its_two_largest_units():
    lengths_s = (0, 0.004, 0.5, 2.34, 59.6, 61, 3600, 86_399.9, 90_061)
    assert "|".join(map(duration, lengths_s)) == "0 s|0.1 s|0.5 s|2.3 s|1 min|1 min 1 s|1 h|1 d|1 d 1 h"
