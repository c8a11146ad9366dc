"""Fuzzing: atheris on each parser of ours, and schemathesis on a running xApp. Neither is among our dependencies.

python -m pip install --target /tmp/atheris atheris
PYTHONPATH=/tmp/atheris python -m benchmarks.fuzz [--seconds N] [decide kpm head scenario table recording]
python -m benchmarks.fuzz --schemathesis PATH_OF_ITS_COMMAND openapi

Any error that we do not explain, a 500, an input that takes 10 s, or 1 GB of memory ends the run with a non-zero exit.
"""

import argparse
import asyncio
import contextlib
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import msgspec

EXTREMES = b'0 -1 1e-320 1e-30 1e30 3e38 1e308 NaN null true "" [] {} 255 256 99999999999999999999'.split()
NUMBER = re.compile(rb"-?\d[\d.e+-]*")


def loaded_service(folder):
    import numpy as np

    from xapp.service.options import Options
    from xapp.service.service import Service

    np.seterr(all="ignore")
    service = Service(
        Options("", 0, folder / "data", None, None, 1, keep_warm=False, busy_poll=False, guard=True, drain_s=0)
    )
    service.policies.add_shipped()
    return service


def check_json(value):
    """A NaN would go out as null."""
    plain = msgspec.to_builtins(value)
    assert not re.search(r": \[?-?(nan|inf)\b|, -?(nan|inf)\b", repr(plain)), plain


def decide(folder):
    from xapp.service.views import detail
    from xapp.wire import Refusal

    service, seeds = loaded_service(folder), []
    for name, route in service.engine.rollouts.items():
        shown = detail(service, name)
        seeds.append(msgspec.json.encode(shown.example))
        whole = msgspec.to_builtins(shown.example)
        whole["report"]["scenario"] = msgspec.structs.asdict(route.live.policy.scenario)
        seeds.append(msgspec.json.encode(whole))
        if shown.example_state:
            seeds.append(msgspec.json.encode({"policy": name, "state": shown.example_state}))

    def attempt(data):
        result = service.engine.decide(data)
        if isinstance(result, Refusal):
            assert result.error.status < 500, result
        else:
            check_json(result.decision)

    return attempt, seeds


def kpm(folder):
    from tests.support.traces import recorded
    from xapp.errors import XappError
    from xapp.service.kpm import Kpm

    route = Kpm(loaded_service(folder))
    route._call_soon = lambda after_the_reply: after_the_reply()  # The loop gets no turn under libFuzzer.
    line = msgspec.json.decode(recorded(0, {0: (7100, 11, 27.6), 1: (0, 0, 0), 2: (900, 3, 1)}))

    def attempt(data):
        with contextlib.suppress(XappError):
            check_json(route.answer(data, trusted=True).quotas)

    return attempt, [msgspec.json.encode(line["request"])]


def head(folder):
    """However the bytes are cut into reads, the fast path takes only bodies that httptools alone finds too."""
    from unittest.mock import MagicMock

    import httptools
    import uvicorn
    from uvicorn.server import ServerState

    from xapp.transports.http.protocol import DecideProtocol

    class Bodies(list):
        def on_message_begin(self):
            self.append(b"")

        def on_body(self, chunk):
            self[-1] += chunk

    async def app(scope, receive, send):
        pass

    config, stand_in = uvicorn.Config(app, ws="none", log_config=None, log_level="critical"), MagicMock()
    transport, batcher, loop = stand_in.transport, stand_in.batcher, stand_in.loop
    transport.get_extra_info.return_value = None
    transport.is_closing = lambda: transport.close.called
    loop.create_task = lambda work, **_: work.close() or stand_in.task

    def attempt(data):
        stand_in.reset_mock()
        protocol = DecideProtocol(
            batcher=batcher, shortcuts={}, config=config, server_state=ServerState(), app_state={}, _loop=loop
        )
        protocol.connection_made(transport)
        for read in filter(None, data.split(b"|")):
            if not transport.is_closing():
                protocol.data_received(read)
        with contextlib.suppress(httptools.HttpParserError, httptools.HttpParserUpgrade):
            httptools.HttpRequestParser(found := Bodies()).feed_data(data.replace(b"|", b""))
        taken = [body for call in batcher.add.call_args_list for body in call.args[1]]
        assert taken == found[: len(taken)], (taken, found)

    start = b"POST /decide HTTP/1.1\r\nhost: localhost\r\n"
    plain, chunked = start + b"content-length: 4\r\n\r\n{|  }", start + b"transfer-encoding: chunked\r\n\r\n0\r\n\r\n"
    return attempt, [plain * 3, plain + chunked + plain, plain + start + b"expect: 100-continue\r\n|\r\n"]


