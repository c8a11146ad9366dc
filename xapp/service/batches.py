"""What passes through the engine: requests with their origin, and the result of each batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from xapp.errors import BadInput
from xapp.parsing import DECODE_ERRORS, Reader
from xapp.policy.safe import rows_of
from xapp.problems.targets import Targets
from xapp.service.loaded_policy import BatchRunner
from xapp.wire import Answer, Request


class RawRequest(Request, gc=False):
    """A request whose report is still JSON, since its type depends on the policy."""

    report: msgspec.Raw = msgspec.Raw()


class SkimmedRequest(RawRequest, gc=False):
    """A request whose report was found by its outer braces alone. They may mislead, so on any error read it in full."""


_read_raw_request = Reader(RawRequest)
_read_skimmed = msgspec.json.Decoder(SkimmedRequest).decode
_HOLLOW = msgspec.Raw(b"{}")


def skim_request(body: bytes | msgspec.Raw) -> Request | None:
    """Return the request in a usual body with a report, or else None.

    Only what surrounds the report is read. To pass over a large one takes a third of the time of decoding it.
    """
    text = bytes(body)
    start, end = text.find(b"{", text.find(b"{") + 1), text.rfind(b"}", 0, text.rfind(b"}")) + 1
    try:
        request = _read_skimmed(b"%b{}%b" % (text[:start], text[end:]))
    except DECODE_ERRORS:
        return None
    if not 0 < start < end or request.report != _HOLLOW or request.state is not None:
        return None
    request.report = msgspec.Raw(memoryview(text)[start:end])
    return request


def read_request(body: bytes | msgspec.Raw) -> Request:
    """Return the request in a body of `/decide`, or raise XappError."""
    try:
        request = _read_raw_request.decode(body)
    except DECODE_ERRORS:
        request = _read_raw_request(body)
    has_report = len(request.report) > 4 or bytes(request.report) not in (b"", b"null")
    if has_report is (request.state is not None):
        raise BadInput(f'give either "state" or "report", but the body has {"both" if has_report else "neither"}')
    return request


@dataclass(frozen=True, eq=False, slots=True)
class Origin:
    """The way by which requests came, and how its bodies are read and its answers written."""

    transport: str
    """The label in the metrics."""
    trusted: bool
    """Whether the caller has the KPI token. Only such reports bear on a rollout, an A1 status or a KPI metric."""
    read: Callable[[Any], Request] = read_request
    write: Callable[[Answer], bytes] = msgspec.json.Encoder().encode
    on_decided: Callable[[BatchResult], None] | None = None
    """Gets every batch: after a lone HTTP reply, and otherwise before the replies."""
    on_chosen: Callable[[Any, Any, dict[int, str]], None] | None = None
    """Gets a batch's reports, decisions and reasons for fallbacks, before its answers are written."""


class BatchResult(msgspec.Struct, gc=False):
    """A batch that has been decided. The lists and the arrays all have one row for each request."""

    runner: BatchRunner
    origin: Origin
    targets: Targets
    requests: list[Request]
    inputs: list[Any]
    """Each request's state, or its report once read."""
    reports: Any
    decisions: Any
    messages: Sequence[Any]
    """The decisions, as on the wire."""
    reasons: dict[int, str]
    """By row, why the rule decided."""

    def rows(self, start: int, count: int) -> BatchResult:
        """Return a result that holds only these rows."""
        span = slice(start, start + count)
        return msgspec.structs.replace(
            self,
            requests=self.requests[span],
            inputs=self.inputs[span],
            reports=self.runner.stack(self.inputs[span]),
            decisions=rows_of(self.decisions, span),
            messages=self.messages[span],
            reasons={row - start: reason for row, reason in self.reasons.items() if start <= row < span.stop},
        )
