"""Valid input with one number made extreme, or one byte changed, is answered soundly or refused with a cause."""

import contextlib
import json
import random
import re
import socket

import httptools
import msgspec
import pytest

from benchmarks.support.large_reports import post
from benchmarks.support.traces import recorded
from simulator.traces import read_traces
from tests.support.problems import NAMES
from xapp.errors import XappError
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems import get_problem
from xapp.problems.scenario_file import load_scenario

EXTREMES = [
    *map(json.dumps, (0, -1, 1e-320, 1e-30, 1e30, 3e38, 1e308, 255, 256, 10**20, None, True, "", [], {})),
    "NaN",
]
NUMBER = re.compile(r"(?<=[ \[:,])-?\d[\d.e+-]*")
RECORDING = [recorded(second, {0: (7100, 11, 27.6), 1: (0, 0, 0), 2: (900, 3, 1)}) for second in range(3)]
TRIES = 150


def with_extremes(text):
    """Yield seeded copies of JSON or TOML, each with an extreme in place of one number."""
    cases = [(number, extreme) for number in NUMBER.finditer(text) for extreme in EXTREMES]
    for number, extreme in random.Random(0).sample(cases, min(TRIES, len(cases))):
        yield text[: number.start()] + extreme + text[number.end() :]


def assert_answered_or_refused(xapp, path, document, field):
    """A NaN would go out as null, so `field` may have null only under the keys where the usual answer has it."""

    def nulls(reply):
        return set(re.findall(r'"(\w+)": [^"]*null', json.dumps(reply.json()[field])))

    usual, statuses = nulls(xapp.http.post(path, json=document).raise_for_status()), set()
    for body in with_extremes(json.dumps(document)):
        reply = xapp.http.post(path, content=body)
        statuses.add(reply.status_code)
        assert nulls(reply) <= usual if reply.is_success else reply.is_client_error, (body, reply.text)
    assert {200, 422} <= statuses


def assert_read_or_refused(path, text, read):
    """Any error but one of ours fails the test, and so does a warning of NumPy's."""
    outcomes = set()
    for changed in with_extremes(text):
        path.write_text(changed)
        try:
            read(path)
            outcomes.add("read")
        except XappError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("name", shipped_files())
def test_a_report_with_an_extreme_in_it_or_its_scenario(xapp, name):
    example = xapp.client.policy(name)["example"]
    policy = Policy(shipped_files()[name].read_bytes())
    if "scenario" in policy.problem.report_type.__struct_fields__:
        example["report"]["scenario"] = msgspec.to_builtins(msgspec.structs.asdict(policy.scenario))
    assert_answered_or_refused(xapp, "/decide", example, "decision")


def test_an_indication_with_an_extreme(xapp):
    assert_answered_or_refused(xapp, "/kpm", json.loads(RECORDING[0])["request"], "quotas")


@pytest.mark.parametrize("name", NAMES)
def test_a_scenario_file_with_an_extreme(name, tmp_path):
    problem = get_problem(name)
    keys = msgspec.to_builtins(msgspec.structs.asdict(problem.scenario_type()))
    text = "\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None)
    assert_read_or_refused(tmp_path / "a.toml", text.replace('":', '" ='), lambda path: load_scenario(problem, path))


def test_a_recording_with_an_extreme(tmp_path):
    assert_read_or_refused(tmp_path / "run.jsonl", "\n".join(RECORDING), lambda path: read_traces([path]))


class ParsedBodies(list):
    """The bodies of the whole requests that httptools finds in some bytes."""

    def __init__(self, data):
        self._body = b""
        with contextlib.suppress(httptools.HttpParserError, httptools.HttpParserUpgrade):
            httptools.HttpRequestParser(self).feed_data(data)

    def on_body(self, chunk):
        self._body += chunk

    def on_message_complete(self):
        self.append(self._body)
        self._body = b""


def test_the_fast_path_decides_no_request_that_a_strict_parser_would_not_find(xapp):
    body = json.dumps(xapp.client.policy("backhaul")["example"]).encode()
    request = post("/decide", body).replace(b"\r\n", b"\r\naccept: */*\r\n", 1)
    rng, decided = random.Random(0), []
    for _ in range(3 * TRIES):
        index = rng.randrange(len(request) - len(body))
        byte = rng.choice([b"", b" ", b"\t", b"\r", b"\n", b"\0", b":", b"+", b"0", b"x", b"\xff"])
        changed = request[:index] + byte + request[index + rng.randrange(2) :]
        with socket.create_connection(("127.0.0.1", xapp.port), 60) as peer, peer.makefile("rb") as replies:
            peer.sendall(changed)
            peer.shutdown(socket.SHUT_WR)
            decided.append(b'"decision"' in replies.read())
        assert not decided[-1] or ParsedBodies(changed) == [body], changed
    assert set(decided) == {True, False}
