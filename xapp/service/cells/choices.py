"""What an operator has chosen by command, which is stored, and holds until the file says something new of it."""

import asyncio
import logging
from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from xapp.errors import XappError
from xapp.parsing import Reader
from xapp.problems.ran.scenario import MAX_UES
from xapp.service.cells.config import CellConfig
from xapp.service.store.store import Edit, Kind, Store, Switch

KIND = "cell"
RETRY_S = 5.0

log = logging.getLogger(__name__)


class Choice[T](Struct, frozen=True):
    value: T
    in_file: T | None
    """What the file said when it was made."""


class Assignment(Choice[str], frozen=True):
    """A UE's slice, by its name."""

    set_up_ns: int | None = None
    """Names the E2 Setup after which the id meant that UE. None from a replica that did not hold the link."""


class Choices(Struct, frozen=True):
    """A record's value."""

    apply: Choice[bool] | None = None
    ues: dict[str, Assignment] = {}
    """By the UE's id, oldest first."""
    e2_node: str | None = None
    """The node that they were made for, in lower case."""

    def under(self, config: CellConfig | None) -> Choices:
        """Return the choices that the file has not overtaken. Of a cell that has left its node, only `watch` stays."""
        if config is None or (self.e2_node and config.e2_node and self.e2_node != config.e2_node.lower()):
            watch = Choices(self.apply if self.apply and not self.apply.value else None)
            return watch.under(config) if config else watch
        listed, names = _listed(config), {slice_.label for slice_ in config.slices}
        ues = {ue: each for ue, each in self.ues.items() if each.in_file == listed.get(ue) and each.value in names}
        return replace(self, apply=self.apply if self.apply and self.apply.in_file == config.apply else None, ues=ues)

    def assigned_under(self, set_up_ns: int) -> dict[str, str]:
        """Return the slice of each UE that was assigned under this E2 Setup."""
        return {ue: each.value for ue, each in self.ues.items() if each.set_up_ns in (set_up_ns, None)}

    def with_apply(self, config: CellConfig, apply: bool) -> Choices:
        return replace(self, apply=Choice(apply, config.apply))

    def with_ue(self, config: CellConfig, ue: str, slice_name: str, set_up_ns: int | None) -> Choices:
        """UEs come and go under new ids, so beyond a cell's limit the oldest choice goes."""
        others = [item for item in self.ues.items() if item[0] != ue][1 - MAX_UES :]
        return replace(self, ues=dict([*others, (ue, Assignment(slice_name, _listed(config).get(ue), set_up_ns))]))


class StoredChoices:
    """Every cell's choices. `configs` gives the file's cells, and `on_change` gets the name of one whose choices have
    changed."""

    def __init__(
        self, store: Store, configs: Callable[[], Mapping[str, CellConfig]], on_change: Callable[[str], None]
    ) -> None:
        self._store, self._configs, self._on_change = store, configs, on_change
        self._choices: dict[str, Choices] = {}
        self._unsaved: set[str] = set()
        self._overtaken = asyncio.Event()
        store.kinds[KIND] = Kind(Reader(Choices, "record"), self._prepare)

    def of(self, name: str) -> Choices:
        return self._choices.get(name, Choices()).under(self._configs().get(name))

    def are_lost(self, name: str) -> bool:
        """Whether a cell's record cannot be read. It may have said `watch`."""
        return self._store.why_unavailable(f"{KIND}/{name}") is not None

    async def choose(self, name: str, edit: Callable[[Choices], Choices]) -> None:
        def change() -> Edit | None:
            new = edit(self.of(name))
            return Edit(new) if name in self._unsaved or new != self._choices.get(name, Choices()) else None

        await self._store.change(KIND, name, change, {})

    def drop_overtaken(self, name: str) -> None:
        """Forget the choices that the file has overtaken, or they would return if it changed back."""
        self._keep_only(name, self.of(name))

    def end_assignments(self, name: str, set_up_ns: int) -> int:
        """Forget the assignments that are not known to be of a new link's E2 Setup, and return their count. A node that
        restarts numbers its UEs afresh, and its Setup is the same as after a lost link."""
        before = self.of(name)
        kept = {ue: each for ue, each in before.ues.items() if each.set_up_ns == set_up_ns}
        self._keep_only(name, replace(before, ues=kept))
        return len(before.ues) - len(kept)

    async def save_dropped(self) -> None:
        """A job of its own, so that neither a full disk nor a lost Redis keeps the file from being followed."""
        while await self._overtaken.wait():
            try:
                while self._unsaved:
                    await self.choose(next(iter(self._unsaved)), lambda kept: kept)
                self._overtaken.clear()
            except XappError as error:
                log.warning("cannot store that a command has ended", extra={"detail": str(error)})
                await asyncio.sleep(RETRY_S)

    def _keep_only(self, name: str, kept: Choices) -> None:
        if name in self._choices and kept != self._choices[name]:
            self._choices[name] = kept
            self._unsaved.add(name)
            self._overtaken.set()

    async def _prepare(self, name: str, choices: Choices) -> Switch:
        def switch() -> None:
            self._choices[name] = choices
            self._unsaved.discard(name)
            self._on_change(name)

        return switch


def _listed(config: CellConfig) -> dict[str, str]:
    return {str(ue): slice_.label for slice_ in config.slices for ue in slice_.ues}
