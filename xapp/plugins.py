"""Find problems, codecs, worlds and recipes: in the entry points of installed packages, and in `--plugin` modules.

In every group, an entry's name is the name of a problem. An entry is imported only when it is needed, and one that
fails leaves the others working.
"""

import logging
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from xapp.errors import BadInput
from xapp.parsing import quoted, suggest

PROBLEMS, CODECS, WORLDS, RECIPES = GROUPS = ("xapp.problems", "xapp.codecs", "xapp.worlds", "xapp.recipes")
VARIABLE = "XAPP_PLUGINS"
"""The environment variable that lists the plug-in modules, with commas between. Child processes inherit it."""

_FUNCTION = re.compile(r"([A-Za-z_][\w.]*):(\w+)")
_OUR_PACKAGES = ("xapp", "simulator", "trainer")
_LISTED_FIRST = ("backhaul", "cell", "aoi", "ran")
"""An installer sorts entry points by name, so the order in pyproject.toml is lost."""

type Validator = Callable[[Any], None]
"""Raises an exception that says what is wrong with a loaded object, if anything is."""


class Entry(NamedTuple):
    """One entry point. `target` is the object itself, or where to import it from, as "module:attribute"."""

    group: str
    name: str
    package: str
    target: Any

    def load(self, check: Validator) -> Any:
        """Return the object, or raise BadInput with the cause."""
        try:
            loaded = pkgutil.resolve_name(self.target) if isinstance(self.target, str) else self.target
            check(loaded)
        except (Exception, SystemExit) as error:
            raise _failure(self.package, f" ({self.group}, {quoted(self.name)})", error) from error
        return loaded


def use(modules: Iterable[str]) -> None:
    """Add plug-in modules for this process and its children. Raise BadInput if one cannot be loaded."""
    for module in modules:
        if not _declared(module):
            raise BadInput(f"plug-in {quoted(module)} declares nothing: it needs a dictionary named ENTRY_POINTS")
        os.environ[VARIABLE] = ",".join(dict.fromkeys([*modules_in_use(), module]))


def modules_in_use() -> list[str]:
    """Return the names of the plug-in modules."""
    return os.environ.get(VARIABLE, "").replace(",", " ").split()


def child_environment() -> dict[str, str]:
    """Return the variables for a child process: our plug-ins, but no other XAPP_* setting, which may be a secret."""
    inherited = {name: value for name, value in os.environ.items() if name == VARIABLE or not name.startswith("XAPP_")}
    return inherited | {"OPENBLAS_NUM_THREADS": "1"}


def names(group: str, installed_only: bool = False) -> list[str]:
    """Return the names in a group, ours first. With `installed_only`, it runs no plug-in's code."""
    found = {entry.name for entry in (_installed() if installed_only else _entries()) if entry.group == group}
    return [name for name in _LISTED_FIRST if name in found] + sorted(found.difference(_LISTED_FIRST))


def load_one(group: str, problem: str, check: Validator) -> Any:
    """Return a problem's one object in a group. Where several packages offer one, the first is used."""
    if not (entries := [entry for entry in _entries() if entry[:2] == (group, problem)]):
        what, known = "problem" if group == PROBLEMS else "world for problem", names(group)
        hint = suggest(problem, known) if known else "No entry points were found: install slicing-xapp again."
        raise BadInput(
            f"there is no {what} {quoted(problem)}. {hint} A plug-in must be installed or given by --plugin."
        )
    for other in entries[1:]:
        if other.package != entries[0].package:
            warn(f'{group}: {quoted(problem)} comes from "{entries[0].package}", so "{other.package}" is passed over')
    return entries[0].load(check)


def load_table(group: str, problem: str, kind: type) -> dict[str, Any]:
    """Return a problem's codecs or recipes from every package, by name. The first of a name is used.

    A package's table that fails is logged and left out.
    """

    def check(table: Any) -> None:
        if not isinstance(table, Mapping) or not all(isinstance(each, kind) for each in table.values()):
            raise TypeError(f"expected a dictionary with a {kind.__name__} for each name")

    merged: dict[str, Any] = {}
    for entry in _entries():
        if entry[:2] == (group, problem):
            try:
                merged |= {**entry.load(check), **merged}
            except BadInput as error:
                warn(str(error))
    return merged


def import_users_module(module: str) -> Any:
    """Import a module that is installed, or else in the working folder."""
    # Last, so that a file in the working folder never replaces an installed module.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    return import_module(module)


def import_function(name: str) -> Callable[..., Any] | None:
    """Return the user's function that `module:callable` names, or None if `name` has another form."""
    if not (found := _FUNCTION.fullmatch(name)):
        return None
    try:
        function: Callable[..., Any] | None = getattr(import_users_module(found[1]), found[2], None)
    except Exception as error:  # A user's module may fail in any way.
        raise BadInput(f"{name}: cannot import it: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise BadInput(f'{name}: module "{found[1]}" has no function "{found[2]}"')
    return function


@cache
def warn(message: str) -> None:
    """Log a plug-in's fault, once."""
    logging.getLogger(__name__).warning(message)


def _entries() -> list[Entry]:
    entries = list(_installed())
    for module in modules_in_use():
        try:
            entries += _declared(module)
        except BadInput as error:
            warn(str(error))
    return entries


@cache
def _installed() -> list[Entry]:
    # Imported here so that the commands that need no problem start without it.
    from importlib.metadata import entry_points

    entries = [
        Entry(each.group, each.name, each.value.partition(":")[0].partition(".")[0], each.value)
        for each in entry_points()
        if each.group in GROUPS
    ]
    return sorted(entries, key=lambda entry: (entry.package not in _OUR_PACKAGES, entry.package))


def _declared(module: str) -> list[Entry]:
    """Return the entries in a module's `ENTRY_POINTS`. It has none yet while it is itself being imported."""
    try:
        tables = getattr(import_users_module(module), "ENTRY_POINTS", {})
        for group in tables.keys() - GROUPS:
            raise ValueError(f"ENTRY_POINTS has an unknown group {quoted(group)}. {suggest(group, GROUPS)}")
        package = module.partition(".")[0]
        return [Entry(group, name, package, each) for group, table in tables.items() for name, each in table.items()]
    except (Exception, SystemExit) as error:
        raise _failure(module, "", error) from error


def _failure(plugin: str, entry: str, error: BaseException) -> BadInput:
    cause = " ".join(str(error).split())[:300]
    return BadInput(f"plug-in {quoted(plugin)}{entry} cannot be loaded: {type(error).__name__}: {cause}")
