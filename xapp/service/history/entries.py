"""What is stored of each event, as MessagePack. This is part of the file's format: add fields, and change none."""

from typing import Any

from msgspec import Raw, Struct, msgpack

MISSED = 10_000
"""`Measured.misses` when every UE misses."""


class Measured(Struct, array_like=True, gc=False):
    """One slice in one report. Whole numbers store compactly, and None is not known."""

    name: str
    idle: bool
    """It is known that none of its UEs had traffic."""
    overflowed: bool
    """A delay was too long to measure, as under a long queue. That direction's delay is then None."""
    min_prb_ratio: int
    max_prb_ratio: int
    min_in_force: int | None
    max_in_force: int | None
    misses: int | None
    used_permille: int | None
    dl_bps: int | None
    dl_delay_us: int | None
    """The longest of its UEs' mean delays."""
    ul_bps: int | None = None
    ul_delay_us: int | None = None


class Sla(Struct, gc=False):
    """What one UE of a slice needs. With nothing, the slice is best effort."""

    dl_bps: float | None = None
    ul_bps: float | None = None
    dl_delay_ms: float | None = None
    ul_delay_ms: float | None = None


class _Entry(Struct, tag_field="event", omit_defaults=True, gc=False):
    time_s: float


class Indication(_Entry, tag="indication"):
    """A `/kpm` body and its `Answer`. Both stay encoded when they are read, since most readers need neither."""

    request: Raw
    answer: Raw
    applying: bool
    """Whether the ratios in force were the xApp's."""
    applied: bool
    """Whether the decision was to be put in force."""
    slices: list[Measured]
    """Empty where nothing was decided."""
    score: float | None = None
    fallback: bool = False
    undecided: str | None = None
    static: list[tuple[int, int]] | None = None
    """Each slice's static minimum and maximum, where they are known."""


class Control(_Entry, tag="control"):
    """A control that was sent, with only what it changes."""

    control: int
    ratios: dict[str, tuple[int, int]]
    caps: dict[str, int]
    seq: int | None
    why: str


class Outcome(_Entry, tag="outcome"):
    """Whether a control was acknowledged, refused or unanswered."""

    control: int
    outcome: str
    cause: str


class Change(_Entry, tag="change"):
    """The mode or the link changed, or something was found wrong."""

    mode: str
    what: str


type Entry = Indication | Control | Outcome | Change


class _Block(Struct):
    granulPeriod: Any = None


class _Blocks(_Block):
    ueMeasData: dict[str, _Block | None] | None = None


class _Request(Struct):
    slices: list[Sla]
    indication: _Blocks | None = None


encode = msgpack.Encoder().encode
decode_entries = msgpack.Decoder(list[Entry]).decode
_decode_request = msgpack.Decoder(_Request).decode


def frame(message: object) -> bytes:
    """Return a message to or from a worker: its length in four bytes, and then MessagePack."""
    body = encode(message)
    return len(body).to_bytes(4) + body


def slas_of(indication: Indication) -> list[Sla]:
    """Return the SLA of each of a report's slices."""
    return _decode_request(indication.request).slices


def period_s_of(indication: Indication) -> float:
    """Return the granularity period that a report states, or else one second."""
    whole = _decode_request(indication.request).indication or _Blocks()
    stated = (block.granulPeriod for block in (whole, *(whole.ueMeasData or {}).values()) if block)
    return next((ms / 1000 for ms in stated if type(ms) in (int, float) and 1 <= ms <= 60_000), 1.0)


def flat_answer(indication: Indication) -> dict[str, Any] | None:
    """Return the answer as `/kpm` gives it, with the decision's fields beside its own."""
    answer: dict[str, Any] | None = msgpack.decode(indication.answer)
    if answer:
        answer |= answer.pop("decision")
    return answer
