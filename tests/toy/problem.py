"""A toy `xapp/problems/NAME/`: queues share one link."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from xapp.errors import BadInput
from xapp.problems.base import Codec, Feature, Problem, ScenarioConfig, SliceView, WireModel

MAX_BPS = 1e12


class Scenario(ScenarioConfig, frozen=True):
    queues: Annotated[int, Meta(ge=1, le=8)] = 2
    link_bps: Annotated[float, Meta(ge=1, le=MAX_BPS)] = 1e6


class ToyReport(WireModel):
    demand_bps: Annotated[list[Annotated[float, Meta(ge=1, le=MAX_BPS)]], Meta(min_length=1, max_length=8)]
    scenario: Scenario = Scenario()


class ToyDecision(WireModel):
    share: list[float]


class Reports:
    def __init__(self, scenario, demand_bps):
        self.scenario, self.demand_bps = scenario, demand_bps


class LoadCodec(Codec):
    name = "load"

    def state_layout(self, size):
        return [Feature("load", "", 0, MAX_BPS, str(queue)) for queue in range(*size)]

    def action_layout(self, size):
        return [Feature("share", "", 0, 1, str(queue)) for queue in range(*size)]

    def encode(self, reports):
        return (reports.demand_bps / reports.scenario.link_bps).astype(np.float32)

    def decode(self, actions, reports):
        shares = actions.astype(float) + 1e-9
        return shares / shares.sum(axis=1, keepdims=True)


class Toy(Problem):
    name = "toy"
    summary = "Shares a link among queues. The score is the satisfaction of the worst."
    scenario_type, report_type, decision_type = Scenario, ToyReport, ToyDecision
    size_names = ("queues",)

    def __init__(self):
        self.codecs = {"load": LoadCodec()}

    def size(self, report):
        return (len(report.demand_bps),)

    def scenario_size(self, scenario):
        return (scenario.queues,)

    def operating_point(self, scenario):
        return {"link_bps": scenario.link_bps}

    def example(self, scenario):
        return ToyReport([scenario.link_bps / 2] * scenario.queues, scenario)

    def stack(self, reports):
        return Reports(reports[0].scenario, np.array([report.demand_bps for report in reports]))

    def unstack(self, reports):
        return [ToyReport(demand_bps, reports.scenario) for demand_bps in reports.demand_bps.tolist()]

    def rule(self, reports):
        return np.full_like(reports.demand_bps, 1 / reports.demand_bps.shape[1])

    def feasible(self, decisions, reports):
        return (decisions >= 0).all(axis=1) & np.isclose(decisions.sum(axis=1), 1)

    def write_decisions(self, decisions, reports):
        return [ToyDecision(share) for share in decisions.tolist()]

    def read_decisions(self, decisions, reports):
        if any(len(decision.share) != reports.demand_bps.shape[1] for decision in decisions):
            raise BadInput("decision.share needs one item for each queue")
        return np.array([decision.share for decision in decisions])

    def difference(self, first, second, reports):
        return abs(first - second).sum(axis=1) / 2

    def slice_summary(self, decision, report):
        pairs = zip(report.demand_bps, decision.share, strict=True)
        return {f"queue{queue}": SliceView(*pair) for queue, pair in enumerate(pairs)}


PROBLEM = Toy()
