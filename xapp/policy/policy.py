"""A loaded policy file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xapp.errors import BadInput
from xapp.parsing import convert, quoted
from xapp.policy.metadata import INPUT, OUTPUT, Check, read_metadata, version_of
from xapp.policy.session import Actor, runtime_refusal, same_actions
from xapp.policy.training_ranges import Bounds, out_of_range_reason, size_ends
from xapp.problems import get_codec, get_problem
from xapp.problems.arrays import Floats
from xapp.problems.base import ScenarioConfig, Size


class Policy:
    """A policy file, loaded and checked against its own state/action pairs. It never changes.

    Loading runs the file's graph in this process, so a file from elsewhere is validated first.
    """

    def __init__(self, content: bytes) -> None:
        self.version = version_of(content)
        actor = Actor(content)
        self._session, self._act = actor.session, actor.act
        self.metadata = read_metadata(self._session.get_modelmeta().custom_metadata_map)
        self.problem = get_problem(self.metadata.problem)
        self.scenario: ScenarioConfig = convert(self.metadata.scenario, self.problem.scenario_type, "metadata.scenario")
        self.codec = get_codec(self.problem, self.metadata.codec).trained_on(self.scenario)
        self.size = self.problem.scenario_size(self.scenario)
        self.smallest_size, self.largest_size = size_ends(self.problem, self.metadata.ranges)
        self._check_signature()
        for check in self.metadata.checks:
            self._run_check(check)
        actor.specialise(content, np.array(self.metadata.checks[0].state[:1], np.float32))

    def act(self, states: Floats) -> Floats:
        """Return the actor's actions for a batch of float32 states."""
        return self._act(states)

    def decide(self, reports: Any) -> Any:
        """Return the actor's own decisions for a batch of reports, with no check and no fallback."""
        return self.codec.decode(self.act(self.codec.encode(reports)), reports)

    def size_out_of_range_reason(self, size: Size) -> str | None:
        """Return why a size is outside the training ranges, or None if it is inside."""
        return out_of_range_reason(dict(zip(self.problem.size_names, size, strict=True)), self.metadata.ranges)

    def out_of_range_reason(self, scenario: ScenarioConfig, size: Size) -> str | None:
        """Return why a scenario and size are outside the training ranges, or None if they are inside."""
        return self.size_out_of_range_reason(size) or out_of_range_reason(
            self.problem.operating_point(scenario), self.metadata.ranges
        )

    def bounds(self, size: Size) -> Bounds:
        """Return the training ranges of a state's features."""
        return Bounds(self.codec.state_layout(size), self.metadata.ranges)

    def _check_signature(self) -> None:
        if reason := self.out_of_range_reason(self.scenario, self.size):
            raise BadInput(f"the policy's own scenario is outside its ranges: {reason}")
        # Both ends of the sizes, so that an axis which must be free is seen to be.
        for size in dict.fromkeys([self.size, self.smallest_size, self.largest_size]):
            _check_tensor("input", self._session.get_inputs(), INPUT, self.codec.state_shape(size), self.codec.name)
            _check_tensor("output", self._session.get_outputs(), OUTPUT, self.codec.action_shape(size), self.codec.name)

    def _run_check(self, check: Check) -> None:
        if len(check.size) != len(self.size) or self.size_out_of_range_reason(check.size):
            raise BadInput(f"metadata.checks has size {list(check.size[:8])}, which is outside the policy's ranges")
        try:
            states, expected = np.array(check.state, np.float32), np.array(check.action, np.float32)
            shapes = self.codec.state_shape(check.size), self.codec.action_shape(check.size)
            actions = self.act(states)
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise runtime_refusal("the policy cannot run its own check states", error) from None
        if (states.shape[1:], actions.shape) != (shapes[0], (*states.shape[:1], *shapes[1])):
            raise BadInput(f'the check states or their actions contradict codec "{self.codec.name}"')
        if not same_actions(actions, expected):
            raise BadInput("the policy's actions do not match the state/action pairs in its metadata")


def shape_fits(axes: Sequence[int | None], shape: Sequence[int | None]) -> bool:
    """Return whether a tensor with these axes takes `shape`. None is a free axis."""
    return len(axes) == len(shape) and all(got in (None, want) for got, want in zip(axes, shape, strict=True))


def _check_tensor(role: str, tensors: list[Any], name: str, shape: tuple[int, ...], codec: str) -> None:
    if [(tensor.name, tensor.type) for tensor in tensors] != [(name, "tensor(float)")]:
        found = ", ".join(f"{quoted(tensor.name)} {tensor.type}" for tensor in tensors[:5])
        raise BadInput(f'a policy has one float32 {role} named "{name}", but this file has: {found or "none"}')
    axes = tensors[0].shape
    if not shape_fits([axis if isinstance(axis, int) else None for axis in axes], (None, *shape)):
        raise BadInput(f'{role} "{name}" has shape {axes}, but codec "{codec}" needs a free batch axis, then {shape}')
