"""The xApp descriptor: the one that a RIC has mounted, or else the package's."""

import dataclasses
import os
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import msgspec

from xapp.files import write_atomically
from xapp.parsing import Reader
from xapp.problems.base import Json
from xapp.service.options import Options

MOUNTED = "XAPP_DESCRIPTOR_PATH"
"""A RIC sets this to the folder that holds the descriptor."""
FILE = "config-file.json"


class Controls(msgspec.Struct, forbid_unknown_fields=True):
    """The options that a descriptor can set, as in schema.json."""

    guard: bool | msgspec.UnsetType = msgspec.UNSET
    busy_poll: bool | msgspec.UnsetType = msgspec.UNSET
    drain_s: Annotated[int, msgspec.Meta(ge=0)] | msgspec.UnsetType = msgspec.UNSET
    ric: str | msgspec.UnsetType = msgspec.UNSET
    cells: str | msgspec.UnsetType = msgspec.UNSET
    """The text of the cells file, since the RIC mounts no other file."""
    a1_policy_type: Annotated[int, msgspec.Meta(ge=0)] | msgspec.UnsetType = msgspec.UNSET


class _Descriptor(msgspec.Struct):
    name: str
    controls: Controls = msgspec.field(default_factory=Controls)


def with_controls(options: Options) -> Options:
    """In a RIC the descriptor is all that an operator can edit, so its controls win."""
    if not os.environ.get(MOUNTED):
        return options
    controls = msgspec.to_builtins(Reader(_Descriptor, FILE)(_document()).controls)
    if text := controls.pop("cells", ""):
        controls["cells"] = path = options.data_dir / "cells-from-descriptor.toml"
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, text.encode())
    return dataclasses.replace(options, **controls)


def descriptor(options: Options) -> Json:
    """With the controls in force, apart from the cells, which `/cells` shows."""
    in_force = {name: getattr(options, name) for name in Controls.__struct_fields__ if name != "cells"}
    return {**Reader(dict, FILE)(_document()), "controls": in_force | {"ric": options.ric or ""}}


def shipped_descriptor() -> Json:
    """The package's, which lists the RMR messages that this release sends and takes."""
    return Reader(dict, FILE)((files("xapp") / "descriptor" / FILE).read_bytes())


def _document() -> bytes:
    folder = os.environ.get(MOUNTED)
    return ((Path(folder) if folder else files("xapp") / "descriptor") / FILE).read_bytes()
