"""PRB assignment and power allocation for one slot, under the power cap."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xapp.problems.aoi.batch import Decisions, Reports
from xapp.problems.aoi.contention import admit
from xapp.problems.aoi.radio import floor_w, water_fill_w
from xapp.problems.arrays import Floats, Indices


def on_given_prbs(reports: Reports, owner: Indices) -> Decisions:
    """Send to each node that has something newer, on the PRBs that it owns. Under the cap the cheapest go first."""
    params = reports.params
    owns = owner[:, None] == np.arange(reports.gain.shape[1])[:, None]
    power_w = water_fill_w(floor_w(reports.gain * owns, params.noise_w), reports.rate_bps * params.nats_per_bps)
    cost_w = np.add.reduce(power_w, 2)
    sends = (reports.source_age < reports.node_age) & (cost_w <= params.cap_w)
    cost_w *= sends
    if np.add.reduce(cost_w, 1).max() > params.cap_w:
        order = cost_w.argsort(axis=1)
        fits = np.take_along_axis(cost_w, order, 1).cumsum(axis=1) <= params.cap_w
        sends &= np.take_along_axis(fits, order.argsort(axis=1), 1)
    return Decisions(owner, np.add.reduce(power_w, 1, where=owns & sends[:, :, None]))


class Updates(NamedTuple):
    """The least power that each node's update would take with the band to itself."""

    floors_w: Floats  # (batch, nodes, PRBs), as is the next
    power_w: Floats
    nats: Floats  # (batch, nodes), as is the next
    cost_w: Floats


def price_updates(reports: Reports) -> Updates:
    """Water-fill each node's rate over all the PRBs."""
    floors_w = floor_w(reports.gain, reports.params.noise_w)
    nats = reports.rate_bps * reports.params.nats_per_bps
    power_w = water_fill_w(floors_w, nats)
    return Updates(floors_w, power_w, nats, np.add.reduce(power_w, 2))


def on_best_prbs(reports: Reports, updates: Updates, bid_w: Floats, slack: Floats) -> Decisions:
    """Send to each node that has something newer, if it could be done for its bid with the band to itself.

    That test ignores the other nodes, so they change what a node's freshness costs but not how fresh it stays, for as
    long as PRBs and power last. When they do not, the nodes of least `slack` go first. It is in slots, and like
    `bid_w` it is (batch, nodes). No bid may pass the cap. A bid of NaN makes its row's power NaN.
    """
    params = reports.params
    floors_w, power_w, nats, cost_w = updates
    sends = np.heaviside(bid_w - cost_w, 0.0)
    sends *= reports.source_age < reports.node_age
    power_w = power_w * sends[:, :, None]
    decisions = Decisions(power_w.argmax(1), np.add.reduce(power_w, 1))
    if np.count_nonzero(sends) < 2:
        return decisions

    wanted_twice = np.logical_or.reduce(np.add.reduce(power_w > 0, 1, np.uint8) > 1, 1)
    total_w = np.add.reduce(decisions.power_w, 1)
    (rows,) = ((wanted_twice & (total_w > 0)) | (total_w > params.cap_w)).nonzero()
    if len(rows):
        # Senders of all those rows in one list: those of least slack first, and of those the cheapest.
        row_indices, nodes = np.nonzero(sends[rows] * cost_w[rows])
        at = rows[row_indices], nodes
        order = np.lexsort((cost_w[at], slack[at], row_indices))
        at = at[0][order], nodes[order]
        floors = floors_w[at]
        lists = (column.tolist() for column in (at[1], cost_w[at], nats[at]))
        senders = list(zip(*lists, _rows(floors.argsort(axis=1)), _rows(floors), strict=True))
        decisions.owner[rows] = decisions.power_w[rows] = 0
        owners, powers_w = decisions.owner.data, decisions.power_w.data  # Quicker by the item than arrays.
        ends = np.bincount(row_indices, minlength=len(rows)).cumsum().tolist()
        for row, start, end in zip(rows.tolist(), [0, *ends], ends, strict=False):
            for prb, node, watts in admit(senders[start:end], params.cap_w):
                owners[row, prb], powers_w[row, prb] = node, watts  # type: ignore[call-overload]
    return decisions


def _rows(table: NDArray[Any]) -> list[Sequence[Any]]:
    """Return a view of each row. Few of a wide row's items are read, so lists would cost more than they save."""
    flat, width = table.ravel().data, table.shape[1]
    return [flat[start : start + width] for start in range(0, len(flat), width)]
