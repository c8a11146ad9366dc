import errno
import itertools
import os
import random
import shutil
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.policy_files import constant_policy, linear_policy
from tests.support.processes import command, eventually
from xapp.client import Client, NoAnswer, Refused
from xapp.errors import StorageFailed
from xapp.policy.metadata import version_of
from xapp.policy.shipped import shipped_files
from xapp.service.store.folder import Folder
from xapp.service.store.policy_state import MAX_PREVIOUS

REPORT = {"hour": 1, "gain": [1] * 4, "demand_bps": {"embb": [1e7] * 4, "urllc": [3e5] * 4, "mmtc": [1e5] * 4}}


def giving(embb_share):
    return constant_policy("backhaul", [embb_share, 1 - embb_share, 0, *[0.25] * 12])


A, B, C = giving(0.1), giving(0.2), giving(0.3)
SHARES = {version_of(A): 0.1, version_of(B): 0.2, version_of(C): 0.3}


def served(client, name, **keywords):
    answer = client.decide(policy=name, report=REPORT, **keywords)
    assert answer.decision["slice_share"]["embb"] == pytest.approx(SHARES[answer.version])
    return answer.version


def test_swaps_under_load_fail_no_request_and_mix_no_versions(xapp):
    xapp.client.push("swapped", A)
    done = threading.Event()

    def load():
        with Client(xapp.url, timeout_s=60) as client:
            return {served(client, "swapped") for _ in iter(done.is_set, True)}

    with ThreadPoolExecutor(2) as pool:
        loads = [pool.submit(load) for _ in range(2)]
        try:
            for file in [B, C, A] * 5:
                assert (
                    xapp.client.push("swapped", file)["version"] == version_of(file) == served(xapp.client, "swapped")
                )
        finally:
            done.set()
    assert set().union(*(load.result() for load in loads)) == set(SHARES)


