"""Turning an ONNX graph into a policy file."""

from collections.abc import Mapping
from typing import Any

import msgspec
import onnx

from xapp.policy.metadata import IR_VERSION, KEY, Metadata
from xapp.problems.base import AnyProblem, Json, ScenarioConfig


def write_policy(model: onnx.ModelProto, metadata: Metadata) -> bytes:
    """Return the bytes of a policy file: the model and its metadata, less the source paths that exporters leave."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    copy.ir_version = IR_VERSION
    graph = copy.graph
    messages: list[Any] = [copy, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for message in messages:
        message.ClearField("metadata_props")
        message.ClearField("doc_string")
    copy.metadata_props.add(key=KEY, value=msgspec.json.encode(metadata).decode())
    content: bytes = copy.SerializeToString()
    return content


def exact_ranges(problem: AnyProblem, scenario: ScenarioConfig) -> dict[str, tuple[float, float]]:
    """Return the training ranges of a policy that was trained on this one scenario."""
    sizes = dict(zip(problem.size_names, problem.scenario_size(scenario), strict=True))
    values: Mapping[str, float] = sizes | problem.operating_point(scenario)
    return {name: (value, value) for name, value in values.items()}


def scenario_keys(scenario: ScenarioConfig) -> Json:
    """Return a scenario as JSON, with every top-level key, so that the file means the same if a default changes.

    Defaults inside a table, such as a slice's, are left out, so those must never change.
    """
    keys: Json = msgspec.to_builtins(msgspec.structs.asdict(scenario))
    return keys
