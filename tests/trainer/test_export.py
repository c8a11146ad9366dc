from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from trainer.export import export
from xapp.errors import XappError
from xapp.policy.metadata import Metadata
from xapp.policy.policy import Policy
from xapp.policy.writing import exact_ranges
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario


class PerHaa(nn.Module):
    def __init__(self, factor=1.0, factor_in_export=1.0):
        super().__init__()
        self.layer = nn.Linear(6, 3)
        self.factors = factor, factor_in_export

    def forward(self, states):
        return self.layer(states).sigmoid() * self.factors[torch.compiler.is_exporting()]


def exported(actor):
    ranges = exact_ranges(PROBLEM, Scenario()) | {"haas": (1, 9)}
    metadata = Metadata(problem="backhaul", codec="fleet", ranges=ranges, scenario={}, recipe="test", checks=[])
    return export(actor, metadata, [Scenario(haas=1), Scenario()])


def test_the_file_acts_as_the_actor_does_at_any_size_and_holds_no_source_path():
    actor = PerHaa()
    content, _ = exported(actor)
    onnx.checker.check_model(onnx.load_from_string(content))
    assert Path(__file__).name.encode() not in content
    for shape in ((1, 1, 6), (3, 9, 6)):
        states = torch.rand(shape)
        np.testing.assert_allclose(Policy(content).act(states.numpy()), actor(states).detach(), rtol=1e-5)


def test_a_graph_that_differs_from_the_actor_is_refused():
    with pytest.raises(XappError, match="do not match"):
        exported(PerHaa(factor_in_export=0.9))


def test_a_graph_that_differs_only_beyond_the_files_own_checks_is_refused():
    class LaterRowsDiffer(PerHaa):
        def forward(self, states):
            row = torch.ones_like(states[:, :1, :1]).cumsum(dim=0)
            return torch.where(row > 32, super().forward(states), self.layer(states).sigmoid())

    with pytest.raises(XappError, match="differs from the torch actor on 88% of states"):
        exported(LaterRowsDiffer(factor_in_export=0.9))


def test_a_diverged_actor_is_refused():
    with pytest.raises(XappError, match="diverged"):
        exported(PerHaa(factor=np.nan))
