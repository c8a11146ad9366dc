"""What the history costs a decision, and its size and speed with a week of 20 cells of 16 UEs."""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from benchmarks.harness import cpu_s, cpu_time_s, pinned_xapp
from benchmarks.scale import scaled
from benchmarks.support.history import decided
from benchmarks.support.processes import TOKEN, Xapp, environment
from benchmarks.tables import record
from benchmarks.wrk import LOAD_CORE, SERVER_CORE
from simulator.ran.world import RanWorld
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.scenario import BULK, ROBOTS, VIDEO, Scenario
from xapp.service.history.database import FILE, opened, value
from xapp.service.history.entries import Control, Outcome, decode_entries, encode
from xapp.service.history.limits import Limits
from xapp.service.history.totals import totals_of
from xapp.service.history.writer import Writer, packed
from xapp.service.kpm import KpmRequest, Previous

CELLS = [f"cell-{number}" for number in range(scaled(20, 2))]
MINUTES = scaled(7 * 1440, 3)
SIMULATED_MINUTES = scaled(10, 1)
NODES = scaled(1000, 2)
ROUNDS, ROUND_S = scaled((3, 3.0), (1, 0.01))


def simulated_requests():
    """Return each second's report from a busy cell in a closed loop, with five measurements of each of its 16 UEs."""
    slices = tuple(replace(kind, ues=ues, ue_busy_share=1.0) for kind, ues in ((VIDEO, 6), (ROBOTS, 6), (BULK, 4)))
    scenario = Scenario(prbs=106, slices=slices, measurements="all", episode_periods=10_000)
    world, requests = RanWorld(scenario, 1, np.random.default_rng(0)), []
    world.reset()
    for seq in range(SIMULATED_MINUTES * scaled(60, 2)):
        [report] = PROBLEM.unstack(reports := world.reports())
        for block in report.indication.ue_meas_data.values():
            for name, [item] in block.meas_data.items():  # srsRAN sends these as 32-bit floats, and the rest whole.
                block.meas_data[name] = [
                    item and (float(np.float32(item)) if "Thp" in name or "Delay" in name else int(item))
                ]
        fields = msgspec.structs.asdict(report)
        requests.append(KpmRequest(**fields, node=CELLS[0], seq=seq, previous=Previous("0123456789ab")))
        world.step(PROBLEM.rule(reports))
    return requests


def entries_of(requests):
    """Return an E2 cell's entries from time 0, with a control and its acknowledgement after every report."""
    entries = []
    for request in requests:
        time_s = request.seq + random.uniform(0.1, 0.11)
        entry = decided(time_s, request, [(0, 100)] * 3)
        ratios = {each.name: (each.min_prb_ratio, each.max_prb_ratio) for each in entry.slices}
        control = Control(time_s + random.uniform(0, 1e-4), request.seq, ratios, {}, request.seq, "")
        entries += [entry, control, Outcome(time_s + random.uniform(0.001, 0.005), request.seq, "acknowledged", "")]
    return decode_entries(encode(entries))


