"""The xApp descriptor: the one that a RIC has mounted, or else the package's."""

import dataclasses
import os
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import msgspec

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


class _Descriptor(msgspec.Struct):
    name: str
    controls: Controls = msgspec.field(default_factory=Controls)


def with_controls(options: Options) -> Options:
    """In a RIC the descriptor is all that an operator can edit, so its controls win."""
    if not os.environ.get(MOUNTED):
        return options
    return dataclasses.replace(options, **msgspec.to_builtins(Reader(_Descriptor, FILE)(_document()).controls))


def descriptor(options: Options) -> Json:
    """With the controls in force."""
    controls = {name: getattr(options, name) for name in Controls.__struct_fields__}
    return {**Reader(dict, FILE)(_document()), "controls": controls}


def _document() -> bytes:
    folder = os.environ.get(MOUNTED)
    return ((Path(folder) if folder else files("xapp") / "descriptor") / FILE).read_bytes()
