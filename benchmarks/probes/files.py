"""Policy files that are large or costly."""

import json
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise

import numpy as np
import onnx
from onnx.helper import make_node

from benchmarks.probes.bench import REQUEST, Bench
from tests.support.edited_files import any_fleet, endless, slow_at, with_extra_work, with_metadata, with_range
from tests.support.policy_files import graph_policy
from xapp import wire
from xapp.policy import limits
from xapp.policy.policy import open_session

CHECKED_ROWS = 3
"""A batch of this many runs only when a file is loaded."""


def _pushed(make: Callable[..., bytes]) -> Callable[..., str]:
    """A file that is taken must also decide a full batch."""

    def push(bench: Bench, amount: float, **keywords: int) -> str:
        if (answer := bench.send("/policies/file", make(amount, **keywords), "PUT")).startswith("200"):
            answers = bench.xapp.client.decide_batch([wire.Request("file", **REQUEST)] * limits.BATCH)
            bench.xapp.client.delete("file")
            return answers[-1].reason or answer
        return answer

    return push


@_pushed
def of_bytes(size: int) -> bytes:
    """Weights, and a text that makes up the rest."""
    width = (size - 20_000) // (4 * (61 + 15))
    nodes = [make_node("MatMul", ["state", "wide"], ["x"]), make_node("MatMul", ["x", "narrow"], ["action"])]
    model = onnx.load_from_string(
        graph_policy("backhaul", nodes, {"wide": np.zeros((61, width)), "narrow": np.zeros((width, 15))})
    )
    while missing := size - model.ByteSize():
        model.doc_string = "x" * (len(model.doc_string) + missing)
    return model.SerializeToString()


@_pushed
def of_nodes(count: int) -> bytes:
    names = ["state", *(f"x{number}" for number in range(count - 5)), "waste"]
    return with_extra_work(*(make_node("Abs", [old], [new]) for old, new in pairwise(names)))


@_pushed
def of_metadata(size: int) -> bytes:
    spare = size - len(onnx.load_from_string(with_metadata(reward="")).metadata_props[0].value)
    return with_metadata(reward="x" * spare)


@_pushed
def of_depth(depth: int) -> bytes:
    return with_metadata(settings=json.loads('{"a":' * depth + "0" + "}" * depth))


@_pushed
def of_size(haas: int) -> bytes:
    return with_range(any_fleet(), haas=[1, haas])


def _costly_file(rows: int, side: int, work: list[onnx.NodeProto]) -> bytes:
    """`work` is done on `square`, which has this side for a batch of `rows`, and 1 for any other."""
    square = [make_node("Shape", ["state"], ["rows"], end=1), *slow_at("rows", rows, side)[:-1]]
    return with_metadata(
        with_extra_work(*square, *work),
        checks=lambda old: [old[0] | {key: old[0][key] * CHECKED_ROWS for key in ("state", "action")}],
    )


def _products(rows: int, count: int) -> bytes:
    names = ["zeros", *(f"x{number}" for number in range(count - 1)), "waste"]
    products = [make_node("MatMul", [old, "square"], [new]) for old, new in pairwise(names)]
    return _costly_file(rows, 600, [make_node("Sub", ["square", "square"], ["zeros"]), *products])


@cache
def _product_s() -> float:
    session, started = open_session(_products(1, 100)), time.thread_time()
    session.run(None, {"state": np.ones((1, 61), np.float32)})
    return (time.thread_time() - started) / 100


@_pushed
def slow(seconds: float, rows: int) -> bytes:
    return _products(rows, max(1, round(seconds / _product_s())))


@_pushed
def greedy(size: float, rows: int) -> bytes:
    return _costly_file(rows, int((size / 4) ** 0.5), [make_node("ReduceMax", ["square"], ["waste"])])


@_pushed
def without_end(_: float) -> bytes:
    return endless()


slow_load, slow_decision, slow_batch = (partial(slow, rows=rows) for rows in (CHECKED_ROWS, 1, limits.BATCH))
greedy_load, greedy_batch = (partial(greedy, rows=rows) for rows in (CHECKED_ROWS, limits.BATCH))
