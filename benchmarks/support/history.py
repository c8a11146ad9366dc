"""Histories that are written at once, with times of the caller's choosing."""

from xapp.problems.ran import PROBLEM
from xapp.service.history.describing import indication_of
from xapp.service.history.entries import encode
from xapp.wire import Answer


def decided(time_s, request, static=None):
    """Return the entry of a `KpmRequest` that the rule answers. With `static` ratios, it is an E2 cell's."""
    reports = PROBLEM.stack([request])
    [decision] = PROBLEM.write_decisions(PROBLEM.rule(reports), reports)
    answer = Answer(
        policy="ran", version="0123456789ab", node=request.node, seq=request.seq, source="policy", decision=decision
    )
    entry = indication_of(time_s, request, answer, reports[0], request.follows_a_decision)
    entry.static = static
    return entry


def commit(writer, cell, entries, now_s, source="e2"):
    """Store entries as the recorder would at `now_s`, and return the writer's `Committed`."""
    writer.add([(cell, source, entry.time_s, encode(entry)) for entry in entries])
    return writer.commit(now_s)
