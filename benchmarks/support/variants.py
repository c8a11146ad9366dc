"""Versions of a policy file that are as good as it, or worse by a chosen amount."""

import msgspec
import numpy as np
import onnx
from onnx import helper, numpy_helper

from xapp.policy.metadata import OUTPUT
from xapp.policy.policy import Policy
from xapp.policy.writing import write_policy


def blended(content, share, seed=0):
    """A `backhaul` policy with `share` of an even split mixed into its actions. Each seed is another version."""
    return altered(content, 1 - share, share / 3, seed)


def altered(content, scale, shift, seed=0):
    """A policy whose actions are this one's times `scale`, plus `shift`: a number, or one for each column."""
    model, metadata = onnx.load_from_string(content), Policy(content).metadata
    for node in model.graph.node:
        node.output[:] = ["own" if name == OUTPUT else name for name in node.output]
    for name, value in (("kept", scale), ("even", shift)):
        model.graph.initializer.append(numpy_helper.from_array(np.float32(value), name))
    model.graph.node.extend(
        [helper.make_node("Mul", ["own", "kept"], ["less"]), helper.make_node("Add", ["less", "even"], [OUTPUT])]
    )
    for check in metadata.checks:
        check.action = (np.array(check.action) * scale + shift).tolist()
    return write_policy(model, msgspec.structs.replace(metadata, seed=seed))
