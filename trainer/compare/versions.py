"""What tells a comparison that a method has changed since its runs were made."""

import hashlib
import sys
from pathlib import Path

from trainer.methods import Source
from xapp import plugins
from xapp.policy.policy import Policy


def source_version(text: str, source: Source) -> str:
    """Return the version of the policy or function that `text` names."""
    if isinstance(source, Policy):  # A heuristic's file holds none of its code, which is in a plug-in.
        return source.version + code_version(*plugins.modules_in_use())
    return code_version(text.partition(":")[0], getattr(source, "__module__", ""))


def code_version(*modules: str) -> str:
    """Return a hash of these imported modules' files, or an empty string if they have none."""
    paths = filter(None, (getattr(sys.modules.get(name), "__file__", None) for name in dict.fromkeys(modules)))
    code = b"".join(Path(path).read_bytes() for path in paths)
    return hashlib.sha256(code).hexdigest()[:12] if code else ""
