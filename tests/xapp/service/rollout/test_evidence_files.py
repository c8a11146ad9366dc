"""Without Redis, a trial's evidence is kept in the data folder."""

import asyncio

import pytest

from benchmarks.support.variants import blended
from tests.support.processes import options_for
from xapp.policy.shipped import shipped_files
from xapp.service.rollout.evidence import Sums
from xapp.service.rollout.evidence_files import EvidenceFiles
from xapp.service.service import Service
from xapp.wire import Kpi

EQUAL = blended(shipped_files()["backhaul"].read_bytes(), 0)


@pytest.fixture
def life(tmp_path, monkeypatch):
    """Runs a coroutine function in one life of a service that ships a single policy."""
    monkeypatch.setattr("xapp.service.policies.shipped_files", lambda: {"backhaul": shipped_files()["backhaul"]})

    async def run(function):
        service = Service(options_for(tmp_path))
        async with service.running(), asyncio.timeout(60):
            return await function(service)

    return lambda function: asyncio.run(run(function))


async def score(service, seqs, nodes=20):
    for seq in seqs:
        for number in range(nodes):
            version = service.engine.rollout("backhaul").choose(node := f"n{number}", seq).policy.version
            service.guard.add(Kpi(policy="backhaul", version=version, node=node, seq=seq, score=(number + seq) % 7))
        await service.guard.review()


async def verdict(service):
    return service.guard.verdict(service.engine.rollout("backhaul").trial).reason


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


@pytest.mark.parametrize("stage", ["canary", "live"])
def test_a_verdict_is_the_same_after_a_restart_and_its_file_goes_with_the_trial(life, tmp_path, monkeypatch, stage):
    async def first(service):
        await service.policies.push("backhaul", EQUAL, stage, 50 if stage == "canary" else None)
        await score(service, range(45))
        return await verdict(service)

    async def second(service):
        assert await verdict(service) == before
        [path] = tmp_path.glob("evidence/*")
        saved = path.read_bytes()
        await score(service, [45])
        await until(lambda: path.read_bytes() != saved)  # Not only as it stops, so a kill loses little.
        await service.policies.roll_back("backhaul", None)
        await until(lambda: not path.exists())

    before = life(first)
    assert "±" in before
    monkeypatch.setattr("xapp.service.rollout.guard.SAVE_S", 0.01)
    life(second)


def test_a_large_fleets_evidence_is_whole_even_after_a_start_with_its_record_damaged(life, tmp_path):
    async def first(service):
        await service.policies.push("backhaul", EQUAL, "canary", 50)
        await score(service, range(0, 6000, 1000), nodes=1100)
        return await verdict(service)

    before = life(first)
    [record] = tmp_path.glob("records/*.json")
    whole = record.read_bytes()
    record.write_bytes(whole[:20])
    life(lambda service: asyncio.sleep(0.01))
    record.write_bytes(whole)
    assert life(verdict) == before


@pytest.mark.parametrize("damage", [b"\xff\0", b'[[true,"n",0,1,1.0', b"[[1]]", b'[[true,"n",0,1,1e200,1.0,0]]'])
def test_damage_costs_only_its_own_line(tmp_path, damage):
    files, rows = EvidenceFiles(tmp_path), [Sums(True, "a\nb", 0, 1, 0.5, 0.5)]
    files.save({"t": rows})
    [path] = tmp_path.glob("evidence/*")
    path.write_bytes(path.read_bytes() + b"\n" + damage)
    files.save({"t": rows})
    assert list(files.read("t")) == rows * 2


def test_a_file_that_is_full_loses_its_oldest_evidence(tmp_path, monkeypatch):
    monkeypatch.setattr("xapp.service.rollout.evidence_files.MAX_BYTES", 500)
    files = EvidenceFiles(tmp_path)
    for block in range(60):
        files.save({"t": [Sums(True, "n", block)]})
        assert sum(path.stat().st_size for path in tmp_path.glob("evidence/*")) <= 500
    blocks = [sums.block for sums in files.read("t")]
    assert blocks == list(range(60))[-max(len(blocks), 5) :]


def test_a_folder_that_cannot_be_used_is_logged_once_and_stops_nothing(tmp_path, caplog):
    (tmp_path / "evidence").touch()
    files = EvidenceFiles(tmp_path)
    for _ in range(2):
        files.save({"t": [Sums(True, "n", 0)]})
    assert caplog.messages == ["cannot store the guard's evidence"]
    assert list(files.read("t")) == []
