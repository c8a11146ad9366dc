import json
import tomllib
from pathlib import Path

import jsonschema
import msgspec
import pytest

from tests.support.processes import command, free_port
from xapp.errors import BadInput
from xapp.parsing import convert
from xapp.service.descriptor import Controls
from xapp.service.options import Options
from xapp.transports.e2.ric.peers import PORTS

ROOT = Path(__file__).parents[2]
DESCRIPTOR = json.loads((ROOT / "xapp/descriptor/config-file.json").read_text())
SCHEMA = json.loads((ROOT / "xapp/descriptor/schema.json").read_text())


def served(xapp):
    (entry,) = xapp.http.get("/ric/v1/config").json()
    return json.loads(entry["config"]), entry["metadata"]


def test_the_descriptor_names_this_release_and_fits_its_schema():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    (container,) = DESCRIPTOR["containers"]
    assert DESCRIPTOR["version"] == container["image"]["tag"] == version
    assert [port["container"] for port in DESCRIPTOR["messaging"]["ports"]] == [container["name"]] * 4
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    jsonschema.validate(DESCRIPTOR["controls"], SCHEMA)


def test_the_descriptor_has_a_port_for_each_service_that_the_ric_makes():
    """The onboarder's chart makes one Service of all the ports named rmr…, which is the host that we give the RIC."""
    ports = {port["name"]: port["port"] for port in DESCRIPTOR["messaging"]["ports"]}
    assert ports == {"http": 8080, "rmrdata": Options.rmr_port, "rmrroute": 4561, "rmrnotify": Options.notify_port}


@pytest.mark.parametrize("name", sorted({*SCHEMA["properties"], *Controls.__struct_fields__, "unknown"}))
def test_the_schema_and_the_xapp_take_the_same_controls(name):
    for controls in ({name: value} for value in (True, 0, 7, -1, 0.5, "1", None)):
        if jsonschema.Draft7Validator(SCHEMA).is_valid(controls):
            assert msgspec.to_builtins(convert(controls, Controls)) == controls
        else:
            with pytest.raises(BadInput, match=name):
                convert(controls, Controls)


def test_every_path_in_the_descriptor_answers(xapp):
    probes = [DESCRIPTOR[probe]["httpGet"]["path"] for probe in ("livenessProbe", "readinessProbe")]
    assert [xapp.http.get(path).status_code for path in probes] == [200, 200]
    assert "xapp_policy_info" in xapp.http.get(DESCRIPTOR["metrics"]["url"]).text


def test_config_gives_the_descriptor_with_the_controls_in_force(xapp):
    in_force = {"guard": True, "busy_poll": False, "drain_s": 0, "ric": "", "a1_policy_type": 0}
    assert served(xapp) == (DESCRIPTOR | {"controls": in_force}, {"configType": "json", "xappName": "slicing-xapp"})


def test_a_mounted_descriptor_sets_the_controls_that_it_names(start_xapp, tmp_path):
    ric, cells = f"http://127.0.0.1:{free_port()}", (ROOT / "deploy/oran-sc-ric/cells.toml").read_text()
    controls = {"guard": False, "ric": ric, "cells": cells}
    (tmp_path / "config-file.json").write_text(json.dumps(DESCRIPTOR | {"name": "north", "controls": controls}))
    services = [f"--ric-service={name}={ric}" for name in PORTS]
    options = "--drain", 3, "--rmr-port", 0, "--notify-port", 0, *services
    described, metadata = served(xapp := start_xapp(*options, XAPP_DESCRIPTOR_PATH=str(tmp_path)))
    assert described["controls"] == {"guard": False, "busy_poll": False, "drain_s": 3, "ric": ric, "a1_policy_type": 0}
    assert xapp.http.get("/cells/lab").json()["link"] == "down"
    assert metadata["xappName"] == "north"


def test_a_misspelt_control_stops_the_start_with_its_cause(tmp_path):
    (tmp_path / "config-file.json").write_text(json.dumps(DESCRIPTOR | {"controls": {"gaurd": False}}))
    ended = command("xapp", "serve", "--port", 0, "--data-dir", tmp_path / "data", XAPP_DESCRIPTOR_PATH=str(tmp_path))
    assert ended.returncode == 1
    assert 'unknown field "gaurd". Did you mean "guard"?' in ended.stderr
