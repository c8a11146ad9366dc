"""A fleet of HAAs, with its traffic and fading."""

from simulator.backhaul.world import BackhaulWorld

WORLD = BackhaulWorld
