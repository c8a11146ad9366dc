"""`xapp-train` comes with the base install, which lacks what most of its commands need."""

from importlib.util import find_spec

from xapp.errors import BadInput


def need_extra(job: str, *modules: str) -> None:
    if missing := [module for module in ("torch", *modules) if not find_spec(module)]:
        raise BadInput(f"{job} needs {', '.join(missing)}. Install the extra: pip install 'slicing-xapp[train]'")
