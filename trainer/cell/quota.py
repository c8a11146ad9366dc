"""`quota`: gradient ascent on q in a closed loop, over plain cells of many sizes and kinds of traffic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from msgspec import structs

from simulator.cell.plain_traffic import Kind, PlainCells
from simulator.replay.cells import RecordedCell
from simulator.traces import Trace
from trainer.cell.quota_actor import QuotaActor
from trainer.cell.quota_lessons import KpmLesson, Lesson, ReportLesson
from trainer.optimisation import Optimisation, adam
from trainer.recipe import Artifact, GradientTraining, Ranges, Recipe, Row
from xapp.errors import BadInput
from xapp.oran.plain_cell import Setup
from xapp.problems.cell.allocation import params_of
from xapp.problems.cell.rule import typical_ue_prbs
from xapp.problems.cell.scenario import MAX_SIMULATED_UES, Scenario, Slice

PLAIN = Scenario(prbs=106, sul_prbs=0, duplex="fdd", first_ues=10, last_ues=70)
SLICES = (2, 8)
PRBS = (6, 273)
ROUND_UPDATES = 200
_KINDS: tuple[Kind, ...] = ("steady", "steady", "full buffer", "on/off")
_TRACE_LOADS = (1.0, 8.0)
"""A trace is also played with more demand than was recorded, since a cell with room teaches nothing."""


@dataclass(frozen=True)
class Quota:
    width: int = 48
    mixing_layers: int = 2
    rate: float = 4e-3
    cells: int = 96
    """In a lesson. Each update takes one period of one lesson."""
    lessons: int = 21
    periods: int = 6
    report_share: float = 0.15
    trace_share: float = 0.5
    """Of the lessons: with whole `cell` reports, and from traces where there are any. The rest are modelled KPM."""

    def start(self, scenario: Scenario, seed: int, rounds: int, traces: Sequence[Trace] = ()) -> QuotaTraining:
        if scenario.sul_prbs or scenario.duplex == "dynamic":
            raise BadInput(
                'recipe "quota" is for plain cells: give the scenario sul_prbs = 0 and duplex "fdd" or "tdd"'
            )
        sliced = [trace for trace in traces if len(trace.slices) != 1]
        if traces and not sliced:
            raise BadInput(
                f"{traces[0].name}: has one slice, so nothing to learn. Split its UEs with --slice NAME=UE,UE."
            )
        return QuotaTraining(self, scenario, seed, rounds, [RecordedCell(trace) for trace in sliced])

    start_on_traces = start


class QuotaTraining(GradientTraining):
    def __init__(self, quota: Quota, scenario: Scenario, seed: int, rounds: int, recorded: list[RecordedCell]) -> None:
        self._quota, self._scenario, self._recorded = quota, scenario, recorded
        self._rng = np.random.default_rng([seed, 2])
        counts = [*SLICES, len(scenario.slices), *(len(cell.trace.slices) for cell in recorded)]
        self._slices = min(counts), max(counts)
        self._actor = QuotaActor(quota.width, quota.mixing_layers)
        optimiser = adam(self._actor.parameters(), quota.rate, beta2=0.98)
        self._optimisation = Optimisation(optimiser, warmup=True, decay=0.8, max_grad_norm=0.03)
        self._lessons = [self._new_lesson() for _ in range(quota.lessons)]
        for place, lesson in enumerate(self._lessons):
            lesson.periods_left -= place % quota.periods
        ranges: Ranges = {"slices": self._slices, "sul_prbs": (0, 0), "dl_symbols_to_choose": (0, 0)}
        checks = [structs.replace(PLAIN, slices=(Slice(),) * count) for count in self._slices]
        settings = {"prbs": PRBS, "trace_rows": sum(cell.trace.rows for cell in recorded)}
        super().__init__(Artifact(self._actor, ranges, checks, settings), rounds, ROUND_UPDATES, quota.cells)

    def step(self) -> Row:
        place = self.steps % len(self._lessons)
        lesson = self._lessons[place]
        shares = self._actor(torch.from_numpy(lesson.states()))[..., 0]
        slope = lesson.apply(shares.detach().numpy().astype(float))
        loss = ((shares + 1e-9).log() * (torch.from_numpy(slope).float() / -len(slope))).sum()
        self._optimisation.step(loss, self.progress)
        if not lesson.periods_left:
            self._lessons[place] = self._new_lesson()
        return {"score": lesson.score}

    def _new_lesson(self) -> Lesson:
        quota, rng = self._quota, self._rng
        if self._recorded and rng.random() < quota.trace_share:
            return self._trace_lesson()
        slices = int(rng.integers(*self._slices, endpoint=True))
        # Half are of the largest size, where rounding hides least of what there is to learn.
        prbs = max(round(_log_uniform(rng, PRBS)) if rng.random() < 0.5 else PRBS[1], slices)
        if rng.random() < quota.report_share:
            return ReportLesson(self._report_scenario(slices, prbs), quota.cells // 2, quota.periods, rng)
        cells = PlainCells(
            rng,
            quota.cells,
            slices,
            int(rng.choice([2, 4, 6, 8, 12, 24], p=[0.15, 0.25, 0.25, 0.2, 0.1, 0.05])),
            _KINDS[rng.integers(len(_KINDS))],
            light_share=rng.uniform(0, 0.5),
            loads=(0.5, 3.5),
            radius_m=rng.uniform(250, 900),
            prbs=prbs,
        )
        setup = Setup(prbs, cells.required_bps, bool(rng.random() < 0.25), int(rng.choice([0, 5, 10, 10])))
        return KpmLesson(setup, [cells.next_period() for _ in range(quota.periods + 1)], rng)

    def _report_scenario(self, slices: int, prbs: int) -> Scenario:
        """The user's own, or one of this size that is loaded at random."""
        rng = self._rng
        if rng.random() < 0.3:
            return structs.replace(self._scenario, traffic="fluid", episode_periods=self._quota.periods)
        parts = tuple(Slice(dl_bps=down, ul_bps=up) for down, up in (2e5 * 10 ** rng.random((slices, 2))).tolist())
        scenario = structs.replace(PLAIN, prbs=prbs, slices=parts, min_share=float(rng.choice([0, 0.1])))
        full_ues = prbs / typical_ue_prbs(params_of(scenario)).mean(axis=1)[rng.integers(2)]
        ues = np.clip(full_ues * rng.uniform(0.5, 2), slices, MAX_SIMULATED_UES // 10)
        return structs.replace(scenario, ues=int(ues))

    def _trace_lesson(self) -> Lesson:
        quota, rng = self._quota, self._rng
        lengths = np.array([cell.periods for cell in self._recorded])
        cell = self._recorded[rng.choice(len(lengths), p=lengths / lengths.sum())]
        load, starts = _log_uniform(rng, _TRACE_LOADS), rng.integers(cell.periods, size=quota.cells)
        periods = [cell.traffic((starts + ahead) % cell.periods, load) for ahead in range(quota.periods + 1)]
        return KpmLesson(cell.setup(load), periods, rng)


def _log_uniform(rng: np.random.Generator, ends: tuple[float, float]) -> float:
    return float(np.exp(rng.uniform(*np.log(ends))))


RECIPE = Recipe("PRB shares for plain cells of 2 to 8 slices", "quota", "score", (), 60, Quota(), PLAIN)
