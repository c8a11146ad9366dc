"""`docker compose up` on a real engine, with the classic builder, from a checkout made under umask 027.

`make test-compose` runs this file beside the engine that `.ci/engine` starts. The usual run does not collect it.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from benchmarks.support.variants import blended
from tests.deploy.stack import ROOT
from tests.support.policy_files import constant_policy
from tests.support.processes import eventually
from xapp.client import Client
from xapp.policy.shipped import shipped_files

XAPP, PROMETHEUS = "http://127.0.0.1:8080", "http://127.0.0.1:9090"
PROBLEMS = {"aoi", "backhaul", "cell"}


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    assert "xapp-engine" in os.environ.get("DOCKER_HOST", ""), "run `make test-compose`, which brings its own engine"
    checkout = tmp_path_factory.mktemp("checkout")
    for name in ("deploy", "simulator", "trainer", "xapp"):
        shutil.copytree(ROOT / name, checkout / name)
    for path in filter(Path.is_file, ROOT.iterdir()):
        shutil.copy(path, checkout)
    subprocess.run(["chmod", "-R", "g-w,o=", checkout], check=True)

    def compose(*words):
        done = subprocess.run(["docker-compose", *words], cwd=checkout, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
        return done.stdout

    try:
        compose("up", "--detach", "--wait", "--scale", "replica=2")
        yield compose
    finally:
        print(compose("logs", "--tail", "20"))
        compose("--profile", "train", "down", "--volumes")


@pytest.fixture
def client(compose):
    with Client(XAPP, compose("exec", "-T", "xapp", "xapp", "token").strip(), timeout_s=60) as client:
        yield client


def ask(query, label):
    """The values of one label among the series that Prometheus finds."""
    reply = httpx.get(f"{PROMETHEUS}/api/v1/query", params={"query": query}, timeout=60, trust_env=False, verify=False)
    return {row["metric"].get(label) for row in reply.json()["data"]["result"]}


def replicas_with(version):
    """Only recent samples count, since Prometheus may still hold those of containers that are gone."""
    series = f'xapp_policy_info{{policy="backhaul", stage="live", version="{version}"}}'
    return len(ask(f"timestamp({series}) > time() - 10", "instance"))


@pytest.mark.usefixtures("compose")
def test_prometheus_finds_three_replicas_that_decide_every_problem():
    eventually(lambda: len(ask('xapp_decisions_total{source="policy"} > 0', "instance")) == 3)
    eventually(lambda: ask("xapp_kpi_score_count > 0", "policy") == PROBLEMS)


@pytest.mark.parametrize(
    ("service", "user", "folders"),
    [
        ("prometheus", "65534", ["/etc/prometheus"]),
        ("grafana", "472", ["/etc/grafana/provisioning", "/secrets/grafana"]),
    ],
)
def test_a_service_can_read_its_files_without_being_root(compose, service, user, folders):
    assert compose("exec", "-T", service, "id", "-u").strip() == user
    assert all(compose("exec", "-T", service, "grep", "-rl", ".", folder) for folder in folders)


def test_the_image_has_the_compiled_modules(compose):
    assert re.search(r"compiled\W+true", compose("logs", "xapp"), re.IGNORECASE)


def test_the_image_has_no_torch_and_cannot_be_written_to(compose):
    assert not compose("exec", "-T", "xapp", "find", "/opt/venv", "-name", "torch", "-maxdepth", "4")
    assert re.search(r"^\S+ / \S+ ro,", compose("exec", "-T", "xapp", "cat", "/proc/mounts"), re.MULTILINE)


def test_the_simulator_that_numba_compiles_runs_on_a_read_only_root(compose):
    compose("exec", "-T", "sim-cell", "xapp-sim", "run", "ran", "--nodes", "1", "--steps", "2", "--deadline", "30")
    eventually(lambda: "ran" in ask('xapp_decisions_total{source="policy"} > 0', "policy"))


def test_the_guard_rolls_a_bad_canary_back_on_every_replica(client):
    nothing_for_the_third_slice = constant_policy("backhaul", [0.5, 0.5, 0, *[0.25] * 12])
    client.push("backhaul", nothing_for_the_third_slice, "canary", 50)
    rolled_back = 'xapp_policy_changes_total{action="rollback", by="guard"} == 1'
    eventually(lambda: len(ask(rolled_back, "instance")) == 3, 600)
    eventually(lambda: not ask('xapp_policy_info{stage="canary"}', "instance"))
    eventually(lambda: "XappRolledBack" in ask("ALERTS", "alertname"))


def test_a_push_and_a_rollback_reach_every_replica_and_outlive_the_containers(compose, client):
    shipped = client.policy("backhaul")["version"]
    # As good as the shipped version, or the guard would roll it back first.
    pushed = client.push("backhaul", blended(shipped_files()["backhaul"].read_bytes(), 0))["version"]
    eventually(lambda: replicas_with(pushed) == 3)
    assert "Traceback" not in compose("logs")

    compose("down")
    compose("up", "--detach", "--wait", "--scale", "replica=2")
    assert client.policy("backhaul")["version"] == pushed
    client.rollback("backhaul")
    eventually(lambda: replicas_with(shipped) == 3)
