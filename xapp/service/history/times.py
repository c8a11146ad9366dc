"""Times as people type and read them. A `zone` of None is this machine's own."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from xapp.errors import BadInput
from xapp.parsing import quoted

DAY_S = 86_400
LAST_S = 7e9
"""Later Unix times are refused. They are more likely in milliseconds."""

_EXAMPLES = 'Write it as 24h, 14:03, "yesterday 2pm", 2026-10-25, "25 Oct 14:03" or 2026-10-25T14:03+02:00.'
_UNITS = {"seconds secs": 1, "minutes mins": 60, "hours hrs": 3600, "days": DAY_S, "weeks": 7 * DAY_S}
_UNITS_S = {form: s for names, s in _UNITS.items() for name in names.split() for form in (name, name[:-1], name[0])}
_AMOUNT = rf"(\d+(?:\.\d+)?) ?({'|'.join(sorted(_UNITS_S, key=len, reverse=True))})"
_AGO = re.compile(rf"-?(?:{_AMOUNT} ?)+(?:ago)?")
_MOMENT = re.compile(
    r"(?P<day>.*?)(?:^|(?<=\d)t| at | )(?P<hour>\d\d?)(?=:| ?[ap]m)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?)? ?(?P<half>[ap]m\b)? ?(?P<zone>\S*)"
)
_OFFSET = re.compile(r"(?:z|utc|gmt)?(?:([+-])(\d\d?):?([0-5]\d)?)?")
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ZONE = r"(?:utc|gmt)(?:[+-][\d:]+)?|[+-][\d:]+|[a-z]+/\S+"
_DAY_LAST = re.compile(
    r"(?P<clock>\d\d?(?::[\d:.]+(?: ?[ap]m)?| ?[ap]m)) (?:on )?"
    rf"(?P<day>today|yesterday|(?:last )?(?:{'|'.join(f'{day}|{day[:3]}' for day in _WEEKDAYS)})|\d.*?|[a-z]+ \d.*?)"
    rf"(?P<zone> (?:{_ZONE}))?"
)


def zone_named(name: str | None) -> tzinfo | None:
    """Return a zone such as Europe/Rome, or raise BadInput."""
    try:
        return ZoneInfo(name) if name else None
    except KeyError, ValueError, OSError:
        raise BadInput(f"there is no time zone {quoted(name or '')}. Name one such as Europe/Rome or UTC.") from None


def parse_span(since: str | None, until: str | None, now_s: float, zone: tzinfo | None = None) -> tuple[float, float]:
    """Return the Unix times of a span, which by default is the 24 hours before its end."""
    since_s = parse_time(since, now_s, zone) if since else None
    until_s = parse_time(until, now_s, zone, since_s) if until else now_s
    since_s = max(until_s - DAY_S, 0) if since_s is None else since_s
    if since_s >= until_s:
        raise BadInput(
            f"the span starts at {local(since_s, zone)}, which is not before its end, {local(until_s, zone)}"
        )
    return since_s, until_s


def parse_time(text: str, now_s: float, zone: tzinfo | None = None, after_s: float | None = None) -> float:
    """Return the Unix time that `text` means, or raise BadInput.

    What it leaves out, such as the day or the year, makes it the last such time. With `after_s`, a time of day alone is
    the first one after that.
    """
    words = " ".join(text.lower().replace(",", " ").split())
    with suppress(ValueError, OverflowError):
        if len(words) <= 64 and 0 <= (time_s := _parse(words, text, now_s, zone, after_s)) <= LAST_S:
            return time_s
    raise BadInput(f"{quoted(text)} is not a time. {_EXAMPLES}")


def local(time_s: float, zone: tzinfo | None = None, form: str = "%Y-%m-%d %H:%M:%S %Z") -> str:
    """Return a time as people read it. `parse_time` reads the default form back."""
    return datetime.fromtimestamp(time_s, UTC).astimezone(zone).strftime(form)


def duration(seconds: float) -> str:
    """Return a length of time in its two largest units."""
    if 0 < seconds < 9.95:
        return f"{max(seconds, 0.1):.2g} s" if seconds >= 1 else f"{max(seconds, 0.1):.1f} s"
    whole = round(seconds)
    parts = [(whole // DAY_S, "d"), (whole // 3600 % 24, "h"), (whole // 60 % 60, "min"), (whole % 60, "s")]
    first = next((index for index, (count, _) in enumerate(parts) if count), 3)
    return " ".join(f"{count} {unit}" for count, unit in parts[first : first + 2] if count) or "0 s"


def _parse(words: str, text: str, now_s: float, zone: tzinfo | None, after_s: float | None) -> float:
    if words == "now":
        return now_s
    if re.fullmatch(r"@?\d{9,}(\.\d+)?|0(\.0)?", words):
        return float(words.removeprefix("@"))
    if _AGO.fullmatch(words):
        return max(now_s - sum(float(count) * _UNITS_S[unit] for count, unit in re.findall(_AMOUNT, words)), 0)
    words = re.sub(r"(\dt[\d:.]+) (\d\d:?\d\d)$", r"\1+\2", words)  # In a URL, a plus turns into a space.
    words = re.sub(r"\b([ap])\.m\.?", r"\1m", words).replace("noon", "12pm").replace("midnight", "12am")
    if swapped := _DAY_LAST.fullmatch(words):
        words = f"{swapped['day']} {swapped['clock']}{swapped['zone'] or ''}"
    if not (parts := _MOMENT.fullmatch(words)):  # A day alone starts at midnight, or when the clocks skip that.
        day, name = zoned.groups() if (zoned := re.fullmatch(f"(.+) ({_ZONE})", words)) else (words, "")
        zone, _ = _zone_meant(name, text, zone)
        return datetime.combine(_day(day, datetime.fromtimestamp(now_s, zone).date()), time(), zone).timestamp()

    hour = int(parts["hour"])
    if parts["half"]:
        hour = datetime.strptime(f"{hour} {parts['half']}", "%I %p").hour
    clock = time(hour, int(parts["minute"] or 0), int(parts["second"] or 0), round(1e6 * float(parts["fraction"] or 0)))
    zone, name = _zone_meant(parts["zone"], text, zone)
    today = datetime.fromtimestamp(now_s if parts["day"] or after_s is None else after_s, zone).date()
    moment = datetime.combine(_day(parts["day"] or "today", today), clock, zone)
    if not parts["day"] and after_s is None and moment.timestamp() > now_s:
        moment -= timedelta(days=1)
    elif not parts["day"] and after_s is not None and moment.timestamp() <= after_s:
        moment += timedelta(days=1)
    return _one_time(moment, name)


def _zone_meant(name: str, text: str, zone: tzinfo | None) -> tuple[tzinfo | None, str]:
    """The zone that the last word of `text` names. An abbreviation is handed back, to be checked against `zone`."""
    if name and (offset := _OFFSET.fullmatch(name)):
        size = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size), ""
    return (zone_named(text.split()[-1]), "") if "/" in name else (zone, name)


def _one_time(moment: datetime, zone_name: str) -> float:
    """The Unix time at which clocks showed this, in a zone that has this abbreviation if one is given."""
    zone = moment.tzinfo
    both = sorted({moment.replace(fold=fold).timestamp() for fold in (0, 1)})
    if not (real := [each for each in both if datetime.fromtimestamp(each, zone).time() == moment.time()]):
        raise BadInput(f"there was no {moment:%H:%M} on {moment:%Y-%m-%d}, since the clocks went forward")
    if not (named := [each for each in real if zone_name in ("", local(each, zone, "%Z").lower())]):
        raise BadInput(
            f"the local time zone was {local(real[0], zone, '%Z')} then, not {quoted(zone_name.upper())}. "
            f'For another, add an offset or a name, as in {moment:%H:%M}+02:00 or "{moment:%H:%M} Europe/Rome".'
        )
    if len(named) > 1:
        choices = " or ".join(f'"{local(each, zone)}"' for each in named)
        raise BadInput(f"{moment:%H:%M} came twice on {moment:%Y-%m-%d}, since the clocks went back. Write {choices}.")
    return named[0]


def _day(words: str, today: date) -> date:
    if words in ("today", "yesterday"):
        return today - timedelta(days=words == "yesterday")
    for weekday, name in enumerate(_WEEKDAYS):
        if words.removeprefix("last ") in (name, name[:3]):
            return today - timedelta(days=(today.weekday() - weekday) % 7 or 7 * words.startswith("last "))
    words = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", words)
    days = _days_spelt(words)
    if not days:  # The year is left out.
        dated = (day for year in (today.year, today.year - 1) for day in _days_spelt(f"{words} {year}"))
        days = [day for day in dated if day <= today][:1]
    if len(days) > 1:
        raise BadInput(f"{quoted(words)} could be {days[0]} or {days[1]}. Write one of those.")
    [day] = days
    return day


def _days_spelt(words: str) -> list[date]:
    days = set()
    for form in _DAYS:
        with suppress(ValueError):
            days.add(date.strptime(words, form))
    return sorted(days)
