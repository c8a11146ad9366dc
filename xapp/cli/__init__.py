"""The `xapp` command. Each subcommand imports what it needs when it runs, so that all start quickly."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from xapp import tokens
from xapp.cli import cell, policy
from xapp.cli.layout import layout
from xapp.commands import command_group, run
from xapp.errors import NotFound
from xapp.service.history.limits import Limits

commands = command_group("Let a learned policy slice a radio network.")
commands.add_typer(policy.commands, name="policy")
commands.command()(layout)
commands.add_typer(cell.commands, name="cell")

DataDir = Annotated[
    Path | None,
    Option(
        envvar="XAPP_DATA_DIR", help="Policies, the history and the token.", show_default="~/.local/share/slicing-xapp"
    ),
]
Level = Literal["debug", "info", "warning", "error"]


def _of_ric(envvar: str | list[str], meaning: str, **limits: Any) -> Any:
    return Option(envvar=envvar, help=meaning, rich_help_panel="Inside a RIC", **limits)


@commands.command()
def serve(
    host: Annotated[str, Option(envvar="XAPP_HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(envvar="XAPP_PORT", min=0, max=65535, help="0 takes any free port.")] = 8080,
    allow_host: Annotated[
        list[str] | None, Option(envvar="XAPP_ALLOW_HOST", help="On loopback, also answer to this proxy's host name.")
    ] = None,
    cells: Annotated[Path | None, Option(envvar="XAPP_CELLS", help="The cells to steer, in TOML.")] = None,
    e2: Annotated[
        str | None, Option(envvar="XAPP_E2", help="Accept E2 nodes here: sctp://127.0.0.1:36421, or unix:PATH.")
    ] = None,
    ric: Annotated[str | None, _of_ric("XAPP_RIC", "Join an O-RAN SC RIC: its subscription manager's URL.")] = None,
    ric_service: Annotated[
        list[str] | None, _of_ric("XAPP_RIC_SERVICE", "Another of its services, such as e2mgr=10.0.2.11:3800.")
    ] = None,
    ric_host: Annotated[
        str | None, _of_ric(["XAPP_RIC_HOST", "RMR_SRC_ID"], "The name by which the RIC reaches this xApp.")
    ] = None,
    rmr_port: Annotated[int, _of_ric("XAPP_RMR_PORT", "For RMR.", min=0, max=65534)] = 4560,
    notify_port: Annotated[int, _of_ric("XAPP_NOTIFY_PORT", "For its notifications.", min=0, max=65535)] = 8090,
    a1_policy_type: Annotated[
        int, _of_ric("XAPP_A1_POLICY_TYPE", "Take A1 policies of this type over RMR. 0 takes none.", min=0)
    ] = 0,
    data_dir: DataDir = None,
    watch_dir: Annotated[Path | None, Option(envvar="XAPP_WATCH_DIR", help="Push NAME.onnx files from here.")] = None,
    redis: Annotated[str | None, Option(envvar="XAPP_REDIS", help="Serve streams and share policies here.")] = None,
    max_report_age: Annotated[
        float, Option(envvar="XAPP_MAX_REPORT_AGE", min=0.001, help="Seconds until a report in Redis expires.")
    ] = 1.0,
    keep_warm: Annotated[bool, Option(envvar="XAPP_KEEP_WARM", help="Keep caches warm at low rates.")] = True,
    busy_poll: Annotated[bool, Option(envvar="XAPP_BUSY_POLL", help="Spend a core for lower latency.")] = False,
    guard: Annotated[bool, Option(envvar="XAPP_GUARD", help="Roll back a version that is clearly worse.")] = True,
    drain: Annotated[int, Option(envvar="XAPP_DRAIN", min=0, help="Seconds to go on serving after SIGTERM.")] = 0,
    history_days: Annotated[
        float, Option(envvar="XAPP_HISTORY_DAYS", min=0, help="How long each report and decision is kept.")
    ] = Limits.days,
    history_totals_days: Annotated[
        float, Option(envvar="XAPP_HISTORY_TOTALS_DAYS", min=0, help="How long each minute's totals are kept.")
    ] = Limits.totals_days,
    history_gb: Annotated[
        float,
        Option(envvar="XAPP_HISTORY_GB", min=0, help="The history's size, up to half its disk. 0 records nothing."),
    ] = Limits.size_gb,
    log_level: Annotated[Level, Option(envvar="XAPP_LOG_LEVEL", case_sensitive=False)] = "info",
) -> None:
    """Answer state reports with slicing decisions."""
    from xapp.server import serve
    from xapp.service.logs import configure_logging
    from xapp.service.options import Options

    configure_logging(log_level)
    folder = data_dir or tokens.default_data_dir()
    redis = redis or tokens.from_environment("XAPP_REDIS")
    hosts = tuple(name for names in allow_host or () for name in names.split(","))
    history = Limits(history_days, history_totals_days, history_gb)
    tuning = (max_report_age, keep_warm, busy_poll, guard, drain)
    in_ric: dict[str, Any] = {"ric": ric, "ric_services": tuple(ric_service or ()), "ric_host": ric_host}
    in_ric |= {"rmr_port": rmr_port, "notify_port": notify_port, "a1_policy_type": a1_policy_type}
    serve(Options(host, port, folder, watch_dir, redis, *tuning, hosts, cells, e2, history=history, **in_ric))


@commands.command()
def demo(
    seconds: Annotated[float | None, Option(min=0, help="Stop after this long.", show_default="until Ctrl-C")] = None,
    port: Annotated[int | None, Option(min=0, max=65535, show_default="8080, or any if that is taken")] = None,
) -> None:
    """Run the xApp and simulated networks in a closed loop."""
    from xapp.demo.launcher import run_demo

    run_demo(seconds, port)


@commands.command()
def token(
    kpi: Annotated[bool, Option("--kpi", help="The token for nodes, which changes no policy.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Print the token that guards every write."""
    folder = data_dir or tokens.default_data_dir()
    found = tokens.from_environment("XAPP_TOKEN") or tokens.stored_token(folder)
    if found is None:
        raise NotFound(f"there is no token in {folder} yet. `xapp serve` makes one at its first start.")
    typer.echo(tokens.kpi_token(found) if kpi else found)


def main() -> None:
    """Run `xapp`."""
    # OpenBLAS would start a spinning thread for each core when NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    run(commands)
