"""What a subscription of each KPM report style is sent, from the measurements of a cell's UEs."""

from statistics import fmean
from typing import Any

from xapp.e2 import kpm
from xapp.problems.ran.indication import NAMES, Block, Indication

_REAL = {name for names in NAMES for name in (names.throughput, names.delay)}
_MEANS = {name for names in NAMES for name in (names.delay, names.drop_rate)}

type Values = dict[str, Any]
"""One value for each measurement, or None."""


def offered(measured: list[str]) -> list[str]:
    """The measurements of a node whose UEs have these, of which the PRBs in use also tell two more."""
    return measured + [name for names in NAMES if names.used in measured for name in (names.percent, names.available)]


def report(action: kpm.ActionDefinition, ues: dict[str, Values], prbs: int, period_ms: int) -> bytes | None:
    """The message of an indication, or None if it would have no UE. As in srsRAN, a condition on the UEs is ignored."""
    used = {names.used: sum(values.get(names.used, 0) for values in ues.values()) for names in NAMES}

    def block(values: Values) -> Block:
        for names in NAMES:
            values = values | {
                names.percent: 100 * values.get(names.used, 0) // prbs,
                names.available: prbs - used[names.used],
            }
        return Block({name: [_typed(name, values[name])] for name in action.measurements}, period_ms)

    if action.style in (2, 5):
        ues = {key: ues[key] for ue in action.ues if (key := str(ue.number)) in ues}
    if action.style <= 2:
        whole = block({name: _total(name, ues) for name in (*action.measurements, *used)})
        return kpm.write_indication(Indication(whole.meas_data, period_ms))
    if not ues:
        return None
    blocks: dict[str, Block | None] = {ue: block(values) for ue, values in ues.items()}
    return kpm.write_indication(Indication(None, period_ms, blocks), by_measurement=action.style == 3)


def without_rlc(values: Values) -> Values:
    """What is left with RLC metrics off: the PRBs, and a throughput of 0."""
    throughputs = {names.throughput: 0.0 for names in NAMES}
    return {name: value if name.startswith("RRU.") else throughputs.get(name) for name, value in values.items()}


def _total(name: str, ues: dict[str, Values]) -> float | None:
    known = [values[name] for values in ues.values() if values.get(name) is not None]
    if name in _MEANS:
        return fmean(known) if known else None
    return float(sum(known))


def _typed(name: str, value: float | None) -> float | int | None:
    return value if value is None or name in _REAL else min(int(value), 2**32 - 1)
