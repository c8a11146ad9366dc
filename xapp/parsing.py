"""Typed reading of JSON and plain data, with errors that name the field, the fault and what is expected."""

import codecs
import difflib
import json
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from xapp.errors import BadInput, Malformed

DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
# msgspec gives an error's path only inside its message.
_LOCATED = re.compile(r"(.*) - at `(?:key` in `)?\$([\w.\[\]-]*)`", re.DOTALL)


class Reader[T]:
    """Reads JSON as one type. `name` is what errors call the document, and leads each field's path.

    JSON has one kind of number, so 52.0 is read as 52 where an integer belongs.
    """

    def __init__(self, kind: type[T], name: str = "", float_hook: Callable[[str], Any] | None = None) -> None:
        self._kind = kind
        self._name = name
        self.decode = msgspec.json.Decoder(kind, float_hook=float_hook).decode
        """Reads a document that has no fault, and raises one of DECODE_ERRORS otherwise. It saves a hot path a call."""

    def __call__(self, document: bytes | msgspec.Raw) -> T:
        try:
            try:
                return self.decode(document)
            except msgspec.ValidationError as error:
                if not _wants_integer(error):
                    raise
                # msgspec's lax mode would take "52" too.
                return self.decode(msgspec.json.encode(_decode_with_integers(document)))
        except msgspec.ValidationError as error:
            raise _explain(error, self._kind, self._name) from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            text = bytes(document)
            if text.startswith(codecs.BOM_UTF8):  # Windows editors write one.
                return self(text.lstrip(codecs.BOM_UTF8))
            # Python's json module writes NaN and Infinity. As an overflow they get an error that names their field.
            if (b"NaN" in text or b"Infinity" in text) and (respelled := _as_overflows(text)) != text:
                return self(respelled)
            cause = str(error).removeprefix("JSON is malformed: ")
            raise Malformed(f"{self._name or 'the body'} is not valid JSON: {cause}") from None
        except RecursionError:
            raise Malformed(f"{self._name or 'the body'} is nested too deeply") from None


class ReportReader[T](Reader[T]):
    """Also reads NaN, an infinity or an overflow in an untyped field, as infinity, for the problem to judge."""

    def __init__(self, kind: type[T], name: str = "") -> None:
        super().__init__(kind, name)
        self._read_slowly = Reader(kind, name, float_hook=float)

    def __call__(self, document: bytes | msgspec.Raw) -> T:
        try:
            return self.decode(document)
        except DECODE_ERRORS:
            return self._read_slowly(document)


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
    """Return a caller's text in quotes, cut and escaped so that it fits in one line of an error."""
    return msgspec.json.encode(text[:64].encode(errors="replace").decode() + "…" * (len(text) > 64)).decode()


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a hint for an unknown `word`: the nearest of `known`, or all of them."""
    names = sorted(known)
    nearest = difflib.get_close_matches(word[:64].lower(), names, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Expected one of: {', '.join(names) or '(none)'}."


def _wants_integer(error: msgspec.ValidationError) -> bool:
    expected, found, _ = str(error).partition("`, got `float`")
    return bool(found) and "int" in expected.removeprefix("Expected `").split(" | ")


def _integer_or_text(number: str) -> int | msgspec.Raw:
    return whole if type(whole := whole_numbers(float(number))) is int else msgspec.Raw(number)


_decode_with_integers = msgspec.json.Decoder(float_hook=_integer_or_text).decode


def _as_overflows(text: bytes) -> bytes:
    """Return the text with each NaN and Infinity as an overflow, or unchanged if it has another fault."""
    try:
        data = json.loads(text.decode(), parse_float=msgspec.Raw, parse_constant=lambda _: msgspec.Raw(b"1e999"))
        return msgspec.json.encode(data)
    except ValueError, RecursionError:
        return text


def _explain(error: msgspec.ValidationError, kind: type, name: str) -> BadInput:
    located = _LOCATED.fullmatch(str(error))
    fault, path = (located[1], located[2]) if located else (str(error), "")
    if (unknown := fault.removeprefix("Object contains unknown ").removeprefix("Invalid enum ")) != fault:
        noun, _, word = unknown.partition(" ")
        word = word[1:-1] if word.startswith(("`", "'", '"')) else word
        fault = f"unknown {noun} {quoted(word)}. {suggest(word, _names_at(kind, path))}"
    elif fault == "Number out of range":
        fault = "expected a finite number, got NaN, infinity or an overflow"
    else:
        fault = fault[0].lower() + fault[1:].replace("Object missing", "missing")
    where = (name + path).lstrip(".") or "the body"
    return BadInput(f"{where}: {fault.removeprefix('object ').replace('`', '')}"[:1000])


def _names_at(kind: type, path: str) -> list[str]:
    """Return the fields, or the words, that may stand at this path."""
    names = _names(_type_info(kind))
    for step in re.findall(r"\.(\w+)", path):
        names = _names(names[step]) if step in names else {}
    return list(names)


_type_info = cache(inspect.type_info)


def _names(info: inspect.Type) -> dict[str, inspect.Type]:
    """Return the fields of the object that `info` is, holds or may be, or the words among which it chooses."""
    match info:
        case inspect.StructType():
            return {field.encode_name: field.type for field in info.fields}
        case inspect.LiteralType():
            return dict.fromkeys(map(str, info.values), inspect.AnyType())
        case inspect.Metadata(type=item) | inspect.CollectionType(item_type=item) | inspect.DictType(value_type=item):
            return _names(item)
        case inspect.UnionType():
            return {name: field for option in info.types for name, field in _names(option).items()}
    return {}
