"""A base station spends the least power that keeps each node's age of information (AoI) under its limit."""

from xapp.problems.aoi.problem import Aoi

PROBLEM = Aoi()
