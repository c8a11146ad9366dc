"""The problem `toy`: queues share one link. This module is all that the service needs."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from xapp.errors import BadInput
from xapp.problems.arrays import Bools, Floats
from xapp.problems.base import Codec, Feature, Problem, ScenarioConfig, Size, WireModel, by_name

MAX_BPS = 1e12


class Scenario(ScenarioConfig, frozen=True):
    """The keys of a scenario file."""

    queues: Annotated[int, Meta(ge=1, le=8)] = 2
    link_bps: Annotated[float, Meta(ge=1, le=MAX_BPS)] = 1e6


class ToyReport(WireModel):
    """What a node sends: each queue's demand."""

    demand_bps: Annotated[list[Annotated[float, Meta(ge=1, le=MAX_BPS)]], Meta(min_length=1, max_length=8)]
    scenario: Scenario = Scenario()


class ToyDecision(WireModel):
    """What a node gets back: each queue's share of the link."""

    share: list[float]


class Reports(NamedTuple):
    """A batch of reports. `demand_bps` is (reports, queues), and so is a batch of decisions."""

    scenario: Scenario
    demand_bps: Floats


class LoadCodec(Codec[Reports, Floats]):
    """The state is each queue's load. The action is each queue's weight, which is scaled to a share."""

    name = "load"

    def state_layout(self, size: Size) -> list[Feature]:
        return [Feature("load", "share of the link", 0, MAX_BPS, str(queue)) for queue in range(*size)]

    def action_layout(self, size: Size) -> list[Feature]:
        return [Feature("share", "relative weight", 0, 1, str(queue)) for queue in range(*size)]

    def encode(self, reports: Reports) -> Floats:
        return (reports.demand_bps / reports.scenario.link_bps).astype(np.float32)

    def decode(self, actions: Floats, reports: Reports) -> Floats:
        shares = actions.astype(float) + 1e-9
        return shares / shares.sum(axis=1, keepdims=True)


class Toy(Problem[Scenario, ToyReport, Reports, Floats]):
    """It has only the methods that a problem must have."""

    name = "toy"
    summary = "Shares a link among queues. The score is the satisfaction of the worst."
    scenario_type, report_type, decision_type = Scenario, ToyReport, ToyDecision
    size_names = ("queues",)
    codecs = by_name(LoadCodec())

    def size(self, report: ToyReport) -> Size:
        return (len(report.demand_bps),)

    def scenario_size(self, scenario: Scenario) -> Size:
        return (scenario.queues,)

    def operating_point(self, scenario: Scenario) -> dict[str, float]:
        return {"link_bps": scenario.link_bps}

    def example(self, scenario: Scenario) -> ToyReport:
        return ToyReport([scenario.link_bps / 2] * scenario.queues, scenario)

    def stack(self, reports: Sequence[ToyReport]) -> Reports:
        return Reports(reports[0].scenario, np.array([report.demand_bps for report in reports]))

    def unstack(self, reports: Reports) -> list[ToyReport]:
        return [ToyReport(demand_bps, reports.scenario) for demand_bps in reports.demand_bps.tolist()]

    def rule(self, reports: Reports) -> Floats:
        return np.full_like(reports.demand_bps, 1 / reports.demand_bps.shape[1])

    def feasible(self, decisions: Floats, reports: Reports) -> Bools:
        return (decisions >= 0).all(axis=1) & np.isclose(decisions.sum(axis=1), 1)

    def write_decisions(self, decisions: Floats, reports: Reports) -> list[ToyDecision]:
        return [ToyDecision(share) for share in decisions.tolist()]

    def read_decisions(self, decisions: Sequence[ToyDecision], reports: Reports) -> Floats:
        if any(len(decision.share) != reports.demand_bps.shape[1] for decision in decisions):
            raise BadInput("decision.share needs one item for each queue")
        return np.array([decision.share for decision in decisions])


PROBLEM = Toy()
