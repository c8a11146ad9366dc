"""Comparisons of methods over seeds and scenarios: their runs, statistics and reports."""
