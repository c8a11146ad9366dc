import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.support.history import commit
from simulator.traces import read_traces
from tests.support.history import GOOD, NOON_S, ONE_ROBOT_LATE, STATIC, History, body, reports
from xapp.errors import NotFound, StorageFailed
from xapp.service.history import database, export
from xapp.service.history.database import FILE
from xapp.service.history.entries import Change

DAY_S = 86_400


def decisions(history, cell="lab"):
    return history.report(NOON_S, NOON_S + DAY_S, cell=cell)["totals"]["all"]["decisions"]


def run(history, since_s, until_s):
    """Let time pass, in steps that are too short to be a leap of the clock."""
    for now_s in (*range(since_s, until_s, 6 * 3600), until_s):
        history.store([], now_s)


def noise(time_s, size):
    return Change(time_s, "watching", random.Random(time_s).randbytes(size).hex())


def test_entries_go_after_their_days_and_totals_after_theirs(tmp_path):
    history = History(tmp_path, days=2, totals_days=10)
    history.store(reports(NOON_S, 90, GOOD))
    run(history, NOON_S + 3600, NOON_S + 2 * DAY_S - 1)
    assert len(history.recording()) == 90
    history.store([], NOON_S + 2 * DAY_S + 120)
    assert (history.recording(), decisions(history)) == ([], 90)
    assert history.report(NOON_S, NOON_S + 30)["totals"]["all"]["decisions"] == 60
    run(history, NOON_S + 2 * DAY_S + 120, NOON_S + 10 * DAY_S + 120)
    with pytest.raises(NotFound, match="has no history"):
        decisions(history)


@pytest.mark.parametrize("wrong_s", [NOON_S + 3650 * DAY_S, 1000])
def test_a_wrong_clock_expires_nothing_and_entries_go_in_time_once_it_is_right(tmp_path, wrong_s):
    History(tmp_path).store(reports(NOON_S, 90, GOOD))
    for minute in range(9):  # Each is a new start of the xApp.
        History(tmp_path).store(reports(wrong_s + 60 * minute, 1, GOOD), wrong_s + 60 * minute + 2)
    history = History(tmp_path)
    assert (len(history.recording(NOON_S)), decisions(history)) == (90, 90)
    run(history, NOON_S + 7200, NOON_S + 7 * DAY_S - 1)
    assert len(history.recording(NOON_S)) == 90
    history.store([], NOON_S + 7 * DAY_S + 180)
    assert history.recording(NOON_S) == []


def test_a_flood_stays_within_the_size_and_leaves_the_totals_and_the_newest_entries(tmp_path):
    history = History(tmp_path, size_gb=0.001)
    for minute in range(40):
        start_s = NOON_S + 60 * minute
        history.store([*reports(start_s, 2, GOOD), noise(start_s + 5, 60_000)], start_s + 30)
        assert (tmp_path / FILE).stat().st_size <= 1e6
    kept = [line["time_s"] for line in history.recording()]
    assert 16 < len(kept) < 32
    assert (kept[-1], decisions(history)) == (start_s + 1.25, 80)

    History(tmp_path, size_gb=0.0003).store([], start_s + 120)
    assert (tmp_path / FILE).stat().st_size <= 3e5
    assert decisions(history) == 80


def test_totals_that_outgrow_their_share_go_too(tmp_path):
    history = History(tmp_path, size_gb=0.0002)
    for start_s in range(NOON_S, NOON_S + 24_000, 1200):
        history.store([entry for minute in range(20) for entry in reports(start_s + 60 * minute, 1, GOOD)])
    assert 150 < decisions(history) < 300
    assert history.recording()[-1]["time_s"] == NOON_S + 23_940.25


def test_replicas_that_share_a_folder_make_one_history(tmp_path):
    first, second, entries = History(tmp_path), History(tmp_path), reports(NOON_S, 120, ONE_ROBOT_LATE)
    for start in range(0, 120, 10):
        first.store(entries[start : start + 10 : 2], NOON_S + start + 1)
        second.store(entries[start + 1 : start + 10 : 2], NOON_S + start + 2)
    first.store([], NOON_S + 200)
    second.store([], NOON_S + 200)
    assert first.report(NOON_S, NOON_S + DAY_S)["totals"]["all"]["reported_s"] == 120
    assert [line["time_s"] for line in second.recording()] == [entry.time_s for entry in entries]


