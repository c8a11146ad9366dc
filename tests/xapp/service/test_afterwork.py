import asyncio
import random
from types import SimpleNamespace

from xapp.service import afterwork
from xapp.service.engine import MAX_BATCH, Group


def test_of_full_batches_few_are_kept_but_each_gets_its_turn_and_light_ones_are_never_lost(monkeypatch):
    monkeypatch.setattr(afterwork, "DELAY_S", 0)
    random.seed(0)
    heavy, light = SimpleNamespace(size=(4,)), SimpleNamespace(size=(4,))

    async def run():
        after, handed = afterwork.Afterwork(), asyncio.Queue()
        after.listeners.append(lambda recent: handed.put_nowait([name for _, name in recent]))
        samples = []
        for _ in range(200):
            for number in range(12):
                after.note(Group(heavy, [], [], [None] * MAX_BATCH), number)
                if number == 5:
                    after.note(Group(light, [], [], [None]), "light")
            samples.append(await handed.get())
        return samples

    samples = asyncio.run(run())
    assert all("light" in sample and len(sample) == 2 for sample in samples)
    assert set().union(*samples) == {*range(12), "light"}
