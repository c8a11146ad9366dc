"""Build the pre- and post-processing around an actor, which exporters leave out, as ONNX nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from xapp.policy.metadata import INPUT, IR_VERSION, OPSET, OUTPUT
from xapp.policy.normalisation import Normalisation
from xapp.problems.arrays import Floats

Axes = Sequence[int | str]


class GraphBuilder:
    """Builds an ONNX graph from the input `state`. Each method appends nodes that take the latest value."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._value = INPUT

    def normalise(self, statistics: Normalisation) -> None:
        """Standardise the state, as VecNormalize does."""
        # A number that never varied in training has a tiny deviation, which would magnify float32's rounding.
        self._then("Cast", to=TensorProto.DOUBLE)
        self._then("Sub", np.array(statistics.mean))
        self._then("Div", np.sqrt(np.array(statistics.var) + statistics.epsilon))
        if statistics.clip:
            self._then("Clip", np.array(-statistics.clip), np.array(statistics.clip))

    def act(self, actor: onnx.GraphProto) -> None:
        """Run the actor, and cast its output to float32."""
        # onnxruntime drops a cast that changes nothing.
        self._then("Cast", to=actor.input[0].type.tensor_type.elem_type)
        self._nodes[-1].output[0] = actor.input[0].name
        self._nodes += actor.node
        self._constants += actor.initializer
        self._value = actor.output[0].name
        if self._nodes[-1].op_type == "Tanh":
            # onnxruntime's float32 tanh is noisy where it saturates. A decoder that scales shares to sum to 1 would
            # turn that noise into an allocation that the model never chose.
            self._value = self._nodes.pop().input[0]
            self._then("Cast", to=TensorProto.DOUBLE)
            self._then("Tanh")
        self._then("Cast", to=TensorProto.FLOAT)

    def reshape(self, shape: Sequence[int]) -> None:
        """Reshape to (batch, *shape)."""
        self._then("Reshape", np.array([-1, *shape], np.int64))

    def choose_best(self) -> None:
        """Take the arg-max of (batch, choices) scores. It would hide a NaN or an overflow, so those are passed on."""
        scores = self._value
        total = self._then("ReduceSum", np.array([1], np.int64))
        finite = self._then("Less", np.array(np.inf, np.float32))
        self._value = scores
        self._then("ArgMax", axis=1)
        index = self._then("Cast", to=TensorProto.FLOAT)
        self._value = finite
        self._then("Where", index, total)

    def round(self) -> None:
        """Round to whole numbers."""
        self._then("Round")

    def rescale(self, span: tuple[float, float], low: Floats, high: Floats) -> None:
        """Map `span` linearly onto each action's range, from `low` to `high`."""
        scale = (high - low) / (span[1] - span[0])
        self._then("Mul", _compact(scale))
        self._then("Add", _compact(low - span[0] * scale))

    def clip(self, low: Floats, high: Floats) -> None:
        """Clip each action to its range."""
        self._then("Max", _compact(low))
        self._then("Min", _compact(high))

    def model(self, state_axes: Axes, action_axes: Axes | None) -> onnx.ModelProto:
        """Return the graph so far as a model. An axis is a length, or the name of a free one."""
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [self._value], [OUTPUT])],
            "policy",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, state_axes)],
            [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, action_axes)],
            self._constants,
        )
        return make_model(graph, OPSET)

    def _then(self, operator: str, *operands: NDArray[Any] | str, **attributes: Any) -> str:
        inputs = [self._value, *(each if isinstance(each, str) else self._constant(each) for each in operands)]
        self._value = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [self._value], **attributes))
        return self._value

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name


def make_model(graph: onnx.GraphProto, opset: int) -> onnx.ModelProto:
    """Return a graph as a model of our IR version."""
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", opset)])


def _compact(values: Floats) -> Floats:
    """Return one number where all are the same, so that it fits an action of any length."""
    return np.array(values[0] if (values == values[0]).all() else values, np.float32)
