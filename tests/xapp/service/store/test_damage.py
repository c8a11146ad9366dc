"""A damaged data folder costs one policy, says so, and loses no file."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.policy_files import linear_policy
from tests.support.processes import command, eventually
from xapp.errors import Conflict
from xapp.policy.metadata import version_of
from xapp.policy.shipped import shipped_files
from xapp.service.store.folder import Folder

STORED = Path(__file__).parents[1] / "data-format-1"
RECORD, D3QN = "records/d44a5cc16b682ca2d802a119c5f32e71.json", "records/1f1c85bc05212a9c452cdafa61505eb3.json"
LIVE, PREVIOUS = "files/ab17bc916e9c.onnx", "files/fc2311387d9f.onnx"


@pytest.fixture
def data(tmp_path):
    """The data folder of the first xApp that the test starts."""
    return shutil.copytree(STORED, tmp_path / "xapp-0" / "data")


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("files/*")}


def test_a_damaged_record_takes_out_its_policy_alone_and_no_file_is_lost(start_xapp, data):
    (data / RECORD).write_bytes((STORED / RECORD).read_bytes()[:100])
    (data / D3QN).write_text((STORED / D3QN).read_text().replace('"previous":[]', '"previous":7'))
    xapp = start_xapp()
    assert xapp.http.get("/policies/backhaul").is_success
    for name, record in (("stored", RECORD), ("d3qn", D3QN)):  # The package's d3qn must not stand in.
        reply = xapp.http.post("/decide", json={"policy": name, "state": [0]})
        assert reply.status_code == 503
        for text in (reply.json()["detail"], xapp.log(), xapp.http.get("/policies").text):
            assert record in text
    assert xapp.metric("xapp_unavailable_records") == 2
    assert RECORD in command("xapp", "policy", "list", XAPP_URL=xapp.url).stderr

    damaged = (data / D3QN).read_bytes()
    xapp.client.push("d3qn", shipped_files()["d3qn"].read_bytes())
    assert [path.read_bytes() for path in data.glob("records/*.damaged-*")] == [damaged]
    assert xapp.metric("xapp_unavailable_records") == 1
    (data / RECORD).unlink()
    xapp.restart()
    xapp.client.delete("d3qn")
    assert files(data) == files(STORED)


def test_a_damaged_record_can_be_deleted(start_xapp, data):
    (data / RECORD).write_bytes(b"")
    xapp = start_xapp()
    xapp.client.delete("stored")
    assert (xapp.http.get("/policies/stored").status_code, xapp.metric("xapp_unavailable_records")) == (404, 0)
    assert files(data) == files(STORED)


@pytest.mark.parametrize("mend", ["the same file", "another file", "rollbacks"])
def test_a_missing_file_takes_out_its_policy_until_an_operator_mends_it(start_xapp, data, mend):
    (data / LIVE).unlink()
    xapp = start_xapp()
    reply = xapp.http.get("/policies/stored")
    assert (reply.status_code, LIVE in reply.json()["detail"], LIVE in xapp.log()) == (503, True, True)
    if mend == "rollbacks":
        live = (STORED / PREVIOUS).read_bytes()
        xapp.client.rollback("stored", "ab17bc916e9c")
    else:
        live = (STORED / LIVE).read_bytes() if mend == "the same file" else linear_policy()
        xapp.client.push("stored", live)
    assert xapp.client.download("stored") == live
    assert [change["action"] for change in xapp.client.policy("stored")["history"]][:3] == ["push"] * 3
    assert xapp.metric("xapp_unavailable_records") == 0


def test_redis_mends_a_damaged_record_and_any_lost_file(start_xapp, data, redis_server):
    xapp = start_xapp("--redis", redis_server.url)
    before = xapp.client.policy("stored")
    for damaged, lost in ((RECORD, LIVE), (LIVE, PREVIOUS)):
        xapp.stop()
        (data / damaged).write_bytes(b"\xff" * 50)
        (data / lost).unlink()
        xapp.start()
        assert xapp.client.policy("stored") == before
        assert (files(data), xapp.metric("xapp_unavailable_records")) == (files(STORED), 0)
        assert json.loads((data / RECORD).read_text()) == json.loads((STORED / RECORD).read_text())


def test_a_replica_mends_a_damaged_file_in_redis(start_xapp, data, redis_server):
    start_xapp("--redis", redis_server.url)
    redis_server.client.hset("xapp:store:files:policy/stored", "ab17bc916e9c", b"flipped")
    second = start_xapp("--redis", redis_server.url)
    eventually(lambda: second.http.get("/policies/stored").is_success)
    assert files(second.data_dir) == files(STORED)


@pytest.mark.parametrize("shared", [False, True])
def test_a_sweep_deletes_only_retired_files_and_none_while_a_record_is_damaged(data, shared, monkeypatch):
    monkeypatch.setattr("xapp.service.store.folder.SHARED_GRACE_S", 1e-9)
    unused = linear_policy()
    (data / "files/mine.onnx").write_bytes(b"an operator's")
    (data / RECORD).write_bytes(b"{")
    folder = Folder(data, shared)
    list(folder.open_records(lambda _: None))
    folder.save_file(unused)
    folder.sweep(())
    assert folder.file(version_of(unused))
    folder.close()

    (data / RECORD).unlink()
    folder = Folder(data, shared)
    folder.sweep(())
    folder.close()
    assert files(data) == files(STORED) | {"mine.onnx": b"an operator's"}
    assert not list(data.glob("retired/*"))


def test_a_damaged_format_file_is_named_and_not_quoted(data):
    (data / "format").write_bytes(b"\xffsecret")
    with pytest.raises(Conflict, match="format is damaged") as refusal:
        Folder(data, shared=False)
    assert "secret" not in str(refusal.value)
