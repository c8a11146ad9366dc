"""Recorded traces: Colosseum's files and recordings of a cell, as arrays on a common time grid."""

from simulator.traces.paths import read_traces
from simulator.traces.slices import read_slices
from simulator.traces.trace import Trace
from xapp.text import printable

__all__ = ["Trace", "printable", "read_slices", "read_traces"]
