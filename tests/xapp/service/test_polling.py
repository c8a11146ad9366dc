import asyncio

from xapp.service import polling


def test_the_loop_polls_from_each_renewal_until_the_time_is_up(monkeypatch):
    clock, polls = [0.0], []
    monkeypatch.setattr(polling, "perf_counter", lambda: polls.append(clock[0]) or clock[0])

    async def polls_in_five_turns(now_s):
        clock[0] = now_s
        polls.clear()
        for _ in range(5):
            await asyncio.sleep(0)
        return len(polls)

    async def run():
        awake = polling.Polling(1.0)
        assert await polls_in_five_turns(0.1) == 0
        awake.renew()
        assert await polls_in_five_turns(1.0) == 5
        awake.renew()
        assert await polls_in_five_turns(1.9) == 5
        assert await polls_in_five_turns(2.1) == 1
        awake.renew()
        assert await polls_in_five_turns(3.0) == 5

    asyncio.run(run())
