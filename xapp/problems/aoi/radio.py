"""Radio and age formulas. Numbers in brackets are the improved D3QN paper's equations. Shapes broadcast.

A PRB's *floor* is the floor of water-filling: its noise over its gain, which is the power that gives an SNR of 1.
"""

import math

import numpy as np

from xapp.problems.arrays import Bools, Floats, FloatsLike

_LIGHT_MPS = 299_792_458.0
_MIN_GAIN = 1e-60
MAX_NATS = 200.0
"""An SNR of exp(200) is past any cap, so demands are cut off there and stay finite."""
_USUALLY_FILLED = 24
"""Water seldom covers more floors than this, however wide the band."""


def mean_gain(distance_m: Floats, carrier_hz: float, exponent: float) -> Floats:
    """Return the log-distance path loss, from free space at 1 m, as a power gain."""
    return (_LIGHT_MPS / (4 * math.pi * carrier_hz)) ** 2 * distance_m**-exponent


def floor_w(gain: Floats, noise_w: float) -> Floats:
    """Return the noise over the gain. It is vast but finite for a gain of zero."""
    return noise_w / (gain + _MIN_GAIN)


def carried_nats(power_w: FloatsLike, floors_w: Floats) -> Floats:
    """Return each PRB's Shannon capacity (1), in nats per second and hertz."""
    return np.log1p(power_w / floors_w)


def water_fill_w(floors_w: Floats, nats: Floats) -> Floats:
    """Return the power on each PRB (the last axis) that carries `nats` by (1) with the least total power.

    Filling the k lowest floors to one level fixes that level, and the right k is the one that makes it lowest.
    """
    if floors_w.shape[-1] > 2 * _USUALLY_FILLED:
        return _water_fill_wide_band_w(floors_w, nats)
    logs = np.log(floors_w)
    # Plain ufuncs, since on one small report the wrappers `np.sort`, `min` and `clip` cost more than their work.
    (rising := logs.copy()).sort()
    return _filled_w(floors_w, _log_level(rising, nats) - logs)


def _water_fill_wide_band_w(floors_w: Floats, nats: Floats) -> Floats:
    """Return the same powers, with no logarithm or exponential for the many floors that stay dry."""
    rising_w = np.sort(floors_w)
    lowest = np.log(rising_w[..., :_USUALLY_FILLED])
    if ((level := _log_level(lowest, nats)) > lowest[..., -1:]).any():
        level = _log_level(np.log(rising_w), nats)
    # The margin takes in a floor that only rounding would leave out.
    wet = np.flatnonzero(floors_w < np.exp(np.minimum(level + 1e-9, MAX_NATS)))
    wet_w, power_w = floors_w.take(wet), np.zeros(floors_w.shape)
    power_w.put(wet, _filled_w(wet_w, level.take(wet // floors_w.shape[-1]) - np.log(wet_w)))
    return power_w


def _log_level(rising_logs: Floats, nats: Floats) -> Floats:
    """Return the logarithm of the water level, as (..., 1), from those of the floors in rising order."""
    levels = (np.add.accumulate(rising_logs, -1) + nats[..., None]) / np.arange(1.0, rising_logs.shape[-1] + 1)
    lowest: Floats = np.minimum.reduce(levels, -1, keepdims=True)
    return lowest


def _filled_w(floors_w: Floats, depth_nats: Floats) -> Floats:
    return floors_w * np.expm1(np.minimum(np.maximum(depth_nats, 0.0), MAX_NATS))


def next_source_age(source_age: Floats, arrived: Bools) -> Floats:
    """Return the age at the base station one slot on (2): 0 if an update has arrived."""
    return (source_age + 1) * ~arrived


def next_node_age(source_age: Floats, node_age: Floats, delivered: Bools) -> Floats:
    """Return the age at the node one slot on (3): a delivery resets it to that of the update."""
    return np.where(delivered, source_age, node_age) + 1
