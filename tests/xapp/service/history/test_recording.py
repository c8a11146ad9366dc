"""A running xApp's history, through its routes and commands."""

import json
import os
import re
import resource
import signal
import tempfile
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from typer.testing import CliRunner

from tests.support.e2_node import CONTENDED, ScriptedNode, cell_toml
from tests.support.history import GOOD, ONE_ROBOT_LATE, History, body, local_zone
from tests.support.processes import TOKEN, Xapp, eventually
from xapp.cli import commands
from xapp.errors import NotFound
from xapp.service.history.database import FILE
from xapp.tokens import kpi_token

AS_NODE = {"authorization": f"Bearer {kpi_token(TOKEN)}"}


@pytest.fixture(scope="module")
def xapp():
    with tempfile.TemporaryDirectory() as name:  # A socket's path must be short.
        folder = Path(name)
        (folder / "cells.toml").write_text(cell_toml("on E2", 1, "apply = true").replace("= 400", "= 60000"))
        options = "--cells", folder / "cells.toml", "--e2", f"unix:{folder}/e2", "--no-keep-warm"
        running = Xapp(folder, *options, TZ="Asia/Tokyo")
        yield running
        running.stop()
        assert "Traceback" not in running.log()


def post(xapp, node, ues=GOOD, headers=AS_NODE, **fields):
    reply = xapp.http.post("/kpm", json=body(ues, node=node, **fields), headers=headers)
    assert reply.status_code == 200
    return reply.json()


def cells(xapp):
    return {cell["name"]: cell["source"] for cell in xapp.http.get("/history").json()["cells"]}


def run(xapp, *words):
    arguments = ["cell", *map(str, words), "--url", xapp.url]
    return CliRunner().invoke(commands, arguments, env={"XAPP_TOKEN": TOKEN}, catch_exceptions=False)


def workers(xapp):
    listed = Path(f"/proc/{xapp.process.pid}/task").glob("*/children")
    return [int(pid) for path in listed for pid in path.read_text().split()]


def test_a_reader_starts_with_the_history_and_not_with_the_first_question(xapp):
    assert not workers(xapp)
    post(xapp, "first")
    eventually(lambda: len(workers(xapp)) == 2)


def test_callers_with_the_kpi_token_have_a_history_under_their_node(xapp):
    post(xapp, "stranger", headers={})
    post(xapp, "on E2")
    post(xapp, None)
    answer = post(xapp, "site/1 ü", ONE_ROBOT_LATE, seq=4)
    assert eventually(lambda: "site/1 ü" in cells(xapp) and cells(xapp)).items() >= {
        ("unnamed", "kpm"),
        ("on E2 (kpm)", "kpm"),
    }
    assert "stranger" not in cells(xapp)
    assert cells(xapp).get("on E2") != "kpm"
    why = json.loads(run(xapp, "why", "site/1 ü", "--json").stdout)
    assert (why["request"], why["answer"]) == (body(ONE_ROBOT_LATE, node="site/1 ü", seq=4), answer)
    series = xapp.http.get("/cells/site/1 ü/series?span=hour").json()["slices"][1]
    assert {*series["min_prb_ratio"]} == {None, answer["quotas"][1]["min_prb_ratio"]}
    assert {*series["misses"]} == {None, 0.5}


def test_totals_are_open_like_the_metrics_and_single_ues_need_the_token(xapp):
    post(xapp, "guarded")
    eventually(lambda: "guarded" in cells(xapp))
    for route, status in (("report", 200), ("series", 200), ("history", 401), ("recording", 401)):
        for headers in ({}, AS_NODE):
            reply = xapp.http.get(f"/cells/guarded/{route}", headers=headers)
            assert (reply.status_code, "ueMeasData" in reply.text) == (status, False)
        assert xapp.admin.get(f"/cells/guarded/{route}").status_code == 200
        assert xapp.admin.get(f"/cells/none/{route}").status_code == 404
    for query in ("since=soon", "tz=Rome", "tz=../../etc/passwd", "format=pdf", "since=1h&until=2h"):
        assert xapp.http.get(f"/cells/guarded/report?{query}").status_code == 422


def test_the_commands_use_the_readers_time_zone_and_write_files(xapp, tmp_path):
    post(xapp, "zones", ONE_ROBOT_LATE)
    eventually(lambda: "zones" in cells(xapp))
    assert " JST" in xapp.http.get("/cells/zones/report?format=table").text
    with local_zone("Asia/Kolkata"):
        clock = f"{datetime.now(ZoneInfo('Asia/Kolkata')):%H:%M:%S}"
        assert abs(json.loads(run(xapp, "why", "zones", "--at", clock, "--json").stdout)["at_s"] - time.time()) < 600
        assert re.search(r"IST.*robots +1 Mbit/s, 10 ms +50.00%", run(xapp, "report", "zones").stdout, re.DOTALL)
    for suffix, start in (("html", "<!doctype html>"), ("CSV", "cell,since,"), ("json", '{\n  "cell": "zones"')):
        run(xapp, "report", "zones", "--out", path := tmp_path / f"report.{suffix}")
        assert path.read_text().startswith(start)

    run(xapp, "export", "zones", "--out", path := tmp_path / "zones.jsonl")
    assert json.loads(path.read_text())["request"] == body(ONE_ROBOT_LATE, node="zones")
    with pytest.raises(NotFound, match="has no indication"):
        run(xapp, "export", "zones", "--until", "1h", "--out", path)
    assert path.read_text() == run(xapp, "export", "zones").stdout
    assert not list(tmp_path.glob(".*"))
    with pytest.raises(FileNotFoundError, match="missing/zones"):
        run(xapp, "export", "zones", "--out", tmp_path / "missing/zones")
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        run(xapp, "export", "zones", "--out", pipe)
        assert reader.read() == path.read_text()


