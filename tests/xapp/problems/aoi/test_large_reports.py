import json
import random

import msgspec
import numpy as np
import pytest

from xapp.client import Request
from xapp.errors import XappError
from xapp.parsing import Reader
from xapp.problems.aoi import PROBLEM
from xapp.problems.aoi.messages import AoiReport
from xapp.problems.aoi.scenario import MAX_PRBS, Node, Scenario
from xapp.problems.base import LARGE_REPORT_BYTES

PER_NODE = '"source_age": [0, 2], "node_age": [8, 4], "rate_bps": [2e6, 2e6]'
GAIN = '"gain" : [[2.1e-14, 0, 1e-400], [1, 3E-15, 1e6]]'
read_typed = Reader(AoiReport)


def read(text):
    """Return what the quick reader gives, with its gains as lists."""
    report = PROBLEM.read_large_report(msgspec.Raw(text))
    return report and msgspec.structs.replace(report, gain=report.gain.tolist())


@pytest.mark.parametrize(
    "text", [f"{{{PER_NODE}, {GAIN}}}", f'{{{GAIN}\n, {PER_NODE}, "mean_gain": [1, 2], "max_age": [3, 4]}}']
)
def test_a_report_reads_as_it_does_by_its_type(text):
    assert read(text) == read_typed(text)


@pytest.mark.parametrize(
    "gain",
    [
        *("null", "[]", "[[], []]", "[1, 2]", "[[1], 2]", "[[1, 2]]", "[[1, 2, 3], [4]]", "[[[1]], [[2]]]"),
        *("[[[], [1, 2]], [1, 2]]", '[[1], ["2"]]', "[[1], [true]]", "[[1], [null]]", "[[1], {}]", "[[1], [-1]]"),
        *("[[1], [1000001]]", "[[1], [1e999]]", "[[1], [NaN]]", f"[[1], [{10**30}]]", "[" * 2000 + "]" * 2000),
        *('[[1], [2]], "gain": [[3], [4]]', '[[1], [2]], "scenario": {"prbs": 2}', '[[1], [2]], "gains": 1'),
        *('[[1], [2]], "gain": []', r'[[1], [2]], "g\u0061in": []'),
        json.dumps([[0] * (MAX_PRBS + 1)] * 2),
    ],
    ids=lambda gain: gain[:40],
)
def test_a_doubtful_report_is_left_to_its_type(gain):
    assert read(f'{{{PER_NODE}, "gain": {gain}}}') is None


def test_a_damaged_report_is_taken_only_if_its_type_reads_the_same():
    rng, taken = random.Random(0), 0
    for _ in range(5000):
        text = list(f'{{{PER_NODE}, {GAIN}, "mean_gain": [1, 2]}}')
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 1)] = rng.choice(["", *'[]{},:"-+.e01 \ufeff'])
        if report := read("".join(text)):
            taken += 1
            assert report == read_typed("".join(text))
    assert taken > 100


def large_report(seed):
    report = PROBLEM.example(Scenario(prbs=100, nodes=(Node(),) * 8))
    report.gain = (np.random.default_rng(seed).exponential(1, (8, 100)) * np.c_[report.mean_gain]).tolist()
    assert len(msgspec.json.encode(report)) > LARGE_REPORT_BYTES
    return report


def test_reports_of_either_reader_share_a_batch():
    typed = [large_report(seed) for seed in range(2)]
    quick = [PROBLEM.read_large_report(msgspec.Raw(msgspec.json.encode(report))) for report in typed]
    for mixed in ([typed[0], quick[1]], [quick[0], typed[1]]):
        assert PROBLEM.unstack(PROBLEM.stack(mixed)) == typed


def test_the_service_decides_a_large_report_as_its_type_reads_it_and_names_a_bad_gain(xapp):
    report = large_report(0)
    # The quick reader does not know the key by this spelling.
    body = msgspec.json.encode(Request("aoi", report=report)).replace(b'"gain"', rb'"g\u0061in"')
    expected = xapp.http.post("/decide", content=body).json()["decision"]
    assert any(expected["power_w"])
    assert xapp.client.decide(policy="aoi", report=report).decision == expected
    report.gain[7][99] = -1
    with pytest.raises(XappError, match=r"report.gain\[7\]\[99\]: expected float >= 0"):
        xapp.client.decide(policy="aoi", report=report)
