"""Typed reading of JSON and plain data, with errors that name the field, the fault and what is expected."""

import codecs
import difflib
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from xapp.errors import BadInput, Malformed

MAX_NON_FINITE = 100_000
"""A document with more NaNs and infinities is refused whole, as not JSON."""

_UP_TO_NON_FINITE = re.compile(rb'((?:[^"NI]++|"(?:[^"\\]++|\\.)*+")*+)(?:Infinity|NaN)')
_LOCATED = re.compile(r"(.*) - at `(?:key` in `)?\$([\w.\[\]-]*)`", re.DOTALL)
_UNKNOWN_WORD = re.compile(r"Invalid enum value ['\"]?(.*?)['\"]?")
_UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)


class Reader[T]:
    """Reads JSON as one type. `name` is what errors call the document, and leads each field's path.

    JSON has one kind of number, so 52.0 is read as 52 where an integer belongs.
    """

    def __init__(self, kind: type[T], name: str = "") -> None:
        self._kind = kind
        self._name = name
        self._decode = msgspec.json.Decoder(kind).decode

    def __call__(self, document: bytes | msgspec.Raw) -> T:
        try:
            try:
                return self._decode(document)
            except msgspec.ValidationError as error:
                if not _wants_integer(error):
                    raise
                # msgspec's lax mode would take "52" too.
                return self._decode(msgspec.json.encode(_decode_with_integers(document)))
        except msgspec.ValidationError as error:
            raise _explain(error, self._kind, self._name) from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            text = bytes(document)
            if text.startswith(codecs.BOM_UTF8):  # Windows editors write one.
                return self(text.lstrip(codecs.BOM_UTF8))
            # Python's json module writes NaN and Infinity. As an overflow they get an error that names their field.
            if (b"NaN" in text or b"Infinity" in text) and (respelled := _as_overflows(text)):
                return self(respelled)
            cause = str(error).removeprefix("JSON is malformed: ")
            raise Malformed(f"{self._name or 'the body'} is not valid JSON: {cause}") from None
        except RecursionError:
            raise Malformed(f"{self._name or 'the body'} is nested too deeply") from None


def convert[T](data: Any, kind: type[T], name: str = "") -> T:
    """Read plain Python data as `kind`, as strictly as JSON is read."""
    try:
        try:
            return msgspec.convert(data, kind)
        except msgspec.ValidationError as error:
            if not _wants_integer(error):
                raise
            return msgspec.convert(whole_numbers(data), kind)
    except msgspec.ValidationError as error:
        raise _explain(error, kind, name) from None


def whole_numbers(data: Any) -> Any:
    """Return plain data with each whole float as an integer. From 2**53 on, floats are inexact and stay."""
    match data:
        case float() if data.is_integer() and abs(data) < 2**53:
            return int(data)
        case dict():
            return {key: whole_numbers(value) for key, value in data.items()}
        case list() | tuple():
            return list(map(whole_numbers, data))
    return data


def quoted(text: str) -> str:
    """A caller's text, cut and escaped so that it fits in one line of an error."""
    return msgspec.json.encode(text[:64].encode(errors="replace").decode() + "…" * (len(text) > 64)).decode()


def suggest(word: str, known: Iterable[str]) -> str:
    """What to tell someone who wrote `word` where one of `known` belongs."""
    names = sorted(known)
    nearest = difflib.get_close_matches(word[:64].lower(), names, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Expected one of: {', '.join(names) or '(none)'}."


def _wants_integer(error: msgspec.ValidationError) -> bool:
    expected, found, _ = str(error).partition("`, got `float`")
    return bool(found) and "int" in expected.removeprefix("Expected `").split(" | ")


def _integer_or_text(number: str) -> int | msgspec.Raw:
    return whole if type(whole := whole_numbers(float(number))) is int else msgspec.Raw(number)


_decode_with_integers = msgspec.json.Decoder(float_hook=_integer_or_text).decode


def _as_overflows(text: bytes) -> bytes | None:
    """The text with each NaN and Infinity outside its strings respelled, unless there are none or too many."""
    pieces, start = [], 0
    while found := _UP_TO_NON_FINITE.match(text, start):
        pieces.append(found[1])
        start = found.end()
        if len(pieces) > MAX_NON_FINITE:
            return None
    return b"1e999".join([*pieces, text[start:]]) if pieces else None


def _explain(error: msgspec.ValidationError, kind: type, name: str) -> BadInput:
    located = _LOCATED.fullmatch(str(error))
    fault, path = (located[1], located[2]) if located else (str(error), "")
    if unknown := _UNKNOWN_FIELD.fullmatch(fault):
        fault = f"unknown field {quoted(unknown[1])}. {suggest(unknown[1], _names_at(kind, path))}"
    elif unknown := _UNKNOWN_WORD.fullmatch(fault):
        fault = f"unknown value {quoted(unknown[1])}. {suggest(unknown[1], _names_at(kind, path))}"
    elif fault == "Number out of range":
        fault = "expected a finite number, got NaN, infinity or an overflow"
    else:
        fault = fault[0].lower() + fault[1:].replace("Object missing", "missing")
    where = (name + path).lstrip(".") or "the body"
    return BadInput(f"{where}: {fault.removeprefix('object ').replace('`', '')}"[:1000])


def _names_at(kind: type, path: str) -> list[str]:
    """The fields, or the words, that may stand at this path."""
    names = _names(_type_info(kind))
    for step in re.findall(r"\.(\w+)", path):
        names = _names(names[step]) if step in names else {}
    return list(names)


@cache
def _type_info(kind: type) -> inspect.Type:
    return inspect.type_info(kind)


def _names(info: inspect.Type) -> dict[str, inspect.Type]:
    """The fields of the object that `info` is, holds or may be, or the words among which it chooses."""
    match info:
        case inspect.StructType():
            return {field.encode_name: field.type for field in info.fields}
        case inspect.LiteralType():
            return dict.fromkeys(map(str, info.values), inspect.AnyType())
        case inspect.Metadata():
            return _names(info.type)
        case inspect.CollectionType():
            return _names(info.item_type)
        case inspect.DictType():
            return _names(info.value_type)
        case inspect.UnionType():
            return {name: field for option in info.types for name, field in _names(option).items()}
    return {}
