"""A slot-level cell: queues, schedulers and KPM reports as a real gNB has them."""

from simulator.ran.world import RanWorld

WORLD = RanWorld
