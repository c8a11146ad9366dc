"""Draws cell.png beside this file, from the shipped policy."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from simulator.cell import WORLD
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.cell import radio, rrc
from xapp.problems.cell.allocation import prbs_of
from xapp.problems.cell.scenario import Scenario

SCENARIO = Scenario(ues=100, weights="even")
COLOURS = ("tab:blue", "tab:orange", "tab:green")


def draw_ues(axes, world, threshold_dbm):
    reach_m = np.linspace(radio.NEAREST_M, SCENARIO.radius_m, 2000)
    inner_m = reach_m[radio.rsrp_dbm(reach_m) >= threshold_dbm][-1]
    axes.add_patch(plt.Circle((0, 0), SCENARIO.radius_m, color="0.85", label=f"on SUL: under {threshold_dbm:.0f} dBm"))
    axes.add_patch(plt.Circle((0, 0), inner_m, color="white"))
    for name, colour, positions_m, ues in zip(
        SCENARIO.names, COLOURS, world.population.position_m[0], world.population.ues[0], strict=True
    ):
        axes.scatter(positions_m[:ues].real, positions_m[:ues].imag, 16, colour, label=f"{name}: {ues} UEs")
    axes.scatter(0, 0, 70, "black", marker="^", label="gNB")
    axes.set(aspect="equal", xlabel="m", ylabel="m", title="The cell")


def draw_band(axes, decision, satisfaction):
    switch = decision[0, 0]
    for way, (left, width) in enumerate(((0, switch), (switch, rrc.SYMBOLS - switch))):
        prbs = prbs_of(decision)[0, way]
        bars = axes.bar(
            left, prbs, width, prbs.cumsum() - prbs, align="edge", color=COLOURS, alpha=0.55, edgecolor="white"
        )
        labels = [f"{count:.0f} PRBs\n{share:.0%}" for count, share in zip(prbs, satisfaction[way], strict=True)]
        axes.bar_label(bars, labels, label_type="center")
    axes.set(xlim=(0, rrc.SYMBOLS), ylim=(0, SCENARIO.prbs), xticks=[0, switch, rrc.SYMBOLS], ylabel="PRB")
    axes.set(xlabel="symbol of 2 ms: downlink, then uplink", title="A decision, and each satisfaction")


def main():
    policy = Policy(shipped_files()["cell"].read_bytes())
    world = WORLD(SCENARIO, 1, np.random.default_rng(3))
    world.reset()
    for _ in range(3):
        world.step(policy.decide(world.reports()))
    figure, (cell, band) = plt.subplots(1, 2, figsize=(9, 4.6), layout="constrained")
    draw_ues(cell, world, world.current_allocation()[0, 1])
    draw_band(band, world.current_allocation(), world.reports().satisfaction[0])
    figure.legend(loc="outside lower center", ncols=5, frameon=False, columnspacing=1, handletextpad=0.3)
    figure.savefig(Path(__file__).with_name("cell.png"), dpi=110)


if __name__ == "__main__":
    main()
