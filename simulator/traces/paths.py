"""From the paths that a user gives to one trace for each cell."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from simulator.traces import colosseum
from simulator.traces.recording import read_recording
from simulator.traces.slices import regroup, unmatched
from simulator.traces.trace import Cell, Samples, Trace, assemble
from xapp.errors import BadInput

_RECORDINGS = (".jsonl", ".ndjson", ".json")
_NOT_OF_A_UE = ("enb_metrics.csv", "ue_metrics.csv")  # srsRAN's own logs.
_TYPICAL_BPS_PER_PRB = float(colosseum.bps_per_prb(np.array([7.0]))[0])


def read_traces(paths: Sequence[Path], slices: Mapping[str, str] | None = None, prbs: int | None = None) -> list[Trace]:
    """Colosseum files in one folder are one cell, and so is each node of a recording. `slices` gives UEs their slice in
    place of the trace's own, and `prbs` the cells' size."""
    traces = []
    try:
        for cell, samples, notes in _cells(paths, prbs):
            if slices:
                cell, samples = regroup(cell, samples, slices)
            traces.append(assemble(cell, samples, _TYPICAL_BPS_PER_PRB, notes))
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}") from None
    if note := unmatched(slices or {}, sorted({ue for trace in traces for ue in trace.ues})):
        traces[0] = replace(traces[0], notes=(*traces[0].notes, note))
    return traces


def _cells(paths: Sequence[Path], prbs: int | None) -> Iterator[tuple[Cell, Samples, Counter[str]]]:
    files = {file.resolve(): file for path in paths for file in _files(Path(path))}
    folders: dict[Path, list[Path]] = {}
    for _, file in sorted(files.items()):
        if file.suffix.lower() in _RECORDINGS:
            yield from read_recording(file, prbs)
        else:
            folders.setdefault(file.parent.resolve(), []).append(file)
    for group in folders.values():
        notes: Counter[str] = Counter()
        name = str(group[0].parent if len(group) > 1 else group[0])
        yield *colosseum.read_cell(name, group, prbs, notes), notes


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in path.rglob("*")
        if (name := file.name.lower()).endswith(("_metrics.csv", ".jsonl"))
        and name not in _NOT_OF_A_UE
        and not name.startswith((".", "~$"))
        and file.is_file()
    ]
    if not found:
        raise BadInput(f"{path}: no <IMSI>_metrics.csv or .jsonl file in this folder or below it")
    return found
