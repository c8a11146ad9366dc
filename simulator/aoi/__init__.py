"""A base station and its nodes, with their updates, movement and fading."""

from simulator.aoi.world import AoiWorld

WORLD = AoiWorld