def from_file(path, read, data):
    from xapp.errors import XappError

    path.write_bytes(data)
    with contextlib.suppress(XappError):
        read(path)


def scenario(folder):
    from xapp.problems import all_problems
    from xapp.problems.scenario_file import load_scenario

    problems, seeds = all_problems(), []
    for problem in problems:
        keys = msgspec.structs.asdict(problem.scenario_type())
        lines = [f"{key} = {msgspec.json.encode(value).decode()}" for key, value in keys.items() if value is not None]
        seeds.append("\n".join(lines).replace('":', '" = ').encode())

    def attempt(data):
        for problem in problems:
            from_file(folder / "scenario.toml", partial(load_scenario, problem), data)

    return attempt, seeds


def table(folder):
    from simulator.traces import read_traces
    from tests.support.traces import HEADER, row

    text = "\n".join([HEADER, *(row(250 * n, 100 * n) for n in range(5)), ""]).encode()
    seeds = [text, text.replace(b",", b";").replace(b".", b","), text.replace(b",", b"\t")]
    return partial(from_file, folder / "1_metrics.csv", lambda path: read_traces([path])), seeds


def recording(folder):
    from simulator.traces import read_traces
    from tests.support.traces import recorded

    seed = "\n".join(recorded(second, {0: (7100, 11, 27.6), 2: (900, 3, 1)}) for second in range(3)).encode()
    return partial(from_file, folder / "recording.jsonl", lambda path: read_traces([path])), [seed]


PARSERS = {parser.__name__: parser for parser in (decide, kpm, head, scenario, table, recording)}


async def fuzz(name, seconds, folder):
    """A coroutine, since the service is made on a running loop. libFuzzer ends the process."""
    import atheris

    # Changed bytes alone seldom leave a document that parses, so half of the changes put an extreme for a number.
    def mutate(data, most, seed):
        if seed % 2 or not (numbers := list(NUMBER.finditer(data))):
            return atheris.Mutate(data, most)
        start, end = numbers[(seed >> 12) % len(numbers)].span()
        return (data[:start] + EXTREMES[(seed >> 1) % len(EXTREMES)] + data[end:])[:most]

    with atheris.instrument_imports(include=["xapp", "simulator"], enable_loader_override=False):
        attempt, seeds = PARSERS[name](folder)
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=1024", "-max_len=8192", "-verbosity=0"]
    findings = [f"-artifact_prefix={tempfile.gettempdir()}/xapp-{name}-", "-print_final_stats=1"]
    atheris.Setup([name, str(corpus), *limits, *findings], attempt, custom_mutator=mutate)
    atheris.Fuzz()


def openapi(schemathesis, examples, folder):
    from tests.support.processes import Xapp

    fixed = 'type_id = "ORAN_SliceSLATarget_1.0.0"\nname = "rapo-td3"'
    (folder / "schemathesis.toml").write_text(f"[parameters]\n{fixed}\n")
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance,status_code_conformance"
    xapp = Xapp(folder)
    try:
        document = xapp.http.get("/openapi.json").json()
        # The xApp would call any notificationDestination that is made up.
        for operation in (operation for path in document["paths"].values() for operation in path.values()):
            given = operation.get("parameters", [])
            operation["parameters"] = [one for one in given if one["name"] != "notificationDestination"]
        (folder / "openapi.json").write_bytes(msgspec.json.encode(document))
        words = [schemathesis, "run", "openapi.json", "--url", xapp.url, "-H", f"authorization: Bearer {xapp.token}"]
        words += ["--checks", checks, "--max-examples", str(examples), "--phases", "examples,coverage,fuzzing"]
        # Deletions come last, so that the other routes have a policy to work on.
        passes = [[*words, "--continue-on-failure", f"--{side}-method", "DELETE"] for side in ("exclude", "include")]
        statuses = [subprocess.run(one, cwd=folder, check=False).returncode for one in passes]
        return any(statuses) or '"exception"' in xapp.log()
    finally:
        xapp.stop()


def main():
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("targets", nargs="*", default=[*PARSERS])
    options.add_argument("--seconds", type=int, default=15, help="for each parser")
    options.add_argument("--examples", type=int, default=25, help="for each route")
    options.add_argument("--schemathesis", default="schemathesis")
    given, failed = options.parse_args(), []
    for name in given.targets:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            if name == "openapi":
                status = openapi(given.schemathesis, given.examples, Path(folder))
            elif child := os.fork():
                status = os.waitpid(child, 0)[1]
            else:
                try:
                    asyncio.run(fuzz(name, given.seconds, Path(folder)))
                except BaseException as error:
                    sys.excepthook(type(error), error, error.__traceback__)
                os._exit(1)
        failed += [name] * bool(status)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
