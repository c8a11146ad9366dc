"""Summarise replays, for one cell or several."""

from collections.abc import Sequence
from statistics import fmean

import msgspec
import numpy as np

from simulator.replay.compare import Replay
from simulator.replay.match import SliceMatch
from simulator.replay.series import Series, known_mean
from xapp.problems.arrays import Floats
from xapp.problems.ran.scenario import Scenario

type RatiosBySlice = dict[str, dict[str, int]]


class MethodResult(msgspec.Struct):
    """One method's scores, each a mean over the reports with any demand."""

    method: str
    misses: float
    """The weighted mean of the slices' misses: 1 less the cell's score."""
    misses_by_slice: dict[str, float]
    """The share of a slice's active UEs that missed their SLA."""
    delay_ms_by_slice: dict[str, float | None]
    """The mean delay, of the slices whose SLA has one."""
    carried_bps: float
    unmet: float
    """The share of the offered bits that a full queue dropped."""
    unmet_by_slice: dict[str, float]
    q: float
    """1 less the slices' misses, with no weights."""


class Summary(msgspec.Struct):
    """Every method's scores on one cell, or on several together."""

    name: str
    rows: int
    seconds: float
    """In which some UE was present."""
    offered_bits: dict[str, float]
    results: list[MethodResult]
    notes: list[str] = []
    match: list[SliceMatch] = []
    static_ratios: RatiosBySlice | None = None
    best_static_ratios: RatiosBySlice | None = None


def summarise(played: Replay) -> Summary:
    """Score each method of a replay."""
    trace = played.trace

    def named(ratios: Floats | None) -> RatiosBySlice | None:
        pairs = () if ratios is None else zip(trace.slices, ratios.astype(int).tolist(), strict=True)
        return {name: {"min_prb_ratio": low, "max_prb_ratio": high} for name, (low, high) in pairs} or None

    return Summary(
        trace.name,
        trace.rows,
        len(trace.time_s) * trace.period_s,
        dict(zip(trace.slices, (trace.offered_bps.sum(axis=0) * trace.period_s).round().tolist(), strict=True)),
        [_result(name, series, played.scenario) for name, series in played.methods.items()],
        [*trace.notes, *played.notes],
        played.match,
        named(trace.static_ratios),
        named(played.best_ratios),
    )


def _result(method: str, series: Series, scenario: Scenario) -> MethodResult:
    names = [slice_.label for slice_ in scenario.slices]
    unmet_bps, offered_bps = series.unmet_bps.sum(axis=0).tolist(), series.offered_bps.sum(axis=0).tolist()
    delays_ms = zip(scenario.slices, known_mean(series.delay_ms).tolist(), strict=True)
    return MethodResult(
        method,
        known_mean(series.weighted_misses(scenario)).item(),
        dict(zip(names, known_mean(series.misses).tolist(), strict=True)),
        {slice_.label: delay_ms or None for slice_, delay_ms in delays_ms if slice_.dl_delay_ms},
        float(series.sent_bps.sum(axis=1).mean()),
        _share(sum(unmet_bps), sum(offered_bps)),
        dict(zip(names, map(_share, unmet_bps, offered_bps, strict=True), strict=True)),
        round(1 - known_mean(series.misses.ravel()).item(), 9),
    )


def combine(summaries: Sequence[Summary]) -> Summary:
    """Merge several cells' summaries, for the methods that all have. Slices of one name count as one."""
    names = list(dict.fromkeys(name for summary in summaries for name in summary.offered_bits))
    offered_bits = np.array([[summary.offered_bits.get(name, 0) for name in names] for summary in summaries])
    seconds = np.array([summary.seconds for summary in summaries])
    by_method = [{result.method: result for result in summary.results} for summary in summaries]
    totals, results = offered_bits.sum(axis=0).tolist(), []

    def over_time(values: list[float], offered: Floats) -> float:
        """A cell or a slice with no demand has nothing to satisfy, so it does not count."""
        return _share(float(seconds * (offered > 0) @ values), float(seconds @ (offered > 0)))

    for method in [method for method in by_method[0] if all(method in each for each in by_method)]:
        cells = [each[method] for each in by_method]
        shares = [[cell.unmet_by_slice.get(name, 0) for name in names] for cell in cells]
        unmet_bits = (offered_bits * shares).sum(axis=0).tolist()
        results.append(
            MethodResult(
                method,
                over_time([cell.misses for cell in cells], offered_bits.sum(axis=1)),
                {
                    name: over_time([cell.misses_by_slice.get(name, 0) for cell in cells], offered)
                    for name, offered in zip(names, offered_bits.T, strict=True)
                },
                {},
                float(np.average([cell.carried_bps for cell in cells], weights=seconds)),
                _share(sum(unmet_bits), sum(totals)),
                dict(zip(names, map(_share, unmet_bits, totals, strict=True), strict=True)),
                fmean([cell.q for cell, bits in zip(cells, offered_bits, strict=True) if bits.any()] or [1]),
            )
        )
    rows, name = sum(summary.rows for summary in summaries), f"all {len(summaries)} cells"
    return Summary(name, rows, float(seconds.sum()), dict(zip(names, totals, strict=True)), results)


def _share(part: float, whole: float) -> float:
    """Return a ratio, rounded past the error of the sums so that methods which serve alike read alike."""
    return round(part / whole, 9) if whole else 0.0
