import json
import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

from tests.support.policy_files import linear_policy
from xapp.cli.wrap import wrap
from xapp.errors import BadInput
from xapp.policy.policy import Policy
from xapp.problems import get_problem

RNG = np.random.default_rng(0)
WEIGHTS = (RNG.normal(size=(61, 15)) / 100).astype(np.float32)
STATES = RNG.uniform(size=(5, 61)).astype(np.float32)
LINEAR = make_node("MatMul", ["obs", "weights"], ["raw"])
TANH = [LINEAR, make_node("Tanh", ["raw"], ["out"])]
SIGMOID = [LINEAR, make_node("Sigmoid", ["raw"], ["out"])]


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


@pytest.fixture
def export(tmp_path):
    """Saves a graph as an exporter would: with its own names, and a batch of 1."""

    def export(nodes, shape=(1, 61), inputs=("obs",), outputs=("out",), kind=TensorProto.FLOAT, opset=18, **constants):
        graph = helper.make_graph(
            nodes,
            "exported",
            [helper.make_tensor_value_info(name, kind, shape) for name in inputs],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            [
                numpy_helper.from_array(np.array(value), name)
                for name, value in ({"weights": WEIGHTS} | constants).items()
            ],
        )
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return export


def wrapped(model, problem="backhaul", **options):
    wrap(model, problem=problem, out=model.with_name("policy.onnx"), **options)
    return Policy(model.with_name("policy.onnx").read_bytes())


@pytest.mark.parametrize("opset", [13, 18, 21])
def test_any_recent_opset_becomes_ours(export, opset):
    model = export(SIGMOID, opset=opset)
    assert wrapped(model).act(STATES) == pytest.approx(sigmoid(STATES @ WEIGHTS), abs=1e-6)
    policy = onnx.load(model.with_name("policy.onnx"))
    assert (policy.ir_version, [entry.version for entry in policy.opset_import]) == (10, [18])


def test_states_are_normalised_and_actions_rescaled_then_clipped(export, tmp_path):
    mean, var = np.full(61, 0.5), np.full(61, 1e-3)
    statistics = tmp_path / "statistics.json"
    statistics.write_text(json.dumps({"mean": mean.tolist(), "var": var.tolist(), "clip": 12}), "utf-8-sig")
    policy = wrapped(export([LINEAR], outputs=["raw"]), normalise=statistics, rescale=(-0.5, 1), clip=True)
    expected = ((((STATES - mean) / np.sqrt(var + 1e-8)).clip(-12, 12) @ WEIGHTS + 0.5) / 1.5).clip(0, 1)
    assert (expected.min(), expected.max()) == (0, 1)
    assert policy.act(STATES) == pytest.approx(expected, abs=1e-5)


def test_a_saturated_tanh_is_exact_to_the_last_bit(export):
    policy = wrapped(export(TANH, weights=np.eye(61, 15, dtype=np.float32)), rescale=(-1, 1))
    states = np.linspace(-12, -7, 61 * 20, dtype=np.float32).reshape(-1, 61)
    expected = (np.tanh(states[:, :15], dtype=float).astype(np.float32) + 1) / 2
    assert policy.act(states).tolist() == expected.tolist()


@pytest.mark.parametrize("shape", [[1, 15], [1, -1], [1, 5, 3], [15]])
def test_a_batch_of_one_inside_the_graph_is_freed(export, shape):
    model = export([*SIGMOID, make_node("Reshape", ["out", "to"], ["shaped"])], outputs=["shaped"], to=shape)
    assert wrapped(model).act(STATES) == pytest.approx(sigmoid(STATES @ WEIGHTS), abs=1e-6)


def test_a_model_in_double_precision_with_our_names_the_other_way_round_is_wrapped(export):
    nodes = [make_node("MatMul", ["action", "weights"], ["raw"]), make_node("Sigmoid", ["raw"], ["state"])]
    model = export(nodes, inputs=["action"], outputs=["state"], kind=TensorProto.DOUBLE, weights=WEIGHTS.astype(float))
    assert wrapped(model).act(STATES) == pytest.approx(sigmoid(STATES @ WEIGHTS), abs=1e-6)


