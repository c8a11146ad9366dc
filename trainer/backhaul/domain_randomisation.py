"""Domain randomisation for `backhaul`: random scenarios, and the training ranges that they cover."""

import math

import numpy as np

from xapp.problems.backhaul.fleet_codec import MAX_RATE
from xapp.problems.backhaul.scenario import Scenario

MAX_HAAS = 32
RANGES: dict[str, tuple[float, float]] = {
    "haas": (1, MAX_HAAS),
    "bandwidth_hz": (1e5, 1e9),
    "power_dbm": (0, 50),
    "noise_w_per_hz": (1e-21, 1e-6),
    "embb_min_bps": (0, 1e9),
    "urllc_max_s": (2e-4, 0.1),
    "mmtc_min_success": (0, 1),
    "report_correlation": (0.5, 1),
    "signal": (0, 1e4),
    "drift": (0, 1e4),
    "urllc_rate": (0, MAX_RATE),
    "mmtc_rate": (0, MAX_RATE),
}


def random_scenario(haas: int, rng: np.random.Generator) -> Scenario:
    """Draw a scenario with this many HAAs.

    Most have a band about as tight as the default's, where the decision matters most. The rest fill the ranges.
    """

    def between(low: float, high: float) -> float:
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    def clipped(key: str, value: float) -> float:
        return min(max(value, RANGES[key][0]), RANGES[key][1])

    far = rng.random() < 0.25
    share_hz = between(1e5, 3e7) if far else between(5e5, 5e6)
    band_hz = clipped("bandwidth_hz", haas * share_hz)
    power_dbm = rng.uniform(*RANGES["power_dbm"])
    snr_hz = band_hz * between(0.01, 3e7) if far else share_hz * between(10, 2000)
    capacity_bps = share_hz * math.log2(1 + snr_hz / share_hz)
    usual_bps = capacity_bps * (between(1e-4, 30) if far else between(0.2, 5))
    stale = between(1e-4, 0.5) if rng.random() < 0.3 else between(0.01, 0.2)
    return Scenario(
        bandwidth_hz=band_hz,
        power_dbm=power_dbm,
        noise_w_per_hz=clipped("noise_w_per_hz", 10 ** (power_dbm / 10 - 3) / snr_hz),
        distance_m=tuple((200 * np.exp(rng.uniform(0, 0.6) * rng.uniform(-1, 1, haas))).tolist()),
        embb_min_bps=clipped("embb_min_bps", usual_bps * (rng.random() > 0.02)),
        urllc_max_s=between(*RANGES["urllc_max_s"]) if far else between(1e-3, 1e-2),
        mmtc_min_success=float(rng.choice([0, rng.random(), 1])) if far else rng.uniform(0.8, 0.98),
        urllc_demand_bps=usual_bps * between(0.003, 0.3),
        mmtc_demand_bps=usual_bps * between(0.003, 0.3),
        report_correlation=1.0 if rng.random() < 0.4 else 1 - stale,
    )
