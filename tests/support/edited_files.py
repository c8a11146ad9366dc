"""Policy files with one thing changed, or with work added."""

import json

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import make_node

from tests.support.policy_files import constant_policy, graph_policy

GOOD = constant_policy("backhaul", [0.5] * 15)


def edited(edit, content=GOOD):
    model = onnx.load_from_string(content)
    edit(model)
    return model.SerializeToString()


def with_metadata(content=GOOD, **changes):
    def edit(model):
        metadata = json.loads(model.metadata_props[0].value)
        for key, value in changes.items():
            metadata[key] = value(metadata[key]) if callable(value) else value
        model.metadata_props[0].value = json.dumps(metadata)

    return edited(edit, content)


def with_range(content=GOOD, **ranges):
    return with_metadata(content, ranges=lambda old: old | ranges)


def with_check(**changes):
    return with_metadata(checks=lambda checks: [checks[0] | changes])


def with_nodes(*nodes):
    return edited(lambda model: model.graph.node.extend(nodes))


def with_bias(values):
    tensor = numpy_helper.from_array(np.array(values, np.float32), "bias")
    return edited(lambda model: model.graph.initializer[1].CopyFrom(tensor))


def constant(name, value):
    return make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(value)))


def with_extra_work(*nodes, content=GOOD):
    """The same actions, but only after `nodes` have worked out `waste`."""

    def edit(model):
        model.graph.node[-1].output[0] = "plain"
        model.graph.node.extend(nodes)
        model.graph.node.extend(
            [
                make_node("ReduceMax", ["waste"], ["most"], keepdims=0),
                make_node("Sub", ["most", "most"], ["zero"]),
                make_node("Add", ["plain", "zero"], ["action"]),
            ]
        )

    return edited(edit, content)


def any_fleet():
    """Takes 1 to 8 HAAs, and answers with the allocation in force."""
    nodes = [
        make_node("Shape", ["state"], ["length"], start=1),
        make_node("Div", ["length", "fourteen"], ["haas"]),
        make_node("Mul", ["haas", "eleven"], ["start"]),
        make_node("Slice", ["state", "start", "end", "axis"], ["action"]),
    ]
    constants = {"fourteen": [14], "eleven": [11], "end": [-2], "axis": [1]}
    return graph_policy("backhaul", nodes, constants, ranges={"haas": (1, 8)}, free=True)


def square_of(side):
    """Nodes that multiply two square matrices made from the state, whose side is the value `side`."""
    return [
        make_node("ReduceMean", ["state"], ["mean"], keepdims=0),
        make_node("Concat", [side, side], ["sides"], axis=0),
        make_node("Expand", ["mean", "sides"], ["square"]),
        make_node("MatMul", ["square", "square"], ["waste"]),
    ]


def slow_at(name, count, side):
    """Nodes that are costly only where the value `name` is `count`."""
    return [
        *(constant("count", [count]), constant("large", [side]), constant("small", [1])),
        make_node("Equal", [name, "count"], ["hit"]),
        make_node("Where", ["hit", "large", "small"], ["side"]),
        *square_of("side"),
    ]


def filled(count):
    return with_extra_work(constant("count", [count]), make_node("ConstantOfShape", ["count"], ["waste"]))


def endless():
    """One run takes minutes."""
    steps = [make_node("MatMul", [f"x{n}", "square"], [f"x{n + 1}"]) for n in range(2000)]
    nodes = [constant("side", [2000]), *square_of("side")[:-1], make_node("Tanh", ["square"], ["x0"]), *steps]
    return with_extra_work(*nodes, make_node("Abs", ["x2000"], ["waste"]))