@pytest.mark.parametrize(
    ("path", "file", "status", "cause"),
    [
        ("kept", b"not a model", 422, "ONNX"),
        ("kept", B[:-200], 422, "ONNX"),
        ("kept", linear_policy("aoi"), 422, 'decides problem "backhaul", but this file is for "aoi"'),
        ("kept", bytes(33 << 20), 413, "limit"),
        ("kept?stage=later", B, 422, "stage"),
        ("kept?stage=canary&percent=100", B, 422, "percent"),
        ("kept?stage=canary&percent=nan", B, 422, "percent"),
        ("kept?percent=5", B, 422, "percent"),
        ("never-pushed?stage=shadow", B, 409, "needs a live version"),
        ("%2E%2E", B, 422, "name"),
        ("a%0Ab", B, 422, "name"),
        ("..%2Ftoken", B, 404, "no route"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_a_rejected_upload_leaves_the_live_policy_serving(xapp, path, file, status, cause):
    xapp.client.push("kept", A)
    reply = xapp.admin.put(f"/policies/{path}", content=file)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]
    assert served(xapp.client, "kept") == version_of(A)


@pytest.mark.parametrize("header", [None, b"Bearer wrong", b"Bearer \xe9", b"Basic token-for-tests", b"Bearer"])
def test_every_write_needs_the_token(xapp, header):
    headers = {"authorization": header} if header else {}
    writes = [("PUT", ""), ("DELETE", ""), ("POST", "/promote"), ("POST", "/rollback"), ("GET", "/onnx")]
    assert {xapp.http.request(m, f"/policies/rapo-td3{path}", headers=headers).status_code for m, path in writes} == {
        401
    }


def test_the_token_is_made_once_kept_private_and_found_by_commands(start_xapp):
    xapp = start_xapp("--log-level", "debug", XAPP_TOKEN=None)
    token = (xapp.data_dir / "token").read_text().strip()
    assert stat.S_IMODE((xapp.data_dir / "token").stat().st_mode) == 0o600
    assert xapp.url.startswith("http://127.0.0.1:")
    xapp.restart()
    found = {"XAPP_TOKEN": None, "XAPP_DATA_DIR": str(xapp.data_dir), "XAPP_URL": xapp.url}
    assert command("xapp", "token", **found).stdout.strip() == token
    assert command("xapp", "policy", "push", "copy", "rapo-td3", **found).returncode == 0
    assert token not in xapp.log()


def test_the_stored_token_goes_only_to_loopback(monkeypatch, tmp_path):
    (tmp_path / "token").write_text("stored")
    monkeypatch.setenv("XAPP_DATA_DIR", str(tmp_path))
    for variable in ("XAPP_TOKEN", "XAPP_TOKEN_FILE", "XAPP_KPI_TOKEN", "XAPP_KPI_TOKEN_FILE"):
        monkeypatch.delenv(variable, raising=False)
    # Making a client opens no connection.
    assert Client("http://[::1]:1").kpi_token
    assert Client("http://localhost.invalid").kpi_token is None


def test_each_command_can_be_repeated(xapp, tmp_path):
    def policy(*words):
        results = [command("xapp", "policy", *words, XAPP_URL=xapp.url) for _ in range(2)]
        assert [result.returncode for result in results] == [0, 0], results
        return results[0].stdout

    for file in (A, B):
        xapp.client.push("by-hand", file)
    (tmp_path / "c.onnx").write_bytes(C)
    assert f"canary {version_of(C)} at 25%" in policy(
        "push", "by-hand", tmp_path / "c.onnx", "--stage", "canary", "--percent", 25
    )
    assert f"canary {version_of(C)}" in policy("list")
    assert f"live {version_of(C)}" in policy("promote", "by-hand")
    policy("rollback", "by-hand")
    assert served(xapp.client, "by-hand") == version_of(B)
    assert f"rollback {version_of(C)} (live) by operator" in policy("show", "by-hand")
    policy("delete", "by-hand")
    actions = [
        change["action"] for change in xapp.client.push("by-hand", A) and xapp.client.policy("by-hand")["history"]
    ]
    assert actions == ["push", "push", "push", "promote", "rollback", "delete", "push"]


def test_stages_history_and_deletions_survive_a_kill(start_xapp):
    xapp = start_xapp()
    xapp.client.push("rapo-td3", A)
    xapp.client.push("rapo-td3", B, "canary", 30)
    xapp.client.delete("qgjra")
    before = xapp.client.policy("rapo-td3")
    xapp.restart()
    assert xapp.client.policy("rapo-td3") == before
    assert xapp.client.download("rapo-td3") == A
    assert xapp.http.get("/policies/qgjra").status_code == 404
    for _ in range(2):
        xapp.client.rollback("rapo-td3")
    assert xapp.client.download("rapo-td3") == shipped_files()["rapo-td3"].read_bytes()


def test_a_kill_in_mid_push_leaves_the_acknowledged_version_or_the_next(start_xapp):
    xapp, rng = start_xapp(), random.Random(0)
    for file in (A, B, C):
        xapp.client.push("crash", file)
    for _ in range(3):
        acknowledged = served(xapp.client, "crash")
        threading.Timer(rng.uniform(0.05, 0.2), xapp.process.kill).start()
        for file in itertools.cycle([A, B, C]):
            try:
                acknowledged = xapp.client.push("crash", file)["version"]
            except NoAnswer:
                break
        xapp.restart()
        assert served(xapp.client, "crash") in (acknowledged, version_of(file))
    assert not list(xapp.data_dir.glob("*/.partial-*"))


def test_old_versions_are_kept_up_to_the_limit(start_xapp):
    xapp = start_xapp()
    versions = [xapp.client.push("many", giving(n / 100))["version"] for n in range(MAX_PREVIOUS + 3)]
    assert xapp.client.policy("many")["previous"] == versions[-2:1:-1]
    assert {path.stem for path in xapp.data_dir.glob("files/*")} == set(versions[2:])


def test_a_disk_that_takes_no_more_refuses_the_push_and_keeps_what_was_stored(start_xapp):
    xapp = start_xapp(prefix=("sh", "-c", 'ulimit -f 100; exec "$@"', "sh"))
    xapp.client.push("small", A)
    with pytest.raises(Refused, match="cannot write to the data folder") as refusal:
        xapp.client.push("small", shipped_files()["rapo-td3"].read_bytes())
    assert refusal.value.status == 507
    assert [path.stem for path in xapp.data_dir.glob("files/*")] == [version_of(A)]
    xapp.restart()
    assert served(xapp.client, "small") == version_of(A)


def test_a_failed_write_leaves_no_part_of_a_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    folder = Folder(tmp_path, shared=False)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageFailed, match="No space left"):
        folder.save_file(A)
    folder.close()
    assert not list((tmp_path / "files").iterdir())


def test_a_watched_file_is_applied_whole_and_once(start_xapp, tmp_path):
    (watched := tmp_path / "watched").mkdir()
    xapp = start_xapp("--watch-dir", watched)
    xapp.client.push("copied", A)
    (watched / "copied.onnx").write_bytes(B[: len(B) // 2])
    eventually(lambda: "refused a watched file" in xapp.log())
    assert served(xapp.client, "copied") == version_of(A)
    (watched / "copied.onnx").write_bytes(B)
    eventually(lambda: served(xapp.client, "copied") == version_of(B))

    xapp.client.rollback("copied")
    xapp.restart()
    time.sleep(0.6)
    (watched / "later.onnx").write_bytes(C)
    eventually(lambda: xapp.http.get("/policies/later").is_success)
    assert served(xapp.client, "copied") == version_of(A)


def test_a_data_folder_of_format_1_opens_whole(start_xapp, tmp_path):
    shutil.copytree(Path(__file__).parent / "data-format-1", tmp_path / "xapp-0" / "data")
    xapp = start_xapp()
    stored = xapp.client.policy("stored")
    assert (stored["live"], stored["previous"]) == ("ab17bc916e9c", ["fc2311387d9f"])
    assert stored["candidate"] == {"version": "8d09804992c7", "stage": "canary", "percent": 30}
    assert [change["action"] for change in stored["history"]] == ["push"] * 3
    assert xapp.http.get("/policies/d3qn").status_code == 404
    for _ in range(2):
        xapp.client.rollback("stored")
    assert xapp.client.decide(policy="stored", report=REPORT).decision["slice_share"]["embb"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (lambda xapp: ("--port", xapp.port, "--data-dir", xapp.data_dir), "Address already in use"),
        (lambda xapp: ("--port", 0, "--data-dir", xapp.data_dir), "another xApp is using the data folder"),
        (
            lambda xapp: ("--port", 0, "--data-dir", xapp.data_dir, "--redis", "//:secret@x"),
            "the Redis URL must be like",
        ),
    ],
)
def test_a_service_that_cannot_start_says_why_in_one_line(xapp, options, cause):
    result = command("xapp", "serve", *options(xapp))
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr
    assert "secret" not in result.stderr
