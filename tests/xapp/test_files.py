import os
import resource
import stat

import pytest

from xapp.files import write_atomically


@pytest.mark.parametrize(("options", "mode"), [({}, 0o644), ({"mode": 0o600}, 0o600)])
def test_a_file_is_replaced_and_gets_its_mode(options, mode, tmp_path):
    path, umask = tmp_path / "file", os.umask(0o022)
    try:
        path.write_bytes(b"old")
        write_atomically(path, b"new", **options)
    finally:
        os.umask(umask)
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode), list(tmp_path.iterdir())) == (b"new", mode, [path])


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    path, limits = tmp_path / "file", resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_bytes(b"old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            write_atomically(path, bytes(2**21))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])
