"""Trying a version safely: shadows, and the guard that judges canaries and new live versions."""
