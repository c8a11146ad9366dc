"""Data-flow analysis of a graph. A smoke test runs only a few states, so their values must not set its cost."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, numpy_helper

from xapp.errors import BadInput
from xapp.policy.operators import SHAPE_INPUTS

_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)
_TYPED_BY_INPUT = {"CastLike": 1, "Where": 1, "OneHot": 2}
"""The input whose type the output has, where that is not the first."""
_SELECTORS = {"Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Unsqueeze"}
"""Each number that these give is one of their first input's."""


class _Value(NamedTuple):
    """What holds for every state."""

    fixed: bool
    """It follows from constants and the state's shape alone."""
    floating: bool = False
    natural: bool = False
    """It is a count or an index, and so never negative."""


def check_flow(graph: GraphProto) -> None:
    """Refuse a graph in which a state's values can set a shape or crash a division. Its nodes must each be valid."""
    values = {"": _Value(fixed=True)}
    values |= {tensor.name: _Value(False, tensor.type.tensor_type.elem_type in _FLOATS) for tensor in graph.input}
    values |= {tensor.name: _stored(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if not all(name in values for name in node.input) or any(name in values for name in node.output if name):
            raise BadInput(f"the graph is damaged: a {node.op_type} node is out of order, or redefines a value")
        inputs = [values[name] for name in node.input]
        if not all(value.fixed for value in inputs[SHAPE_INPUTS.get(node.op_type, slice(0))]):
            raise BadInput(f"a {node.op_type} node takes its shape from the state's values, so its cost has no limit")
        # onnxruntime turns a zero divisor into an error, but the lowest integer over -1 ends the process. On x86, that
        # integer is what NaN or an overflow is cast to.
        if node.op_type == "Div" and not (all(v.fixed for v in inputs) or any(v.floating or v.natural for v in inputs)):
            raise BadInput(
                "a Div node divides integers that depend on the state and may both be negative, which can crash "
                "onnxruntime. Divide them as floats, or by a positive constant."
            )
        values |= {name: _output(node, index, inputs) for index, name in enumerate(node.output) if name}


def _output(node: NodeProto, index: int, inputs: Sequence[_Value]) -> _Value:
    operator, fixed = node.op_type, all(value.fixed for value in inputs)
    attributes = {attribute.name: attribute for attribute in node.attribute}
    if operator == "Constant":
        return _constant(node.attribute[0])
    if operator in ("Shape", "Size"):
        return _Value(fixed=True, natural=True)
    if operator in ("ArgMax", "ArgMin") or (operator, index) == ("TopK", 1):
        return _Value(fixed, natural=True)
    if operator == "ConstantOfShape":
        return _constant(attributes["value"]) if "value" in attributes else _Value(fixed, floating=True)
    if len(inputs) <= (typed_by := _TYPED_BY_INPUT.get(operator, 0)) or (operator, index) == ("MaxPool", 1):
        return _Value(fixed)
    if cast := attributes.get("to") or attributes.get("dtype"):
        keeps = operator == "Cast" and cast.i in (TensorProto.INT32, TensorProto.INT64)
        return _Value(fixed, cast.i in _FLOATS, keeps and inputs[0].natural)
    return _Value(fixed, inputs[typed_by].floating, operator in _SELECTORS and inputs[0].natural)


def _constant(attribute: AttributeProto) -> _Value:
    if attribute.type == AttributeProto.TENSOR and attribute.HasField("t"):
        return _stored(attribute.t)
    if attribute.type in (AttributeProto.INT, AttributeProto.INTS):
        return _Value(fixed=True, natural=_are_natural(np.array([attribute.i, *attribute.ints])))
    return _Value(fixed=True, floating=True)


def _stored(tensor: TensorProto) -> _Value:
    floating = tensor.data_type in _FLOATS
    return _Value(True, floating, not floating and _are_natural(numpy_helper.to_array(tensor)))


def _are_natural(numbers: np.ndarray) -> bool:
    """Return whether no number is negative, even once cast to int32."""
    return int(numbers.min(initial=0)) >= 0 and int(numbers.max(initial=0)) < 2**31
