"""Load the policy that a command names."""

from pathlib import Path

from xapp.errors import BadInput, XappError
from xapp.policy.limits import MAX_FILE_BYTES
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.policy.validation import validate_policy


def resolve_policy(name: str) -> Policy | None:
    """Return the shipped policy of this name, or the validated file at this path, or None if there is neither."""
    shipped = shipped_files()
    if not (path := shipped.get(name, Path(name))).is_file():
        return None
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if name not in shipped:
            validate_policy(content)
        return Policy(content)
    except XappError as error:
        raise BadInput(f"{name}: {error}") from None
