import asyncio
import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_function, make_graph, make_node, make_opsetid

from tests.support.edited_files import (
    GOOD,
    any_fleet,
    constant,
    edited,
    endless,
    filled,
    slow_at,
    with_bias,
    with_check,
    with_extra_work,
    with_metadata,
    with_nodes,
    with_range,
)
from tests.support.policy_files import graph_policy, linear_policy
from tests.support.problems import NAMES
from xapp.errors import BadInput, TooLarge, Unavailable, XappError
from xapp.policy import smoke_test, validation
from xapp.policy.limits import MAX_FILE_BYTES
from xapp.policy.shipped import shipped_files
from xapp.policy.validation import validate_policy


def external(name):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[15], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="weights.bin")
    return tensor


EMPTY_GRAPH = make_graph([], "body", [], [])
FUNCTION = make_function("mine", "f", ["x"], ["y"], [make_node("Relu", ["x"], ["y"])], [make_opsetid("", 18)])

BAD_FILES = {
    "empty": (b"", "empty"),
    "text": (b"<html>404</html>", "not ONNX"),
    "a saved model": (b"PK\x03\x04" + bytes(40), "zip archive.*Export it to ONNX"),
    "cut short": (GOOD[:1000], "cut short"),
    "no metadata": (edited(lambda model: model.ClearField("metadata_props")), "xapp policy wrap MODEL.onnx --problem"),
    "metadata that is not JSON": (
        edited(lambda model: setattr(model.metadata_props[0], "value", "{")),
        "not valid JSON",
    ),
    "metadata that is not text": (GOOD.replace(b'"recipe"', b'"re\xff\xfepe"'), "not UTF-8"),
    "a newer format": (with_metadata(format=2, checks="other"), "format 2.*Upgrade"),
    "an unknown problem": (with_metadata(problem="backhual"), 'Did you mean "backhaul"'),
    "an unknown codec": (with_metadata(codec="other"), 'no codec "other"'),
    "a bad scenario": (with_metadata(scenario={"haas": 10**9}), "metadata.scenario.haas"),
    "tensors of another size": (with_metadata(with_range(haas=[5, 5]), scenario={"haas": 5}), r"needs .* \(75,\)"),
    "sizes that its tensors lack": (with_range(haas=[2, 8]), r"needs .* \(33,\)"),
    "a fixed batch": (
        edited(lambda model: setattr(model.graph.input[0].type.tensor_type.shape.dim[0], "dim_value", 1)),
        "free batch axis",
    ),
    "an absurd size": (with_range(haas=[1, 1e12]), "from 1 to 1024"),
    "a negative size": (with_range(haas=[-3, 4]), "from 1 to 1024"),
    "half an HAA": (with_range(haas=[3.5, 4]), "sizes are whole"),
    "a backward range": (with_range(gain=[2, 1]), "runs backwards"),
    "no sizes": (with_metadata(ranges={}), 'lacks "haas"'),
    "a scenario outside its ranges": (with_range(power_dbm=[0, 1]), "own scenario is outside"),
    "deep metadata": (with_metadata(settings={"a": json.loads("[" * 32 + "]" * 32)}), "nested at most 32"),
    "no replay pairs": (with_metadata(checks=[]), "metadata.checks"),
    "empty replay pairs": (with_check(state=[], action=[]), "check states"),
    "ragged replay pairs": (with_check(state=[[1], [1, 2]]), "check states"),
    "replay pairs of an absurd size": (with_check(size=[10**12]), "outside the policy's ranges"),
    "replay pairs that do not match": (with_bias([0.4] * 15), "do not match the state/action pairs"),
    "NaN weights": (with_bias([0.5] * 14 + [np.nan]), '"bias" holds NaN'),
    "infinite weights": (with_bias([0.5] * 14 + [np.inf]), '"bias" holds infinite'),
    "NaN in a constant": (with_nodes(constant("x", np.float16("nan"))), "Constant node holds NaN"),
    "NaN in an attribute": (with_nodes(make_node("Elu", ["state"], ["x"], alpha=np.nan)), '"Elu" holds NaN'),
    "a tensor that claims more than it holds": (
        edited(lambda model: model.graph.initializer[0].dims.append(10**12)),
        "does not fit its type and shape",
    ),
    "external data": (edited(lambda model: model.graph.initializer[1].CopyFrom(external("bias"))), "external data"),
    "external data in a node": (with_nodes(make_node("Constant", [], ["x"], value=external(""))), "external data"),
    "sparse weights": (edited(lambda model: model.graph.sparse_initializer.add()), "sparse"),
    "an operator off the list": (with_nodes(make_node("NonZero", ["state"], ["x"])), '"NonZero" is not allowed'),
    "another domain": (with_nodes(make_node("Gelu", ["state"], ["x"], domain="com.microsoft")), "com.microsoft.Gelu"),
    "a loop": (with_nodes(make_node("Loop", ["", ""], ["x"], body=EMPTY_GRAPH)), '"Loop" holds a subgraph'),
    "functions": (edited(lambda model: model.functions.append(FUNCTION)), "functions"),
    "nodes out of order": (with_nodes(make_node("Relu", ["later"], ["x"]), constant("later", 1.0)), "out of order"),
    "a shape from the state's values": (
        with_nodes(make_node("Cast", ["state"], ["n"], to=TensorProto.INT64), make_node("Tile", ["bias", "n"], ["x"])),
        "Tile node takes its shape from the state's values",
    ),
    "text as a constant": (with_nodes(make_node("Constant", [], ["x"], value_strings=["", "long"])), "gives text"),
    "a cast to text": (with_nodes(make_node("Cast", ["state"], ["x"], to=TensorProto.STRING)), "gives text"),
    "two values in a constant": (
        with_nodes(make_node("Constant", [], ["x"], value_int=1, value_ints=[-1])),
        "one value",
    ),
    "an opset from the future": (edited(lambda model: setattr(model.opset_import[0], "version", 99)), "cannot load"),
}

