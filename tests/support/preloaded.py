"""What every fork starts with."""

import gc

import simulator.cli  # noqa: F401
import xapp.cli
import xapp.problems.aoi
import xapp.problems.backhaul
import xapp.server  # noqa: F401

# Or a fork's first collection would touch, and so copy, every page that it shares.
gc.freeze()
