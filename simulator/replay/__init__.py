"""Recorded demand and channels, played through a plain cell in a closed loop."""
