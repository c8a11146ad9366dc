"""What can be seen to be wrong with an ONNX file without running it."""

from collections.abc import Iterator

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, TensorProto, numpy_helper

from xapp.errors import BadInput, TooLarge
from xapp.parsing import quoted
from xapp.policy.limits import MAX_NODES
from xapp.policy.operators import OPERATORS, SHAPE_INPUTS

ONNX_DOMAINS = ("", "ai.onnx")

_LISTS_OF_NUMBERS = (AttributeProto.FLOAT, AttributeProto.FLOATS, AttributeProto.INT, AttributeProto.INTS)
_PLAIN_ATTRIBUTES = (*_LISTS_OF_NUMBERS, AttributeProto.STRING, AttributeProto.STRINGS, AttributeProto.TENSOR)


def parse_model(content: bytes) -> onnx.ModelProto:
    if not content:
        raise BadInput("the file is empty, not ONNX")
    if content.startswith(b"PK"):
        raise BadInput(
            "the file is not ONNX but a zip archive, as torch and Stable-Baselines3 save. Export it to ONNX."
        )
    # Every writer puts the IR version first, so its tag tells a damaged ONNX file from something else.
    fault = "the ONNX file is cut short or damaged" if content[0] == 0x08 else "the file is not ONNX"
    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError:
        raise BadInput(fault) from None
    # onnxruntime would read these bytes in its own format, and so run something other than what was checked.
    if not (model.HasField("graph") and model.opset_import) or content[4:8] == b"ORTM":
        raise BadInput(fault)
    return model


def check_graph(model: onnx.ModelProto) -> None:
    """Refuse a graph that could read a file, never end, hide a NaN, or cost more for some states than for others."""
    graph = model.graph
    if len(graph.node) > MAX_NODES:
        raise TooLarge(f"the graph has {len(graph.node):,} nodes, but a policy has at most {MAX_NODES:,}")
    if model.functions:
        raise BadInput("the file defines ONNX functions, which a policy may not. Inline them with onnx.inliner.")
    if graph.sparse_initializer:
        raise BadInput("the file has sparse tensors, which a policy may not")
    for node in graph.node:
        _check_node(node)
    for name, tensor in _tensors(graph):
        _check_tensor(name, tensor)
    _check_shapes_ignore_values(graph)


def _check_node(node: onnx.NodeProto) -> None:
    operator = quoted(str(node.op_type) if node.domain in ONNX_DOMAINS else f"{node.domain}.{node.op_type}")
    if any(attribute.HasField("g") or attribute.graphs for attribute in node.attribute):
        raise BadInput(f"operator {operator} holds a subgraph, which is not allowed in a policy")
    if node.domain not in ONNX_DOMAINS or node.op_type not in OPERATORS:
        raise BadInput(f"operator {operator} is not allowed in a policy. See docs/policy-files.md for those that are.")
    for attribute in node.attribute:
        if attribute.type not in _PLAIN_ATTRIBUTES or attribute.HasField("sparse_tensor") or attribute.tensors:
            raise BadInput(f"operator {operator} has an attribute that is not numbers, text or one dense tensor")
        if np.isnan([attribute.f, *attribute.floats]).any():
            raise BadInput(f"an attribute of operator {operator} holds NaN")


def _tensors(graph: onnx.GraphProto) -> Iterator[tuple[str, TensorProto]]:
    for tensor in graph.initializer:
        yield f"tensor {quoted(str(tensor.name))}", tensor
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield f"the tensor in a {node.op_type} node", attribute.t


def _check_tensor(name: str, tensor: TensorProto) -> None:
    if tensor.data_location == TensorProto.EXTERNAL or tensor.external_data:
        raise BadInput(f"{name} is external data, but a policy is one file. Export it with external_data=False.")
    if tensor.data_type == TensorProto.STRING:
        raise BadInput(f"{name} holds text, not numbers")
    try:
        values = numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError):
        raise BadInput(f"{name} is damaged: its data does not fit its type and shape") from None
    if np.isnan(values).any():
        raise BadInput(f"{name} holds NaN weights")
    # Masks and open-ended clips need infinity, as one number or in a table with nothing else but zeros.
    if values.size > 1 and np.isinf(values).any() and values[np.isfinite(values)].any():
        raise BadInput(f"{name} holds infinite weights")


def _check_shapes_ignore_values(graph: onnx.GraphProto) -> None:
    """With every shape set by the input's shape alone, what one trial state costs is what any state costs."""
    fixed = {"", *(tensor.name for tensor in graph.initializer)}
    known = fixed | {tensor.name for tensor in graph.input}
    for node in graph.node:
        if not known.issuperset(node.input) or not known.isdisjoint(filter(None, node.output)):
            raise BadInput(f"the graph is damaged: a {node.op_type} node is out of order, or redefines a value")
        if node.op_type in SHAPE_INPUTS and not fixed.issuperset(node.input[SHAPE_INPUTS[node.op_type]]):
            raise BadInput(f"a {node.op_type} node takes its shape from the state's values, so its cost has no limit")
        known.update(node.output)
        if node.op_type in ("Shape", "Size") or fixed.issuperset(node.input):
            fixed.update(node.output)
