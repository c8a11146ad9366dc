"""What can be seen to be wrong with an ONNX file without running it.

The sandbox offers only the message classes of onnx, so nothing else of it is imported here.
"""

from collections.abc import Iterator

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx.onnx_ml_pb2 import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto

from xapp.errors import BadInput, TooLarge
from xapp.parsing import quoted
from xapp.policy.flow import check_flow
from xapp.policy.limits import MAX_NODES
from xapp.policy.operators import OPERATORS
from xapp.policy.tensors import check_tensor

ONNX_DOMAINS = ("", "ai.onnx")

_NUMBERS = (AttributeProto.FLOAT, AttributeProto.FLOATS, AttributeProto.INT, AttributeProto.INTS)
_TEXT = (AttributeProto.STRING, AttributeProto.STRINGS)
_PLAIN_ATTRIBUTES = (*_NUMBERS, *_TEXT, AttributeProto.TENSOR)


def parse_model(content: bytes) -> ModelProto:
    """Parse an ONNX file, or raise BadInput with what it is instead."""
    if not content:
        raise BadInput("the file is empty, not ONNX")
    if content.startswith(b"PK"):
        raise BadInput(
            "the file is not ONNX but a zip archive, as torch and Stable-Baselines3 save. Export it to ONNX."
        )
    # Every writer puts the IR version first, so its tag tells a damaged ONNX file from something else.
    fault = "the ONNX file is cut short or damaged" if content[0] == 0x08 else "the file is not ONNX"
    try:
        model: ModelProto = ModelProto.FromString(content)
    except DecodeError:
        raise BadInput(fault) from None
    # onnxruntime would read these bytes in its own format, and so run something other than what was checked.
    if not (model.HasField("graph") and model.opset_import) or content[4:8] == b"ORTM":
        raise BadInput(fault)
    return model


def check_graph(model: ModelProto) -> None:
    """Refuse a graph that could read a file, never end or hide a NaN, or that only some states make costly or fatal."""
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
        check_tensor(name, tensor)
    check_flow(graph)


def _check_node(node: NodeProto) -> None:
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
    if node.op_type == "Constant" and len(node.attribute) != 1:
        raise BadInput("the graph is damaged: a Constant node does not hold exactly one value")
    # Strings differ in length, so a state that chooses among them would choose how much memory a run takes.
    if any(_makes_text(node, attribute) for attribute in node.attribute):
        raise BadInput(f"operator {operator} gives text, but a policy works on numbers")


def _makes_text(node: NodeProto, attribute: AttributeProto) -> bool:
    if node.op_type == "Constant":
        return attribute.type in _TEXT
    return attribute.name == "to" and attribute.i == TensorProto.STRING


def _tensors(graph: GraphProto) -> Iterator[tuple[str, TensorProto]]:
    for tensor in graph.initializer:
        yield f"tensor {quoted(str(tensor.name))}", tensor
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield f"the tensor in a {node.op_type} node", attribute.t
