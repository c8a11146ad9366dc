"""`xapp policy`: managing the policies of a running xApp. Repeating a command changes nothing."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from xapp.cli.options import AsJson, Url
from xapp.cli.wrap import wrap
from xapp.client import DEFAULT_URL, Client
from xapp.commands import command_group
from xapp.errors import Conflict, TooLarge
from xapp.policy.limits import MAX_FILE_BYTES
from xapp.policy.shipped import shipped_files
from xapp.text import columns, printable
from xapp.wire import DEFAULT_PERCENT, Stage

commands = command_group("Manage the policies of a running xApp.")
commands.command()(wrap)

Version = Annotated[str | None, Option(help="Act only on this version.")]


@commands.command("list")
def list_policies(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Every policy, with its live version and candidate."""
    with Client(url) as xapp:
        policies = xapp.policies()
        for reason in xapp.unavailable():
            echo(reason, err=True)
    if as_json:
        return echo(json.dumps({"policies": policies}, indent=2))
    rows = [("NAME", "PROBLEM", "LIVE", "CANDIDATE", "GUARD")]
    rows += [
        (p["name"], p["problem"], p["live"], _candidate(p), (p["guard"] or {}).get("verdict", "-")) for p in policies
    ]
    return echo(columns(rows))


@commands.command()
def show(name: str, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """One policy: its training, its rollout and its history."""
    with Client(url) as xapp:
        policy = xapp.policy(name)
    if as_json:
        return echo(json.dumps(policy, indent=2))
    metadata, guard, shadow = policy["metadata"], policy["guard"], policy["shadow"]
    spans = (f"{key} {low:g}" + f" to {high:g}" * (low != high) for key, (low, high) in metadata["ranges"].items())
    figures = (f"{key} {value:.4g}" for key, value in metadata["evaluation"].items() if isinstance(value, int | float))
    lines = [
        ("problem", policy["problem"]),
        ("live", policy["live"]),
        ("candidate", _candidate(policy)),
        ("previous", ", ".join(policy["previous"])),
        ("guard", guard and f"{guard['version']} is {guard['verdict']}: {guard['reason']}"),
        ("shadow", shadow and _shadow(shadow)),
        ("recipe", metadata["recipe"]),
        ("reward", metadata["reward"]),
        *(("departure", departure) for departure in metadata["departures"]),
        ("trained for", ", ".join(spans)),
        ("evaluation", ", ".join(figures)),
        *(("history", _change(change)) for change in policy["history"][-10:]),
    ]
    # A file's metadata is a stranger's text, and must not drive the terminal.
    return echo("\n".join(printable(f"{label:12} {text}") for label, text in lines if text))


@commands.command()
def push(
    name: str,
    file: Annotated[Path, Argument(help="A policy file, or the name of a policy that ships in the package.")],
    stage: Annotated[Stage, Option(case_sensitive=False)] = "live",
    percent: Annotated[float | None, Option(help="A canary's share.", show_default=f"{DEFAULT_PERCENT:g}")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Check, load and warm a file, then switch to it. A new name adds a policy."""
    path = file if file.is_file() else shipped_files().get(str(file), file)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TooLarge(f"{path}: a policy file holds at most {MAX_FILE_BYTES >> 20} MiB")
    with Client(url) as xapp:
        _report(xapp.push(name, path.read_bytes(), stage, percent))


@commands.command()
def promote(name: str, version: Version = None, url: Url = DEFAULT_URL) -> None:
    """Make the shadow or canary live."""
    with Client(url) as xapp:
        policy = xapp.policy(name)
        staged = [change for change in policy["history"] if change["action"] != "keep"]
        if version is None and not policy["candidate"]:
            if not staged or staged[-1]["action"] != "promote":
                last = f" The last change: {_change(staged[-1])}" if staged else ""
                raise Conflict(f'policy "{name}" has no shadow or canary to promote.{last}')
            version = policy["live"]
        _report(xapp.promote(name, version or policy["candidate"]["version"]))


@commands.command()
def rollback(name: str, version: Version = None, url: Url = DEFAULT_URL) -> None:
    """Drop the shadow or canary, or else restore the previous version."""
    with Client(url) as xapp:
        policy = xapp.policy(name)
        going = (policy["candidate"] or policy)["version"]
        if version is None and (last := policy["last_change"]) and last["action"] == "rollback":
            further = f" To go further back, add --version {going}." * bool(policy["previous"] or policy["candidate"])
            echo(f"Version {last['version']} is already rolled back.{further}")
            return _report(policy)
        return _report(xapp.rollback(name, version or going))


@commands.command()
def delete(name: str, version: Version = None, url: Url = DEFAULT_URL) -> None:
    """Remove a policy and all its versions."""
    with Client(url) as xapp:
        xapp.delete(name, version)
    echo(f"{name}: deleted")


def _report(policy: dict[str, Any]) -> None:
    echo(f"{policy['name']}: live {policy['live']}" + f", {_candidate(policy)}" * bool(policy["candidate"]))


def _candidate(policy: dict[str, Any]) -> str:
    if not (candidate := policy["candidate"]):
        return "-"
    share = f" at {candidate['percent']:g}%" if candidate["percent"] else ""
    return f"{candidate['stage']} {candidate['version']}{share}"


def _shadow(stats: dict[str, Any]) -> str:
    moves = f"moves {stats['mean_difference']:.1%} of the resources on average, {stats['max_difference']:.1%} at most"
    last = f" (last: {stats['last_failure']})" if stats["last_failure"] else ""
    return f"over {stats['reports']} reports it {moves}, and fails on {stats['failures']}{last}"


def _change(change: dict[str, Any]) -> str:
    what = f"{change['time'][:19]}Z {change['action']} {change['version']} ({change['stage']}) by {change['by']}"
    return f"{what}: {change['reason']}" if "reason" in change else what