def test_an_e2_cells_indications_controls_and_acknowledgements_are_kept(xapp):
    with ScriptedNode(xapp.data_dir.parent / "e2", 1).admit() as node:
        node.obey(node.report(CONTENDED))
        sent = node.ratios[2]
        why = eventually(
            lambda: "acknowledged" in xapp.admin.get("/cells/on E2/history").text and run(xapp, "why", "on E2")
        )
        assert re.search(rf"is connected\n.*sent: .*robots {sent[0]} to {sent[1]}%.*\n.* acknowledged\n", why.stdout)
        node.obey(node.report(CONTENDED))
    eventually(lambda: "the link is down" in xapp.admin.get("/cells/on E2/history").text)
    lines = [json.loads(line) for line in run(xapp, "export", "on E2").stdout.splitlines()]
    robots = [line["request"]["slices"][1] for line in lines]
    assert [(each["min_prb_ratio"], each["max_prb_ratio"]) for each in robots] == [(10, 100), sent]
    assert {(each["static_min_prb_ratio"], each["static_max_prb_ratio"]) for each in robots} == {(10, 100)}
    totals = xapp.http.get("/cells/on E2/report").json()["totals"]
    assert {mode: part["decisions"] for mode, part in totals.items()} == {"all": 2, "watching": 1, "applying": 1}


def test_an_absurd_report_spoils_no_other(xapp):
    deep = json.dumps(body(GOOD, node="absurd")).replace("[8000]", "[" * 900 + "]" * 900)
    assert xapp.http.post("/kpm", content=deep, headers=AS_NODE).status_code == 200
    post(xapp, "absurd", GOOD | {0: (10**30, 2, 15)})
    post(xapp, "absurd", GOOD | {0: (1e8, 0, 6e6), 1: ("many", {}, [])})
    post(xapp, "absurd", {}, seq=9)
    eventually(lambda: '"seq":9' in xapp.admin.get("/cells/absurd/history").text)
    assert "robots" in run(xapp, "why", "absurd").stdout
    assert len(run(xapp, "export", "absurd").stdout.splitlines()) == 3
    assert "<svg" in xapp.http.get("/cells/absurd/report?format=html").text


def test_a_disk_that_refuses_writes_stops_the_recording_loudly_and_never_the_deciding(xapp):
    post(xapp, "full")
    eventually(lambda: "full" in cells(xapp))
    limits, lost = resource.getrlimit(resource.RLIMIT_FSIZE), xapp.metric("xapp_history_lost_entries_total")
    for pid in workers(xapp):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    assert post(xapp, "full", seq=1)["source"] == "policy"
    problem = eventually(lambda: xapp.http.get("/history").json()["problem"])
    assert "the history is not being recorded" in xapp.log()
    assert problem in run(xapp, "report", "full").stdout
    time.sleep(1.5)  # A commit with nothing to write must not count as a recovery.
    assert (xapp.metric("xapp_history_stopped"), xapp.metric("xapp_history_lost_entries_total")) == (1, lost + 1)

    for pid in workers(xapp):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    post(xapp, "full", seq=2)
    eventually(
        lambda: (
            xapp.http.get("/history").json()["recording"] and '"seq":2' in xapp.admin.get("/cells/full/history").text
        )
    )
    assert "being recorded again" in xapp.log()


def test_the_history_outlives_its_workers_kill_9_and_sigterm(xapp):
    def seqs():
        return [line["request"]["seq"] for line in History(xapp.data_dir).recording(cell="killed")]

    post(xapp, "killed", seq=1)
    eventually(lambda: "killed" in cells(xapp))
    for pid in workers(xapp):
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: xapp.http.get("/history").status_code == 200)
    eventually(lambda: post(xapp, "killed", seq=2) and 2 in seqs())

    eventually(lambda: post(xapp, "killed", seq=3))
    for pid in workers(xapp):
        os.kill(pid, signal.SIGKILL)
    xapp.restart()
    post(xapp, "killed", seq=4)
    eventually(lambda: 4 in seqs())
    post(xapp, "killed", seq=5)
    xapp.stop(signal.SIGTERM)
    assert (seqs()[:2], seqs()[-2:]) == ([1, 2], [4, 5])


def test_with_no_size_nothing_is_recorded(start_xapp):
    xapp = start_xapp("--history-gb", 0)
    post(xapp, "lab")
    overview = xapp.http.get("/history").json()
    assert (overview["recording"], overview["cells"], xapp.metric("xapp_history_stopped")) == (False, [], 0)
    xapp.stop(signal.SIGTERM)
    assert not (xapp.data_dir / FILE).exists()
