"""An actor as a framework exported it, cut down to the path from its one input to its action."""

from pathlib import Path

import numpy as np
import onnx
from onnx import compose, inliner, numpy_helper, version_converter

from xapp.errors import BadInput, TooLarge
from xapp.parsing import quoted, suggest
from xapp.policy.graph import ONNX_DOMAINS, check_graph, parse_model
from xapp.policy.graph_builder import make_model
from xapp.policy.limits import MAX_FILE_BYTES
from xapp.policy.metadata import KEY, OPSET

_RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
_KEEP_VALUES = {"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}


def load_exported(path: Path) -> onnx.ModelProto:
    """Read an exported model, with any weights that the exporter wrote to a file beside it."""
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise TooLarge(f"the model is larger than the {MAX_FILE_BYTES:,} bytes that a policy file may hold")
    model = parse_model(content)
    if any(entry.key == KEY for entry in model.metadata_props):
        raise BadInput("this is a policy file already. Push it as it is, or wrap the model that it was made from.")
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise BadInput(f"cannot read the weights that were exported beside the model: {error}") from None
    return model


def actor_of(exported: onnx.ModelProto, output: str | None, *, scores: bool) -> onnx.ModelProto:
    """Return the actor alone: one input and one output, in our opset, with names that cannot clash with ours.

    With `scores`, an output that is an arg-max gives way to the scores before it, where a NaN can still be seen.
    """
    model = inliner.inline_local_functions(exported)
    graph = model.graph
    names = [tensor.name for tensor in graph.output]
    if not names:
        raise BadInput("the model has no output")
    if output is not None and output not in names:
        raise BadInput(f"the model has no output {quoted(output)}. {suggest(output, names)}")
    name = output or names[0]
    _keep_only(graph, _before_argmax(graph, name) if scores else name)

    if len(graph.input) != 1:
        found = ", ".join(quoted(tensor.name) for tensor in graph.input) or "none"
        raise BadInput(f"an actor has one input, the state, but this one's action depends on: {found}")
    if any(node.op_type in _RANDOM for node in graph.node):
        raise BadInput("the model draws its action at random. Export it with deterministic=True, in eval mode.")
    if classical := [node.op_type for node in graph.node if node.domain == "ai.onnx.ml"]:
        raise BadInput(_classical_ml_refusal(classical))
    check_graph(model)
    return compose.add_prefix(_in_our_opset(model), "actor/")


def free_batch(graph: onnx.GraphProto) -> None:
    """Undo a batch of 1 that an exporter wrote into Reshape nodes. It is a guess: the caller checks the result."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    batched = {graph.input[0].name}
    for node in graph.node:
        if node.op_type == "Shape" or batched.isdisjoint(node.input):
            continue
        batched.update(node.output)
        if node.op_type == "Reshape" and node.input[1] in constants and any(constants[node.input[1]].dims):
            shape = numpy_helper.to_array(constants[node.input[1]]).tolist()
            if shape[0] == 1 or (len(shape) == 1 and shape[0] > 1):
                rest = shape[1:] if shape[0] == 1 else shape
                # -1 takes what is left over; 0 copies the input's own axis, unless `allowzero` is set.
                node.input[1] = f"{node.output[0]}/shape"
                node.ClearField("attribute")
                freed = np.array([0 if -1 in rest else -1, *rest], np.int64)
                graph.initializer.append(numpy_helper.from_array(freed, node.input[1]))


def _classical_ml_refusal(operators: list[str]) -> str:
    """Say what to do about a model with operators of ai.onnx.ml, as skl2onnx writes them."""
    if other := next((operator for operator in operators if operator != "Scaler"), None):
        return (
            f"operator {quoted('ai.onnx.ml.' + other)} is not allowed in a policy. Export a neural network, such as "
            "scikit-learn's MLPRegressor, with no other step of its pipeline."
        )
    return (
        'operator "ai.onnx.ml.Scaler" is not allowed in a policy. Export the model without its scaler, and give that '
        'to --normalise as JSON: {"mean": scaler.mean_, "var": scaler.scale_ ** 2, "epsilon": 0}.'
    )


def _before_argmax(graph: onnx.GraphProto, name: str) -> str:
    source = name
    for node in reversed(graph.node):
        if source in node.output:
            if node.op_type == "ArgMax":
                return str(node.input[0])
            if node.op_type not in _KEEP_VALUES:
                break
            source = node.input[0]
    return name


def _keep_only(graph: onnx.GraphProto, output: str) -> None:
    """Drop all that `output` does not need, such as a critic, and every shape that was inferred for a batch of 1."""
    needed, nodes = {output}, []
    for node in reversed(graph.node):
        if not needed.isdisjoint(filter(None, node.output)):
            needed.update(node.input)
            nodes.append(node)
    weights = [tensor for tensor in graph.initializer if tensor.name in needed]
    needed -= {tensor.name for tensor in weights}
    inputs = [tensor for tensor in graph.input if tensor.name in needed]
    graph.CopyFrom(onnx.helper.make_graph(nodes[::-1], "actor", inputs, [onnx.ValueInfoProto(name=output)], weights))


def _in_our_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    version = next((entry.version for entry in model.opset_import if entry.domain in ONNX_DOMAINS), OPSET)
    model = make_model(model.graph, version)
    try:
        # torch writes Gelu as one node, which our opset lacks. Spelling it out needs the types of its inputs.
        typed = onnx.shape_inference.infer_shapes(model)
        model = inliner.inline_selected_functions(typed, [("", "Gelu")], inline_schema_functions=True)
        model = version_converter.convert_version(model, OPSET)
    except RuntimeError, version_converter.ConvertError, onnx.shape_inference.InferenceError:
        raise BadInput(
            f"cannot convert the model from opset {version}. Export it with opset_version={OPSET}."
        ) from None
    _keep_only(model.graph, model.graph.output[0].name)
    return model
