"""Load a policy file's weights into a torch actor of the same architecture, so that training goes on from it.

The exporter folds input scaling into the weights, and renames what it folds. So the graph's linear layers are matched
with the actor's in order, and the parameters that give the same weights are found by least squares.
"""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from trainer.export import TorchPolicy
from xapp.errors import BadInput
from xapp.policy.metadata import INPUT
from xapp.policy.policy import Policy
from xapp.policy.session import same_actions

type Layer = tuple[Tensor, Tensor | None]
"""A linear layer's weight, as (inputs, outputs), and its bias."""


def load_weights(actor: nn.Module, content: bytes, problem: str, codec: str) -> None:
    """Make `actor` act as the policy file does, or raise BadInput if the file holds another network."""
    policy, model = Policy(content), onnx.load_from_string(content)
    if (policy.problem.name, policy.codec.name) != (problem, codec):
        theirs = f'"{policy.problem.name}" with codec "{policy.codec.name}"'
        raise BadInput(f'the policy to start from decides {theirs}, but this recipe "{problem}" with "{codec}"')
    checks = [np.array(check.state, np.float32) for check in policy.metadata.checks]
    values = ReferenceEvaluator(model).run(None, {INPUT: checks[0]}, intermediate=True)
    for name, tensor in actor.state_dict().items():
        if name in values and values[name].shape == tensor.shape:  # type: ignore[call-overload]
            tensor.copy_(torch.tensor(values[name]))  # type: ignore[call-overload]
    try:
        _fit(actor, torch.tensor(checks[0]), list(_graph_layers(model.graph, values)))
        loaded = TorchPolicy(actor, problem, codec)
        if all(same_actions(loaded.act(states), policy.act(states)) for states in checks):
            return
    except RuntimeError, ValueError:  # torch's errors for tensors of another shape, and zip's for another depth.
        pass
    raise BadInput(
        f'the policy to start from, of recipe "{policy.metadata.recipe}", holds another network than this run trains.'
        " The recipe, its widths and the scenario's size must be those of the file."
    )


def _graph_layers(graph: onnx.GraphProto, values: Any) -> Iterator[Layer]:
    """Yield each product of something that depends on the state with something that does not."""
    varying = {INPUT}
    for node in graph.node:
        if varying.intersection(node.input):
            varying.update(node.output)
    addends = {name: node.input for node in graph.node if node.op_type == "Add" for name in node.input}
    for node in graph.node:
        if node.op_type in ("Gemm", "MatMul") and node.input[0] in varying and node.input[1] not in varying:
            weight = torch.tensor(values[node.input[1]])
            transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
            biases = [name for name in node.input[2:] or addends.get(node.output[0], ()) if name not in varying]
            yield weight.T if transposed else weight, torch.tensor(values[biases[0]]) if biases else None


class _LayerRecorder(TorchFunctionMode):
    """Keeps the linear layers that a forward pass applies."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.linear:
            self.layers.append((args[1].T, args[2] if len(args) > 2 else None))
        elif func is torch.addmm:
            self.layers.append((args[2], args[0]))
        return func(*args, **(kwargs or {}))


def _fit(actor: nn.Module, states: Tensor, wanted: list[Layer]) -> None:
    precise = deepcopy(actor).double()
    if not (parameters := list(precise.parameters())):
        return
    optimiser = torch.optim.LBFGS(
        parameters, max_iter=2000, tolerance_change=1e-13, history_size=30, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimiser.zero_grad()
        with _LayerRecorder() as recorder:
            precise(states.double())
        errors = [
            (ours - theirs.view_as(ours)).square().sum()
            for pair in zip(recorder.layers, wanted, strict=True)
            for ours, theirs in zip(*pair, strict=True)
            if ours is not None and theirs is not None and ours.requires_grad
        ]
        loss = torch.stack(errors).sum()
        loss.backward()  # type: ignore[no-untyped-call]
        return loss

    optimiser.step(closure)  # type: ignore[no-untyped-call]
    actor.load_state_dict(precise.state_dict())
