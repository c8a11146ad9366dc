"""A gNB's cell, with its moving UEs and their traffic."""

from simulator.cell.world import CellWorld

WORLD = CellWorld
