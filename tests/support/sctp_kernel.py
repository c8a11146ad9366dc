"""Runs a command on a kernel that has SCTP: this machine's, or else Debian's user-mode Linux.

That kernel is an ordinary process. It sees this machine's files, can write only to one folder, and has only loopback.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

MODULES = Path("/usr/lib/uml/modules")
TIMEOUT_S = 240


def run_with_sctp(words, folder):
    """Run a command in `folder`, where it leaves its results, and return what was printed."""
    # This file is also that kernel's first process, which is quick to start without these.
    from tests.support.processes import environment, program
    from xapp.e2.address import Address, NoSctp

    variables = environment(TMPDIR=str(folder), HOME=str(folder), PYTHONPATH=str(Path(__file__).parents[2]))
    try:
        Address.parse("sctp://").socket().close()
    except NoSctp:
        (folder / "job.json").write_text(json.dumps([words, variables]))
        words = [program("linux.uml", "user-mode-linux"), "mem=1G", "quiet", "con=null", "con0=null,fd:1"]
        words += [
            f"uml_dir={folder}",
            "rootfstype=hostfs",
            "ro",
            f"init={sys.executable}",
            "--",
            "-IS",
            __file__,
            folder,
        ]
    output = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(words, cwd=folder, env=variables, start_new_session=True, **output) as process:
        try:
            return process.communicate(timeout=TIMEOUT_S)[0]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _init(folder):
    libc = ctypes.CDLL(None, use_errno=True)

    def call(function, *arguments):
        if function(*arguments):
            raise OSError(ctypes.get_errno(), f"{function.__name__} failed")

    try:
        call(libc.mount, b"proc", b"/proc", b"proc", 0, None)
        call(libc.mount, b"sysfs", b"/sys", b"sysfs", 0, None)
        call(libc.mount, b"none", folder.encode(), b"hostfs", 0, folder.encode())
        modules = MODULES / os.uname().release
        [needed] = [line for line in (modules / "modules.dep").read_text().splitlines() if "/sctp.ko:" in line]
        for name in reversed(needed.replace(":", "").split()):
            image = (modules / name).read_bytes()
            call(libc.init_module, image, ctypes.c_ulong(len(image)), b"")
        Path("/proc/sys/net/sctp/cookie_hmac_alg").write_text("none")
        set_flags, up = 0x8914, 1
        fcntl.ioctl(socket.socket(), set_flags, struct.pack("16sh22x", b"lo", up))
        words, variables = json.loads(Path(folder, "job.json").read_text())
        subprocess.run(words, cwd=folder, env=variables, check=False)
    except OSError as error:
        print(error, flush=True)
    os.sync()
    libc.reboot(0x4321FEDC)  # Power off.


if __name__ == "__main__":
    assert os.getpid() == 1, "this is for user-mode Linux to run"
    _init(sys.argv[1])
