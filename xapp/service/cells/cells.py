"""All the cells: it follows the file and the operator's commands, and pairs each cell with its E2 node."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from time import perf_counter

from msgspec.structs import replace
from prometheus_client import Summary

from xapp.e2 import e2ap
from xapp.errors import BadInput, Conflict, NotFound, TooLarge, XappError
from xapp.parsing import quoted, suggest
from xapp.service.cells.choices import RETRY_S, Choices, StoredChoices
from xapp.service.cells.config import MAX_CELLS, CellConfig, read_cells
from xapp.service.cells.context import Context
from xapp.service.cells.controller import Controller
from xapp.service.cells.controls import ANSWER_S
from xapp.service.cells.faults import Others, not_connected, still_steered, unrestored
from xapp.service.cells.link import Link, Session
from xapp.service.cells.node import Node
from xapp.service.cells.restorer import Restorer
from xapp.service.cells.views import Fault
from xapp.service.store.store import Store

MAX_NODES = MAX_CELLS
POLL_S = 0.5
DUPLICATE_S = 600.0
"""How long a refused node is shown. srsRAN does not try again, so nothing else may end that fault."""
BAD_KINDS = ("malformed", "oversized", "unexpected", "refused")

log = logging.getLogger(__name__)


class Cells:
    """The cells of the file at `path`. A file that is broken at the start raises BadInput. With `has_replicas`,
    another xApp may hold a cell's link."""

    def __init__(self, path: Path | None, store: Store, context: Context, has_replicas: bool = False) -> None:
        self.listeners = context.listeners
        self.decide_waiting = context.batcher.decide
        """A transport that has read all that there is may call this, and save the reports a turn of the loop."""
        self.controllers: dict[str, Controller] = {}
        self.nodes: dict[str, Node] = {}
        """By name, in lower case."""
        self.faults: dict[str, Fault] = {}
        """By kind, those of no one cell."""
        self.bad_messages = Counter(dict.fromkeys(BAD_KINDS, 0))
        self.gathers = Summary("xapp_e2_gather_seconds", "Waits in which E2 messages gathered.", registry=None)
        self._path, self._context, self._has_replicas = path, context, has_replicas
        self._choices = StoredChoices(store, lambda: self.configs, self._configure)
        self.jobs = [self._follow_file, self._choices.save_dropped, self._store_held] if path else []
        self._duplicate_s = 0.0
        self._held: set[str] = set()
        """The cells that watch although that could not be stored."""
        self._released = False
        self._mark = self._look()
        self.configs: dict[str, CellConfig] = {}
        self._by_node: dict[str, Controller] = {}
        self._take(read_cells(path) if path else {})

    @property
    def other_nodes(self) -> list[Node]:
        """The connected nodes that serve no cell."""
        return [node for node in self.nodes.values() if not isinstance(node.owner, Controller)]

    def cell(self, name: str) -> Controller:
        """Return a cell, or raise NotFound."""
        if name not in self.controllers:
            hint = suggest(name, self.controllers) if self._path else "Start the xApp with --cells FILE."
            raise NotFound(f"there is no cell {quoted(name)}. {hint}"[:1000])
        return self.controllers[name]

    def faults_of(self, cell: Controller, others: Others) -> list[Fault]:
        """Return what is wrong with one cell."""
        if cell.connection:
            return cell.faults()
        faults = [not_connected(cell.config, others, self._has_replicas)]
        return faults if cell.is_static else [*faults, still_steered(self._has_replicas)]

    async def set_mode(self, name: str, apply: bool) -> None:
        """Start or stop applying. Stopping takes effect even if it cannot be stored."""
        cell = self.cell(name)
        if apply and cell.connection and cell.control is None:
            raise Conflict(f"cell {quoted(name)} can only be watched. `xapp cell show` says why.")
        if apply and "several_nodes" in self.faults:
            raise Conflict(f"cell {quoted(name)} could be on either of two nodes. Name its node with e2_node.")
        if not apply:
            self._hold(name)
        try:
            await self._choose(cell, lambda choices: choices.with_apply(cell.config, apply))
        except XappError as error:
            if not apply:
                self._hold(name)  # An earlier `apply` may have ended meanwhile.
                state = "the cell is watching, but a restart would undo that"
                if self._has_replicas and not cell.connection:
                    state = "another replica may hold the cell's link, so tell that one. It would not learn of this"
                error.args = (f"{state} until it can be stored: {error}",)
            raise
        self._held.discard(name)
        self._configure(name)

    async def assign(self, name: str, ue: str, slice_name: str) -> None:
        """Put a UE in the slice of this name or S-NSSAI, until the node's next E2 Setup."""
        config = (cell := self.cell(name)).config
        labels = {slice_.snssai: slice_.label for slice_ in config.slices} | {s.label: s.label for s in config.slices}
        if slice_name not in labels:
            raise BadInput(
                f"slice: there is none named {quoted(slice_name)}. {suggest(slice_name, {*labels.values()})}"
            )
        if not (ue.isascii() and ue.isdigit() and len(ue) <= 20):
            raise BadInput(f"ue: expected the number that `xapp cell show` gives, got {quoted(ue)}")
        if not (cell.connection or self._has_replicas):
            raise Conflict(
                f"cell {quoted(name)} is not connected, and its UEs may get new ids. Assign them once it is."
            )
        set_up_ns = cell.connection.node.link.set_up_ns if cell.connection else None
        await self._choose(cell, lambda choices: choices.with_ue(config, str(int(ue)), labels[slice_name], set_up_ns))

    def admit(self, name: str) -> None:
        """Make room for a node's new link, in place of any old one that has gone quiet, or raise XappError."""
        if old := self.nodes.get(name.lower()):
            cell = old.owner
            if isinstance(cell, Controller) and cell.is_reporting:
                fix = "Give each gNB its own gnb_id, and restart the one that was refused."
                self.set_fault(Fault("duplicate_node", f"a second E2 node calls itself {name}, and is refused", fix))
                self._duplicate_s = perf_counter()
                raise Conflict(f"the E2 node {name} is already connected")
            old.link.close("the node connected again")
            old.close("the node connected again")
        if len(self.nodes) >= MAX_NODES:
            raise TooLarge(f"an xApp takes at most {MAX_NODES} E2 nodes")

    def connect(
        self, name: str, node_id: e2ap.NodeId | None, functions: Sequence[e2ap.RanFunction], link: Link
    ) -> Session:
        """Take a node's new link. Raises as `admit` does."""
        self.admit(name)
        self.faults.pop("duplicate_node", None)
        node = Node(name, node_id, functions, link, self._reset, self._closed, self.count_bad)
        self.nodes[name.lower()] = node
        self._pair(node)
        if node.owner is None:
            log.info("an E2 node serves no cell", extra={"e2_node": name, "address": link.address})
        return node

    def count_bad(self, kind: str) -> None:
        self.bad_messages[kind] += 1

    def set_fault(self, fault: Fault) -> None:
        """Show a fault of no one cell, and log it if it is new."""
        if self.faults.get(fault.kind) != fault:
            self.faults[fault.kind] = fault
            log.error("a fault", extra={"fault": fault.kind, "detail": fault.what, "fix": fault.fix})

    async def release(self) -> None:
        """Restore every cell's static ratios, wait for the answers, and unsubscribe."""
        self._released = True
        cells = self.controllers.values()
        for cell in cells:
            cell.set_mode(False, "the xApp is stopping")
        deadline_s = perf_counter() + ANSWER_S
        while perf_counter() < deadline_s and any(c.connection and c.connection.controls.pending for c in cells):
            await asyncio.sleep(0.01)
        for cell in cells:
            cell.detach("the xApp is stopping", unsubscribe=True)

    async def _follow_file(self) -> None:
        """Read the file again whenever it has changed and then stood still."""
        for name in self.configs:
            self._choices.drop_overtaken(name)
            if self._choices.are_lost(name):
                self._configure(name)
        seen = self._mark
        while self._path:
            while True:
                await asyncio.sleep(POLL_S)
                self._review_faults()
                before, seen = seen, self._look()
                if before == seen != self._mark:
                    break
            self._mark = seen
            try:
                self._take(await asyncio.to_thread(read_cells, self._path))
            except BadInput as error:
                self.set_fault(Fault("broken_file", str(error), "Mend the file. The last good one stays in force."))
            else:
                self.faults.pop("broken_file", None)
                log.info("the cells file is read again", extra={"cells": len(self.configs)})

    async def _store_held(self) -> None:
        """Store each `watch` that could not be, so that it reaches other replicas and outlasts a restart."""
        while True:
            await asyncio.sleep(RETRY_S)
            for name in list(self._held):
                with suppress(XappError):
                    if name in self._held:
                        await self.set_mode(name, False)

    def _review_faults(self) -> None:
        files = self._context.restore_files
        files.write_again()
        if why := next(iter(files.unwritten.values()), None):
            what = f"the ratios to restore cannot be noted, so a crash would leave the last ones in force: {why}"
            self.set_fault(Fault("cannot_write", what, "Make room in the data folder, and let the xApp write there."))
        else:
            self.faults.pop("cannot_write", None)
        if left := files.to_restore([node.name for node in self.nodes.values() if node.owner is None]):
            self.set_fault(unrestored(left))
        else:
            self.faults.pop("ratios_left", None)
        if perf_counter() > self._duplicate_s + DUPLICATE_S:
            self.faults.pop("duplicate_node", None)

    def _look(self) -> object:
        with suppress(OSError):
            return self._path and ((status := self._path.stat()).st_ino, status.st_size, status.st_ctime_ns)
        return None

    def _take(self, configs: dict[str, CellConfig]) -> None:
        before, self.configs = self.configs, configs
        self.shortest_period_s = min((config.period_ms for config in configs.values()), default=0) / 1e3
        for name, cell in self.controllers.items():
            self._choices.drop_overtaken(name)
            link, new = cell.connection, configs.get(name)
            if link and (new is None or (new.e2_node or link.node.name).lower() != link.node.name.lower()):
                cell.set_mode(False, "the file no longer gives the cell this node")
                cell.detach("the file no longer gives the cell this node", unsubscribe=True)
                Restorer(link.node, link.controls)
        self.controllers = {
            name: self.controllers.get(name) or Controller(config, self._context) for name, config in configs.items()
        }
        self._by_node = {(config.e2_node or "").lower(): self.controllers[name] for name, config in configs.items()}
        # The file must say which node is meant before one of two is steered.
        was_unclear = None if "" in self._by_node else self.faults.pop("several_nodes", None)
        for name, config in configs.items():
            if was_unclear or config != before.get(name):
                self._configure(name)
        for node in self.other_nodes:
            self._pair(node)

    def _configure(self, name: str) -> None:
        if config := self.configs.get(name):
            choices = self._choices.of(name)
            apply = choices.apply.value if choices.apply else config.apply
            unclear = self._choices.are_lost(name) or "several_nodes" in self.faults
            held = self._released or name in self._held or unclear
            cell = self.controllers[name]
            assigned = choices.assigned_under(cell.connection.node.link.set_up_ns) if cell.connection else {}
            cell.configure(config, apply and not held, assigned)

    def _hold(self, name: str) -> None:
        self._held.add(name)
        self._configure(name)

    async def _choose(self, cell: Controller, edit: Callable[[Choices], Choices]) -> None:
        node = cell.connection.node.name if cell.connection else cell.config.e2_node
        await self._choices.choose(cell.config.name, lambda old: replace(edit(old), e2_node=node and node.lower()))

    def _pair(self, node: Node) -> None:
        cell = self._by_node.get(node.name.lower()) or self._by_node.get("")
        if cell is None or self._released or not node.measures_ues:
            return
        if cell.connection is None:
            cell.attach(node)
            if self._choices.of(name := cell.config.name).ues:
                if ended := self._choices.end_assignments(name, node.link.set_up_ns):
                    cell.warn(f"the node may have renumbered its UEs, so assignments have ended ({ended})")
                self._configure(name)
        else:
            what = f"both {cell.connection.node.name} and {node.name} could serve the cell, so it is only watched"
            self.set_fault(Fault("several_nodes", what, "Name the cell's node with e2_node."))
            self._configure(cell.config.name)

    def _reset(self, node: Node) -> None:
        if isinstance(node.owner, Controller):
            node.owner.detach("the node was reset, or its functions changed", unsubscribe=True)
        self._pair(node)

    def _closed(self, node: Node, reason: str) -> None:
        if self.nodes.get(node.name.lower()) is node:
            del self.nodes[node.name.lower()]
            if isinstance(node.owner, Controller):
                node.owner.detach(reason)
                return
            node.owner = None
            if "several_nodes" in self.faults and not any(other.measures_ues for other in self.other_nodes):
                del self.faults["several_nodes"]
                self._configure(self._by_node[""].config.name)
