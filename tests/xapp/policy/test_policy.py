from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.policy_files import constant_policy
from xapp.parsing import convert
from xapp.policy.operators import OPERATORS
from xapp.policy.policy import Policy
from xapp.policy.validation import validate_policy
from xapp.policy.writing import write_policy


def test_a_file_of_format_1_still_loads_and_decides_as_it_did():
    """Users keep such files. If this fails, mend the loader or the codec, and never the file."""
    content = Path(__file__).with_name("format-1.onnx").read_bytes()
    validate_policy(content)
    policy = Policy(content)
    problem = policy.problem
    demand = {"embb": [1.5e7] * 4, "urllc": [3e5] * 4, "mmtc": [1.5e5] * 4}
    report = convert({"hour": 13.5, "gain": [1.21, 0.83, 1.9, 0.44], "demand_bps": demand}, problem.report_type)
    reports = problem.stack([report])
    (decision,) = problem.write_decisions(policy.decide(reports), reports)
    assert policy.version == "f82fa38cff34"
    assert decision.bandwidth_hz.embb == pytest.approx([875_890, 1_432_221, 1_028_927, 1_355_041], rel=1e-4)
    assert decision.slice_share.urllc == pytest.approx(0.42723, rel=1e-4)


def test_states_outside_the_ranges_are_named_row_by_row():
    policy = Policy(constant_policy("backhaul", [0.5] * 15, {"gain": (0.1, 2)}))
    states = np.array(policy.metadata.checks[0].state * 4, np.float32)
    states[0, 3], states[1, 14], states[3, 60] = 0.1, 2.5, np.nan
    assert policy.bounds((4,)).violations(states) == {
        1: (14, "gain[1] is 2.5", "0.1 to 2"),
        3: (60, "hour_cos is nan", "-1 to 1"),
    }


def test_sealing_strips_source_paths():
    content = constant_policy("backhaul", [0.5] * 15)
    model = onnx.load_from_string(content)
    model.graph.node[0].doc_string = "/home/ada/actor.py"
    model.graph.node[0].metadata_props.add(key="stack_trace", value="/home/ada/actor.py")
    sealed = write_policy(model, Policy(content).metadata)
    assert b"/home/ada" not in sealed
    assert Policy(sealed).metadata == Policy(content).metadata


def test_the_docs_list_exactly_the_allowed_operators_and_all_exist():
    table = (Path(__file__).parents[3] / "docs/policy-files.md").read_text().partition("## Operators")[2]
    rows = [line.split("|")[2] for line in table.strip().splitlines()[2:]]
    assert {name.strip() for row in rows for name in row.split(",")} == OPERATORS
    assert all(onnx.defs.has(name) for name in OPERATORS)
