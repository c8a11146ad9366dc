"""`cells.toml`: each cell's E2 node, its slices and their SLAs."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from xapp.errors import BadInput
from xapp.parsing import quoted
from xapp.problems.ran.indication import Gnb
from xapp.problems.ran.messages import RanReport, RanSlice, UeId
from xapp.problems.ran.scenario import MAX_SLICES, MAX_UES, Prbs, Ratio, Sla
from xapp.problems.targets import SliceKey, slice_key
from xapp.toml_file import read_toml
from xapp.wire import Name

MAX_CELLS = 4096
MAX_BYTES = 8 << 20


class SliceConfig(Sla, frozen=True, kw_only=True):
    """A slice's SLA, its UEs, and the ratios that the gNB's own configuration gives it."""

    ues: Annotated[tuple[UeId, ...], Meta(max_length=MAX_UES)] = ()
    other_ues: bool = False
    static_min_prb_ratio: Ratio = 0
    static_max_prb_ratio: Annotated[int, Meta(ge=1, le=100)] = 100

    def __post_init__(self) -> None:
        if self.static_min_prb_ratio > self.static_max_prb_ratio:
            raise ValueError("static_min_prb_ratio is above static_max_prb_ratio")

    @property
    def key(self) -> SliceKey:
        return slice_key(self.sst, self.sd)

    @property
    def static(self) -> tuple[int, int]:
        return self.static_min_prb_ratio, self.static_max_prb_ratio

    def as_reported(self) -> RanSlice:
        """Return the slice as a report states it, with its listed UEs and no ratios."""
        return RanSlice(**{name: getattr(self, name) for name in Sla.__struct_fields__}, ues=self.ues)


class CellConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One `[[cell]]`."""

    name: Annotated[str, Meta(min_length=1, max_length=64)]
    prbs: Prbs
    slices: Annotated[tuple[SliceConfig, ...], Meta(min_length=1, max_length=MAX_SLICES)] = field(name="slice")
    e2_node: Name | None = None
    apply: bool = False
    gnb: Gnb = "srsran"
    policy: Name = "ran"
    period_ms: Annotated[int, Meta(ge=10, le=60_000)] = 1000
    plmn: str | None = None
    nr_cell_id: str | int | None = None
    """Nine hex digits in quotes, or a number."""
    control: Literal["ccc", "rc"] | None = None
    floor_prb_ratio: Ratio = 0
    max_step: Annotated[int, Meta(ge=1, le=100)] = 100

    def __post_init__(self) -> None:
        if "/" in self.name or self.name in (".", "..") or not self.name.isprintable():
            raise ValueError('name must be printable, with no "/", since it is part of a URL')
        if self.plmn is not None and not (self.plmn.isascii() and self.plmn.isdigit() and len(self.plmn) in (5, 6)):
            raise ValueError('plmn must be five or six digits in quotes, such as "00101"')
        if (cell_id := self.cell_identity) and (len(cell_id) != 9 or cell_id.strip("0123456789ABCDEF")):
            raise ValueError('nr_cell_id must be nine hex digits, such as "00066C000" or 0x66C000')
        if sum(slice_.other_ues for slice_ in self.slices) > 1:
            raise ValueError("only one slice can have other_ues = true")
        if (total := sum(slice_.static_min_prb_ratio for slice_ in self.slices)) > 100:
            raise ValueError(f"the slices' static_min_prb_ratio add up to {total}, but a cell has only 100")
        # A report makes the checks that span the slices.
        RanReport(prbs=self.prbs, indication=None, slices=[slice_.as_reported() for slice_ in self.slices])

    @property
    def cell_identity(self) -> str | None:
        """`nr_cell_id` as E2SM-CCC spells it."""
        given = self.nr_cell_id
        return f"{given:09X}" if isinstance(given, int) else given and given.upper()

    @property
    def patience_s(self) -> float:
        """How long the cell may go with no report or no decision: five periods, and at least two seconds."""
        return max(self.period_ms / 200, 2.0)

    def label_of(self, key: SliceKey) -> str:
        """Return what people call a slice, which may have left the file."""
        known = (slice_.label for slice_ in self.slices if slice_.key == key)
        return next(known, None) or Sla(sst=key[0], sd=key[1]).snssai


class _File(Struct, forbid_unknown_fields=True):
    cell: Annotated[list[CellConfig], Meta(max_length=MAX_CELLS)] = []


def read_cells(path: Path) -> dict[str, CellConfig]:
    """Return the cells of a file by name, or raise BadInput."""
    cells = read_toml(path, _File, "cells", MAX_BYTES).cell
    if not cells:  # An editor that saves in place leaves the file empty for a moment.
        raise BadInput(f"{path}: there is no [[cell]]")
    if len(cells) > 1 and (nameless := [cell.name for cell in cells if cell.e2_node is None]):
        raise BadInput(f"{path}: cell {quoted(nameless[0])} needs an e2_node, since the file has several cells")
    _require_distinct(path, "name", (cell.name for cell in cells))
    _require_distinct(path, "e2_node", ((cell.e2_node or "").lower() for cell in cells))
    return {cell.name: cell for cell in cells}


def _require_distinct(path: Path, key: str, values: Iterable[str]) -> None:
    [(value, count)] = Counter(values).most_common(1)
    if count > 1:
        raise BadInput(f"{path}: {count} cells have the {key} {quoted(value)}")
