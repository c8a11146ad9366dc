"""A `backhaul` report and decision, as on the wire. Lists are per HAA."""

from typing import Annotated

from msgspec import Meta

from xapp.problems.backhaul.scenario import MAX_HAAS, SERVICES, Scenario
from xapp.problems.base import Gain, Rate, WireModel


class PerService(WireModel):
    """One list for each service, with an item for each HAA."""

    embb: list[Rate]
    urllc: list[Rate]
    mmtc: list[Rate]

    def rows(self) -> tuple[list[float], list[float], list[float]]:
        """Return the lists in the order of `SERVICES`."""
        return self.embb, self.urllc, self.mmtc


class BackhaulReport(WireModel):
    """One period's measurements. docs/backhaul.md gives the fields."""

    hour: Annotated[float, Meta(ge=0, le=24)]
    gain: Annotated[list[Gain], Meta(min_length=1, max_length=MAX_HAAS)]
    demand_bps: PerService
    bandwidth_hz: PerService | None = None
    scenario: Scenario = Scenario()

    def __post_init__(self) -> None:
        haas = len(self.gain)
        for field, lists in (("demand_bps", self.demand_bps), ("bandwidth_hz", self.bandwidth_hz)):
            if lists and not len(lists.embb) == len(lists.urllc) == len(lists.mmtc) == haas:
                service, row = next(pair for pair in zip(SERVICES, lists.rows(), strict=True) if len(pair[1]) != haas)
                raise ValueError(f"{field}.{service} has {len(row)} items, but gain has {haas}: one for each HAA")
        if self.scenario.stated_haas not in (None, haas):
            raise ValueError(f"gain has {haas} items, but the scenario has {self.scenario.stated_haas} HAAs")


class SliceShare(WireModel):
    """Each service's share of the band."""

    embb: float
    urllc: float
    mmtc: float


class BackhaulDecision(WireModel):
    """Each service's share, and its bandwidth at each HAA."""

    slice_share: SliceShare
    bandwidth_hz: PerService
