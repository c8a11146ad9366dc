"""TOML files that users write, read as a type, with errors that name the file and the cause."""

import io
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from xapp.errors import BadInput
from xapp.parsing import convert, quoted


def read_toml[T](
    path: Path | str, kind: type[T], name: str, max_bytes: int, defaults: dict[str, Any] | None = None
) -> T:
    """Return the file's content, or raise BadInput. Keys may be in any letter case. `name` says what it holds."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise BadInput(f"a {name} file holds at most {max_bytes // 1024} KiB")
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
        return convert((defaults or {}) | _lower_keys(tomllib.loads(text)), kind, name)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:  # tomllib raises it for a dotted key of over 1,000 parts, too.
        raise BadInput(f"{path}: nested too deeply") from None
    except ValueError as error:  # TOMLDecodeError, or an integer of thousands of digits.
        raise BadInput(f"{path}: not valid TOML: {error}") from None
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _lower_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {key.lower(): _lower_keys(item) for key, item in value.items()}
    if len(lowered) < len(value):
        twice = Counter(key.lower() for key in value).most_common(1)[0][0]
        raise BadInput(f"{quoted(twice)} is given twice, in different letter case")
    return lowered
