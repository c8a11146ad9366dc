"""`xapp policy wrap`."""

from pathlib import Path
from typing import Annotated

import typer

from xapp.errors import BadInput
from xapp.files import write_atomically
from xapp.parsing import quoted

Features = Annotated[
    list[str] | None, typer.Option(metavar="NAME,NAME", help="The environment's named features, in their order.")
]
Action = Annotated[str | None, typer.Option(metavar="FORM", help="The environment's action form.")]


def wrap(
    model: Annotated[Path | None, typer.Argument(help="Your actor, exported to ONNX. A heuristic has none.")] = None,
    *,
    problem: Annotated[str, typer.Option(help="The problem that it was trained on, such as ran or backhaul.")],
    out: Annotated[Path, typer.Option(help="Where to write the policy file.")],
    scenario: Annotated[Path | None, typer.Option(help="The scenario file that it was trained on.")] = None,
    codec: Annotated[str | None, typer.Option(help="The environment's codec, if not the paper's.")] = None,
    features: Features = None,
    action: Action = None,
    normalise: Annotated[
        Path | None,
        typer.Option("--normalise", "--normalize", help="JSON with the states' mean and var, as from VecNormalize."),
    ] = None,
    rescale: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="Stretch outputs from this span over each action's range: -1 1 for TD3."),
    ] = None,
    clip: Annotated[bool, typer.Option("--clip", help="Clip each action to its range, as PPO's predict does.")] = False,
    output: Annotated[str | None, typer.Option(help="The output that is the action, if not the first.")] = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="NAME=LOW:HIGH", help="A span that it was trained for. May be repeated."),
    ] = None,
) -> None:
    """Turn your own ONNX actor into a policy file."""
    # Imported here so that the other commands start without onnx.
    from xapp.policy import wrapping
    from xapp.policy.exported import load_exported
    from xapp.policy.metadata import version_of
    from xapp.policy.normalisation import load_normalisation
    from xapp.problems import get_problem
    from xapp.problems.scenario_file import load_scenario

    kind = get_problem(problem)
    if out.is_dir() or not out.parent.is_dir():
        raise BadInput(f"--out: {out} is not a file in a folder that exists")
    if out.exists() and any(path and out.samefile(path) for path in (model, scenario, normalise)):
        raise BadInput(f"--out: {out} is one of the inputs. Choose another name.")
    options = wrapping.WrapOptions(
        codec=codec,
        features=features,
        action=action,
        output=output,
        normalise=load_normalisation(normalise) if normalise else None,
        rescale=rescale,
        clip=clip,
        ranges=dict(map(_read_range, ranges or [])),
    )
    content = wrapping.wrap(load_exported(model) if model else None, kind, load_scenario(kind, scenario), options)
    write_atomically(out, content)
    typer.echo(f"Wrote {out}: a {problem} policy, version {version_of(content)}.")


def _read_range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, span = text.partition("=")
    low, _, high = span.partition(":")
    try:
        return name.strip(), (float(low), float(high))
    except ValueError:
        raise BadInput(f"--range: expected NAME=LOW:HIGH, such as haas=2:8, got {quoted(text)}") from None
