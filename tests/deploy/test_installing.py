"""What `make` does to a newcomer's machine before it installs anything."""

import os
import pty
import shutil
import subprocess
import sys

import pytest

from tests.deploy.stack import ROOT
from tests.support.processes import program


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / ".ci", tmp_path / "clone/.ci")
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path / "clone")
    return tmp_path / "clone"


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def python_3_15(folder):
    """This Python, with the version of a later one."""
    code = "import runpy, sys; sys.version_info = (3, 15); sys.argv.pop(0); "
    code += "runpy.run_path(sys.argv[0], run_name='__main__')"
    return script(folder / "python3.15", f'exec "{sys.executable}" -c "{code}" "$@"')


@pytest.mark.parametrize("target", ["demo", "test", "test-lowest"])
@pytest.mark.parametrize("version", ["3.8", "3.15"])
def test_another_python_is_refused_before_anything_is_made(clone, tmp_path, target, version):
    python = program("python3.8", "Python 3.8") if version == "3.8" else python_3_15(tmp_path)
    before = set(clone.rglob("*"))
    words = [program("make", "make"), target, f"PYTHON={python}"]
    done = subprocess.run(words, cwd=clone, env={"PATH": os.defpath}, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    assert "needs Python 3.11 to 3.14" in done.stderr
    assert f"is {version}." in done.stderr
    assert set(clone.rglob("*")) == before


def test_an_environment_of_another_python_is_replaced_and_a_working_one_is_kept(clone):
    subprocess.run([program("python3.8", "Python 3.8"), "-m", "venv", "--without-pip", ".venv"], cwd=clone, check=True)
    (clone / ".venv/lib/python3.8/site-packages/pip.py").touch()
    make_venv = [sys.executable, ".ci/make_venv.py", ".venv"]
    subprocess.run(make_venv, cwd=clone, check=True)
    assert subprocess.check_output([clone / ".venv/bin/python", "-V"]) == subprocess.check_output(
        [sys.executable, "-V"]
    )
    (clone / ".venv/installed").touch()
    subprocess.run(make_venv, cwd=clone, check=True)
    assert (clone / ".venv/installed").exists()


@pytest.mark.parametrize(
    ("user", "variables", "answer", "installs"),
    [
        (1000, {}, "y\n", True),
        (1000, {}, "n\n", False),
        (1000, {}, "\n", False),
        (1000, {}, None, False),
        (1000, {"CI": "true"}, None, True),
        (0, {}, None, True),
    ],
    ids=["yes", "no", "enter", "no terminal", "CI", "root"],
)
def test_system_packages_are_installed_only_with_consent(clone, tmp_path, user, variables, answer, installs):
    # On this PATH, `sudo` and `apt-get` only note that they were called, and fail.
    (path := tmp_path / "bin").mkdir()
    for name in ("bash", "dirname"):
        (path / name).symlink_to(shutil.which(name))
    script(path / "id", f"echo {user}")
    for name in ("sudo", "apt-get"):
        script(path / name, f'echo {name} >>"{tmp_path}/called"; exit 1')
    keyboard, terminal = pty.openpty()
    os.write(keyboard, (answer or "").encode())
    done = subprocess.run(
        [clone / ".ci/tools"],
        env={"PATH": str(path), **variables},
        stdin=terminal if answer else subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
        check=True,
    )
    os.close(keyboard)
    os.close(terminal)
    assert (tmp_path / "called").exists() == installs
    assert ("Install them with sudo apt-get? [y/N]" in done.stderr) == bool(answer)
    assert "a download of up to about 305 MB: redis-server prometheus chromium" in done.stdout
    assert "Some tests will be skipped" in done.stdout
