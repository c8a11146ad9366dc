"""What a node does, over either transport."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import msgspec

from xapp.errors import Unavailable, XappError
from xapp.wire import MAX_BATCH_ITEMS, Answer, Kpi, ProblemDetails, Refusal, Request, Result


class NoAnswer(Unavailable):
    """The xApp is not there, or did not answer in time."""


class Refused(XappError):
    """The xApp answered with an error."""

    def __init__(self, details: ProblemDetails) -> None:
        super().__init__(details.detail)
        self.status, self.title = details.status, details.title


class BaseClient(ABC):
    """A connection to an xApp, over which nodes ask for decisions and report KPIs."""

    timeout_s: float

    def decide(
        self,
        *,
        report: Any = None,
        state: Sequence[float] | Any = None,
        policy: str | None = None,
        node: str | None = None,
        seq: int | None = None,
    ) -> Answer:
        """Return a decision for one report or state. NumPy arrays may stand for lists. Raise Refused or NoAnswer."""
        result = self.send(Request(policy, node, seq, state, report))  # type: ignore[arg-type]
        if isinstance(result, Refusal):
            raise Refused(result.error)
        return result

    @abstractmethod
    def decide_batch(self, requests: Sequence[Request]) -> list[Result]:
        """Return one result for each request, in order."""

    @abstractmethod
    def send_kpis(self, kpis: Sequence[Kpi]) -> None:
        """Report what decisions achieved. Raise Refused or NoAnswer."""

    @abstractmethod
    def close(self) -> None:
        """Close the connection. The next call opens another."""

    def send(self, request: Request) -> Result:
        """Return the result of one request."""
        return self.decide_batch([request])[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _as_list(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"{type(value).__name__} cannot be sent as JSON")
    return value.tolist()


encode = msgspec.json.Encoder(enc_hook=_as_list).encode
read_answer = msgspec.json.Decoder(Answer).decode


def documents(field: str, items: Sequence[Any], max_bytes: int) -> Iterator[bytes]:
    """Yield `{field: items}` as JSON, in as many documents as the limits on items and bytes call for."""
    if len(items) <= MAX_BATCH_ITEMS and (len(whole := encode({field: items})) <= max_bytes or len(items) == 1):
        if items:
            yield whole
        return
    for half in (items[: len(items) // 2], items[len(items) // 2 :]):
        yield from documents(field, half, max_bytes)


def read_result(document: bytes | msgspec.Raw) -> Result:
    """Parse one request's result."""
    try:
        return read_answer(document)
    except msgspec.ValidationError:
        return msgspec.json.decode(document, type=Refusal)
