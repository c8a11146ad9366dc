"""Runs the policy sandbox in forks of a process that has imported it, since imports are nine tenths of its cost.

The command that stands in for the sandbox hands its standard streams, environment and folder to this module's server,
and ends with the fork's status. It cannot pass on a signal, so the tests of the sandbox's own limits do without it.
"""

import gc
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

_STAND_IN = """
import array, os, sys, _socket as socket
link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
link.connect(sys.argv[1])
surroundings = b"\\0".join([os.getcwdb(), *map(b"=".join, os.environb.items())])
link.sendmsg([surroundings], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [0, 1, 2]))])
os._exit(int(link.recv(8) or 1))
"""


@contextmanager
def forked_sandboxes():
    """Yield the command that stands in for the sandbox."""
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(path := f"{folder}/sandbox")
        listener.listen()
        variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen([sys.executable, "-P", __file__], stdin=listener, env=variables) as server:
            try:
                yield [sys.executable, "-IS", "-c", _STAND_IN, path]
            finally:
                server.kill()


def _serve():
    import xapp.policy.smoke_test  # noqa: F401
    from xapp.policy import sandbox

    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    os.nice = lambda _: 0  # Beside the other tests, a low priority would only keep this one waiting.
    listener, parent = socket.socket(fileno=os.dup(0)), os.getppid()
    listener.settimeout(1)
    while os.getppid() == parent:
        with suppress(TimeoutError), listener.accept()[0] as link:
            if os.fork() == 0:
                _take_over(link)
                link.send(b"%d" % sandbox.main())
                os._exit(0)


def _take_over(link):
    surroundings, streams, _, _ = socket.recv_fds(link, 1 << 20, 3)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    folder, *variables = surroundings.split(b"\0")
    os.chdir(folder)
    os.environ.clear()
    os.environb.update(variable.split(b"=", 1) for variable in variables)
    sys.stdin = os.fdopen(0)


if __name__ == "__main__":
    _serve()
