"""Compiles the modules whose loops over numbers take much of a decision's time, with mypyc.

With no C compiler, and in an editable install, the same modules are interpreted. They give the same answers.
"""

from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from mypyc.build import mypycify
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

# No module here may define a msgspec Struct, since mypyc drops the constraints in its annotations. It also enforces
# types as it runs, and mypy takes `sum(floats)` for a possible integer, so write `sum(floats, 0.0)`.
COMPILED = [
    "xapp/e2/kpm_values.py",
    "xapp/e2/reals.py",
    "xapp/problems/aoi/contention.py",
    "xapp/problems/backhaul/decisions.py",
    "xapp/problems/ran/batch.py",
    "xapp/problems/ran/busy_time.py",
    "xapp/problems/ran/controls.py",
    "xapp/problems/ran/decisions.py",
    "xapp/problems/ran/kpis.py",
    "xapp/problems/ran/limits.py",
    "xapp/problems/ran/load.py",
    "xapp/problems/ran/measurements.py",
    "xapp/problems/ran/projection.py",
    "xapp/problems/ran/stacking.py",
    "xapp/problems/ran/state.py",
    "xapp/problems/ran/targets.py",
    "xapp/problems/ran/useful_maximums.py",
]
LIBRARY = "xapp.compiled"
# The build has none of our libraries, so their types are left unknown everywhere, and every build is the same.
MYPY_OPTIONS = ["--config-file=", "--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]


class Compile(build_ext):
    """Builds all the compiled modules or none, since each needs the library that they share."""

    def run(self) -> None:
        self.extensions = []
        if self.editable_mode:  # A compiled module would hide the edits to its source.
            return
        self._remove_built()
        # Level 2 is 3% faster, builds slower, and lets GCC round a product and a sum as one.
        self.distribution.ext_modules = mypycify(
            [*MYPY_OPTIONS, *COMPILED], opt_level="1", debug_level="0", group_name=LIBRARY
        )
        (compiling := build_ext(self.distribution)).ensure_finalized()
        try:
            compiling.run()
        except (CCompilerError, ExecError, PlatformError) as error:
            self.warn(f"every module will be interpreted, since compiling failed: {error}")
            self._remove_built()

    def _remove_built(self) -> None:
        for path in list(Path(self.build_lib).rglob(f"*{EXTENSION_SUFFIXES[0]}")):
            path.unlink()


# `Compile` puts the real extensions in this one's place, so that reading the metadata does not wait for mypyc.
setup(ext_modules=[Extension(LIBRARY, [])], cmdclass={"build_ext": Compile})
