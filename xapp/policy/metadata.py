"""What a policy file says about itself, as JSON under the ONNX metadata key `xapp`."""

import hashlib
from typing import Annotated, Any

import msgspec

from xapp.errors import BadInput, TooLarge
from xapp.parsing import Reader, quoted
from xapp.policy.limits import MAX_METADATA_BYTES, MAX_METADATA_DEPTH

KEY = "xapp"
FORMAT = 1
IR_VERSION = 10
OPSET = 18
INPUT = "state"
OUTPUT = "action"


class Check(msgspec.Struct):
    """A batch of states of one size and the trained actor's actions, as nested lists. The loader replays them."""

    size: tuple[int, ...]
    state: list[Any]
    action: list[Any]


class Metadata(msgspec.Struct, kw_only=True):
    """A policy's problem, codec, training ranges, provenance and check states."""

    format: int = FORMAT
    problem: str
    codec: str
    ranges: dict[str, tuple[float, float]]
    """What it was trained for: lowest and highest, by size name, condition, or quantity of the state layout."""
    scenario: dict[str, Any]
    recipe: str
    seed: int | None = None
    reward: str = ""
    departures: list[str] = []
    settings: dict[str, Any] = {}
    evaluation: dict[str, Any] = {}
    checks: Annotated[list[Check], msgspec.Meta(min_length=1, max_length=16)]

    def __post_init__(self) -> None:
        for name, (low, high) in self.ranges.items():
            if not low <= high:
                raise ValueError(f"the range of {quoted(name)} runs backwards, from {low:g} to {high:g}")
        # These are free in form, and the service writes them out again.
        if not _within_depth([self.settings, self.evaluation], MAX_METADATA_DEPTH + 1):
            raise ValueError(f"settings and evaluation may be nested at most {MAX_METADATA_DEPTH} deep")


def _within_depth(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_within_depth(item, depth - 1) for item in items)


class _Format(msgspec.Struct):
    format: int


_read_format = Reader(_Format, "metadata")
_read = Reader(Metadata, "metadata")


def read_metadata(properties: dict[str, str]) -> Metadata:
    """Parse the metadata among an ONNX model's properties."""
    if KEY not in properties:
        raise BadInput(
            f'the ONNX file has no "{KEY}" metadata. Make it a policy file with: '
            "xapp policy wrap MODEL.onnx --problem PROBLEM --out POLICY.onnx "
            "(its --help tells how to rescale, clip and normalise)"
        )
    if not isinstance(properties[KEY], str):  # protobuf hands over bytes where text is not UTF-8.
        raise BadInput("metadata is not UTF-8 text")
    document = properties[KEY].encode()
    if len(document) > MAX_METADATA_BYTES:
        raise TooLarge(f"metadata has {len(document):,} bytes, but the limit is {MAX_METADATA_BYTES:,}")
    if (found := _read_format(document).format) != FORMAT:
        raise BadInput(f"the policy file has format {found}, but this release reads {FORMAT}. Upgrade slicing-xapp.")
    return _read(document)


def version_of(content: bytes) -> str:
    """Return a policy file's version: the first 12 hex digits of its SHA-256."""
    return hashlib.sha256(content).hexdigest()[:12]
