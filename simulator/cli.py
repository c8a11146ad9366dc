"""The `xapp-sim` command."""

import gc
import itertools
import json
import os
import signal
import time
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option, echo

from simulator.gnb.command import run_gnbs
from simulator.nodes import Nodes
from simulator.replay.command import replay_traces
from simulator.run_stats import RunStats
from simulator.world import get_world
from xapp import plugins
from xapp.client import DEFAULT_URL, BaseClient, Client, RedisClient
from xapp.commands import command_group, run
from xapp.demo.follower import Follower
from xapp.errors import BadInput
from xapp.problems.base import Json
from xapp.problems.scenario_file import load_scenario
from xapp.tokens import from_environment

DEFAULT_STEPS = 1000
LONGEST_WAIT_S = 86_400

commands = command_group("Emulated networks for a running xApp.")


@commands.command("run")
def run_nodes(
    problem: Annotated[str, Argument(help=f"One of: {', '.join(plugins.names(plugins.WORLDS, installed_only=True))}.")],
    url: Annotated[str | None, Option(help="The xApp.", show_default=f"XAPP_URL, or {DEFAULT_URL}")] = None,
    redis: Annotated[str | None, Option(help="Reach the xApp through this Redis.", show_default="XAPP_REDIS")] = None,
    policy: Annotated[str | None, Option(show_default="the problem's name")] = None,
    scenario: Annotated[Path | None, Option(help="A TOML file.")] = None,
    nodes: Annotated[int, Option(min=1, help="Independent networks: up to 100,000, or 20,000 of ran.")] = 1,
    steps: Annotated[int | None, Option(min=1, show_default=f"{DEFAULT_STEPS}, or no end in real time")] = None,
    realtime: Annotated[bool, Option("--realtime", help="One step for each period of the scenario.")] = False,
    period: Annotated[
        float | None, Option(min=0.001, max=LONGEST_WAIT_S, help="Real time, with this many seconds a step.")
    ] = None,
    deadline: Annotated[
        float | None,
        Option(min=0.001, max=LONGEST_WAIT_S, help="Seconds until an answer is late.", show_default="the period, or 5"),
    ] = None,
    seed: Annotated[int | None, Option(min=0, show_default="a new one")] = None,
    name: Annotated[str | None, Option(help="Nodes are NAME-1, NAME-2, …", show_default="the problem's name")] = None,
    every: Annotated[float | None, Option(min=0.05, help="Also print the results of each so many seconds.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print results as JSON, one object a line.")] = False,
    steered: Annotated[bool, Option("--steered", hidden=True, help="Take commands from the demo's page.")] = False,
) -> None:
    """Report to the xApp, apply its decisions, and send the KPIs back."""
    kind = get_world(problem)
    if nodes > kind.max_nodes:
        raise BadInput(f"--nodes is {nodes:,}, but at most {kind.max_nodes:,} of {problem} fit in a few GB of memory")
    # A period's messages are many small objects in no cycle, which the collector would scan again and again.
    gc.set_threshold(gc.get_threshold()[0] + 200 * nodes)
    seed = int(np.random.default_rng().integers(2**32)) if seed is None else seed
    world = kind(load_scenario(kind.problem, scenario), nodes, np.random.default_rng(seed))
    pace_s = period or (world.period_s if realtime else 0.0)
    timeout_s = deadline or pace_s or 5.0
    client = _client(url, redis, timeout_s)
    loop = Nodes(world, client, policy or problem, name or problem)
    follower = Follower(loop, client) if steered and isinstance(client, Client) else None
    about: Json = {"problem": problem, "nodes": nodes, "seed": seed, "yardstick": kind.best_score_name}

    def show(stats: RunStats) -> None:
        result = {**about, "policy": loop.policy, **stats.summary()}
        echo(json.dumps(result) if as_json else _text(result))

    with client:
        training = _training(client, loop.policy, problem)
        total, recent, kpi_error = RunStats(), RunStats(), None
        due = shown = time.monotonic()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            for _ in itertools.count() if pace_s and not steps else range(steps or DEFAULT_STEPS):
                time.sleep(max(due - time.monotonic(), 0))
                due = max(due + pace_s, time.monotonic())
                done = loop.period()
                total.add(done)
                if follower:
                    follower.follow()
                if done.kpi_error and not kpi_error:
                    echo(f"warning: KPIs did not reach the xApp: {(kpi_error := done.kpi_error)}", err=True)
                if every:
                    recent.add(done)
                    if time.monotonic() - shown >= every:
                        show(recent)
                        recent, shown = RunStats(), time.monotonic()
        except KeyboardInterrupt:
            pass
    if total.steps:
        about |= training
        show(total)


commands.command("replay")(replay_traces)
commands.command("gnb")(run_gnbs)


def _client(url: str | None, redis: str | None, timeout_s: float) -> BaseClient:
    """Return a client. An option comes before any variable, so that reports go only to the xApp that it names."""
    if url and redis:
        raise BadInput("give either --url or --redis, not both")
    if not url and (redis := redis or from_environment("XAPP_REDIS")):
        return RedisClient(redis, timeout_s)
    return Client(url or os.environ.get("XAPP_URL") or DEFAULT_URL, timeout_s=timeout_s)


def _training(client: BaseClient, policy: str, problem: str) -> Json:
    """Return how the policy was trained, where the transport can tell."""
    if not isinstance(client, Client):
        return {}
    metadata = json.loads(client.call("GET", client.path_of(policy), timeout_s=5))["metadata"]
    if metadata["problem"] != problem:
        raise BadInput(f'policy "{policy}" decides problem "{metadata["problem"]}", not "{problem}"')
    return {"reward": metadata["reward"], "departures": metadata["departures"]}


def _text(result: Json) -> str:
    def figures(values: dict[str, float]) -> str:
        return "  ".join(f"{key} {value:.4g}" for key, value in values.items())

    scores = (
        f"{result['score']:.4f}  (rule {result['rule_score']:.4f}, {result['yardstick']} {result['best_score']:.4f})"
    )
    lines = [
        ("policy", f"{result['policy']} {' '.join(result['versions'])}"),
        ("run", f"{result['problem']}, {result['nodes']} × {result['steps']} periods, seed {result['seed']}"),
        ("score", scores),
        ("satisfaction", figures(result["satisfaction"])),
        ("details", figures(result["details"])),
        ("fallbacks", f"{result['fallback_share']:.2%}"),
        *(("", f"{count} × {reason}") for reason, count in list(result["fallback_reasons"].items())[:3]),
        ("missed", f"{result['missed']} answers"),
        ("latency, ms", figures(result["latency_ms"]) + " for all the nodes of a period" * (result["nodes"] > 1)),
        ("reward", result.get("reward")),
        *(("departure", departure) for departure in result.get("departures", ())),
    ]
    return "\n".join(f"{label:13} {text}" for label, text in lines if text) + "\n"


def main() -> None:
    """Run `xapp-sim`."""
    run(commands)
