import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node

from tests.support.edited_files import constant
from tests.support.policy_files import graph_model
from xapp.errors import BadInput
from xapp.policy.graph import check_graph
from xapp.policy.session import open_session


def cast(source, name, to=TensorProto.INT64):
    return make_node("Cast", [source], [name], to=to)


VALUES = [
    cast("state", "whole"),
    cast("state", "narrow", TensorProto.INT32),
    cast("whole", "real", TensorProto.FLOAT),
    make_node("CastLike", ["state", "whole"], ["alike"]),
    make_node("IsNaN", ["state"], ["flag"]),
    make_node("Where", ["flag", "whole", "whole"], ["chosen"]),
    make_node("Where", ["flag", "state", "state"], ["chosen real"]),
    make_node("ArgMax", ["state"], ["best"], axis=1),
    make_node("TopK", ["state", "one"], ["top", "place"]),
    make_node("Shape", ["state"], ["shape"]),
    make_node("Gather", ["shape", "one"], ["length"]),
    make_node("Neg", ["length"], ["minus length"]),
    make_node("Constant", [], ["listed"], value_ints=[-1]),
    constant("minus one", -1),
    constant("wraps", 2**32 - 1),
    cast("wraps", "wrapped", TensorProto.INT32),
]
FATAL = [
    ("whole", "minus one"),
    ("whole", "listed"),
    ("narrow", "wrapped"),
    ("alike", "minus one"),
    ("chosen", "minus one"),
    ("lowest", "whole"),
]
HARMLESS = [
    ("state", "state"),
    ("real", "real"),
    ("chosen real", "chosen real"),
    ("top", "top"),
    ("whole", "one"),
    ("whole", "length"),
    ("best", "whole"),
    ("whole", "place"),
    ("minus length", "minus one"),
]
EXTREMES = [0, -1, np.nan, np.inf, -np.inf, -(2.0**31), -(2.0**63)]


def dividing(dividend, divisor, operator="Div"):
    nodes = [*VALUES, make_node(operator, [dividend, divisor], ["result"]), cast("result", "action", TensorProto.FLOAT)]
    return graph_model(nodes, {"one": [1], "lowest": [-(2**63)]}, ["numbers"], ["shares"])


def run_on_extremes(models):
    """The exit status of a process that runs each model on each extreme state, and ignores errors."""
    program = f"""
import contextlib, sys, numpy as np
from numpy import inf, nan
from xapp.policy.session import open_session
for line in sys.stdin:
    session = open_session(bytes.fromhex(line))
    for value in {EXTREMES}:
        with contextlib.suppress(Exception):
            session.run(None, {{"state": np.full((1, 3), value, np.float32)}})
"""
    lines = "\n".join(model.SerializeToString().hex() for model in models)
    command = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh", sys.executable, "-c", program]
    return subprocess.run(command, input=lines, text=True).returncode


@pytest.mark.parametrize(("dividend", "divisor"), FATAL)
def test_an_integer_division_that_could_end_the_process_is_refused(dividend, divisor):
    model = dividing(dividend, divisor)
    assert open_session(model.SerializeToString()).run(None, {"state": np.ones((1, 3), np.float32)})[0].size == 3
    with pytest.raises(BadInput, match="Divide them as floats"):
        check_graph(model)


def test_no_state_makes_an_allowed_division_or_any_remainder_end_the_process():
    models = [*(dividing(*pair) for pair in HARMLESS), *(dividing(*pair, "Mod") for pair in FATAL)]
    for model in models:
        check_graph(model)
    assert run_on_extremes(models) == 0


@pytest.mark.parametrize("layer", ["RNN", "GRU", "LSTM"])
def test_a_state_may_not_set_the_steps_of_a_recurrent_layer(layer):
    def recurring(lengths):
        return graph_model(
            [*VALUES, make_node(layer, ["state", "w", "w", "", lengths], ["action"])],
            {"one": [1], "w": [1.0]},
            [1],
            [1],
        )

    check_graph(recurring("length"))
    with pytest.raises(BadInput, match=f"{layer} node takes its shape from the state's values"):
        check_graph(recurring("narrow"))
