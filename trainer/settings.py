"""A recipe's hyperparameters as a user lists and changes them, with `--set KEY=VALUE`."""

import ast
import inspect
import math
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from itertools import pairwise
from typing import Annotated, Any, get_type_hints

import msgspec

from xapp.errors import BadInput
from xapp.parsing import quoted, suggest

Count = Annotated[int, msgspec.Meta(ge=1, le=10**8)]
Widths = Annotated[tuple[Annotated[int, msgspec.Meta(ge=1, le=4096)], ...], msgspec.Meta(min_length=1, max_length=16)]
"""The widths of a network's hidden layers."""
FIXED = "fixed"
"""In a field's metadata, it marks one that is no setting."""


def keys(config: Any) -> list[str]:
    """Return the hyperparameters that a user may set."""
    return [each.name for each in fields(config) if not each.metadata.get(FIXED)]


def read_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """Return the values in texts such as "gamma=0.9", by key. The last of a repeated key wins."""
    found = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise BadInput(f"a setting is KEY=VALUE, as in gamma=0.9, but got {quoted(pair)}")
        found[key.strip()] = value.strip()
    return found


def changed(config: Any, values: Mapping[str, Any]) -> Any:
    """Return hyperparameters with these values, which are JSON or its text. A list's text has commas between items."""
    types, new = get_type_hints(type(config), include_extras=True), {}
    for key, value in values.items():
        if key not in keys(config):
            raise BadInput(f"there is no setting {quoted(key)}. {suggest(key, keys(config))}")
        new[key] = read_value(key, value, types[key], getattr(config, key))
    return replace(config, **new)


def read_value(key: str, given: Any, kind: Any, default: Any) -> Any:
    """Return one value as `kind`. A number must be finite, and may be negative only if its default is."""
    data = given
    if isinstance(default, tuple) and isinstance(given, str):
        data = given.strip("[]()").replace(",", " ").split()
    try:
        value = msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        fault = str(error).partition(" - at ")[0].replace("`", "").removesuffix(", got str")
        raise BadInput(f"setting {key} is {quoted(str(given))}: {fault[0].lower()}{fault[1:]}") from None
    signed = isinstance(default, int | float) and default < 0
    for number in value if isinstance(value, tuple) else [value]:
        if isinstance(number, int | float) and not (math.isfinite(number) and (signed or number >= 0)):
            raise BadInput(f"setting {key} is {quoted(str(given))}: expected a finite number{' >= 0' * (not signed)}")
    return value


def as_text(value: Any) -> str:
    """Return a value as `--set` takes it."""
    if isinstance(value, tuple):
        return ",".join(map(as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def described(config: Any) -> list[tuple[str, str, str]]:
    """Return each key, its value, and the docstring under its field, if it has one."""
    meanings = {}
    for kind in filter(is_dataclass, reversed(type(config).__mro__)):
        (definition,) = ast.parse(inspect.cleandoc("\n" + inspect.getsource(kind))).body
        for statement, following in pairwise(getattr(definition, "body", ())):
            match statement, following:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                    meanings[key] = " ".join(text.split())
    return [(key, as_text(getattr(config, key)), meanings.get(key, "")) for key in keys(config)]
