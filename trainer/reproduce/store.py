"""Finished runs on disk, each in a folder named for its settings."""

import hashlib
import tempfile
from pathlib import Path

import msgspec

from trainer.reproduce.gauges import Numbers, Trial
from trainer.reproduce.runs import Job, Run, Trained
from trainer.writing import write_whole
from xapp.errors import BadInput


class Store:
    def __init__(self, out: Path) -> None:
        self._folder = out / "runs"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for folder in (out, self._folder):
                tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise BadInput(f"cannot write to {out}: {error.strerror}. Give --out another folder.") from None

    def trained(self, run: Run) -> Trained | None:
        return _read(self._place(run) / "training.json", Trained)

    def tested(self, run: Run, trial: Trial) -> Numbers | None:
        return _read(self._test_path(run, trial), Numbers.__value__)

    def job(self, run: Run, trials: list[Trial]) -> Job | None:
        """What is left to do for a run, if anything is."""
        if run.rounds and not self.trained(run):
            return Job(run, trials)
        if not (missing := [trial for trial in trials if not self.tested(run, trial)]):
            return None
        actor = self._place(run) / "actor.pickle"
        return Job(run, missing, actor.read_bytes() if actor.exists() else None)

    def keep(self, job: Job) -> None:
        place = self._place(job.run)
        place.mkdir(exist_ok=True)
        write_whole(place / "settings.json", msgspec.json.encode(job.run))
        if job.actor and job.trained:
            write_whole(place / "actor.pickle", job.actor)
            write_whole(place / "training.json", msgspec.json.encode(job.trained))
        for trial, numbers in job.tested.items():
            write_whole(self._test_path(job.run, trial), msgspec.json.encode(numbers))

    def _place(self, run: Run) -> Path:
        # Only a recipe's name is known to be safe in a path.
        name = f"{run.method}-seed{run.seed}" if run.rounds else "untrained"
        return self._folder / f"{run.problem}-{name}-{_key(run)}"

    def _test_path(self, run: Run, trial: Trial) -> Path:
        return self._place(run) / f"test-{_key(trial)}.json"


def _key(settings: Run | Trial) -> str:
    """A repr has every key of a scenario, so a changed default is a changed setting."""
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:12]


def _read[T](path: Path, kind: type[T]) -> T | None:
    """A damaged file counts as a missing one, and is made again."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError, msgspec.DecodeError:
        return None
