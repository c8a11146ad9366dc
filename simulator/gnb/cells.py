"""The cells behind the agents: they run under what the controls left in force, and keep their true results."""

from collections import defaultdict
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from simulator.gnb.agent import Agent, Quirks
from simulator.gnb.reports import Values
from simulator.ran.kpm import Kpm, indications
from simulator.ran.world import RanWorld, held
from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.problems.base import Json
from xapp.problems.ran.batch import Decisions
from xapp.problems.ran.projection import padded_caps
from xapp.problems.ran.scenario import Scenario, Sla
from xapp.problems.targets import slice_key

FIRST_GNB_ID = 0x100000
"""Far from srsRAN's default of 411, so that a real gNB never gets the ratios that a simulated one is owed."""


class Results:
    """Means over periods and cells."""

    def __init__(self) -> None:
        self.periods = 0
        self._sums: defaultdict[tuple[str, ...], float] = defaultdict(float)

    def add(self, values: Mapping[tuple[str, ...], float]) -> None:
        self.periods += 1
        for key, value in values.items():
            self._sums[key] += value

    def summary(self) -> Json:
        means: Json = {"periods": self.periods}
        for (*group, name), total in self._sums.items():
            (means.setdefault(group[0], {}) if group else means)[name] = total / self.periods
        return means


class SimulatedCells:
    """The cells that `RanWorld` draws for this seed, each with an agent. They are never drawn again.

    `static` has the gNB's own minimum and maximum ratios, by slice. A twin of each cell keeps those throughout.
    """

    def __init__(
        self,
        scenario: Scenario,
        count: int = 1,
        seed: int = 0,
        quirks: Quirks | None = None,
        static: Mapping[str, tuple[int, int]] | None = None,
        first_gnb_id: int = FIRST_GNB_ID,
    ) -> None:
        quirks, static, labels = quirks or Quirks(), static or {}, [part.label for part in scenario.slices]
        if unknown := static.keys() - labels:
            raise BadInput(f"the scenario has no slice {quoted(min(unknown))}. {suggest(min(unknown), labels)}")
        if sum(least for least, _ in static.values()) > 100:
            raise BadInput("the static minimums add up to more than 100")
        if scenario.steer == "ue":
            quirks = quirks._replace(ccc=False)
        self.world = RanWorld(replace(scenario, steer="slice"), count, np.random.default_rng(seed))
        self.world.reset()
        self.period_ms = round(1000 * scenario.period_s)
        self._twin = deepcopy(self.world)
        self._static = {slice_key(part.sst, part.sd): static.get(part.label, (0, 100)) for part in scenario.slices}
        self._described = self.world.wire_reports()
        self._controls = [0] * count

        one_ue = Kpm._make(np.zeros((len(Kpm._fields), 1, self.world.traffic.layout.directions, 1)))
        [example] = indications(one_ue, self.period_ms, scenario.measurements == "all")
        measured = list(_by_ue(example)["0"])
        self.agents = [
            Agent(first_gnb_id + index, cell.prbs, measured, dict(self._static), quirks)
            for index, cell in enumerate(self._described)
        ]
        self._measure()

    def step(self) -> dict[tuple[str, ...], float]:
        """Run one period, and return its results, for `Results`."""
        agents = self.agents
        caps = {
            row: [agent.caps.get(int(ue), 100) for part in cell.slices for ue in part.ues]
            for row, (agent, cell) in enumerate(zip(agents, self._described, strict=True))
            if agent.caps
        }
        ratios = np.array([list(agent.ratios.values()) for agent in agents], float)
        outcome = self.world.step(Decisions(ratios, padded_caps(caps, len(agents))))
        static = self._twin.step(held(np.tile(np.array(list(self._static.values()), float), (len(agents), 1, 1))))
        before, self._controls = self._controls, [agent.controls for agent in agents]
        self._measure()
        results: dict[tuple[str, ...], NDArray[Any]] = {
            ("score",): outcome.score,
            ("static_score",): static.score,
            **{("misses", name): 1 - met for name, met in outcome.satisfaction.items()},
            **{("static_misses", name): 1 - met for name, met in static.satisfaction.items()},
            ("carried_bps",): outcome.details["carried_bps"],
            ("static_carried_bps",): static.details["carried_bps"],
            ("controlled_share",): np.not_equal(before, self._controls),
        }
        return {key: float(values.mean()) for key, values in results.items()}

    def cells_toml(self, name: str, policy: str = "ran") -> str:
        """The `cells.toml` with which the xApp steers these cells."""
        cells = []
        for index, (agent, cell) in enumerate(zip(self.agents, self._described, strict=True)):
            slices = []
            for part, (least, most) in zip(cell.slices, self._static.values(), strict=True):
                sla = {key: value for key in Sla.__struct_fields__ if (value := getattr(part, key)) is not None}
                slices.append(sla | {"ues": part.ues, "static_min_prb_ratio": least, "static_max_prb_ratio": most})
            cells.append(
                {
                    "name": name if len(self.agents) == 1 else f"{name}-{index + 1}",
                    "e2_node": agent.node.name,
                    "prbs": agent.prbs,
                    "period_ms": self.period_ms,
                    "policy": policy,
                    "apply": True,
                    "slice": slices,
                }
            )
        return msgspec.toml.encode({"cell": cells}).decode()

    def _measure(self) -> None:
        for agent, report in zip(self.agents, self.world.wire_reports(), strict=True):
            agent.ues = _by_ue(report.indication)
            agent.caps = {ue: cap for ue, cap in agent.caps.items() if str(ue) in agent.ues}


def _by_ue(indication: Any) -> dict[str, Values]:
    """The values of one of the world's indications, which has one of each measurement for each UE."""
    blocks = indication.ue_meas_data.items()
    return {ue: {name: value for name, [value] in block.meas_data.items()} for ue, block in blocks}
