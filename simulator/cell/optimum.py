"""The best decision for the fluid cell, by a search that knows where every UE is.

Once the symbols and the threshold are set, each slice's satisfaction depends on its own PRBs alone, so dynamic
programming finds the best split. Every pair of settings is tried with PRBs in coarse lots, and the most promising again
PRB by PRB.
"""

import numpy as np
from numpy.typing import NDArray

from simulator.cell.fluid import Links
from xapp.problems.arrays import Floats, Indices
from xapp.problems.cell import radio

LOTS_PER_SLICE = 6
FINALISTS = 8
_NUMBERS_AT_ONCE = 500_000


def optimum(links: Links, weight: Floats, finalists: int = FINALISTS) -> Floats:
    """Return each cell's best decision. With a finalist for every pair of settings, the search is exhaustive."""
    params, cells = links.params, len(weight)
    curve_numbers = links.need_prbs[0].size * len(params.thresholds_dbm)
    step = max(_NUMBERS_AT_ONCE // max(curve_numbers, finalists * params.scenario.prbs * params.slices), 1)
    chunks = (slice(first, first + step) for first in range(0, cells, step))
    return np.concatenate([_search(links, weight, chunk, finalists) for chunk in chunks])


def _search(links: Links, weight: Floats, cells: slice, finalists: int) -> Floats:
    params = links.params
    symbols, thresholds_dbm = np.array(params.symbols, float), np.array(params.thresholds_dbm, float)
    curves = _Curves(links, weight, cells)
    count = len(curves.sul_loss)
    rows = np.arange(count)[:, None]
    airtime, spare_prbs = params.airtime(symbols), params.spare_prbs

    lots = np.linspace(0, spare_prbs, min(LOTS_PER_SLICE * params.slices, spare_prbs) + 1) + params.floor_prbs
    views = np.arange(len(thresholds_dbm) + 1)
    by_view = airtime[:, np.minimum(views, 1)].T
    loss = _least_loss(curves.loss(rows[..., None], views[:, None], by_view, lots))[0]
    loss = loss[:, :1] + loss[:, 1:] + curves.sul_loss[..., None]
    threshold, symbol = np.divmod(loss.reshape(count, -1).argsort(axis=1)[:, :finalists], len(symbols))

    views = np.stack((np.zeros_like(threshold), threshold + 1), axis=-1)
    each_prb = np.arange(spare_prbs + 1.0) + params.floor_prbs
    table = curves.loss(rows[..., None], views, airtime[symbol], each_prb)
    best = rows[:, 0], (_least_loss(table)[0].sum(axis=2) + curves.sul_loss[rows, threshold]).argmin(axis=1)
    prbs = _best_split(table[:, :, *best]).reshape(count, -1) + params.floor_prbs
    return np.column_stack((symbols[symbol[best]], thresholds_dbm[threshold[best]], prbs))


class _Curves:
    """The q that each slice loses as a function of its capacity, in each *view*: the downlink, then the uplink at each
    threshold. Each is straight between the levels at which a UE is satisfied or has all that it needs."""

    def __init__(self, links: Links, weight: Floats, cells: slice) -> None:
        params, need = links.params, links.need_prbs[cells].astype(float)
        on_sul = links.rsrp_dbm[cells, None] < np.array(params.thresholds_dbm)[:, None, None]
        per_ue = weight[cells] / np.maximum(links.ues[cells, None], 1)

        shared = (need[:, 2:] * on_sul).reshape(*on_sul.shape[:2], -1)
        level = radio.round_robin_level(shared, np.array(float(params.scenario.sul_prbs)))
        shortfall = radio.shortfall(level / np.maximum(shared, 1e-30)) * (shared > 0)
        self.sul_loss: Floats = np.einsum("ctsu,cs->ct", shortfall.reshape(on_sul.shape), per_ue[:, 1])

        own = np.concatenate((need[:, :1], need[:, 1:2] * ~on_sul), axis=1)
        worth = per_ue[:, np.minimum(np.arange(own.shape[1]), 1), :, None]
        # At each level one of two things ends for a UE: its gain in satisfaction, or its use of more PRBs.
        levels = np.concatenate((own / radio.OFFERED, own), axis=3)
        order = levels.argsort(axis=3)
        gain = np.concatenate(((own > 0) / np.maximum(levels[..., : own.shape[3]], 1e-30), 0 * own), axis=3)
        rise = np.diff(np.take_along_axis(levels, order, 3), axis=3, prepend=0)
        gained = _sums_before(rise * _sums_from(np.take_along_axis(gain, order, 3)))
        capacity = _sums_before(rise * _sums_from(order >= own.shape[3]))

        # The curves lie end to end on one axis, so that one interpolation reads them. Each gets a last, level piece.
        reach = params.scenario.prbs + 1.0
        room = np.maximum(capacity[..., -1:], reach) + 1
        starts = np.cumsum(room + 1).reshape(room.shape) - room - 1
        self._starts = starts[..., 0]
        self._capacity = (np.concatenate((capacity, room), axis=3) + starts).ravel()
        self._loss = (np.concatenate((gained[..., -1:] - gained, 0 * room), axis=3) * worth).ravel()

    def loss(self, cell: Indices, view: Indices, airtime: Floats, prbs: Floats) -> Floats:
        """Return the losses as (slices, PRBs, ...), where the first three arguments broadcast to the rest."""
        capacity = self._starts[cell, view][..., None] + (airtime[..., None] * prbs)[..., None, :]
        loss = np.interp(capacity, self._capacity, self._loss)
        return np.ascontiguousarray(np.moveaxis(loss, (-2, -1), (0, 1)), np.float32)


def _sums_before(values: Floats) -> Floats:
    return np.cumulative_sum(values, axis=-1, include_initial=True)


def _sums_from(values: NDArray[np.generic]) -> Floats:
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def _least_loss(table: Floats) -> tuple[Floats, list[Floats]]:
    """Return the least total loss with every lot given out, from losses of (slices, lots, ...).

    Also return the least loss with each number of lots: for the first slice, for the first two, and so on.
    """
    lots = table.shape[1]
    least = [table[0]]
    for loss in table[1:-1]:
        merged = least[-1] + loss[0]
        for given in range(1, lots):
            np.minimum(merged[given:], least[-1][: lots - given] + loss[given], out=merged[given:])
        least.append(merged)
    return table[0, -1] if len(table) == 1 else (least[-1] + table[-1, ::-1]).min(axis=0), least


def _best_split(table: Floats) -> Indices:
    """Return the lots of each slice in the best split, as (..., slices)."""
    least = _least_loss(table)[1]
    given = np.arange(table.shape[1]).reshape(-1, *[1] * (table.ndim - 2))
    left = np.full(table.shape[2:], table.shape[1] - 1)
    split = []
    for index in range(len(table) - 1, 0, -1):
        total = table[index] + np.take_along_axis(least[index - 1], np.maximum(left - given, 0), 0)
        split.append(np.where(given <= left, total, np.inf).argmin(axis=0))
        left = left - split[-1]
    return np.stack([left, *split[::-1]], axis=-1)
