"""What this replica's decisions have lately done for each target."""

from collections.abc import Iterable

from xapp.problems.targets import Outcome, SliceTarget


class Findings:
    def __init__(self) -> None:
        self._reported = False
        self._outcomes: set[tuple[SliceTarget, Outcome]] = set()

    def note(self, outcomes: Iterable[tuple[SliceTarget, Outcome]]) -> None:
        """For reports that name their slices. One that names no target's slice is evidence too, with no outcomes."""
        self._reported = True
        self._outcomes.update(outcomes)

    def take(self) -> tuple[bool, set[tuple[SliceTarget, Outcome]]]:
        """Whether any report came since the last call, and the outcomes."""
        taken = self._reported, self._outcomes
        self._reported, self._outcomes = False, set()
        return taken
