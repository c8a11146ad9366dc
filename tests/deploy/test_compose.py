"""What only a Docker engine would act on, read from `docker-compose config` and the Dockerfile."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.deploy.stack import IMAGE, ROOT, compose_services, copies, dockerfile_of, instructions
from xapp.service.cells.config import read_cells


@pytest.fixture(scope="module")
def services():
    return compose_services("--profile", "train")


def mounts(service):
    return {mount["target"]: mount["source"] for mount in service["volumes"]}


def test_up_starts_everything_but_the_trainer(services):
    assert services.keys() - compose_services().keys() == {"trainer"}


def test_ports_are_published_on_loopback_only_and_redis_has_none(services):
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert {name: [(port["host_ip"], port["published"]) for port in ports] for name, ports in published.items()} == {
        "xapp": [("127.0.0.1", "8080")],
        "prometheus": [("127.0.0.1", "9090")],
        "grafana": [("127.0.0.1", "3000")],
    }
    assert all("healthcheck" in services[name] for name in (*published, "redis"))


def test_a_replica_is_the_xapp_without_its_port_and_its_cell(services):
    xapp, replica = services["xapp"], services["replica"]
    assert replica | {key: xapp[key] for key in ("ports", "command", "volumes")} == xapp | {"scale": 0}
    assert (replica["command"], mounts(replica) | {"/e2": "e2"}) == (["xapp", "serve"], mounts(xapp))


def test_the_overlay_puts_only_the_xapp_in_the_ric_at_the_address_of_its_routes_with_cells_that_only_watch():
    services = compose_services("-f", ROOT / "docker-compose.yml", "-f", ROOT / "deploy/oran-sc-ric/compose.yml")
    assert [name for name, service in services.items() if "ric" in service.get("networks", {})] == ["xapp"]
    xapp = services["xapp"]
    assert xapp["networks"] == {"default": {"aliases": ["xapps"]}, "ric": {"ipv4_address": "10.0.2.20"}}
    file = Path(xapp["command"][xapp["command"].index("--cells") + 1])
    assert [cell.apply for cell in read_cells(Path(mounts(xapp)[str(file.parent)], file.name)).values()] == [False]


def test_only_the_xapps_and_the_trainer_can_read_the_token(services):
    readers = {name for name, service in services.items() if "xapp-secrets" in mounts(service).values()}
    assert readers == {"secrets", "xapp", "replica", "trainer"}


def test_our_images_run_as_a_user_who_owns_their_volumes(services):
    assert instructions("xapp", "USER") == [["10001:10001"]]
    (setup,) = [words for words in instructions("xapp", "RUN") if words[:3] == ["useradd", "--uid", "10001"]]
    ours = [service for service in services.values() if dockerfile_of(service) == IMAGE]
    assert {folder for service in ours for folder in mounts(service)} == {word for word in setup if word[0] == "/"} - {
        "/tmp"
    }


def test_no_container_depends_on_the_modes_or_labels_of_the_checkouts_files(services):
    assert {mount["type"] for service in services.values() for mount in service["volumes"]} == {"volume"}
    for dockerfile in set(map(dockerfile_of, services.values())) - {None}:
        assert {words[0].partition("=")[0] for words in instructions(None, "COPY", dockerfile)} <= {"--chown", "--from"}


def test_the_classic_builder_can_build_the_image_and_only_the_trainer_gets_torch(services):
    assert not re.search(
        r"^(RUN --|COPY .*--(chmod|link|parents|exclude)|# *syntax)|<<", IMAGE.read_text(), re.MULTILINE
    )
    assert re.findall(r"^FROM .* AS (.*)", IMAGE.read_text(), re.MULTILINE) == ["build", "xapp"]
    extras = {name: service.get("build", {}).get("args", {}).get("EXTRA") for name, service in services.items()}
    assert {name: extra for name, extra in extras.items() if extra} == {"trainer": "train"}


def test_the_build_context_admits_what_the_image_copies_and_nothing_else():
    everything, *rules = (ROOT / ".dockerignore").read_text().split()
    copied = {source for stage in ("build", "xapp") for source, _ in copies(stage)}
    assert (everything, {rule[1:] for rule in rules if rule.startswith("!")}) == ("*", copied)


def test_grafana_finds_its_dashboard_and_prometheus(services):
    grafana = services["grafana"]
    folders = {
        target: Path(grafana["build"]["context"], source) for source, target in copies(None, dockerfile_of(grafana))
    }

    def provisioned(kind):
        (file,) = folders[f"/etc/grafana/provisioning/{kind}"].glob("*.yml")
        return yaml.safe_load(file.read_text())

    (provider,) = provisioned("dashboards")["providers"]
    home = Path(grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert str(home.parent) == provider["options"]["path"]
    dashboard = json.loads((folders[str(home.parent)] / home.name).read_text())
    (source,), (variable,) = provisioned("datasources")["datasources"], dashboard["templating"]["list"]
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    assert variable["query"] == source["type"]
    panels = [panel for panel in dashboard["panels"] if panel["type"] != "row"]
    assert {panel["datasource"]["uid"] for panel in panels} == {f"${{{variable['name']}}}"}
    prometheus = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    assert source["jsonData"]["timeInterval"] == prometheus["global"]["scrape_interval"]
