import gc
import itertools
import os
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.processes import RedisServer, Xapp
from tests.support.sandboxes import forked_sandboxes
from xapp.policy import validation

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
# With torch imported, collecting garbage as often as by default is a fifteenth of the work.
gc.set_threshold(100_000)
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["PATH"] = f"{Path(__file__).parents[1] / '.tools/bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skipped test fails in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def own_sandbox_command():
    """The product's command for the sandbox. Here and in forks, a quicker one takes its place."""
    own = validation._COMMAND
    with forked_sandboxes() as validation._COMMAND:
        yield own


@pytest.fixture(scope="session")
def xapp(tmp_path_factory):
    """One xApp for all the tests. Push under names of your own, and leave the shipped ones as they are."""
    running = Xapp(tmp_path_factory.mktemp("xapp"))
    yield running
    running.stop()


@pytest.fixture
def start_xapp(tmp_path):
    """Starts an xApp of the test's own, with these options and environment variables."""
    started, numbers = [], itertools.count()

    def start(*options, **keywords):
        started.append(Xapp(tmp_path / f"xapp-{next(numbers)}", *options, **keywords))
        return started[-1]

    yield start
    for running in started:
        running.stop()


@pytest.fixture
def redis_server():
    server = RedisServer(password="redis-password")
    yield server
    server.stop()


@pytest.fixture
def few_networks(monkeypatch):
    """A training run scores its policy on the fewest networks that `xapp-train evaluate` takes."""
    from trainer import run  # The base install has no torch.

    monkeypatch.setattr(run, "evaluate", partial(run.evaluate, networks=30))
