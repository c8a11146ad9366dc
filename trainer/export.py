"""From a torch actor to a policy file that has been checked against it."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import onnx
import torch
from torch import nn

from simulator.world import get_world
from xapp.errors import XappError
from xapp.policy.metadata import INPUT, OPSET, OUTPUT, Check, Metadata
from xapp.policy.policy import Policy
from xapp.policy.writing import write_policy
from xapp.problems import get_codec, get_problem
from xapp.problems.arrays import Floats
from xapp.problems.base import AnyCodec, ScenarioConfig, Size

_NETWORKS = 64
_PERIODS = 4
_KEPT_ROWS = 2
_MOST_DIFFERING = 0.01
"""Rounding can tip an arg-max or a sort at a near tie, so this share of the states may get another action."""


def export(actor: nn.Module, metadata: Metadata, scenarios: Sequence[ScenarioConfig]) -> bytes:
    """The policy file. `metadata` needs no checks: they are made here, at each of `scenarios`.

    An axis of the state is left free where it differs among those scenarios or between the ends of the sizes' ranges.
    """
    problem = get_problem(metadata.problem)
    codec = get_codec(problem, metadata.codec)
    sizes = [problem.scenario_size(scenario) for scenario in scenarios]
    ends = zip(*(metadata.ranges[name] for name in problem.size_names), strict=True)
    shapes = [codec.state_shape(size) for size in (*sizes, *(tuple(map(int, end)) for end in ends))]
    free = [axis for axis, lengths in enumerate(zip(*shapes, strict=True), start=1) if len(set(lengths)) > 1]

    actor.eval()
    trials = [_trial(actor, metadata.problem, codec, scenario) for scenario in scenarios]
    # torch fixes an axis whose example has length 1.
    example = max((states for states, _ in trials), key=lambda states: min(states.shape))
    checks = [_check(size, *trial) for size, trial in zip(sizes, trials, strict=True)]
    content = write_policy(_trace(actor, example, free), msgspec.structs.replace(metadata, checks=checks))

    policy = Policy(content)
    for size, (states, actions) in zip(sizes, trials, strict=True):
        agree = np.isclose(policy.act(states), actions, rtol=1e-3, atol=1e-5).reshape(len(states), -1).all(axis=1)
        if (differing := 1 - agree.mean()) > _MOST_DIFFERING:
            raise XappError(f"the exported graph differs from the torch actor on {differing:.0%} of states at {size}")
    return content


def with_evaluation(content: bytes, evaluation: dict[str, Any]) -> bytes:
    metadata = msgspec.structs.replace(Policy(content).metadata, evaluation=evaluation)
    return write_policy(onnx.load_from_string(content), metadata)


def _trial(actor: nn.Module, problem: str, codec: AnyCodec, scenario: ScenarioConfig) -> tuple[Floats, Floats]:
    """States that the actor meets in a closed loop, and its actions."""
    world = get_world(problem)(scenario, _NETWORKS, np.random.default_rng(0))
    world.reset()
    states, actions = [], []
    for _ in range(_PERIODS):
        reports = world.reports()
        states.append(codec.encode(reports))
        with torch.no_grad():
            actions.append(actor(torch.tensor(states[-1])).numpy())
        if not np.isfinite(actions[-1]).all():
            raise XappError("training diverged: the actor's actions are not finite. Try another --seed.")
        world.step(codec.decode(actions[-1], reports))
    return np.concatenate(states), np.concatenate(actions)


def _check(size: Size, states: Floats, actions: Floats) -> Check:
    return Check(size, states[-_KEPT_ROWS:].tolist(), actions[-_KEPT_ROWS:].tolist())


def _trace(actor: nn.Module, example: Floats, free: Sequence[int]) -> onnx.ModelProto:
    axes = {0: "batch"} | {axis: f"count_{axis}" for axis in free}
    # The exporter warns of its own internals and of optional packages, neither of which a user can act on.
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            actor,
            (torch.tensor(example),),
            input_names=[INPUT],
            output_names=[OUTPUT],
            opset_version=OPSET,
            dynamic_shapes=(axes,),
            verbose=False,
        )
    assert program is not None
    return program.model_proto
