"""The shipped `aoi` holds its SLA on channels other than the paper's."""

from dataclasses import replace

import numpy as np
import pytest

from simulator.aoi.channels import Channel, ChannelWorld
from tests.simulator.aoi.test_shipped import cell, shipped
from tests.xapp.problems.aoi.test_problem import REPORT
from xapp.problems.aoi import PROBLEM, radio
from xapp.problems.aoi.messages import AoiReport

PAIR = cell((800, 1400))
HELD = Channel(correlation=1)
OMISSIONS = {
    "nothing": lambda reports: reports,
    "budget": lambda reports: replace(reports, budget=None),
    "mean_gain": lambda reports: replace(reports, mean_gain=reports.mean_gain * np.nan, means_known=False),
}


def start(scenario, count, channel):
    world = ChannelWorld(scenario, count, np.random.default_rng(31), channel)
    world.reset()
    return world


def fresh_share(world, decide):
    """Of each node of each cell, over one SLA window."""
    return np.mean([world.step(decide(world.reports())).fresh for _ in range(world.episode_steps)], axis=0)


@pytest.mark.parametrize("channel", [Channel(), Channel(0.9, loss_db=10), HELD])
def test_a_channel_has_the_mean_and_correlation_that_it_states(channel):
    world = start(PAIR, 2000, channel)
    before = world.reports().gain / world.reports().mean_gain[..., None]
    world.step(PROBLEM.rule(world.reports()))
    after = world.reports().gain / world.reports().mean_gain[..., None]
    assert after.mean() == pytest.approx(10 ** (-channel.loss_db / 10), rel=0.03)
    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] == pytest.approx(channel.correlation**2, abs=0.03)


def test_the_documented_report_stays_fresh_when_its_gains_are_held():
    rng, reports, fresh = np.random.default_rng(0), PROBLEM.stack([AoiReport(**REPORT)]), []
    for _ in range(1000):
        decisions = shipped("aoi").decide(reports)
        delivered = np.isin([0, 1], decisions.owner[decisions.power_w > 0])
        reports.node_age = radio.next_node_age(reports.source_age, reports.node_age, delivered)
        reports.source_age = radio.next_source_age(reports.source_age, rng.random(2) < 0.6)
        fresh.append(reports.node_age[0] < 10)
    assert (np.mean(fresh, axis=0) >= [0.99, 0.95]).all()


@pytest.mark.parametrize("omitted", OMISSIONS)
@pytest.mark.parametrize(
    ("scenario", "count", "channel"),
    [
        pytest.param(PAIR, 30, HELD, id="held"),
        pytest.param(PAIR, 30, Channel(0.95), id="slow"),
        pytest.param(PAIR, 30, Channel(flat=True), id="flat"),
        pytest.param(PAIR, 30, Channel(loss_db=6), id="under its mean"),
        pytest.param(cell([800]), 30, Channel(loss_db=19), id="far under its mean and near the cap"),
        pytest.param(cell(np.linspace(200, 1500, 16)), 2, HELD, id="short of PRBs"),
        pytest.param(cell([2000] * 4), 4, Channel(0.95), id="short of power"),
    ],
)
def test_aoi_meets_each_nodes_reliability(scenario, count, channel, omitted):
    world = start(scenario, count, channel)
    fresh = fresh_share(world, lambda reports: shipped("aoi").decide(OMISSIONS[omitted](reports)))
    assert (fresh.mean(axis=0) >= world.reports().params.reliability).all()
    # A window can end in a run of slots that nobody could keep fresh.
    assert (fresh >= world.reports().params.reliability - 0.005).all()


@pytest.mark.parametrize("codec", ["bids", "paced-bids"])
def test_an_actor_that_never_bids_still_meets_the_reliability(codec):
    world, no_bids = start(PAIR, 30, HELD), np.full((30, 2, 1), -60, np.float32)
    fresh = fresh_share(world, lambda reports: PROBLEM.codecs[codec].decode(no_bids, reports))
    assert (fresh.mean(axis=0) >= [0.99, 0.95]).all()
