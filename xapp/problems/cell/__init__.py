"""A gNB picks its TDD split, its threshold for the supplementary uplink (SUL), and each slice's PRBs."""

from xapp.problems.cell.problem import Cell

PROBLEM = Cell()
