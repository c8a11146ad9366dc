"""Reports of known content, and histories made of them."""

import time
from contextlib import contextmanager

import msgspec
import pytest

from benchmarks.support.history import commit, decided
from tests.support.kpm import indication
from xapp.service.history.limits import Limits
from xapp.service.history.reader import Reader
from xapp.service.history.writer import Writer
from xapp.service.kpm import KpmRequest

NOON_S = 1_782_907_200
"""2026-07-01 12:00 UTC."""
STATIC = [(0, 100), (10, 80), (0, 100)]

# Each UE's kbit/s, PRBs and delay in 0.1 ms. UE 0 is video, 1 and 2 are robots, and 3 is best effort.
GOOD = {0: (8000, 12, 15.0), 1: (1000, 2, 20.0), 2: (1000, 2, 30.0), 3: (500, 1, 10.0)}
ONE_ROBOT_LATE = GOOD | {2: (1000, 2, 150.0)}
BOTH_ROBOTS_LATE = ONE_ROBOT_LATE | {1: (1000, 2, 120.0)}


def body(ues, applying=False, names=("video", "robots", "bulk"), **fields):
    """A /kpm body."""
    slas = ({"dl_bps": 8e6, "ues": [0]}, {"dl_bps": 1e6, "dl_delay_ms": 10, "ues": [1, 2]}, {"ues": [3]})
    slices = [
        {"name": name, "sst": sst, **sla, "min_prb_ratio": low, "max_prb_ratio": high}
        for sst, (name, sla, (low, high)) in enumerate(zip(names, slas, STATIC, strict=True), start=1)
    ]
    previous = {"version": "0123456789ab"} if applying else None
    return {"node": "lab", "prbs": 52, "indication": indication(ues), "slices": slices, "previous": previous, **fields}


def reports(start_s, seconds, ues, **options):
    """An E2 cell's entry for each second."""
    entry = decided(0, msgspec.convert(body(ues, **options), KpmRequest), STATIC)
    return [msgspec.structs.replace(entry, time_s=start_s + second + 0.25) for second in range(seconds)]


class History:
    """A history in a folder, written and read in the test's own process."""

    def __init__(self, folder, **limits):
        self.folder, self.writer, self.reader = folder, Writer(folder, Limits(**limits)), Reader(folder)

    def store(self, entries, now_s=None, cell="lab"):
        """By default, an hour later, so that the entries are folded."""
        result = commit(self.writer, cell, entries, now_s or entries[-1].time_s + 3600)
        assert result.problem is None
        return result

    def report(self, since_s, until_s, form="json", zone=None, cell="lab"):
        reply = self.reader.report(cell, since_s, until_s, form, zone, None)
        return msgspec.json.decode(reply) if form == "json" else reply.decode()

    def why(self, at_s):
        return msgspec.json.decode(self.reader.explanation("lab", float(at_s)))

    def recording(self, after_s=0, until_s=2e9, cell="lab"):
        lines = []
        while page := self.reader.recording(cell, lines[-1]["time_s"] if lines else after_s, until_s):
            lines += map(msgspec.json.decode, page.splitlines())
        return lines


@contextmanager
def local_zone(name):
    """Make this the process's own time zone."""
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", name)
            time.tzset()
            yield
    finally:
        time.tzset()