def write_week(folder, entries, end_minute):
    """Store the simulated minutes over and over, in the rows that the writer would have left."""
    minutes = [list(group) for _, group in itertools.groupby(entries, lambda entry: entry.time_s // 60)]
    with opened(folder, writing=True) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        for minute, own in zip(range(end_minute - MINUTES, end_minute), itertools.cycle(minutes)):
            run = [replace(entry, time_s=60 * minute + entry.time_s % 60) for entry in own]
            block, [totals] = (minute, run[0].time_s, run[-1].time_s, packed(run)), totals_of(run, 60)
            database.executemany("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?)", [(cell, *block) for cell in CELLS])
            rows = [(cell, minute, encode(totals)) for cell in CELLS]
            database.executemany("INSERT INTO minutes VALUES (NULL, ?, ?, ?)", rows)
        database.executemany("INSERT INTO cells VALUES (?, 'e2', ?)", [(cell, run[-1].time_s) for cell in CELLS])
        return value(database, "SELECT minutes FROM sizes")


def seconds(call):
    """Return how long a call takes."""
    started_s = time.perf_counter()
    call()
    return time.perf_counter() - started_s


def latencies_us(xapp, bodies, per_s):
    """Post bodies at a rate for one round, or with 0 back to back, and return each one's latency."""
    started_s, times = time.perf_counter(), []
    for count, body in enumerate(itertools.cycle(bodies)):
        if (now_s := time.perf_counter()) > started_s + ROUND_S and times:
            break
        time.sleep(max(started_s + count / per_s - now_s, 0) if per_s else 0)
        times.append(1e6 * seconds(partial(xapp.client.call, "POST", "/kpm", body, TOKEN)))
    return times


def family_cpu_s(xapp):
    """Return the CPU time of an xApp, and that of its workers."""
    children = (path.read_text().split() for path in Path(f"/proc/{xapp.process.pid}/task").glob("*/children"))
    return np.array([cpu_s(xapp.process.pid), sum(map(cpu_s, itertools.chain(*children)))])


def cost_rows(bodies):
    """Compare two xApps in turns. Each shares one core with its writer."""
    with pinned_xapp("--no-keep-warm", "--history-gb", 0) as off, pinned_xapp("--no-keep-warm") as on:
        latencies_us(on, bodies, 100)  # The writer starts.
        for load, per_s in ((f"{NODES:,} nodes, each once a second", NODES), ("Back to back", 0)):
            times, spent_s = {off: [], on: []}, dict.fromkeys((off, on), 0.0)
            for _, xapp in itertools.product(range(ROUNDS), (off, on)):
                before_s = family_cpu_s(xapp)
                times[xapp] += latencies_us(xapp, bodies, per_s)
                time.sleep(scaled(1.2, 0) * (xapp is on))  # Its last commit.
                spent_s[xapp] += family_cpu_s(xapp) - before_s
            for name, xapp in (("off", off), ("on", on)):
                yield load, name, *np.percentile(times[xapp], [50, 99]), 1e6 * spent_s[xapp] / len(times[xapp])
        assert on.metric("xapp_history_lost_entries_total") == 0


def writer_us(entries):
    """Return the CPU time that the writer takes for a report and its control, from its commit to its minute's block."""
    with tempfile.TemporaryDirectory() as folder:
        writer, nodes = Writer(Path(folder), Limits()), scaled(200, 1)
        by_second = [
            [
                (f"node-{node}", "e2", entry.time_s, encode(entry))
                for entry in entries[start : start + 3]
                for node in range(nodes)
            ]
            for start in range(0, min(len(entries), 180), 3)
        ]

        def minute():
            for now_s, rows in enumerate(by_second):
                writer.add(rows)
                assert not writer.commit(now_s + 1).problem
            assert not writer.commit(70).problem

        return 1e6 * cpu_time_s(minute) / nodes / len(by_second)


def week_rows(entries, bodies):
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        (data := Path(name, "data")).mkdir()
        totals_bytes = write_week(data, entries, end_minute := int(time.time()) // 60)
        size = (data / FILE).stat().st_size
        yield "The file, GB", size / 1e9
        yield "Of which totals, GB", totals_bytes / 1e9
        yield "A report with its decision, control and acknowledgement, bytes", size / len(CELLS) / MINUTES / 60
        with (data / FILE).open("rb") as file:  # So that it is read from the disk, and not from the cache.
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        xapp = Xapp(Path(name), "--no-keep-warm", prefix=SERVER_CORE)
        stack.callback(xapp.stop)
        ask, end_s = xapp.client.history, 60 * end_minute

        def why():
            ask(random.choice(CELLS), "history", at=end_s - random.uniform(0, 55 * (MINUTES - 1)))

        yield "`why`, the first after a start, s", seconds(why)
        yield "`why`, the slowest of 50 more, s", max(seconds(why) for _ in range(scaled(50, 1)))
        days = [partial(ask, cell, "report", since="24h", format="html") for cell in CELLS[:5]]
        yield "A day's report, the slowest of 5, s", max(map(seconds, days))
        yield "A week's report, s", seconds(partial(ask, CELLS[-1], "report", since="7d"))
        export = [*LOAD_CORE, sys.executable, "-m", "xapp", "cell", "export", CELLS[1], "--url", xapp.url, "--since"]
        run = partial(subprocess.Popen, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        yield "`xapp cell export` of an hour, s", seconds(lambda: run([*export, "1h"]).wait())
        latencies_us(xapp, bodies, 100)
        yield "p50 / p99 of 200 decisions a second, µs", np.percentile(latencies_us(xapp, bodies, 200), [50, 99])
        with run([*export, "7d"]) as exporting:
            time.sleep(scaled(1, 0))
            yield "The same during an export, µs", np.percentile(latencies_us(xapp, bodies, 200), [50, 99])
            exporting.kill()
        overview = xapp.http.get("/history").json()
        assert overview["recording"], overview["problem"]
        assert min(cell["first_s"] for cell in overview["cells"]) < end_s - 60 * (MINUTES - 1), "the week did not fit"


def main():
    random.seed(0)
    entries = entries_of(requests := simulated_requests())
    bodies = [
        msgspec.json.encode(replace(request, node=f"node-{node}"))
        for node, request in zip(range(NODES), itertools.cycle(requests))
    ]
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {int(LOAD_CORE[-1])})
    try:
        columns = ("Load", "History", "p50, µs", "p99, µs", "CPU for a report, xApp / writer, µs")
        record("history_cost", columns, list(cost_rows(bodies)))
        rows = [("The writer's CPU for a report, with folding, µs", writer_us(entries)), *week_rows(entries, bodies)]
        record("history_week", ("Measure", "Value"), rows)
    finally:
        os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    main()
