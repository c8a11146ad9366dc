"""Learning curves for TensorBoard."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trainer.recipe import Row


@contextmanager
def tensorboard_log(folder: Path, rows: Sequence[Row]) -> Iterator[Callable[[Row], None]]:
    """Write `rows` in place of any earlier run's in this folder, and yield a function that adds one more."""
    from torch.utils import tensorboard  # Importing it takes a while, which a comparison's workers need not pay.

    for earlier in folder.glob("events.out.tfevents.*"):
        earlier.unlink()
    writer: Any
    # A TensorBoard that has read the earlier files drops their points on `purge_step`.
    with tensorboard.SummaryWriter(str(folder), purge_step=0, flush_secs=5) as writer:

        def add(row: Row) -> None:
            for name in row.keys() - {"steps"}:
                writer.add_scalar(name, row[name], int(row["steps"]))

        for row in rows:
            add(row)
        yield add
