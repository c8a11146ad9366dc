"""The compiled modules, on which `make test` runs every test, beside the same modules where they are interpreted."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.support.processes import interpreted_copy
from simulator.ran.world import RanWorld
from tests.support.processes import environment
from tests.support.ran import CODEC
from tests.support.random_ran import answers, draw_report
from xapp.problems.ran import PROBLEM, load
from xapp.problems.ran.scenario import Scenario, Slice

pytestmark = pytest.mark.skipif(load.__file__.endswith(".py"), reason="needs a C compiler, and `make test`")

PLAY = """
import msgspec, numpy as np
from simulator.world import get_world
from xapp.problems import get_problem

for name, keys in {"aoi": {"nodes": [{}] * 12, "prbs": 8}, "backhaul": {"haas": 9}}.items():
    problem = get_problem(name)
    world = get_world(name)(msgspec.convert(keys, problem.scenario_type), 4, np.random.default_rng(0))
    world.reset()
    for _ in range(15):
        decisions = problem.rule(reports := world.reports())
        print(problem.feasible(decisions, reports), problem.write_decisions(decisions, reports))
        world.step(decisions)
"""


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    """Runs Python on a copy of the package that has only the sources, and returns what it prints."""
    variables = environment(**interpreted_copy(tmp_path_factory.mktemp("sources")))

    def run(*words, given=b""):
        return subprocess.check_output([sys.executable, *words], input=given, env=variables)

    return run


def test_both_give_the_same_states_and_answers_to_the_byte(interpreted):
    assert interpreted("-m", "tests.support.random_ran", "60").decode().splitlines() == list(answers(60))


def test_both_decide_the_papers_problems_alike(interpreted, capsys):
    exec(PLAY, {})
    assert interpreted("-c", PLAY).decode() == capsys.readouterr().out


def test_cells_that_one_has_pickled_are_read_by_the_other_as_a_checkpoint_or_a_cluster_needs(interpreted):
    cells = PROBLEM.stack([draw_report(np.random.default_rng(seed), 3, False) for seed in range(10)])
    code = (
        "import pickle, sys; from xapp.problems.ran import load; assert load.__file__.endswith('.py'); "
        "pickle.dump(pickle.load(sys.stdin.buffer), sys.stdout.buffer)"
    )
    back = pickle.loads(interpreted("-c", code, given=pickle.dumps(cells)))
    assert np.array_equal(CODEC.encode(back), CODEC.encode(cells))


def test_a_scenario_that_is_made_in_python_may_hold_numpys_numbers():
    slices = (Slice(sst=1, floor_prb_ratio=np.int64(10), weight=np.float32(2)), Slice(sst=2, ceiling_prb_ratio=40.0))
    world = RanWorld(Scenario(slices=slices, prbs=np.int64(52)), 1, np.random.default_rng(0))
    world.reset()
    [[first, second]] = PROBLEM.rule(world.reports()).ratios
    assert first[0] >= 10
    assert second[1] <= 40
