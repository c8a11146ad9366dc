"""How much history is kept."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """The ages at which entries and totals go, and the size at which the oldest go sooner."""

    days: float = 7.0
    totals_days: float = 90.0
    size_gb: float = 6.0
    """0 records nothing, and leaves what was recorded as it is."""
