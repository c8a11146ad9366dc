"""Valid policy files, built in milliseconds and without torch."""

import msgspec
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from xapp.policy.metadata import INPUT, IR_VERSION, OPSET, OUTPUT, Check, Metadata
from xapp.policy.session import open_session
from xapp.policy.writing import exact_ranges, scenario_keys, write_policy
from xapp.problems import get_problem


def linear_policy(problem="backhaul", seed=0, *, scenario=None, ranges=None):
    """Random weights on the paper's codec. Each seed decides differently, and within the action's ranges."""
    codec, size, state = _setting(problem, scenario)
    choices = codec.choices(size)
    width = choices or codec.action_shape(size)[-1]
    weights = np.random.default_rng(seed).normal(size=(state.shape[-1], width)) / state.shape[-1] ** 0.5
    # Each number is scaled by its size in the example, so that none saturates the output.
    scale = abs(state).reshape(-1, state.shape[-1]).max(axis=0)
    constants = {"weights": weights / np.where(scale == 0, 1, scale)[:, None]}
    nodes = [helper.make_node("MatMul", [INPUT, "weights"], ["logits"])]
    if choices:
        nodes += [
            helper.make_node("ArgMax", ["logits"], ["index"], axis=1),
            helper.make_node("Cast", ["index"], [OUTPUT], to=TensorProto.FLOAT),
        ]
    else:
        low, high = np.array([(number.low, number.high) for number in codec.action_layout(size)], float).T
        constants |= {"low": low, "span": high - low}
        nodes += [
            helper.make_node("Sigmoid", ["logits"], ["unit"]),
            helper.make_node("Mul", ["unit", "span"], ["scaled"]),
            helper.make_node("Add", ["scaled", "low"], [OUTPUT]),
        ]
    return graph_policy(problem, nodes, constants, scenario=scenario, ranges=ranges, seed=seed)


def constant_policy(problem, action, ranges=None, *, scenario=None):
    """The same action for every state. `ranges` adds to, or replaces, those of the scenario."""
    _, _, state = _setting(problem, scenario)
    action = np.array(action, np.float32).reshape(-1)
    constants = {"weights": np.zeros((state.shape[1], len(action))), "bias": action}
    nodes = [helper.make_node("Gemm", [INPUT, "weights", "bias"], [OUTPUT])]
    return graph_policy(problem, nodes, constants, scenario=scenario, ranges=ranges)


def graph_policy(problem, nodes, constants, *, scenario=None, ranges=None, seed=None, free=False):
    """Any graph from `state` to `action`, on the paper's codec. `scenario` is a dict of keys, and `free` leaves the
    widths open, for a policy of several sizes."""
    codec, size, state = _setting(problem, scenario)
    shapes = (["numbers"], ["shares"]) if free else (codec.state_shape(size), codec.action_shape(size))
    model = graph_model(nodes, constants, *shapes)
    action = open_session(model.SerializeToString()).run(None, {INPUT: state})[0]
    settings = _scenario(problem, scenario)
    metadata = Metadata(
        problem=problem,
        codec=codec.name,
        ranges=exact_ranges(get_problem(problem), settings) | (ranges or {}),
        scenario=scenario_keys(settings),
        recipe="test",
        seed=seed,
        checks=[Check(size, state.tolist(), action.tolist())],
    )
    return write_policy(model, metadata)


def graph_model(nodes, constants, state_shape, action_shape):
    """A bare ONNX model. Constants are float32, except those that are whole numbers by type."""
    arrays = {name: np.asarray(value) for name, value in constants.items()}
    graph = helper.make_graph(
        nodes,
        "actor",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["batch", *state_shape])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["batch", *action_shape])],
        [
            numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array, name)
            for name, array in arrays.items()
        ],
    )
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])


def _scenario(problem, keys):
    return msgspec.convert(keys or {}, get_problem(problem).scenario_type)


def _setting(name, keys):
    problem, scenario = get_problem(name), _scenario(name, keys)
    codec = next(iter(problem.codecs.values()))
    return codec, problem.scenario_size(scenario), codec.encode(problem.stack([problem.example(scenario)]))
