"""A macro slicing orchestrator (MSO) shares one band among three services at each hovering aerial agent (HAA)."""

from xapp.problems.backhaul.problem import Backhaul

PROBLEM = Backhaul()
