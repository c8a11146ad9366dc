"""Makes a virtual environment, if this Python is one that the project runs on: `make_venv.py FOLDER`.

A working environment is kept, and any other is replaced. This file must run on old Pythons too, to refuse them.
"""

import re
import subprocess
import sys
from pathlib import Path

PROJECT = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
FIRST, END = map(int, re.search(r'requires-python = ">=3\.(\d+),<3\.(\d+)"', PROJECT).groups())
VERSIONS = " or ".join(f"3.{minor}" for minor in range(FIRST, END))


def works(folder):
    python = folder / "bin/python"
    check = f"import pip, sys; assert {FIRST} <= sys.version_info[1] < {END}"
    return python.exists() and subprocess.call([python, "-c", check], stderr=subprocess.DEVNULL) == 0


def make_venv(folder):
    if works(folder):
        return 0
    minor = sys.version_info[1]
    if not FIRST <= minor < END:
        return (
            f"slicing-xapp needs Python {VERSIONS}, and {sys.executable} is 3.{minor}. "
            f"Install python3.{END - 1} on your PATH, or give its path, as in: make demo PYTHON=/opt/bin/python3"
        )
    if folder.exists():
        print(f"Replacing {folder}, which has no pip or no Python {VERSIONS}")
    return subprocess.call([sys.executable, "-m", "venv", "--clear", folder])


if __name__ == "__main__":
    sys.exit(make_venv(Path(sys.argv[1])))
