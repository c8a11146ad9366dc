"""A long run with swaps, restarts of Redis, and nodes and E2 cells that come and go. Nothing should leak."""

import itertools
import sys
import time
from collections import Counter, deque
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from benchmarks.harness import children, print_table, resident_mb, xapp_on_redis
from benchmarks.scale import scaled
from benchmarks.support.e2_nodes import Node, cells_options
from benchmarks.support.processes import eventually
from benchmarks.support.variants import blended
from benchmarks.tables import record
from xapp import wire
from xapp.client import Answer, Kpi, NoAnswer, Refused, Request
from xapp.policy.shipped import shipped_files

MINUTES = scaled(20, 0)
NODES = 10_000
EACH_STEP = 100
STEP_S = 0.1
SWAP_S = scaled(10, 0)
RESTART_S = 170
SAMPLES = scaled(11, 1)
CELLS = scaled(20, 2)
"""Each reports in every step."""


def main(minutes: float = MINUTES) -> None:
    counts, rows = Counter[str](), []
    file = shipped_files()["rapo-td3"].read_bytes()
    with (
        TemporaryDirectory() as folder,
        xapp_on_redis(*cells_options(Path(folder), CELLS, 12)) as (xapp, redis, client),
    ):
        cells = deque(Node(Path(folder), number, 12) for number in range(CELLS))
        report, pid = xapp.client.policy("rapo-td3")["example"]["report"], xapp.process.pid
        started, done = time.monotonic(), Counter[str]()

        def due(what: str, every_s: float) -> bool:
            if passed := time.monotonic() - started >= (done[what] + 1) * every_s:
                done[what] += 1
            return passed

        for step in itertools.count():
            # Each node reports once in ten seconds, and a tenth of them are new each time round.
            first = step * EACH_STEP % NODES + step * EACH_STEP // NODES * NODES // 10
            requests = [Request("rapo-td3", f"n{n}", step, report=report) for n in range(first, first + EACH_STEP)]
            counts["sent"] += len(requests)
            try:
                results = client.decide_batch(requests)
                counts.update("answered" if isinstance(r, Answer) else r.error.title for r in results)
                answers = [result for result in results if isinstance(result, Answer)]
                client.send_kpis(
                    [Kpi(policy=a.policy, version=a.version, node=a.node, seq=step, score=3) for a in answers]
                )
                # These have no reply_to, so each gets a stream of its own, which must expire.
                for request in requests[:10]:
                    redis.client.xadd(wire.REPORTS_STREAM, {"json": msgspec.json.encode(request)})
            except NoAnswer:
                counts["unanswered"] += len(requests)
            xapp.client.decide_batch(requests)
            for cell in cells:
                cell.socket.send(next(cell.indications))
            for cell in cells:
                counts["E2 controls"] += cell.obey()
            if due("reconnect", SWAP_S):
                cells.popleft().socket.close()
                eventually(lambda: xapp.metric("xapp_e2_nodes") < CELLS)
                cells.append(Node(Path(folder), (done["reconnect"] - 1) % CELLS, 12))
            if due("swap", SWAP_S):
                try:
                    xapp.client.push("rapo-td3", blended(file, 0, step), ("live", "canary", "shadow")[done["swap"] % 3])
                except Refused:
                    counts["pushes refused"] += 1
            if due("sample", minutes * 60 / SAMPLES):
                minute = (time.monotonic() - started) / 60
                handles, files = len(list(Path(f"/proc/{pid}/fd").iterdir())), len(list(xapp.data_dir.glob("files/*")))
                memory = [resident_mb(pid), sum(map(resident_mb, children(pid)))]
                history_mb = xapp.metric("xapp_history_bytes") / 1e6
                rows.append((minute, memory, handles, len(xapp.samples()), redis.client.dbsize(), files, history_mb))
                if done["sample"] == SAMPLES:
                    break
            if due("restart", RESTART_S):
                redis.stop()
                redis.start()
            time.sleep(max(started + step * STEP_S - time.monotonic(), 0))
        for cell in cells:
            cell.socket.close()
        assert not xapp.metric("xapp_history_lost_entries_total")
    head = ("Minute", "xApp / writer, MB", "File handles", "Metric series", "Redis keys", "Stored files", "History, MB")
    print_table("every sample", head, rows)
    record("soak", head, rows[:: max(len(rows) // 2, 1)])
    print(f"\n{done['swap']} swaps and {done['restart']} restarts of Redis. Reports: {dict(counts)}")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