def test_what_the_chosen_output_does_not_need_is_dropped(export):
    model = export(
        [*SIGMOID, make_node("RandomNormalLike", ["noise"], ["value"])],
        inputs=["obs", "noise"],
        outputs=["value", "out"],
    )
    assert wrapped(model, output="out").act(STATES) == pytest.approx(sigmoid(STATES @ WEIGHTS), abs=1e-6)


@pytest.mark.parametrize("output", ["raw", "index"])
def test_scores_or_an_index_choose_the_best_action_and_never_hide_a_nan(export, output):
    weights = RNG.normal(size=(18, 64)).astype(np.float32)
    nodes = [LINEAR, make_node("ArgMax", ["raw"], ["index"], axis=1, keepdims=0)]
    policy = wrapped(export(nodes, (1, 18), outputs=[output], weights=weights), "aoi", clip=True)
    states = STATES[:, :18].copy()
    states[0, 0] = np.nan
    actions = policy.act(states)[:, 0]
    assert np.isnan(actions[0])
    assert actions[1:].tolist() == (states[1:] @ weights).argmax(1).tolist()


def test_a_critics_value_is_never_served_as_an_index(export):
    weights = RNG.normal(size=(18, 64)).astype(np.float32)
    nodes = [LINEAR, make_node("MatMul", ["obs", "critic"], ["value"])]
    model = export(nodes, (1, 18), outputs=["value", "raw"], weights=weights, critic=abs(weights[:, :1]) / 100)
    with pytest.raises(BadInput, match=r'critic.*--output.*also has: "raw"'):
        wrapped(model, "aoi")
    states = STATES[:, :18]
    assert wrapped(model, "aoi", output="raw").act(states)[:, 0].tolist() == (states @ weights).argmax(1).tolist()


def test_an_index_that_is_computed_without_an_arg_max_is_taken(export):
    nodes = [*SIGMOID, make_node("Round", ["out"], ["index"])]
    policy = wrapped(export(nodes, (1, 18), outputs=["index"], weights=WEIGHTS[:18, :1]), "aoi")
    assert policy.act(STATES[:, :18]).tolist() == sigmoid(STATES[:, :18] @ WEIGHTS[:18, :1]).round().tolist()


def test_a_scenario_and_ranges_say_what_the_policy_decides(export, tmp_path):
    (tmp_path / "two.toml").write_text("haas = 2")
    model = export(SIGMOID, (1, 33), weights=WEIGHTS[:33, :9])
    policy = wrapped(model, scenario=tmp_path / "two.toml", ranges=["bandwidth_hz=10e6:20e6"])
    scenario = policy.problem.scenario_type
    assert policy.out_of_range_reason(scenario(bandwidth_hz=15e6), (2,)) is None
    assert "bandwidth_hz" in policy.out_of_range_reason(scenario(bandwidth_hz=30e6), (2,))
    assert "haas is 4" in policy.out_of_range_reason(scenario(), (4,))


def test_a_model_with_a_free_axis_serves_a_range_of_sizes(export):
    name, codec = list(get_problem("cell").codecs.items())[1]
    width = codec.state_shape((3,))[-1]
    model = export(TANH, (1, "slices", width), weights=WEIGHTS[:width, :4])
    policy = wrapped(model, "cell", codec=name, rescale=(-1, 1), ranges=["slices=2:8"])
    states = RNG.uniform(size=(2, 7, width)).astype(np.float32)
    assert policy.act(states) == pytest.approx((np.tanh(states @ WEIGHTS[:width, :4]) + 1) / 2, abs=1e-6)


