"""A real cell: per-UE KPM and each slice's SLA in, minimum and maximum PRB ratios out."""

from xapp.problems.ran.problem import Ran

PROBLEM = Ran()
