"""A1-P v2: slice targets from a non-real-time RIC."""
