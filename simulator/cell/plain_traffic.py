"""Random plain cells: their slices, their UEs' channels, and what the UEs offer."""

from typing import Literal

import numpy as np

from simulator.cell.mobility import UePopulation
from simulator.cell.plain import Traffic
from xapp.problems.arrays import Floats
from xapp.problems.cell import radio

type Kind = Literal["steady", "full buffer", "on/off"]

LIGHT_SHARE = 0.3
LIGHT_OFFERS = (0.05, 0.6)
"""Of the requirement."""
LOADS = (0.7, 2.0)
"""What the UEs need, over what the cell has."""
FULL_BUFFER = 1000.0
MEAN_ON_OR_OFF_PERIODS = 20
_PRB_HZ = 360e3
_RADIUS_M = 600.0
_RATE_SPREAD = 10.0


class PlainCells:
    """Cells whose slices share their requirements, with 1 to `most_ues` UEs in each slice.

    UEs stand as in the `cell` problem. Each cell's channel is then scaled to a load.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        cells: int,
        slices: int,
        most_ues: int,
        kind: Kind = "steady",
        *,
        light_share: float = LIGHT_SHARE,
        loads: tuple[float, float] = LOADS,
        radius_m: float = _RADIUS_M,
        prbs: int = 52,
    ) -> None:
        self._rng, self._kind = rng, kind
        ues = rng.integers(1, most_ues + 1, (cells, slices))
        distance_m = UePopulation(radius_m, ues, rng).distance_m.astype(float)
        seated = np.arange(distance_m.shape[2]) < ues[..., None]
        bps_per_pct = radio.bps_per_prb(distance_m, radio.DL_PRB_DBM, radio.NR_HZ, _PRB_HZ) * (prbs / 100)

        light = rng.random(seated.shape) < light_share
        heavy_offer = FULL_BUFFER if kind == "full buffer" else radio.OFFERED
        offers = seated * np.where(light, rng.uniform(*LIGHT_OFFERS, seated.shape), heavy_offer)
        rates = _RATE_SPREAD ** rng.random((1, slices, 1))
        load = (np.minimum(offers, 1) * rates / bps_per_pct).sum(axis=(1, 2), keepdims=True) / 100
        load *= 0.5 if kind == "on/off" else 1
        drawn = np.exp(rng.uniform(np.log(loads[0]), np.log(loads[1]), load.shape))
        scale = float(np.median(drawn / load))
        self.required_bps: Floats = rates * scale
        self._all_on = Traffic(seated, offers * self.required_bps, bps_per_pct * (load * scale / drawn))
        self._on = rng.random(seated.shape) < (0.5 if kind == "on/off" else 1)

    def next_period(self) -> Traffic:
        if self._kind == "on/off":
            self._on ^= self._rng.random(self._on.shape) < 1 / MEAN_ON_OR_OFF_PERIODS
        return self._all_on._replace(offered_bps=self._all_on.offered_bps * self._on)