MISTAKES = {
    "no rescale": ({"nodes": TANH}, {}, "leave their ranges.*--rescale -1 1.*--clip"),
    "another problem": ({}, {"problem": "cell"}, r"states of shape \(61,\).*gives \(19,\)"),
    "no batch axis": ({"shape": [61]}, {}, "no batch axis"),
    "the critic": ({"weights": WEIGHTS[:, :1]}, {}, "gives 1 numbers.*needs 15.*--output"),
    "means and log deviations": (
        {"weights": np.tile(WEIGHTS, 2)},
        {},
        r"30 numbers.*means, output\[..., :15\][^;]*--clip\.$",
    ),
    "another count of actions": ({"weights": WEIGHTS[:, :9]}, {}, "9 numbers.*--scenario.*trained on.$"),
    "a critic alone for an index": (
        {"shape": (1, 18), "weights": WEIGHTS[:18, :1]},
        {"problem": "aoi", "clip": True},
        "a fraction.*an index or 64 scores.*critic",
    ),
    "a scikit-learn scaler": (
        {"nodes": [make_node("Scaler", ["obs"], ["out"], domain="ai.onnx.ml")]},
        {},
        "without its scaler.*--normalise",
    ),
    "a forest": (
        {"nodes": [make_node("TreeEnsembleRegressor", ["obs"], ["out"], domain="ai.onnx.ml")]},
        {},
        "TreeEnsembleRegressor.*Export a neural network",
    ),
    "an unknown output": ({}, {"output": "outs"}, 'Did you mean "out"'),
    "a random action": ({"nodes": [LINEAR, make_node("RandomNormalLike", ["raw"], ["out"])]}, {}, "deterministic=True"),
    "a recurrent state": (
        {"nodes": [make_node("Add", ["obs", "hidden"], ["out"])], "inputs": ["obs", "hidden"]},
        {},
        'one input.*"obs", "hidden"',
    ),
    "rows that mix": ({"nodes": [LINEAR, make_node("Softmax", ["raw"], ["out"], axis=0)]}, {}, "act on a batch"),
    "NaN weights": ({"weights": WEIGHTS * np.nan}, {}, "NaN weights"),
    "NaN actions": ({"nodes": [LINEAR, make_node("Log", ["raw"], ["out"])]}, {"clip": True}, "NaN or infinity"),
    "a backward span": ({}, {"rescale": (1, -1)}, "--rescale.*the lower first"),
    "an empty span": ({}, {"rescale": (1, 1)}, "must differ"),
    "a range that is no range": ({}, {"ranges": ["haas=2-8"]}, "NAME=LOW:HIGH"),
    "a range of NaN": ({}, {"ranges": ["gain=nan:1"]}, "finite"),
    "an unknown range": ({}, {"ranges": ["has=2:8"]}, 'Did you mean "haas"'),
    "a range without the scenario": ({}, {"ranges": ["haas=5:8"]}, "leaves out the scenario"),
    "sizes that the model lacks": ({}, {"ranges": ["haas=2:8"]}, r"states of shape \(61,\).*gives \(33,\)"),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_is_explained_and_keeps_the_earlier_file(export, tmp_path, case):
    graph, options, cause = MISTAKES[case]
    (tmp_path / "policy.onnx").write_bytes(b"earlier")
    with pytest.raises(BadInput, match=cause):
        wrapped(export(**{"nodes": SIGMOID} | graph), **options)
    assert (tmp_path / "policy.onnx").read_bytes() == b"earlier"


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (pickle.dumps({"mean": [0]}), "is a pickle"),
        (b'{"mean": [0], "var": [1]}', "for 1 numbers, but a state has 61"),
        (b'{"mean": [0], "std": [1]}', 'unknown field "std"'),
        (b'{"mean": [0], "var": [1, 1]}', "var has 2"),
        (b'{"mean": [NaN], "var": [1]}', r"mean\[0\]: expected a finite number"),
        (b'{"mean": [0], "var": [0], "epsilon": 0}', "epsilon must be above 0"),
    ],
)
def test_bad_statistics_are_explained(export, tmp_path, document, cause):
    (tmp_path / "statistics").write_bytes(document)
    with pytest.raises(BadInput, match=cause):
        wrapped(export(SIGMOID), normalise=tmp_path / "statistics")


def test_the_model_is_never_overwritten(export):
    model = export(SIGMOID)
    with pytest.raises(BadInput, match="one of the inputs"):
        wrap(model, problem="backhaul", out=model)


def test_a_policy_file_is_not_wrapped_twice(tmp_path):
    (tmp_path / "model.onnx").write_bytes(linear_policy())
    with pytest.raises(BadInput, match="a policy file already"):
        wrapped(tmp_path / "model.onnx")


def test_weights_beside_the_model_are_taken_in_and_missed_if_gone(export):
    model = export(SIGMOID)
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="model.onnx.data")
    assert wrapped(model).act(STATES) == pytest.approx(sigmoid(STATES @ WEIGHTS), abs=1e-6)
    model.with_name("model.onnx.data").unlink()
    with pytest.raises(BadInput, match=r"exported beside the model.*model\.onnx\.data"):
        wrapped(model)
