"""Finished runs on disk, each in a folder named for its settings and for the code that it rests on."""

import re
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from trainer.compare.metrics import EvalSet, Result
from trainer.compare.runs import (
    ACTOR_FILE,
    POLICY_FILE,
    TRAINING_FILE,
    Run,
    Task,
    TrainingLog,
    result_file,
    settings_key,
)
from trainer.compare.versions import shared_version
from trainer.curves import tensorboard_log
from trainer.tables import write_csv
from xapp.errors import BadInput
from xapp.files import write_atomically


class RunCache:
    """The folder `runs/` of a report. A damaged file counts as a missing one, and is made again."""

    def __init__(self, out: Path) -> None:
        self._runs, self._shared_version = out / "runs", cache(shared_version)
        try:
            self._runs.mkdir(parents=True, exist_ok=True)
            for folder in (out, self._runs):
                tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise BadInput(f"cannot write to {out}: {error.strerror}. Give --out another folder.") from None

    def read(self, run: Run, name: str) -> Any:
        """Return a run's `TrainingLog`, or the `Result` of one of its tests, or None if that is unfinished."""
        try:
            content = (self._folder(run) / name).read_bytes()
            return msgspec.json.decode(content, type=TrainingLog if name == TRAINING_FILE else Result)
        except FileNotFoundError, msgspec.DecodeError:
            return None

    def task(self, run: Run, eval_sets: list[EvalSet], exports: bool) -> Task | None:
        """Return what is left to do for a run, if anything is."""
        folder = self._folder(run)
        if run.rounds and (not self.read(run, TRAINING_FILE) or (exports and not (folder / POLICY_FILE).exists())):
            return Task(run, eval_sets, exports)
        if not (missing := [eval_set for eval_set in eval_sets if not self.read(run, result_file(eval_set))]):
            return None
        actor = folder / ACTOR_FILE
        return Task(run, missing, exports, {ACTOR_FILE: actor.read_bytes()} if actor.exists() else {})

    def save(self, task: Task) -> None:
        """Write a task's files, with the run's settings and learning curve beside them."""
        run, folder = task.run, self._folder(task.run)
        folder.mkdir(exist_ok=True)
        for name, content in ({"settings.json": msgspec.json.encode(run)} | task.files).items():
            write_atomically(folder / name, content)
        if TRAINING_FILE in task.files and (log := self.read(run, TRAINING_FILE)):
            for rounds, point in zip(run.eval_points[1:], log.curve[1:], strict=True):
                log.rows[rounds - 1]["test_score"] = float(np.mean(point["score"]))
            with tensorboard_log(folder, log.rows):
                write_csv(log.rows, folder / "curve.csv")

    def _folder(self, run: Run) -> Path:
        name = re.sub(r"[^\w.,=-]", "_", ",".join([run.method, *(run.job.changes if run.rounds else ())]), flags=re.A)
        key = settings_key(run, self._shared_version(run.problem))
        return self._runs / f"{run.problem}-{name[:100]}-seed{run.seed}-{key}"
