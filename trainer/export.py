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
from xapp.problems.base import ScenarioConfig

_NETWORKS = 64
_PERIODS = 4
_KEPT_ROWS = 2
_MAX_DIFFERING = 0.01
"""Rounding can tip an arg-max or a sort at a near tie, so this share of the states may get another action."""


class TorchPolicy(Policy):
    """A torch actor that decides as its file would. It has no version, metadata or training ranges."""

    def __init__(self, actor: nn.Module, problem: str, codec: str) -> None:
        self._actor, self.problem = actor, get_problem(problem)
        self.codec = get_codec(self.problem, codec)

    def act(self, states: Floats) -> Floats:
        with torch.no_grad():
            return np.asarray(self._actor(torch.tensor(states)).numpy())


def export(actor: nn.Module, metadata: Metadata, scenarios: Sequence[ScenarioConfig]) -> tuple[bytes, Policy]:
    """Return the policy file, and that file loaded. Its `metadata.checks` are made here, at each of `scenarios`.

    An axis of the state is left free where it differs among those scenarios or between the ends of the sizes' ranges.
    """
    original = TorchPolicy(actor.eval(), metadata.problem, metadata.codec)
    problem, codec = original.problem, original.codec
    sizes = [problem.scenario_size(scenario) for scenario in scenarios]
    ends = zip(*(metadata.ranges[name] for name in problem.size_names), strict=True)
    shapes = [codec.state_shape(size) for size in (*sizes, *(tuple(map(int, end)) for end in ends))]
    free = [axis for axis, lengths in enumerate(zip(*shapes, strict=True), start=1) if len(set(lengths)) > 1]

    rollouts = [_rollout(original, scenario) for scenario in scenarios]
    # torch fixes an axis whose example has length 1.
    example = max((states for states, _ in rollouts), key=lambda states: min(states.shape))
    kept = [[array[-_KEPT_ROWS:].tolist() for array in rollout] for rollout in rollouts]
    checks = [Check(size, *rows) for size, rows in zip(sizes, kept, strict=True)]
    content = write_policy(_trace(actor, example, free), msgspec.structs.replace(metadata, checks=checks))

    policy = Policy(content)
    for size, (states, actions) in zip(sizes, rollouts, strict=True):
        agree = np.isclose(policy.act(states), actions, rtol=1e-3, atol=1e-5).reshape(len(states), -1).all(axis=1)
        if (differing := 1 - agree.mean()) > _MAX_DIFFERING:
            raise XappError(f"the exported graph differs from the torch actor on {differing:.0%} of states at {size}")
    return content, policy


def with_evaluation(content: bytes, metadata: Metadata, evaluation: dict[str, Any]) -> bytes:
    """Return the same policy file with its scores added to its metadata."""
    return write_policy(onnx.load_from_string(content), msgspec.structs.replace(metadata, evaluation=evaluation))


def _rollout(policy: TorchPolicy, scenario: ScenarioConfig) -> tuple[Floats, Floats]:
    """Return the states that the actor meets in a closed loop, and its actions."""
    world = get_world(policy.problem.name)(scenario, _NETWORKS, np.random.default_rng(0))
    world.reset()
    states, actions = [], []
    for _ in range(_PERIODS):
        reports = world.reports()
        states.append(policy.codec.encode(reports))
        actions.append(policy.act(states[-1]))
        if not np.isfinite(actions[-1]).all():
            raise XappError("training diverged: the actor's actions are not finite. Try another --seed.")
        world.step(policy.codec.decode(actions[-1], reports))
    return np.concatenate(states), np.concatenate(actions)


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
