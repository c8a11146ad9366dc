"""`xapp demo`: the xApp, a simulator for each problem and a gNB on E2, as processes, and a table of how they do."""

import json
import queue
import shlex
import signal
import socket
import sys
import tempfile
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import fmean
from subprocess import PIPE, Popen
from typing import IO, Any

from rich.console import Console
from rich.live import Live
from rich.table import Table

from xapp import plugins
from xapp.client import Client, NoAnswer
from xapp.commands import TIED
from xapp.demo.messages import DEMO
from xapp.errors import XappError
from xapp.tokens import TOKEN_FILE, stored_token
from xapp.wire import DEFAULT_POLICY

HERE = Path(__file__).parent
DEADLINE_S = 1.0
UPDATE_S = 0.5
WINDOW = 20
"""Updates that the table averages over."""
START_S = 60
SCENARIOS = {
    "cell": "ues = 75\nspeed_mps = 10\nepisode_periods = 1_000_000",
    "aoi": "nodes = [{distance_m = 1000}, {distance_m = 1400, reliability = 0.95}]",
    "ran": "period_s = 0.25\nswitch_s = 8\nepisode_periods = 1_000_000",
}
"""The defaults draw a new network every few seconds, which would hide what a switch of policy does."""


def run_demo(seconds: float | None, port: int | None) -> None:
    """Run the demo for `seconds`, or until it is interrupted."""
    console = Console(highlight=False, markup=False, emoji=False)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="xapp-demo-") as folder, ExitStack() as stack:
        data_dir, port = Path(folder), port or _free_port(8080 if port is None else 0)
        url = f"http://127.0.0.1:{port}"
        e2, cells = [], []
        if sys.platform == "linux":  # macOS has neither SCTP nor SEQPACKET sockets.
            # Not under TMPDIR, since the path of a socket must be short.
            e2 = ["--e2", f"unix:{stack.enter_context(tempfile.TemporaryDirectory(prefix='xapp-', dir='/tmp'))}/e2"]
            cells = ["--cells", str(HERE / "cells.toml")]
        xapp = _Child(stack, data_dir, "xapp", "serve", "--port", str(port), *e2, *cells)
        with Client(url) as client:
            _wait_until_ready(client, xapp, data_dir)
            policies = {policy["name"]: policy["problem"] for policy in client.policies()}
            loops = {problem: problem if problem in policies else name for name, problem in policies.items()}
            example = client.policy(DEFAULT_POLICY if DEFAULT_POLICY in policies else next(iter(policies)))["example"]

        updates: queue.Queue[dict[str, Any]] = queue.Queue()
        children = [xapp]
        if e2:
            children.append(_Child(stack, data_dir, "simulator", "gnb", *e2, "--scenario", str(HERE / "scenario.toml")))
        for problem, policy in loops.items():
            scenario = data_dir / f"{problem}.toml"
            scenario.write_text(SCENARIOS.get(problem, ""))
            options = ["--url", url, "--policy", policy, "--scenario", str(scenario), "--realtime", "--steered"]
            options += ["--deadline", str(DEADLINE_S), "--every", str(UPDATE_S), "--json"]
            children.append(_Child(stack, data_dir, "simulator", "run", problem, *options))
            threading.Thread(target=_forward, args=(children[-1].process.stdout, updates), daemon=True).start()

        body = shlex.quote(json.dumps(example, separators=(",", ":")))
        for purpose, line in (
            ("Watch and steer it in a browser", f"{url}/#token={stored_token(data_dir)}"),
            ("Ask it for a decision", f"curl {url}/decide -d {body}"),
            (
                "Manage it with `xapp policy` and `xapp cell`",
                f"export XAPP_URL={url} XAPP_DATA_DIR={shlex.quote(folder)}",
            ),
        ):
            console.print(f"{purpose}:", style="bold")
            console.print(f"  {line}\n", soft_wrap=True)
        _watch(console, updates, children, len(loops), seconds)


