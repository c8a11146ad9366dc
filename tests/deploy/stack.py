"""The compose file's services as processes on loopback, from the built wheel, with no Docker engine.

Commands, variables, mounts, health checks and their order come from the compose file and the Dockerfiles. A container
becomes a folder that links to its own volumes, and its address a free port.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from importlib import metadata
from pathlib import Path

import yaml
from packaging.requirements import Requirement

from tests.support.processes import environment, eventually, free_port, program

ROOT = Path(__file__).parents[2]
IMAGE = ROOT / "deploy/Dockerfile"


def compose_services(*options):
    words = [
        program("docker-compose", "docker-compose"),
        "--env-file",
        os.devnull,
        *options,
        "config",
        "--format",
        "json",
    ]
    done = subprocess.run(words, cwd=ROOT, env={"PATH": os.environ["PATH"]}, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout)["services"]


def dockerfile_of(service):
    build = service.get("build")
    return build and Path(build["context"], build["dockerfile"])


def instructions(stage, keyword, dockerfile=IMAGE):
    """The words of each such instruction in a stage of a Dockerfile. The last stage is also called None."""
    stages = {}
    for line in dockerfile.read_text().replace("\\\n", " ").splitlines():
        match shlex.split(line, comments=True):
            case ["FROM", *_, name]:
                current = stages[name] = stages[None] = []
            case [first, *words] if first == keyword:
                current.append(words)
    return stages[stage]


def copies(stage, dockerfile=IMAGE):
    """What a stage takes from its build context, and where it puts it."""
    for words in instructions(stage, "COPY", dockerfile):
        if not words[0].startswith("--from"):
            *sources, target = [word for word in words if not word.startswith("--")]
            for source in sources:
                yield source, target + Path(source).name * target.endswith("/")


def build_wheel(folder):
    folder.mkdir()
    for source, target in copies("build"):
        if (ROOT / source).is_dir():
            shutil.copytree(ROOT / source, folder / target, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
        else:
            shutil.copy(ROOT / source, folder / target)
    # As on a machine with no C compiler. The other tests have the compiled modules.
    words = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(words, cwd=folder, env=environment(CC="no-such-compiler"), check=True)
    (wheel,) = folder.glob("dist/*.whl")
    return wheel


def install(wheel, folder, extra):
    """A new environment with the wheel, and links to only those of our libraries that the wheel asks for."""
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "--disable-pip-version-check"]
    subprocess.run(
        [*pip, "install", "--no-index", "--no-deps", "--no-compile", wheel],
        env=environment(PYTHONPATH=None),
        check=True,
    )
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (ours,) = metadata.distributions(path=[str(packages)])
    waiting, seen = [(ours, extra)], set()
    while waiting:
        needing, extra = waiting.pop()
        for needed in map(Requirement, needing.requires or ()):
            if str(needed) in seen or (needed.marker and not needed.marker.evaluate({"extra": extra})):
                continue
            seen.add(str(needed))
            library = metadata.distribution(needed.name)
            waiting += [(library, name) for name in needed.extras or [""]]
            for name in {line.partition("/")[0].partition(",")[0] for line in library.read_text("RECORD").splitlines()}:
                if not (packages / name).exists():
                    (packages / name).symlink_to(library.locate_file(name))


class Stack:
    def __init__(self, folder):
        self.services = compose_services("--profile", "train")
        self.ports = {name: free_port() for name in ("redis", "xapp", "replica", "prometheus")}
        self.processes = {}
        self._folder = folder
        for name in ("redis-server", "prometheus"):
            program(name, name)
        self._wheel = build_wheel(folder / "source")

    def up(self, *names):
        for name in names:
            if name in self.processes:
                continue
            service = self.services[name]
            for other, need in service.get("depends_on", {}).items():
                self.up(other)
                (self.wait_until_healthy if need["condition"] == "service_healthy" else self.wait)(other)
            self._create(name)
            self.start(name)

    def start(self, name):
        words = [self._translated(name, word) for word in self.services[name]["command"]]
        if name == "redis":
            words += ["--bind", "127.0.0.1", "--port", str(self.ports[name])]
        if name == "prometheus":
            words = ["prometheus", *words, f"--web.listen-address=127.0.0.1:{self.ports[name]}"]
        with self.path(name, "/log").open("w") as log:
            self.processes[name] = subprocess.Popen(words, stdout=log, stderr=log, **self._inside(name))

    def run(self, name, *words):
        """Like `docker compose exec`."""
        words = [self._translated(name, word) for word in words]
        return subprocess.run(words, capture_output=True, text=True, timeout=300, check=False, **self._inside(name))

    def is_healthy(self, name):
        kind, *words = self.services[name]["healthcheck"]["test"]
        return self.run(name, *(["sh", "-c", *words] if kind == "CMD-SHELL" else words)).returncode == 0

    def wait_until_healthy(self, name):
        def settled():
            assert self.processes[name].poll() is None, self.log(name)
            time.sleep(0.2)  # Each check starts a process, which would starve the one that it waits for.
            return self.is_healthy(name)

        eventually(settled)

    def wait(self, name):
        assert self.processes[name].wait(600) == 0, self.log(name)

    def stop(self, *names):
        for name in names:
            self.processes[name].kill()
            self.processes[name].wait()

    def path(self, name, inside):
        return self._folder / "containers" / name / inside.lstrip("/")

    def log(self, name):
        return self.path(name, "/log").read_text()

    def url(self, name):
        return f"http://127.0.0.1:{self.ports[name]}"

    def _create(self, name):
        service = self.services[name]
        for mount in service["volumes"]:
            inside = self.path(name, mount["target"])
            inside.parent.mkdir(parents=True, exist_ok=True)
            (volume := self._folder / "volumes" / mount["source"]).mkdir(parents=True, exist_ok=True)
            inside.symlink_to(volume)
        if dockerfile := dockerfile_of(service):
            for source, target in copies(None, dockerfile):
                self.path(name, target).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(Path(service["build"]["context"], source), self.path(name, target))
        if name == "prometheus":
            self._discover(self.path(name, "/etc/prometheus/prometheus.yml"))
        if dockerfile == IMAGE:
            extra = service["build"].get("args", {}).get("EXTRA", "")
            if not (image := self._folder / "images" / (extra or "base")).exists():
                install(self._wheel, image, extra)
            self.path(name, "/opt/venv").symlink_to(image)

    def _discover(self, path):
        """Stands in for Docker's DNS, which gives the address of every container that has an alias."""
        config = yaml.safe_load(path.read_text())
        config["global"] |= {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        for job in config["scrape_configs"]:
            (lookup,) = job.pop("dns_sd_configs")
            found = [
                f"127.0.0.1:{self.ports[name]}"
                for name, service in self.services.items()
                if set(lookup["names"]) & set((service.get("networks", {}).get("default") or {}).get("aliases", ()))
                and [str(lookup["port"])] in instructions("xapp", "EXPOSE")
            ]
            job["static_configs"] = [{"targets": found}]
        path.write_text(yaml.safe_dump(config))

    def _inside(self, name):
        service, variables = self.services[name], {}
        if dockerfile_of(service) == IMAGE:
            variables = dict(word.split("=") for words in instructions("xapp", "ENV") for word in words)
        variables = {
            key: self._translated(name, value).replace("$PATH", os.environ["PATH"])
            for key, value in (variables | service.get("environment", {})).items()
        }
        listening = {"XAPP_HOST": "127.0.0.1", "XAPP_PORT": str(self.ports.get(name, 0))}
        return {
            "cwd": self.path(name, "/"),
            "env": environment(XAPP_TOKEN=None, PYTHONPATH=None, **variables | listening),
        }

    def _translated(self, name, word):
        word = re.sub(r"(?:^|(?<==))/(?=\w)", f"{self.path(name, '/')}/", word)
        word = word.replace("unix:/", "unix:")  # From the container's folder, since a socket's path must be short.
        word = re.sub(r"(?<=-p )6379", str(self.ports["redis"]), word)
        hosts = {"localhost": name, **{host: host for host in self.ports}}
        return re.sub(r"([a-z]+):(?:6379|8080|9090)", lambda found: f"127.0.0.1:{self.ports[hosts[found[1]]]}", word)
