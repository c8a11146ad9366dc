"""What tells a comparison that a method has changed since its runs were made."""

import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path

import simulator
from simulator.world import get_world
from trainer import algorithms
from trainer.methods import Source
from xapp import plugins, problems
from xapp.policy.policy import Policy


def source_version(text: str, source: Source) -> str:
    """Return the version of the policy or function that `text` names."""
    if isinstance(source, Policy):  # A heuristic's file holds none of its code, which is in a plug-in.
        return source.version + code_version(*plugins.modules_in_use())
    return code_version(text.partition(":")[0], getattr(source, "__module__", ""))


def code_version(*modules: str) -> str:
    """Return a hash of these imported modules' files, or an empty string if they have none."""
    paths = filter(None, (getattr(sys.modules.get(name), "__file__", None) for name in dict.fromkeys(modules)))
    return _hash(map(Path, paths))


def shared_version(problem: str) -> str:
    """Return a hash of the code that all of a problem's runs rest on: the problems, the simulators and the learners."""
    world = get_world(problem)
    folders = (Path(package.__path__[0]) for package in (problems, simulator, algorithms))
    ours = _hash(path for folder in folders for path in sorted(folder.rglob("*.py")))
    return ours + code_version(world.__module__, type(world.problem).__module__)


def _hash(paths: Iterable[Path]) -> str:
    code = b"".join(map(Path.read_bytes, paths))
    return hashlib.sha256(code).hexdigest()[:12] if code else ""