def test_a_recording_is_whole_however_it_is_cut_and_a_replay_reads_it(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "PAGE_BYTES", 3000)
    monkeypatch.setattr(database, "RUN_BYTES", 8000)
    history, entries = History(tmp_path), reports(NOON_S + 50, 30, GOOD)
    entries[6].time_s = entries[5].time_s = entries[4].time_s
    for start in range(0, 30, 3):
        history.store(entries[start : start + 3], NOON_S + 50 + start)
    lines = history.recording()
    assert [line["time_s"] for line in lines] == [entry.time_s for entry in entries]
    assert len(history.recording(NOON_S + 60, NOON_S + 70)) == 10
    expected = body(GOOD)
    for slice_, (low, high) in zip(expected["slices"], STATIC, strict=True):
        slice_.update(static_min_prb_ratio=low, static_max_prb_ratio=high)
    assert (lines[0]["request"], lines[0]["applied"], lines[0]["answer"]["source"]) == (expected, False, "policy")

    monkeypatch.undo()
    (path := tmp_path / "lab.jsonl").write_bytes(history.reader.recording("lab", 0, 2e9))
    [trace] = read_traces([path])
    assert list(trace.slices) == ["video", "robots", "bulk"]


def test_a_history_of_format_1_opens_whole_and_grows(tmp_path):
    """The file is never made anew. It has a folded minute, and one that was still open."""
    shutil.copy(Path(__file__).with_name("history-format-1.sqlite3"), tmp_path / FILE)
    history = History(tmp_path)
    for _ in range(2):
        report = history.report(NOON_S, NOON_S + DAY_S)
        robots = report["slices"][1]
        assert {mode: part["attainment"] for mode, part in robots["totals"].items()} == {
            "all": 0.75,
            "watching": 0.5,
            "applying": 1,
        }
        assert (robots["sla"]["dl_delay_ms"], robots["totals"]["all"]["dl_bps"], report["controls"]) == (10, 2e6, 1)
        assert [event["event"] for event in history.why(NOON_S + 60)["events"]] == ["change", "control", "outcome"]
        assert history.recording()[0]["request"]["indication"] == body(ONE_ROBOT_LATE)["indication"]
        history.store([], NOON_S + 3600)
    history.store(reports(NOON_S + 600, 3, GOOD))
    assert len(history.recording()) == 23


def test_a_later_format_or_a_damaged_file_is_left_as_it_is_until_it_is_moved(tmp_path):
    history, path = History(tmp_path), tmp_path / FILE
    history.store(reports(NOON_S, 3, GOOD))
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    for content, cause in ((path.read_bytes(), "has format 2"), (b"not SQLite" * 500, "is damaged")):
        path.write_bytes(content)
        result = commit(history.writer, "lab", reports(NOON_S + 3, 2, GOOD), NOON_S + 5)
        assert (cause in result.problem, result.lost, path.read_bytes()) == (True, 2, content)
        with pytest.raises(StorageFailed, match=cause):
            decisions(history)
    path.unlink()
    history.store(reports(NOON_S + 5, 4, GOOD))
    assert (decisions(history), path.stat().st_mode & 0o777) == (4, 0o600)


def test_the_history_leaves_room_on_its_disk_and_takes_at_most_half(tmp_path, monkeypatch):
    history, usage = History(tmp_path), shutil.disk_usage(tmp_path)._replace(total=2 * 10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10**8))
    result = commit(history.writer, "lab", reports(NOON_S, 2, GOOD), NOON_S + 5)
    assert ("is full" in result.problem, result.lost, result.max_bytes) == (True, 2, 10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=2 * 10**8))
    history.store(reports(NOON_S + 2, 3, GOOD))
    assert decisions(history) == 3
