"""Summarise replays, for one cell or several."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

import msgspec
import numpy as np

if TYPE_CHECKING:
    from simulator.replay.loop import Replay


class MethodResult(msgspec.Struct):
    """One method's scores.

    Unmet demand is the share of the offered bits that a full queue dropped. q is the share of a slice's active UEs that
    met their SLA, as a mean over the slices and reports with any.
    """

    method: str
    unmet: float
    unmet_by_slice: dict[str, float]
    q: float


class Summary(msgspec.Struct):
    """Every method's scores on one cell, or on several together."""

    name: str
    rows: int
    seconds: float
    """In which some UE was present."""
    offered_bits: dict[str, float]
    results: list[MethodResult]
    notes: list[str]


def summarise(played: Replay) -> Summary:
    """Score each method of a replay."""
    trace, results = played.trace, []
    for name, method in played.methods.items():
        unmet_bps, offered_bps = method.unmet_bps.sum(axis=0).tolist(), method.offered_bps.sum(axis=0).tolist()
        by_slice = dict(zip(trace.slices, map(_share, unmet_bps, offered_bps, strict=True), strict=True))
        missed = 1 - method.satisfaction[~np.isnan(method.satisfaction)]
        q = round(1 - _share(float(missed.sum()), missed.size), 9)
        results.append(MethodResult(name, _share(sum(unmet_bps), sum(offered_bps)), by_slice, q))
    bits = (played.offered_bps.sum(axis=0) * trace.period_s).round().tolist()
    seconds, offered_bits = len(trace.time_s) * trace.period_s, dict(zip(trace.slices, bits, strict=True))
    return Summary(trace.name, trace.rows, seconds, offered_bits, results, [*trace.notes, *played.notes])


def combine(summaries: Sequence[Summary]) -> Summary:
    """Merge several cells' summaries, for the methods that all have. Slices of one name count as one."""
    names = list(dict.fromkeys(name for summary in summaries for name in summary.offered_bits))
    offered_bits = np.array([[summary.offered_bits.get(name, 0) for name in names] for summary in summaries])
    by_method = [{result.method: result for result in summary.results} for summary in summaries]
    totals, results = offered_bits.sum(axis=0).tolist(), []
    for method in [method for method in by_method[0] if all(method in each for each in by_method)]:
        shares = [[each[method].unmet_by_slice.get(name, 0) for name in names] for each in by_method]
        unmet_bits = (offered_bits * shares).sum(axis=0).tolist()
        by_slice = dict(zip(names, map(_share, unmet_bits, totals, strict=False), strict=True))
        # A cell with no demand has nothing to satisfy, so it does not count.
        q = fmean([each[method].q for each, bits in zip(by_method, offered_bits, strict=True) if bits.any()] or [1])
        results.append(MethodResult(method, _share(sum(unmet_bits), sum(totals)), by_slice, q))
    rows, seconds = sum(summary.rows for summary in summaries), sum(summary.seconds for summary in summaries)
    return Summary(f"all {len(summaries)} cells", rows, seconds, dict(zip(names, totals, strict=True)), results, [])


def _share(part: float, whole: float) -> float:
    """Return a ratio, rounded past the error of the sums so that methods which serve alike read alike."""
    return round(part / whole, 9) if whole else 0.0
