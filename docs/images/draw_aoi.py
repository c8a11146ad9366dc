"""Draws aoi.png beside this file, from the shipped policy."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from simulator.aoi import WORLD
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.aoi.radio import floor_w, water_fill_w
from xapp.problems.aoi.scenario import Node, Scenario

SLOTS = 60


def slots():
    """For each slot: the node's age, the source's, the update's cost, the bid, and the power spent."""
    policy = Policy(shipped_files()["aoi"].read_bytes())
    world = WORLD(Scenario(nodes=(Node(reliability=0.95, distance_m=1000),)), 1, np.random.default_rng(4))
    world.reset()
    for _ in range(SLOTS):
        reports = world.reports()
        params = reports.params
        cost_w = water_fill_w(floor_w(reports.gain, params.noise_w), reports.rate_bps * params.nats_per_bps).sum()
        bid_w = np.exp(policy.act(policy.codec.encode(reports))) * params.cap_w
        bid_w *= reports.source_age < reports.node_age
        spent_w = world.step(policy.decide(reports)).details["power_w"]
        yield reports.node_age.item(), reports.source_age.item(), cost_w, bid_w.item(), spent_w.item()


def main():
    node_age, source_age, cost_w, bid_w, spent_w = np.array(list(slots())).T
    sent = np.flatnonzero(spent_w)
    figure, (ages, powers) = plt.subplots(2, sharex=True, figsize=(9, 4.6), layout="constrained")
    ages.axhspan(9.5, 13, color="tab:red", alpha=0.12, linewidth=0, label="stale")
    ages.plot(node_age, drawstyle="steps-mid", label="age at the node")
    ages.plot(source_age, drawstyle="steps-mid", color="grey", linewidth=1, label="age at the source")
    ages.set(ylabel="slots", ylim=(-0.3, 13), title="The aoi policy and one node at 1,000 m, with reliability 0.95")
    powers.bar(range(SLOTS), cost_w, color="lightgrey", label="cost of an update")
    powers.bar(sent, spent_w[sent], color="tab:green", label="sent")
    powers.plot(bid_w, drawstyle="steps-mid", label="bid")
    powers.set(xlabel="slot", ylabel="W", xlim=(-0.5, SLOTS - 0.5))
    for axes in (ages, powers):
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(Path(__file__).with_name("aoi.png"), dpi=110)


if __name__ == "__main__":
    main()
