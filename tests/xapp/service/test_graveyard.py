"""Stores in this process, where few tombstones are kept, with a real Redis between them."""

import asyncio
import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xapp.service.metrics import Metrics
from xapp.service.redis.link import Link
from xapp.service.redis.mirror import RedisMirror
from xapp.service.store import graveyard, store
from xapp.service.store.folder import Folder
from xapp.service.store.graveyard import Graveyard
from xapp.service.store.record import Serial
from xapp.service.store.store import Edit, Store

KEPT = 4
SERIALS = [Serial(maker, number) for maker in "ab" for number in range(12)]


class Replica:
    def __init__(self, path, link):
        self.path, self._link, self.store = path, link, None

    async def start(self, alone=False):
        if self.store:
            self.store.folder.close()
        self.store, self.held = Store(Folder(self.path, True), None if alone else RedisMirror(self._link)), {}
        self.store.kinds["thing"] = self._prepare
        await self.store.open()

    async def set(self, name, value, fleeting=True):
        await asyncio.sleep(0.002)  # Of two writes made apart, the later millisecond wins.
        await self.store.change("thing", name, lambda: Edit(value, fleeting=fleeting), {})

    async def churn(self, prefix, count=2 * KEPT):
        for number in range(count):
            await self.set(f"{prefix}-{number}", 1)
            await self.set(f"{prefix}-{number}", None)

    async def _prepare(self, record):
        value = msgspec.json.decode(record.value)
        return lambda: self.held.pop(record.name, None) if value is None else self.held.update({record.name: value})


@pytest.fixture
def fleet(redis_server, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_TOMBSTONES", KEPT)

    async def run(story, folders):
        link = Link(redis_server.url, Metrics(print))
        replicas = [Replica(tmp_path / name, link) for name in folders]
        try:
            for replica in replicas:
                await replica.start()
            await story(*replicas)
        finally:
            for replica in replicas:
                replica.store.folder.close()
            await link.close()

    return lambda story, folders="abc": asyncio.run(run(story, folders))


async def agreed(*replicas):
    for replica in replicas * 3:
        await replica.store.sync()
    assert all(replica.held == replicas[0].held for replica in replicas)
    return replicas[0].held


@given(st.sets(st.sampled_from(SERIALS)), st.sets(st.sampled_from(SERIALS)))
def test_a_graveyard_holds_exactly_what_either_side_buried(ours, theirs):
    joined = Graveyard().holding(ours) | Graveyard().holding(theirs)
    assert {serial for serial in SERIALS if serial in joined} == ours | theirs
    assert joined == Graveyard().holding(ours | theirs)


def test_any_number_of_deletions_by_one_process_take_one_run(fleet, redis_server):
    async def story(one):
        await one.churn("n", 10 * KEPT)
        assert len(list(one.path.glob("records/*"))) == redis_server.client.hlen("xapp:store:records") <= KEPT + 1
        [runs] = graveyard.read_graveyard(one.store.records[graveyard.KEY].value).runs.values()
        assert runs == [(0, 9 * KEPT - 1)]

    fleet(story, "a")


def test_stores_that_were_apart_keep_all_that_lives_and_nothing_that_either_deleted(fleet):
    async def story(one, other, away):
        for name in ("first", "second"):
            await one.set(name, 1)
        await agreed(one, other, away)
        await other.start(alone=True)
        for replica, gone, new in ((one, "first", "ours"), (other, "second", "theirs")):
            await replica.set(new, 1)
            await replica.set(gone, None)
            await replica.churn(new)
        await other.start()
        assert await agreed(away, other, one) == {"ours": 1, "theirs": 1}

    fleet(story)


@pytest.mark.parametrize("fleeting", [True, False], ids=["with a serial", "from an earlier release"])
def test_a_key_that_was_made_twice_apart_stays_deleted(fleet, fleeting):
    async def story(one, other, away):
        await other.start(alone=True)
        await one.set("twice", 1, fleeting)
        await agreed(one, away)
        await other.set("twice", 2)
        await other.start()
        assert await agreed(one, other) == {"twice": 2}
        await other.set("twice", None)
        await other.churn("n")
        assert await agreed(away, one, other) == {}

    fleet(story)


def test_a_key_made_anew_outlives_the_burial_of_its_old_tombstone(fleet):
    async def story(one, other):
        await one.set("again", 1)
        await one.set("again", None)
        await agreed(one, other)
        await other.start(alone=True)
        await other.set("again", 2)
        await one.churn("n")
        await other.start()
        assert await agreed(one, other) == {"again": 2}

    fleet(story, "ab")


def test_a_damaged_graveyard_in_redis_is_replaced(fleet, redis_server):
    async def story(one, away):
        await away.set("gone", 1)
        await one.set("gone", None)
        await one.churn("n")
        redis_server.client.hset("xapp:store:records", graveyard.KEY, "{")
        redis_server.client.hincrby("xapp:store:revisions", graveyard.KEY, 10**6)
        assert await agreed(one, away) == {}

    fleet(story, "ab")


@pytest.mark.parametrize(("seed", "folders"), [(0, "abc"), (1, "abc"), (2, "aab")])
def test_through_restarts_and_flushes_replicas_end_with_the_last_word_on_each_key(fleet, redis_server, seed, folders):
    async def story(*replicas):
        rng, expected = random.Random(seed), {}
        for step in range(1, 150):
            replica = rng.choices(replicas, [8, 4, 1])[0]
            if (chance := rng.random()) < 0.05:
                await replica.start()
            elif chance < 0.1:
                redis_server.client.flushall()
                await replicas[0].store.sync()
                await agreed(*replicas[:2])
            else:
                name = rng.choice([*expected] * 3 + [f"n{rng.randrange(12)}"])
                value = None if name in expected and rng.random() < 0.7 else step
                await replica.set(name, value)
                await replicas[0].store.sync()
                expected = {key: item for key, item in (expected | {name: value}).items() if item}
                assert replica.held == expected
        assert await agreed(*replicas) == expected

    fleet(story, folders)
