"""The messages that nodes and the xApp exchange, over REST or Redis, and their limits."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from xapp.errors import XappError

DEFAULT_POLICY = "backhaul"
DEFAULT_PERCENT = 20.0
MAX_REQUEST_BYTES = 1 << 20
MAX_BATCH_BYTES = 16 << 20
MAX_BATCH_ITEMS = 10_000
MAX_STATE_LENGTH = 8192
MAX_KPI_BYTES = 4 << 20
MAX_NAME_LENGTH = 256

REPORTS_STREAM = "xapp:reports"
KPIS_STREAM = "xapp:kpis"
DEAD_STREAM = "xapp:dead"
REPLY_PREFIX = "xapp:decisions:"
MAX_STREAM_LENGTH = 100_000
REDIS_URL_FORM = "redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], rediss://… or unix://…"

Float32 = Annotated[float, Meta(ge=-3.4028234e38, le=3.4028234e38)]
Name = Annotated[str, Meta(max_length=MAX_NAME_LENGTH)]
Seq = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Source = Literal["policy", "fallback"]
Stage = Literal["live", "shadow", "canary"]


class Request(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Either a `state` or a `report`. `node` and `seq` come back in the answer.

    With no `policy`, `backhaul` decides, unless another policy would read the `state` differently.
    """

    policy: Name | None = None
    node: Name | None = None
    seq: Seq | None = None
    state: Annotated[list[Float32], Meta(max_length=MAX_STATE_LENGTH)] | None = None
    report: Any = None


class Answer(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    policy: str
    version: str
    node: str | None = None
    seq: int | None = None
    source: Source
    reason: str | None = None
    decision: Any


class ProblemDetails(msgspec.Struct):
    """An error, in the form of RFC 9457."""

    type: str
    title: str
    status: int
    detail: str


class Refusal(msgspec.Struct, omit_defaults=True, kw_only=True):
    """What one bad request gets among others, in a batch or on a stream."""

    node: str | None = None
    seq: int | None = None
    error: ProblemDetails


type Result = Answer | Refusal


class BatchReply(msgspec.Struct):
    responses: list[Any]
    """Each is an Answer or a Refusal."""


class Kpi(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True, gc=False):
    """What one decision achieved. A higher score is better; `rule_score` is what the rule would have got."""

    policy: Name
    version: Name
    node: Name | None = None
    seq: Seq | None = None
    source: Source = "policy"
    score: Annotated[float, Meta(ge=-1e15, le=1e15)]
    rule_score: Annotated[float, Meta(ge=-1e15, le=1e15)] | None = None
    satisfaction: Annotated[dict[Name, Annotated[float, Meta(ge=0, le=1)]], Meta(max_length=256)] = {}


class Kpis(msgspec.Struct, forbid_unknown_fields=True):
    kpis: Annotated[list[Kpi], Meta(max_length=MAX_BATCH_ITEMS)]


def details_of(error: XappError) -> ProblemDetails:
    return ProblemDetails("about:blank", error.title, error.status, str(error))
