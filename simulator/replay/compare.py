"""Play one trace under the policies, the static ratios, no quotas and the recorded ratios."""

from collections.abc import Mapping
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

import numpy as np

from simulator.replay import methods
from simulator.replay.frames import with_frames
from simulator.replay.loop import Method, Schedule, play
from simulator.replay.match import SliceMatch, match
from simulator.replay.search import best_static
from simulator.replay.series import Series, as_recorded, known_mean
from simulator.replay.slas import scenario_of, with_load
from simulator.traces import Trace
from xapp.problems.arrays import Floats
from xapp.problems.ran.scenario import Scenario

STATIC, NO_QUOTAS, BEST = "static ratios", "no quotas", "best static ratios"
RECORDED_RATIOS, RECORDED_GRANTS = "recorded split", "recorded grants"


class Replay(NamedTuple):
    """A trace, and what each method did with it."""

    trace: Trace
    scenario: Scenario
    methods: dict[str, Series]
    best_ratios: Floats
    """(slices, 2)."""
    match: list[SliceMatch]
    """Empty if the trace does not have its ratios and grants."""
    notes: list[str]


def replay(
    recorded: Trace, sources: Mapping[str, methods.Source], report_s: float | None = None, load: float = 1.0
) -> Replay:
    """Play a trace that has its SLAs, with its demand times `load`."""
    recorded = with_frames(recorded)
    trace = with_load(recorded, load)
    scenario = scenario_of(trace, {}, report_s)
    reasons: dict[str, list[str]] = {label: [] for label in sources}
    chosen = {label: methods.prepare(label, source, scenario, reasons[label]) for label, source in sources.items()}
    fixed = {STATIC: trace.static_ratios, NO_QUOTAS: np.full((len(trace.slices), 2), (0.0, 100.0))}
    ratios = {label: each for label, each in fixed.items() if each is not None} | {BEST: best_static(trace, scenario)}
    chosen |= {label: Schedule(each) for label, each in ratios.items()}
    if trace.ratios is not None:
        chosen[RECORDED_RATIOS] = Schedule(trace.ratios, trace.ue_caps)
    series = play_all(trace, scenario, chosen)

    # The search saw only a sample, and may lose on the whole to ratios that were played anyway.
    best = min((BEST, *ratios), key=lambda label: known_mean(series[label].weighted_misses(scenario)).item())
    series[BEST] = series[best]
    if grants := as_recorded(trace, scenario):
        series[RECORDED_GRANTS] = grants
    notes = [
        f"the rule decided {len(why):,} reports in the place of {label}: {why[0]}"
        for label, why in reasons.items()
        if why
    ]
    if len(trace.slices) == 1:
        notes.append("there is one slice, so nothing to share. Split its UEs with --slice NAME=UE,UE.")
    if any("ul_bps" in sla or "ul_delay_ms" in sla for sla in trace.slas):
        notes.append("an SLA speaks of the uplink, but only the downlink is replayed")
    played = series.get(RECORDED_RATIOS) if scenario == scenario_of(recorded, {}) and load == 1 else None
    return Replay(trace, scenario, series, ratios[best], match(recorded, played), notes)


def play_all(trace: Trace, scenario: Scenario, chosen: Mapping[str, Method]) -> dict[str, Series]:
    """Play each method, side by side, since the compiled cell leaves the interpreter to other threads."""
    first = {label: next(other for other in chosen if _alike(chosen[other], each)) for label, each in chosen.items()}
    with ThreadPool() as pool:
        jobs = {
            label: pool.apply_async(play, (trace, scenario, chosen[label])) for label in chosen if first[label] == label
        }
        return {label: jobs[first[label]].get() for label in chosen}


def _alike(one: Method, other: Method) -> bool:
    if isinstance(one, Schedule) and isinstance(other, Schedule) and one.ue_caps is other.ue_caps:
        return bool((one.ratios == other.ratios).all())
    return one is other
