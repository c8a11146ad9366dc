"""Finished runs on disk, each in a folder named for its settings."""

import tempfile
from pathlib import Path
from typing import Any

import msgspec

from trainer.reproduce.metrics import EpisodeMetrics, EvalSet
from trainer.reproduce.runs import ACTOR_FILE, TRAINING_FILE, Run, Task, TrainingLog, metrics_file, settings_key
from xapp.errors import BadInput
from xapp.files import write_atomically


class RunCache:
    """The folder `runs/` of a report. A damaged file counts as a missing one, and is made again."""

    def __init__(self, out: Path) -> None:
        self._runs = out / "runs"
        try:
            self._runs.mkdir(parents=True, exist_ok=True)
            for folder in (out, self._runs):
                tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise BadInput(f"cannot write to {out}: {error.strerror}. Give --out another folder.") from None

    def read(self, run: Run, name: str) -> Any:
        """Return a run's `TrainingLog`, or the `EpisodeMetrics` of one of its tests, or None if that is unfinished."""
        try:
            content = (self._folder(run) / name).read_bytes()
            return msgspec.json.decode(content, type=TrainingLog if name == TRAINING_FILE else EpisodeMetrics)
        except FileNotFoundError, msgspec.DecodeError:
            return None

    def task(self, run: Run, eval_sets: list[EvalSet]) -> Task | None:
        """Return what is left to do for a run, if anything is."""
        if run.rounds and not self.read(run, TRAINING_FILE):
            return Task(run, eval_sets)
        if not (missing := [eval_set for eval_set in eval_sets if not self.read(run, metrics_file(eval_set))]):
            return None
        actor = self._folder(run) / ACTOR_FILE
        return Task(run, missing, {ACTOR_FILE: actor.read_bytes()} if actor.exists() else {})

    def save(self, task: Task) -> None:
        """Write a task's files, with the run's settings beside them."""
        self._folder(task.run).mkdir(exist_ok=True)
        for name, content in ({"settings.json": msgspec.json.encode(task.run)} | task.files).items():
            write_atomically(self._folder(task.run) / name, content)

    def _folder(self, run: Run) -> Path:
        # Only a recipe's name is known to be safe in a path.
        name = f"{run.method}-seed{run.seed}" if run.rounds else "untrained"
        return self._runs / f"{run.problem}-{name}-{settings_key(run)}"