COSTLY_FILES = {
    "too large": (lambda: bytes(MAX_FILE_BYTES + 1), "holds at most 33,554,432"),
    "too much metadata": (lambda: with_metadata(reward="x" * 2**22), "metadata has"),
    "too many nodes": (lambda: with_nodes(*(make_node("Abs", ["state"], [f"x{n}"]) for n in range(5000))), "5,001"),
    "memory to load": (lambda: filled(40_000_000), "too much memory to load"),
    "more memory than a machine has": (lambda: filled(10**12), "too much memory"),
    "time at one size in its range": (
        lambda: with_extra_work(*slow_at("haas", 6, 1600), content=any_fleet()),
        "too much time for one decision at haas = 6",
    ),
    "memory for a batch": (
        lambda: with_extra_work(make_node("Shape", ["state"], ["rows"], end=1), *slow_at("rows", 256, 20_000)),
        "batch of 256 at haas = 4.*too much memory",
    ),
}


@pytest.fixture
def own_sandbox(monkeypatch, own_sandbox_command):
    """The sandbox starts in a new interpreter, as it does for users."""
    monkeypatch.setattr(validation, "_COMMAND", own_sandbox_command)


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(case):
    content, cause = BAD_FILES[case]
    with pytest.raises(BadInput, match=cause):
        validate_policy(content)


@pytest.mark.parametrize("case", COSTLY_FILES)
def test_a_costly_file_is_refused_with_its_cause(case, own_sandbox):
    build, cause = COSTLY_FILES[case]
    with pytest.raises(TooLarge, match=cause):
        validate_policy(build())


def test_a_trial_that_would_take_minutes_is_stopped(monkeypatch):
    program = "from xapp.policy import limits; limits.SANDBOX_CPU_S = 1; import xapp.policy.sandbox as s; s.main()"
    monkeypatch.setattr(validation, "_COMMAND", [sys.executable, "-c", program])
    with pytest.raises(TooLarge, match="too much time: its trial was stopped"):
        validate_policy(endless())


def test_a_cancelled_trial_ends_at_once(monkeypatch, own_sandbox):
    children, start = [], validation._start
    monkeypatch.setattr(validation, "_start", lambda content: children.append(start(content)) or children[0])

    async def cancel():
        trying = asyncio.create_task(validation.validate_in_background(endless()))
        while not (children and children[0].stdin.closed):
            await asyncio.sleep(0.01)
        trying.cancel()

    asyncio.run(cancel())
    assert children[0].returncode == -signal.SIGKILL


def test_a_file_passes_where_the_service_has_tighter_limits_than_a_trial(monkeypatch, own_sandbox):
    monkeypatch.setattr(
        validation, "_COMMAND", ["sh", "-c", 'ulimit -d 900000; ulimit -t 9; exec "$@"', "sh", *validation._COMMAND]
    )
    assert validate_policy(GOOD) is None


def test_a_busy_machine_is_not_the_files_fault(monkeypatch, own_sandbox):
    monkeypatch.setattr(validation, "SANDBOX_WALL_S", 0)
    with pytest.raises(Unavailable, match="Try again"):
        validate_policy(GOOD)


@pytest.mark.parametrize("problem", NAMES)
def test_a_sound_file_passes(problem):
    assert validate_policy(linear_policy(problem)) is None


def test_free_sizes_masks_and_a_large_network_pass():
    assert validate_policy(any_fleet()) is None
    assert validate_policy(with_nodes(constant("mask", [0, -np.inf]), constant("unsigned", np.uint64([2**63])))) is None
    weights = {"wide": np.zeros((61, 40_000)), "narrow": np.zeros((40_000, 15))}
    nodes = [make_node("MatMul", ["state", "wide"], ["x"]), make_node("MatMul", ["x", "narrow"], ["action"])]
    assert validate_policy(graph_policy("backhaul", nodes, weights)) is None


@pytest.mark.parametrize("name", shipped_files())
def test_every_shipped_policy_could_be_pushed(name):
    assert validate_policy(shipped_files()[name].read_bytes()) is None


def test_a_file_cut_anywhere_is_refused():
    for length in range(0, len(GOOD), 7):
        with pytest.raises(BadInput):
            smoke_test.smoke_test(GOOD[:length])


def test_damage_to_any_byte_gets_an_explained_error_or_does_no_harm():
    content = any_fleet()
    rng = np.random.default_rng(0)
    refused = 0
    for place in range(0, content.index(b'"checks"') + 40):
        damaged = bytearray(content)
        damaged[place] ^= 1 << int(rng.integers(8))
        try:
            smoke_test.smoke_test(bytes(damaged))
        except XappError:
            refused += 1
    assert refused > 500


def test_the_service_need_not_import_onnx():
    program = "import sys, xapp.policy.validation, xapp.policy.policy; sys.exit('onnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
