"""The user's word on which UE is in which slice."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from simulator.traces.trace import NO_SLICE, Cell, Samples, listed
from xapp.errors import BadInput
from xapp.parsing import quoted

_SHORTEST_IMSI = 6


def read_slices(options: Iterable[str]) -> dict[str, str]:
    """Each UE's slice, from words like "embb=6,9"."""
    slices: dict[str, str] = {}
    for option in options:
        name, _, members = (part.strip() for part in option.partition("="))
        ues = members.replace(",", " ").split()
        if not name or not ues:
            raise BadInput(f"--slice: expected NAME=UE,UE such as embb=6,9, got {quoted(option)}")
        for ue in ues:
            if slices.setdefault(ue, name) != name:
                raise BadInput(f"--slice: UE {quoted(ue)} is in both {quoted(slices[ue])} and {quoted(name)}")
    return slices


def names(word: str, ue: str) -> bool:
    """An IMSI also goes by its last digits, and with the leading zeros that Colosseum drops."""
    return word == ue or (len(ue) >= _SHORTEST_IMSI and ue.zfill(15).endswith(word))


def regroup(cell: Cell, samples: Samples, slices: Mapping[str, str]) -> tuple[Cell, Samples]:
    """Put UEs in the user's slices. What the trace says of its own slices then no longer holds."""
    order = list(dict.fromkeys(slices.values()))
    slice_of = np.full(len(cell.ues), NO_SLICE)
    for word, name in slices.items():
        found = [place for place, ue in enumerate(cell.ues) if names(word, ue)]
        if len(found) > 1:
            raise BadInput(f"--slice: {quoted(word)} could be {listed([cell.ues[p] for p in found])}. Add digits.")
        for place in found:
            if slice_of[place] not in (NO_SLICE, order.index(name)):
                raise BadInput(
                    f"--slice: UE {cell.ues[place]} is in both {quoted(order[slice_of[place]])} and {quoted(name)}"
                )
            slice_of[place] = order.index(name)
    unknown = np.full(len(samples.ue), np.nan)
    return cell._replace(slices=order, ue_bps=None), samples._replace(slice=slice_of[samples.ue], share=unknown)


def unmatched(slices: Mapping[str, str], ues: Sequence[str]) -> str | None:
    """A note on the UEs that the user named and no trace has. Raises BadInput if that is all of them."""
    missing = [word for word in slices if not any(names(word, ue) for ue in ues)]
    if missing and len(missing) == len(slices):
        raise BadInput(f"--slice names none of the UEs, which are {listed(ues)}")
    return f"named by --slice, but in no trace: UE {listed(missing)}" if missing else None
