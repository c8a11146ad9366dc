"""Each benchmark runs once at its smallest size, and gives the columns that the docs show."""

import importlib
import json
import runpy
import shutil

import pytest

from benchmarks.support.processes import Xapp
from benchmarks.tables import PUBLISHED, ROOT
from tests.support.processes import fork_xapp, program

BENCHMARKS = {
    "compare": [str(ROOT), "--rounds", "2", "--policies", "backhaul"],
    "deciding": [],
    "e2": [],
    "e2_decoding": [],
    "emulated_nodes": [],
    "footprint": [],
    "history": [],
    "keep_warm": [],
    "kpm": [],
    "large_batches": [],
    "mixed_load": [],
    "overload": [],
    "page": [],
    "policies": [],
    "ran_harm": [],
    "ran_speed": [],
    "replay": [],
    "ric": [],
    "scores_aoi": [],
    "scores_backhaul": [],
    "scores_cell": [],
    "scores_learners": [],
    "scores_ran": [],
    "servers": [],
    "soak": [],
    "streams": [],
    "swaps": [],
    "trace_reading": [],
    "training_recipes": ["backhaul"],
    "validation": [],
}
"""With the arguments of each."""
NOT_FORKED = {"compare", "footprint"}
"""One starts the xApps of other checkouts, and the other times a start."""


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_runs_and_writes_its_tables(name, tmp_path, monkeypatch):
    for needed in ("redis-server", "wrk"):
        program(needed, needed)
    monkeypatch.setenv("BENCH_QUICK", "1")
    monkeypatch.setenv("BENCH_RESULTS", str(tmp_path))
    if name not in NOT_FORKED:
        monkeypatch.setattr(Xapp, "_spawn", fork_xapp)
    importlib.import_module(f"benchmarks.{name}").main(*BENCHMARKS[name])

    written = {path.name: json.loads(path.read_text()) for path in tmp_path.iterdir()}
    assert written
    assert all(table["rows"] for table in written.values())
    for path in PUBLISHED.glob(f"{name}*.json"):
        assert written[path.name] | {"rows": []} == json.loads(path.read_text()) | {"rows": []}


def test_every_benchmark_that_writes_a_table_is_run():
    writing = {path.stem for path in ROOT.glob("benchmarks/*.py") if "tables import" in path.read_text()}
    assert writing - {"harness"} == BENCHMARKS.keys()


@pytest.mark.parametrize(("name", "options"), [("aoi", {}), ("backhaul", {"fleets": 10}), ("cell", {})])
def test_a_picture_of_the_docs_can_be_drawn(name, options, tmp_path):
    runpy.run_path(shutil.copy(ROOT / f"docs/images/draw_{name}.py", tmp_path))["main"](**options)
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
