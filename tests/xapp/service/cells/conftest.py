import itertools
import tempfile
from pathlib import Path

import pytest

from tests.support.e2_node import ScriptedNode, cell_toml
from tests.support.processes import Xapp, eventually


class Site:
    """An xApp that accepts E2 nodes, and its file."""

    def __init__(self, folder):
        self.file, self.address, self.texts = folder / "cells.toml", folder / "e2", {"first": cell_toml("first", 1)}
        self.file.write_text(self.texts["first"])
        self.xapp = Xapp(folder, "--cells", self.file, "--e2", f"unix:{self.address}", "--no-keep-warm")
        self._numbers = itertools.count(2)

    def write(self, name, text):
        """Replace one cell, or remove it with no text, and wait until the xApp has read the file."""
        self.texts[name], before = text, self.xapp.log().count("is read again")
        self.file.write_text("\n".join(self.texts.values()))
        eventually(lambda: self.xapp.log().count("is read again") > before)

    def add(self, name, extra=""):
        """Add a cell, and return its node's number."""
        self.write(name, cell_toml(name, number := next(self._numbers), extra))
        return number

    def node(self, number, **options):
        return ScriptedNode(self.address, number, **options)

    def faults(self, name):
        return {fault["kind"]: fault for fault in self.xapp.client.cell(name)["faults"]}


def _site():
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        site = Site(Path(folder))
        yield site
        site.xapp.stop()
        assert "Traceback" not in site.xapp.log()


site = pytest.fixture(scope="module", name="site")(_site)
own_site = pytest.fixture(name="own_site")(_site)
