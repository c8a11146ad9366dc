"""What can be seen to be wrong with an ONNX file without running it."""

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, numpy_helper

from xapp.errors import BadInput, TooLarge
from xapp.parsing import quoted
from xapp.policy.flow import check_flow
from xapp.policy.limits import MAX_NODES
from xapp.policy.operators import OPERATORS

ONNX_DOMAINS = ("", "ai.onnx")

_NUMBERS = (AttributeProto.FLOAT, AttributeProto.FLOATS, AttributeProto.INT, AttributeProto.INTS)
_TEXT = (AttributeProto.STRING, AttributeProto.STRINGS)
_PLAIN_ATTRIBUTES = (*_NUMBERS, *_TEXT, AttributeProto.TENSOR)
_INTEGERS = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
_TENSOR_TYPES = {TensorProto.DataType.Value(name) for name in ("FLOAT16", "FLOAT", "DOUBLE", "BOOL", *_INTEGERS)}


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
    for tensor in graph.initializer:
        _check_tensor(f"tensor {quoted(str(tensor.name))}", tensor)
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
        if attribute.HasField("t"):
            _check_tensor(f"the tensor in a {node.op_type} node", attribute.t)
    if node.op_type == "Constant" and len(node.attribute) != 1:
        raise BadInput("the graph is damaged: a Constant node does not hold exactly one value")
    # Strings differ in length, so a state that chooses among them would choose how much memory a run takes.
    casts_to_text = any(attribute.name == "to" and attribute.i == TensorProto.STRING for attribute in node.attribute)
    if casts_to_text or (node.op_type == "Constant" and node.attribute[0].type in _TEXT):
        raise BadInput(f"operator {operator} gives text, but a policy works on numbers")


def _check_tensor(name: str, tensor: TensorProto) -> None:
    """Refuse a tensor that is external, damaged, of another type, or not finite. `name` starts the message."""
    if tensor.data_location == TensorProto.EXTERNAL or tensor.external_data:
        raise BadInput(f"{name} is external data, but a policy is one file. Export it with external_data=False.")
    if tensor.data_type not in _TENSOR_TYPES:
        raise BadInput(f"{name} is not of a type that a policy may hold: float16, 32 or 64, an integer, or bool")
    try:
        values = numpy_helper.to_array(tensor)
    except ValueError:
        values = None
    if values is None or values.shape != tuple(tensor.dims):  # NumPy would take a length of -1.
        raise BadInput(f"{name} is damaged: its data does not fit its type and shape")
    if np.isnan(values).any():
        raise BadInput(f"{name} holds NaN weights")
    # Masks and open-ended clips need infinity, as one number or in a table with nothing else but zeros.
    if values.size > 1 and np.isinf(values).any() and values[np.isfinite(values)].any():
        raise BadInput(f"{name} holds infinite weights")
