"""What can be seen to be wrong with an ONNX file without running it.

The sandbox offers only the message classes of onnx, so nothing else of it is imported here.
"""

import math
from collections.abc import Iterator

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx.onnx_ml_pb2 import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto

from xapp.errors import BadInput, TooLarge
from xapp.parsing import quoted
from xapp.policy.limits import MAX_NODES
from xapp.policy.operators import OPERATORS, SHAPE_INPUTS

ONNX_DOMAINS = ("", "ai.onnx")

_NUMBERS = (AttributeProto.FLOAT, AttributeProto.FLOATS, AttributeProto.INT, AttributeProto.INTS)
_PLAIN_ATTRIBUTES = (*_NUMBERS, AttributeProto.STRING, AttributeProto.STRINGS, AttributeProto.TENSOR)
_MAX_AXES = 32
_TYPES: dict[int, tuple[np.dtype, str]] = {
    TensorProto.FLOAT16: (np.dtype("<f2"), "int32_data"),
    TensorProto.FLOAT: (np.dtype("<f4"), "float_data"),
    TensorProto.DOUBLE: (np.dtype("<f8"), "double_data"),
    TensorProto.BOOL: (np.dtype("?"), "int32_data"),
    TensorProto.UINT8: (np.dtype("u1"), "int32_data"),
    TensorProto.INT8: (np.dtype("i1"), "int32_data"),
    TensorProto.INT16: (np.dtype("<i2"), "int32_data"),
    TensorProto.INT32: (np.dtype("<i4"), "int32_data"),
    TensorProto.INT64: (np.dtype("<i8"), "int64_data"),
}
"""Each type's form as raw bytes, and the field that holds it otherwise."""


def parse_model(content: bytes) -> ModelProto:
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


def _tensors(graph: GraphProto) -> Iterator[tuple[str, TensorProto]]:
    for tensor in graph.initializer:
        yield f"tensor {quoted(str(tensor.name))}", tensor
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield f"the tensor in a {node.op_type} node", attribute.t


def _check_tensor(name: str, tensor: TensorProto) -> None:
    if tensor.data_location == TensorProto.EXTERNAL or tensor.external_data:
        raise BadInput(f"{name} is external data, but a policy is one file. Export it with external_data=False.")
    if tensor.data_type not in _TYPES:
        raise BadInput(f"{name} is not of a type that a policy may hold: float16, 32 or 64, an integer, or bool")
    kind, field = _TYPES[tensor.data_type]
    count = len(tensor.raw_data) / kind.itemsize if tensor.HasField("raw_data") else len(getattr(tensor, field))
    if len(tensor.dims) > _MAX_AXES or count != math.prod(tensor.dims):
        raise BadInput(f"{name} is damaged: its data does not fit its type and shape")
    if kind.kind != "f":
        return
    if tensor.HasField("raw_data"):
        values = np.frombuffer(tensor.raw_data, kind)
    elif tensor.data_type == TensorProto.FLOAT16:
        values = np.array(tensor.int32_data).astype("<u2").view(kind)
    else:
        values = np.array(getattr(tensor, field), kind)
    if np.isnan(values).any():
        raise BadInput(f"{name} holds NaN weights")
    # Masks and open-ended clips need infinity, as one number or in a table with nothing else but zeros.
    if values.size > 1 and np.isinf(values).any() and values[np.isfinite(values)].any():
        raise BadInput(f"{name} holds infinite weights")


def _check_shapes_ignore_values(graph: GraphProto) -> None:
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
