"""Find and read the trace files under the paths that a user gives."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from stat import S_ISDIR

from simulator.traces import colosseum
from simulator.traces.recording import read_recording
from simulator.traces.runs import split_runs
from simulator.traces.slices import regroup, unmatched
from simulator.traces.trace import CellInfo, Samples, Trace, assemble
from xapp.errors import BadInput, XappError

_RECORDINGS = (".jsonl", ".ndjson", ".json")
_NOT_OF_A_UE = ("enb_metrics.csv", "ue_metrics.csv")  # srsRAN's own logs.


def read_traces(paths: Sequence[Path], slices: Mapping[str, str] | None = None, prbs: int | None = None) -> list[Trace]:
    """Return a trace for each run of each cell: a folder of Colosseum files, or a node of a recording.

    `slices` gives UEs their slice in place of the trace's own, and `prbs` the cells' size. What cannot be read is
    skipped and named in the first trace's notes. If nothing can, the first error is raised.
    """
    traces: list[Trace] = []
    errors: list[XappError] = []
    ues: set[str] = set()
    for cell, samples, counts in _cells(paths, prbs, errors):
        if slices:
            cell, samples = regroup(cell, samples, slices)
        with _collecting(errors):
            traces.append(assemble(cell, samples, counts))
            ues.update(cell.ues)
    if not traces:
        raise errors[0]
    notes = [f"skipped {error}" for error in errors]
    if note := unmatched(slices or {}, sorted(ues)):
        notes.append(note)
    traces[0] = replace(traces[0], notes=(*traces[0].notes, *notes))
    return traces


def _cells(
    paths: Sequence[Path], prbs: int | None, errors: list[XappError]
) -> Iterator[tuple[CellInfo, Samples, Counter[str]]]:
    files = {file.resolve(): file for path in paths for file in _files(Path(path))}
    folders: dict[Path, list[Path]] = {}
    for _, file in sorted(files.items()):
        if file.suffix.lower() in _RECORDINGS:
            with _collecting(errors):
                for name, node in read_recording(file):
                    with _collecting(errors):
                        yield *node.cell(name, prbs), node.notes
        else:
            folders.setdefault(file.parent.resolve(), []).append(file)
    for folder in folders.values():
        logs = []
        for file in folder:
            with _collecting(errors):
                logs += colosseum.read_logs(file)
        for name, run in split_runs(logs) if logs else ():
            with _collecting(errors):
                yield colosseum.read_cell(name, run, prbs)


@contextmanager
def _collecting(errors: list[XappError]) -> Iterator[None]:
    """Add a file's or a cell's refusal to `errors`, so that the others are still read."""
    try:
        yield
    except OSError as error:
        errors.append(BadInput(f"{error.filename}: {error.strerror}"))
    except XappError as error:
        errors.append(error.with_traceback(None))


def _files(path: Path) -> list[Path]:
    try:
        if not S_ISDIR(path.stat().st_mode):
            return [path]
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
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
