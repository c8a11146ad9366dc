"""The versions that are installed, and what `make` and `.ci/run` do on a new machine."""

import ast
import os
import pty
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.stack import IMAGE, ROOT
from tests.support.processes import program

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / ".ci", tmp_path / "clone/.ci")
    for name in ("Makefile", "pyproject.toml", "setup.py", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path / "clone")
    return tmp_path / "clone"


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def another_python(folder, version):
    """This Python, with the version of another."""
    code = f"import runpy, sys; sys.version_info = ({version.replace('.', ', ')}); sys.argv.pop(0); "
    code += "runpy.run_path(sys.argv[0], run_name='__main__')"
    return script(folder / f"python{version}", f'exec "{sys.executable}" -c "{code}" "$@"')


def test_the_image_has_the_python_that_make_looks_for_and_the_project_requires():
    version = (ROOT / ".python-version").read_text().strip()
    assert set(re.findall(r"^FROM (\S+)", IMAGE.read_text(), re.MULTILINE)) == {f"python:{version}-slim"}
    assert PROJECT["requires-python"].startswith(f">={version},")


def test_every_dependency_has_a_lower_bound_and_is_pinned_within_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pinned = {canonicalize_name(name): version for name, _, version in (line.partition("==") for line in lines)}
    for needed in map(Requirement, [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["train"]]):
        assert ">=" in str(needed.specifier), needed
        assert pinned[canonicalize_name(needed.name)] in needed.specifier, needed


@pytest.mark.parametrize("failing", ["tools", "install", "lint", "test", "nothing"])
def test_ci_fails_if_any_step_does_though_they_run_side_by_side(clone, failing):
    script(clone / ".ci/tools", f"[ {failing} != tools ]")
    (clone / "Makefile").write_text(f"install lint test:\n\t@echo ran $@; [ $@ != {failing} ]\n")
    done = subprocess.run([clone / ".ci/run"], env={"PATH": os.defpath}, capture_output=True, text=True, check=False)
    assert (done.returncode == 0) == (failing == "nothing")
    if failing not in ("tools", "install"):
        assert {"ran lint", "ran test"} <= set(done.stdout.splitlines())


@pytest.mark.parametrize("target", ["demo", "test", "test-lowest"])
@pytest.mark.parametrize("version", ["3.8", "3.15"])
def test_another_python_is_refused_before_anything_is_made(clone, tmp_path, target, version):
    python = another_python(tmp_path, version)
    before = set(clone.rglob("*"))
    words = [program("make", "make"), target, f"PYTHON={python}"]
    done = subprocess.run(words, cwd=clone, env={"PATH": os.defpath}, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    assert "needs Python 3.14, and" in done.stderr
    assert f"is {version}." in done.stderr
    assert set(clone.rglob("*")) == before


def test_an_old_python_can_read_the_script_that_refuses_it():
    assert ast.parse((ROOT / ".ci/make_venv.py").read_text(), feature_version=(3, 8)).body


def test_an_environment_of_another_python_is_replaced_and_a_working_one_is_kept(clone):
    (clone / ".venv/bin").mkdir(parents=True)
    # It has pip, so only its version can fail the check that it is given with -c.
    script(clone / ".venv/bin/python", f'exec "{sys.executable}" -c "import sys; sys.version_info = (3, 8); $2"')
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
    assert (
        "a download of up to about 355 MB: redis-server prometheus chromium-headless-shell wrk user-mode-linux"
        in done.stdout
    )
    assert "Some tests will be skipped" in done.stdout
