"""The simulated gNB, steered over E2 by a real xApp."""

import json
import tempfile
import threading
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from simulator.gnb.cells import FIRST_GNB_ID, SimulatedCells
from simulator.gnb.loop import Gnbs
from simulator.nodes import Nodes
from simulator.ran.world import RanWorld, held
from tests.support.processes import Xapp, command, eventually
from xapp.demo.launcher import HERE
from xapp.e2.address import Address
from xapp.errors import BadInput
from xapp.problems.ran import PROBLEM
from xapp.problems.scenario_file import load_scenario
from xapp.service.cells.config import read_cells

DEMO = load_scenario(PROBLEM, HERE / "scenario.toml")
BY_UE = replace(DEMO, steer="ue")


@pytest.fixture(scope="module")
def site():
    with tempfile.TemporaryDirectory() as name:  # A socket's path must be short.
        folder = Path(name)
        (folder / "cells.toml").write_text(SimulatedCells(DEMO, 4).cells_toml("sim"))
        url = f"unix:{folder}/e2"
        xapp = Xapp(folder, "--cells", folder / "cells.toml", "--e2", url, "--no-keep-warm")
        yield xapp, Address.parse(url)
        xapp.stop()


def run_in_lockstep(cells, address, periods):
    with Gnbs(cells, address, speed=None) as gnbs:
        (limit := threading.Timer(120, gnbs.stop.set)).start()
        try:
            return list(islice(gnbs.periods(), periods))
        finally:
            limit.cancel()


def test_the_command_prints_the_score_that_the_same_cells_get_over_rest(site):
    options = "--e2", site[1].url, "--scenario", HERE / "scenario.toml", "--nodes", 2, "--lockstep", "--json"
    result = json.loads(command("simulator", "gnb", *options, "--steps", 60).stdout)
    nodes = Nodes(RanWorld(DEMO, 2, np.random.default_rng(0)), site[0].client, "ran", "rest")
    assert result["score"] == pytest.approx(np.mean([nodes.period().outcome.score for _ in range(60)]), abs=0.01)
    assert result["controlled_share"] > 0
    assert result["misses"]["video"] < result["static_misses"]["video"] / 2


def test_a_node_without_ccc_is_steered_by_ue_and_its_twin_is_the_world_of_its_seed(site):
    cells = SimulatedCells(BY_UE, seed=3, first_gnb_id=FIRST_GNB_ID + 2)
    results = run_in_lockstep(cells, site[1], 40)
    world = RanWorld(BY_UE, 1, np.random.default_rng(3))
    world.reset()
    alone = [world.step(held(np.tile([0.0, 100.0], (1, 3, 1)))).details["carried_bps"][0] for _ in range(40)]
    assert [result["static_carried_bps",] for result in results] == alone
    assert [result["carried_bps",] for result in results] != alone
    assert set(cells.agents[0].ratios.values()) == {(0, 100)}


def test_a_node_in_real_time_connects_again_after_the_xapp_restarts(site):
    (xapp, address), said = site, []
    cells = SimulatedCells(DEMO, first_gnb_id=FIRST_GNB_ID + 3)
    with Gnbs(cells, address, speed=2, say=said.append) as gnbs:
        (thread := threading.Thread(target=lambda: list(gnbs.periods()))).start()
        try:
            eventually(lambda: cells.agents[0].controls and said)
            xapp.stop()
            eventually(lambda: said[-1].startswith("Waiting for unix:"))
            before = cells.agents[0].controls
            xapp.start()
            eventually(lambda: cells.agents[0].controls > before and said[-1].startswith("Connected"))
        finally:
            gnbs.stop.set()
            thread.join()


def test_the_demos_file_describes_the_demos_cell(tmp_path):
    static = {"video": (0, 50), "robots": (0, 30), "bulk": (0, 20)}
    (tmp_path / "cells.toml").write_text(SimulatedCells(DEMO, static=static).cells_toml("demo"))
    assert read_cells(tmp_path / "cells.toml") == read_cells(HERE / "cells.toml")


@pytest.mark.parametrize(
    ("static", "words"),
    [({"vidoe": (0, 50)}, 'no slice "vidoe".*video'), ({"video": (60, 100), "bulk": (60, 100)}, "more than 100")],
)
def test_static_ratios_that_cannot_be_are_refused(static, words):
    with pytest.raises(BadInput, match=words):
        SimulatedCells(DEMO, static=static)