def _watch(
    console: Console,
    updates: queue.Queue[dict[str, Any]],
    children: list[_Child],
    loops: int,
    seconds: float | None,
) -> None:
    recent: dict[str, deque[dict[str, Any]]] = {}
    ends = printed = time.monotonic()
    with Live(console=console, auto_refresh=False) as live:
        while seconds is None or len(recent) < loops or time.monotonic() < ends + seconds:
            for child in children:
                child.check()
            with suppress(queue.Empty):
                update = updates.get(timeout=UPDATE_S)
                if not recent:
                    ends = time.monotonic() - UPDATE_S
                window = recent.setdefault(update["problem"], deque(maxlen=WINDOW))
                if window and window[-1]["policy"] != update["policy"]:
                    window.clear()
                window.append(update)
                live.update(_table(recent), refresh=True)
                if not console.is_terminal and time.monotonic() - printed > 5:
                    console.print(live.renderable)
                    printed = time.monotonic()
    if not console.is_terminal:
        console.print()


def _table(recent: dict[str, deque[dict[str, Any]]]) -> Table:
    windows = [recent[problem] for problem in plugins.names(plugins.PROBLEMS) if problem in recent]
    yardsticks = ", ".join(f"{window[-1]['problem']} {window[-1]['yardstick']}" for window in windows)
    caption = f"Means over up to {WINDOW * UPDATE_S:g} s. Best: {yardsticks}."
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, caption=caption, caption_justify="left")
    table.add_column("policy")
    table.add_column("satisfaction")
    for title in ("score", "rule", "best", "fallback", "missed", "round trip"):
        table.add_column(title, justify="right")
    width = max(len(name) for window in windows for name in window[-1]["satisfaction"])
    for window in windows:
        last = window[-1]
        slices = (
            f"{name:{width}} {fmean(u['satisfaction'][name] for u in window):.3f}" for name in last["satisfaction"]
        )
        scores = (f"{fmean(update[key] for update in window):.3f}" for key in ("score", "rule_score", "best_score"))
        latencies = sorted(update["latency_ms"]["p50"] for update in window if update["latency_ms"])
        table.add_row(
            last["policy"],
            "\n".join(slices) + "\n",
            *scores,
            f"{fmean(update['fallback_share'] for update in window):.1%}",
            str(sum(update["missed"] for update in window)),
            f"{latencies[len(latencies) // 2]:.2f} ms" if latencies else "-",
        )
    return table


class _Child:
    """One of the demo's processes. It is killed when `stack` closes, since nothing of the demo is kept."""

    def __init__(self, stack: ExitStack, data_dir: Path, module: str, *arguments: str) -> None:
        # The user's own XAPP_* settings would point the demo at their real store or Redis.
        environment = plugins.child_environment() | {"XAPP_DATA_DIR": str(data_dir), TIED: "1", DEMO: "1"}
        command = [sys.executable, "-P", "-m", module, *arguments]
        self._errors = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.process = stack.enter_context(
            Popen(command, env=environment, stdin=PIPE, stdout=PIPE, stderr=self._errors, start_new_session=True)
        )
        stack.callback(self.process.kill)

    def check(self) -> None:
        if self.process.poll() is not None:
            self._errors.seek(0)
            lines = self._errors.read().decode(errors="replace").splitlines() or ["one of the demo's processes ended"]
            raise XappError(lines[-1].removeprefix("error: "))


def _forward(lines: IO[bytes], updates: queue.Queue[dict[str, Any]]) -> None:
    with suppress(ValueError):  # The pipe closes, perhaps in mid-line, when the demo ends.
        for line in lines:
            updates.put(json.loads(line))


def _wait_until_ready(client: Client, xapp: _Child, data_dir: Path) -> None:
    deadline = time.monotonic() + START_S
    # It makes its token only once the port is its own, so another program on that port is never taken for it.
    while not (data_dir / TOKEN_FILE).exists():
        xapp.check()
        if time.monotonic() > deadline:
            raise NoAnswer(f"the xApp did not start within {START_S} s")
        time.sleep(0.02)
    client.call("GET", "/readyz", timeout_s=START_S)


def _free_port(preferred: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", preferred)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        return _free_port(0)
