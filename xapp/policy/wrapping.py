"""Turning a user's own actor into a policy file, with the steps that exporters leave out put into its graph."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx

from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.policy.exported import actor_of, free_batch
from xapp.policy.graph_builder import Axes, GraphBuilder
from xapp.policy.metadata import INPUT, Check, Metadata
from xapp.policy.normalisation import Normalisation
from xapp.policy.policy import shape_fits
from xapp.policy.session import open_session, runtime_refusal, same_actions
from xapp.policy.training_ranges import Bounds, Ranges, out_of_range_reason, size_ends
from xapp.policy.validation import validate_policy
from xapp.policy.writing import exact_ranges, scenario_keys, write_policy
from xapp.problems import get_codec
from xapp.problems.arrays import Floats
from xapp.problems.base import AnyCodec, AnyProblem, Feature, ScenarioConfig, Size

_SAMPLE_STATES = 64
_KEPT_STATES = 4
_EXPORT_HINT = 'Export it in eval mode, from an example with two rows, with dynamic_shapes=({0: "batch"},).'

_WORDS_HINT = "Give the --problem, --scenario, and --codec or --action that it was trained on."


@dataclass(frozen=True, kw_only=True)
class WrapOptions:
    """How a model was trained: all that its ONNX file does not say."""

    codec: str | None = None
    features: Sequence[str] | None = None
    action: str | None = None
    output: str | None = None
    normalise: Normalisation | None = None
    rescale: tuple[float, float] | None = None
    """The span of the model's outputs, which is stretched over each action's own range."""
    clip: bool = False
    """Whether its actions are meant to leave their ranges. Otherwise that is taken for a forgotten step."""
    ranges: Ranges = field(default_factory=dict)
    """What it was trained for beyond the one scenario."""


def wrap(
    exported: onnx.ModelProto | None, problem: AnyProblem, scenario: ScenarioConfig, options: WrapOptions
) -> bytes:
    """Return a validated policy file that acts as `exported` does on one state at a time.

    A codec whose state is already its action, as a heuristic's is, needs no model.
    """
    codec = get_codec(problem, options.codec, options.features, options.action)
    scenario = codec.simulated(scenario)
    size = problem.scenario_size(scenario)
    ranges = _ranges(problem, scenario, codec, options.ranges)
    sizes = [size, *size_ends(problem, ranges)]
    exported = exported or _passing_on(codec, size)
    actor = actor_of(exported, options.output, scores=codec.choices(size) is not None).graph
    for each in sizes:
        _check_input(actor, codec, each, options.normalise)

    graph = GraphBuilder()
    if options.normalise:
        graph.normalise(options.normalise)
    graph.act(actor)
    state_axes = _axes("state", [codec.state_shape(each) for each in sizes])
    states = _sample_states(problem, scenario, codec, ranges)
    singly = [state[None] for state in states]
    others = [tensor.name for tensor in exported.graph.output]
    others.remove(options.output or others[0])
    _shape_action(graph, _run(graph.model(state_axes, None), singly), codec, size, others)
    layout = codec.action_layout(size)
    low, high = np.array([(feature.low, feature.high) for feature in layout], float).T
    if options.rescale:
        _check_rescale(options.rescale, codec, size)
        graph.rescale(options.rescale, low, high)
    _check_actions(_run(graph.model(state_axes, None), singly), layout, may_leave=options.clip)
    # Any model can leave its range by a rounding error, and a share just below zero would be infeasible.
    if not codec.choices(size):
        graph.clip(low, high)
    model = graph.model(state_axes, _axes("action", [codec.action_shape(each) for each in sizes]))

    actions = _run(model, singly)
    if not _takes_batches(model, states, actions):
        free_batch(model.graph)
        if not _takes_batches(model, states, actions):
            raise BadInput(f"the model does not act on a batch as it does on one state at a time. {_EXPORT_HINT}")

    metadata = Metadata(
        problem=problem.name,
        codec=codec.name,
        ranges=ranges,
        scenario=scenario_keys(scenario),
        recipe="wrapped",
        settings={"normalise": options.normalise is not None, "rescale": options.rescale, "clip": options.clip},
        checks=[Check(size, states[:_KEPT_STATES].tolist(), actions[:_KEPT_STATES].tolist())],
    )
    content = write_policy(model, metadata)
    validate_policy(content)
    return content


def _passing_on(codec: AnyCodec, size: Size) -> onnx.ModelProto:
    if codec.state_layout(size) != codec.action_layout(size):
        raise BadInput("give the model to wrap, as in: xapp policy wrap MODEL.onnx. Only a heuristic needs none.")
    graph = GraphBuilder()
    if codec.choices(size):
        graph.round()
    return graph.model(["batch", *(f"axis_{axis}" for axis, _ in enumerate(codec.state_shape(size)))], None)


def _ranges(
    problem: AnyProblem, scenario: ScenarioConfig, codec: AnyCodec, stated: Ranges
) -> dict[str, tuple[float, float]]:
    exact = exact_ranges(problem, scenario)
    known = {*exact, *(feature.quantity for feature in codec.state_layout(problem.scenario_size(scenario)))}
    for name, (low, high) in stated.items():
        if name not in known:
            hint = suggest(name, known)
            raise BadInput(f"--range: {quoted(name)} is no size, condition or part of the state. {hint}")
        _check_span(f"--range {name}", low, high)
    if reason := out_of_range_reason({name: low for name, (low, _) in exact.items()}, stated):
        raise BadInput(f"--range leaves out the scenario: {reason}. Give the one that it was trained on: --scenario.")
    return exact | dict(stated)


def _check_span(option: str, low: float, high: float) -> None:
    if not -math.inf < low <= high < math.inf:
        raise BadInput(f"{option}: expected two finite numbers, the lower first, got {low:g} and {high:g}")


def _check_input(actor: onnx.GraphProto, codec: AnyCodec, size: Size, normalise: Normalisation | None) -> None:
    shape, tensor = codec.state_shape(size), actor.input[0].type.tensor_type
    axes = [axis.dim_value or None for axis in tensor.shape.dim]
    if len(axes) == 1 or (len(axes) == len(shape) and axes[-1] == shape[-1]):
        raise BadInput(f"the model's input has no batch axis. {_EXPORT_HINT}")
    if axes and not shape_fits(axes[1:], shape):
        raise BadInput(
            f'the model takes states of shape {tuple(axes[1:])}, but codec "{codec.name}" gives {shape}. '
            "Give the --problem, --scenario, --codec or --features, and --range that it was trained on."
        )
    if normalise and len(normalise.mean) != shape[-1]:
        raise BadInput(f"--normalise has statistics for {len(normalise.mean)} numbers, but a state has {shape[-1]}")


def _shape_action(graph: GraphBuilder, outputs: Floats, codec: AnyCodec, size: Size, others: list[str]) -> None:
    """Add the steps from the model's output to the codec's action, or refuse an output that is no action.

    `outputs` holds the output for each sample state, and `others` names the model's other outputs.
    """
    shape, choices = codec.action_shape(size), codec.choices(size)
    given, wanted = outputs.size // _SAMPLE_STATES, math.prod(shape)
    if given == choices:
        graph.reshape([given])
        graph.choose_best()
        return
    # A critic's value is one number too, but only an index is always whole.
    fractions = outputs[np.isfinite(outputs) & (outputs != np.rint(outputs))] if choices else np.empty(0)
    if given == wanted and not len(fractions):
        if outputs.shape[1:] != shape:
            graph.reshape(shape)
        return

    found = f"a fraction, such as {fractions[0]:g}," if given == wanted else f"{given} numbers"
    needed = f"an index or {choices} scores" if choices else f"{wanted} numbers"
    advice = ["That may be a critic's value."] * (given == 1)
    if others:
        advice.append(f"Name the action with --output. The model also has: {', '.join(map(quoted, others[:10]))}.")
        advice += [_WORDS_HINT] * (given > 1)
    elif given == 1:
        advice.append("Export the actor. If you export both, name the action with --output.")
    elif given == 2 * wanted and not choices:
        advice.append(
            "RLlib and other Gaussian policies give the means, then the log standard deviations. Export only the "
            f"means, output[..., :{shape[-1]}], and for RLlib add --rescale -1 1 --clip."
        )
    else:
        advice.append(_WORDS_HINT)
    raise BadInput(f'the model gives {found} for a state, but codec "{codec.name}" needs {needed}. {" ".join(advice)}')


def _check_rescale(span: tuple[float, float], codec: AnyCodec, size: Size) -> None:
    if codec.choices(size):
        raise BadInput(f'an action of codec "{codec.name}" is an index, so --rescale does not apply')
    _check_span("--rescale", *span)
    if span[0] == span[1]:
        raise BadInput("--rescale: the two ends must differ")


def _check_actions(actions: Floats, layout: Sequence[Feature], *, may_leave: bool) -> None:
    if not np.isfinite(actions).all():
        raise BadInput("the model gives NaN or infinity for ordinary states")
    bounds = Bounds(layout, {})
    if not may_leave and not same_actions(actions, bounds.nearest(actions)):
        _, what, span = next(iter(bounds.violations(actions.round(4)).values()))
        raise BadInput(
            f"the model's actions leave their ranges: {what}, outside {span}. Add --rescale -1 1 if it ends in tanh "
            "(TD3, DDPG, SAC), or --clip if its actions were clipped in training (PPO, A2C)."
        )


def _axes(name: str, shapes: list[tuple[int, ...]]) -> Axes:
    """Return a free batch axis, then each axis that these shapes share, or a free one where they differ."""
    lengths = enumerate(zip(*shapes, strict=True), start=1)
    return ["batch", *(each[0] if len(set(each)) == 1 else f"{name}_{axis}" for axis, each in lengths)]


def _sample_states(problem: AnyProblem, scenario: ScenarioConfig, codec: AnyCodec, ranges: Ranges) -> Floats:
    """Return the state of the problem's example, and states scattered ever further around it."""
    example = codec.encode(problem.stack([problem.example(scenario)]))
    scatter = np.random.default_rng(0).normal(size=(*example.shape[1:], _SAMPLE_STATES))
    factors = np.moveaxis(np.exp(scatter * np.linspace(0, 0.5, _SAMPLE_STATES)), -1, 0)
    return Bounds(codec.state_layout(problem.scenario_size(scenario)), ranges).nearest(example * factors)


def _takes_batches(model: onnx.ModelProto, states: Floats, actions: Floats) -> bool:
    try:
        return same_actions(_run(model, [states]), actions)
    except BadInput:
        return False


def _run(model: onnx.ModelProto, batches: list[Floats]) -> Floats:
    session = open_session(model.SerializeToString())
    try:
        return np.concatenate([np.atleast_1d(session.run(None, {INPUT: states})[0]) for states in batches])
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise runtime_refusal("the model cannot run on a state", error) from None
