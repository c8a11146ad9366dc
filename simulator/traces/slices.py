"""Assign UEs to slices, as the `--slice` option says."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from simulator.traces.trace import NO_SLICE, CellInfo, Samples, listed
from xapp.errors import BadInput
from xapp.parsing import quoted

_SHORTEST_IMSI = 6


def read_slices(options: Iterable[str]) -> dict[str, str]:
    """Return each UE's slice, from options such as "embb=6,9"."""
    slices: dict[str, str] = {}
    for option in options:
        name, _, members = (each.strip() for each in option.partition("="))
        ues = members.replace(",", " ").split()
        if not name or not ues:
            raise BadInput(f"--slice: expected NAME=UE,UE such as embb=6,9, got {quoted(option)}")
        for ue in ues:
            if slices.setdefault(ue, name) != name:
                raise BadInput(f"--slice: UE {quoted(ue)} is in both {quoted(slices[ue])} and {quoted(name)}")
    return slices


def matches(word: str, ue: str) -> bool:
    """Whether `word` names this UE. An IMSI also matches by its last digits, or with the zeros that Colosseum drops."""
    return word == ue or (len(ue) >= _SHORTEST_IMSI and ue.zfill(15).endswith(word))


def regroup(cell: CellInfo, samples: Samples, slices: Mapping[str, str]) -> tuple[CellInfo, Samples]:
    """Put the UEs in the user's slices, and drop the trace's own slices and allocation."""
    order = list(dict.fromkeys(slices.values()))
    slice_of = np.full(len(cell.ues), NO_SLICE)
    for word, name in slices.items():
        found = [index for index, ue in enumerate(cell.ues) if matches(word, ue)]
        if len(found) > 1:
            raise BadInput(f"--slice: {quoted(word)} could be {listed([cell.ues[p] for p in found])}. Add digits.")
        for index in found:
            if slice_of[index] not in (NO_SLICE, order.index(name)):
                raise BadInput(
                    f"--slice: UE {cell.ues[index]} is in both {quoted(order[slice_of[index]])} and {quoted(name)}"
                )
            slice_of[index] = order.index(name)
    unknown = np.full(len(samples.ue), np.nan)
    samples = samples._replace(slice=slice_of[samples.ue], max_ratio=unknown, ue_cap=unknown)
    return cell._replace(slices=order, slas=(), static_ratios=None), samples


def unmatched(slices: Mapping[str, str], ues: Sequence[str]) -> str | None:
    """Return a note on the UEs that the user named and no trace has. Raise BadInput if that is all of them."""
    missing = [word for word in slices if not any(matches(word, ue) for ue in ues)]
    if missing and len(missing) == len(slices):
        raise BadInput(f"--slice names none of the UEs, which are {listed(ues)}")
    return f"named by --slice, but in no trace: UE {listed(missing)}" if missing else None
