"""`xapp layout`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Option, echo

from xapp.cli.wrap import Action, Features
from xapp.errors import BadInput
from xapp.text import columns

if TYPE_CHECKING:
    from xapp.problems.layout import CodecView, FeatureView


def layout(
    of: Annotated[str, Argument(metavar="PROBLEM_OR_FILE", help="A problem, such as ran, or a policy file.")],
    codec: Annotated[str | None, Option(help="Only this codec.", show_default="all of the problem's")] = None,
    features: Features = None,
    action: Action = None,
    scenario: Annotated[Path | None, Option(help="A scenario file, which sets the size.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the name, unit and range of each number that an actor takes and gives."""
    # Imported here so that the other commands start without NumPy.
    from xapp.problems import all_codecs, get_codec, get_problem
    from xapp.problems.layout import codec_view, feature_views
    from xapp.problems.scenario_file import load_scenario

    chosen = (codec, features, action) != (None, None, None)
    named: list[FeatureView] = []
    if of.endswith(".onnx") or Path(of).is_file():
        from xapp.policy.resolve import resolve_policy

        if chosen or scenario:
            raise BadInput("a policy file has its own codec and scenario, so give no option but --json")
        if (policy := resolve_policy(of)) is None:
            raise BadInput(f"there is no file {of}")
        views = [codec_view(policy.codec, policy.size)]
    else:
        problem = get_problem(of)
        size = problem.scenario_size(load_scenario(problem, scenario))
        codecs = [get_codec(problem, codec, features, action)] if chosen else all_codecs(problem).values()
        views = [codec_view(each, size) for each in codecs]
        named = [] if chosen else feature_views(problem.features)
    if as_json:
        return echo(msgspec.json.format(msgspec.json.encode({"codecs": views, "features": named})))
    listed = [f"Named features, for --features:\n{_table(named)}"] if named else []
    return echo("\n\n".join([*map(_describe, views), *listed]))


def _describe(view: CodecView) -> str:
    return (
        f'Codec "{view.name}"\n'
        f"A state has shape {view.state_shape}, and its last axis holds:\n{_table(view.state)}\n"
        f"An action has shape {view.action_shape}, and its last axis holds:\n{_table(view.action)}"
    )


def _table(features: list[FeatureView]) -> str:
    return columns([("", each.name, each.unit, f"{each.low:g} to {each.high:g}") for each in features])
