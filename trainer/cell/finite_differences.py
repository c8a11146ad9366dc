"""The gradient of a fluid cell's utility with respect to its decision, by finite differences."""

import numpy as np

from simulator.cell.fluid import Links, SliceQos
from xapp.problems.arrays import Floats
from xapp.problems.cell import rrc
from xapp.problems.cell.allocation import SYMBOLS, THRESHOLD, prbs_of
from xapp.problems.cell.batch import Reports

_EPSILON = 0.02


def utility_gradient(links: Links, reports: Reports, exact: Floats, beta: float, rng: np.random.Generator) -> Floats:
    """Return the gradient of q − β·ς at the decisions in force, which were rounded from `exact`, in their shape.

    A slice's service depends on its own capacity alone, so one more run of the model, with every capacity perturbed,
    gives all those derivatives. A symbol is a coarse step for the downlink, as a dB is for the uplink, and a derivative
    at one point would send the actor back and forth across it. So a third run takes both steps, to the whole values
    beside `exact`.
    """
    params, decisions = links.params, reports.in_force
    capacity_prbs, settings = params.capacity_prbs(decisions), decisions[:, :2]
    # Balance counts only among the main band's pools, so that it never holds SUL back.
    imbalance = beta * (reports.load - reports.load.mean(axis=(1, 2), keepdims=True)) / params.slices

    def gain(service: SliceQos) -> Floats:
        satisfied = reports.weight * (service.satisfaction - reports.satisfaction)
        gained: Floats = satisfied - imbalance * (service.load - reports.load)
        return gained

    delta_prbs = capacity_prbs * np.where(rng.random(capacity_prbs.shape) < 0.5, _EPSILON, -_EPSILON)
    by_capacity = gain(links.serve(capacity_prbs + delta_prbs, settings[:, THRESHOLD])) / delta_prbs
    gradient = np.zeros(decisions.shape)
    prbs_of(gradient)[:] = by_capacity * params.airtime(settings[:, SYMBOLS])[..., None]

    low, high = params.settings_range
    if (low < high).any():
        step = np.where((settings == low) | ((exact[:, :2] > settings) & (settings < high)), 1, -1)
        capacity_prbs[:, 0] *= 1 + step[:, SYMBOLS, None] / settings[:, SYMBOLS, None]
        by_setting = gain(links.serve(capacity_prbs, (settings + step)[:, THRESHOLD])).sum(axis=2) * step
        by_setting[:, SYMBOLS] -= (by_capacity * prbs_of(decisions))[:, 1].sum(axis=1) / rrc.SYMBOLS
        # Past the end of what is allowed, there is nothing more to gain.
        inward = np.where(by_setting > 0, exact[:, :2] < high, exact[:, :2] > low)
        gradient[:, :2] = by_setting * (inward & (low < high))
    return gradient
