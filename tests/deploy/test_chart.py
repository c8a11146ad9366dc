import base64
import json
import os
import subprocess
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from tests.deploy.stack import ROOT, instructions
from tests.support.processes import program
from xapp.server import SHUTDOWN_S
from xapp.transports.e2.ric.registration import instance_name

CHART = ROOT / "deploy/helm/slicing-xapp"
RULES = ROOT / "deploy/prometheus/alerts.yml"
REDIS = "--set=redis.url=rediss://xapp:hush@redis.example:6380/1"
EVERYTHING = (
    REDIS,
    "--set=autoscaling.enabled=true,serviceMonitor.enabled=true,serviceMonitor.labels.release=monitoring",
    "--set=watchVolume.configMap.name=policies,env.XAPP_GUARD=false,drainSeconds=30,storage.className=fast",
    f"--set-file=alertRules={RULES}",
)
CELLS = ROOT / "deploy/oran-sc-ric/cells.toml"
IN_A_RIC = (
    "--namespace=ricxapp",
    "--set=ric.url=http://submgr:8088,ric.a1PolicyType=20100",
    f"--set-file=cells={CELLS}",
)


def helm(*words):
    # With no KUBECONFIG or HOME of the user's, Helm cannot find a real cluster.
    variables = {"KUBECONFIG": os.devnull, "HELM_CACHE_HOME": os.devnull, "KUBECACHEDIR": os.devnull}
    return subprocess.run([program("helm", "helm"), *words], env=variables, capture_output=True, text=True, check=False)


def render(*options, release="slicing-xapp"):
    done = helm("template", release, CHART, "--namespace=ran", *options)
    assert done.returncode == 0, done.stderr
    return [document for document in yaml.safe_load_all(done.stdout) if document]


def of(documents, kind):
    return [document for document in documents if document["kind"] == kind]


def pod_of(documents):
    (workload,) = of(documents, "StatefulSet")
    return workload["spec"]["template"]


def secret_files(documents):
    (volume,) = [volume for volume in pod_of(documents)["spec"]["volumes"] if volume["name"] == "secrets"]
    sources = [source["secret"] for source in volume["projected"]["sources"]]
    return {item["path"]: (source["name"], item["key"]) for source in sources for item in source["items"]}


def secret(documents, name, key):
    (found,) = [document for document in of(documents, "Secret") if document["metadata"]["name"] == name]
    return base64.b64decode(found["data"][key]).decode()


def selects(labels, document):
    return labels.items() <= document["metadata"]["labels"].items()


@pytest.fixture(scope="module")
def everything():
    return render(*EVERYTHING)


@pytest.mark.parametrize("options", [(), EVERYTHING, IN_A_RIC], ids=["defaults", "everything", "in a RIC"])
def test_the_chart_passes_lint(options):
    done = helm("lint", "--strict", CHART, *options)
    assert done.returncode == 0, done.stdout


def test_the_defaults_are_one_pod_of_this_release_with_no_redis():
    documents = render()
    assert sorted(document["kind"] for document in documents) == ["Secret", "Service", "Service", "StatefulSet"]
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert pod_of(documents)["spec"]["containers"][0]["image"] == f"slicing-xapp:{version}"
    assert of(documents, "StatefulSet")[0]["spec"]["replicas"] == 1


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("replicas=2", "set redis.url or redis.existingSecret"),
        ("autoscaling.enabled=true", "set redis.url or redis.existingSecret"),
        ("redis.url=redis://a,redis.existingSecret=b", "not both"),
        ("ric.url=http://submgr", "--set-file cells="),
        ("ric.url=http://submgr,cells=a", "--namespace ricxapp"),
        ("ric.url=http://submgr,cells=a,replicas=2,redis.url=redis://a", "leave replicas at 1"),
        ("replicaCount=2", "replicaCount"),
        ("drainSeconds=-1", "drainSeconds"),
    ],
)
def test_values_that_cannot_work_are_refused_with_their_cause(setting, cause):
    done = helm("template", CHART, "--set", setting)
    assert done.returncode == 1
    assert cause in done.stderr


def test_the_redis_url_is_only_in_a_secret_and_a_new_one_replaces_the_pods(everything):
    assert "hush" not in json.dumps(everything)
    assert secret(everything, *secret_files(everything)["redis-url"]) == REDIS.removeprefix("--set=redis.url=")
    assert pod_of(render(*EVERYTHING)) == pod_of(everything)
    assert pod_of(render(*EVERYTHING, "--set=redis.url=redis://other")) != pod_of(everything)


def test_secrets_of_ones_own_take_the_place_of_the_charts():
    documents = render("--set=replicas=3,redis.existingSecret=ours,token.existingSecret=mine")
    assert secret_files(documents) == {"token": ("mine", "token"), "redis-url": ("ours", "redis-url")}
    assert not of(documents, "Secret")
    assert of(documents, "StatefulSet")[0]["spec"]["replicas"] == 3


def test_every_selector_finds_its_target(everything):
    (workload,), (budget,), (monitor,), (scaler,) = (
        of(everything, kind)
        for kind in ("StatefulSet", "PodDisruptionBudget", "ServiceMonitor", "HorizontalPodAutoscaler")
    )
    services, pod = of(everything, "Service"), pod_of(everything)
    assert all(selects(service["spec"]["selector"], pod) for service in services)
    assert all(selects(owner["spec"]["selector"]["matchLabels"], pod) for owner in (workload, budget))
    assert scaler["spec"]["scaleTargetRef"]["name"] == workload["metadata"]["name"]
    assert "replicas" not in workload["spec"], "an upgrade would undo the autoscaler's choice"
    (scraped,) = [service for service in services if selects(monitor["spec"]["selector"]["matchLabels"], service)]
    assert f'job="{scraped["metadata"]["labels"][monitor["spec"]["jobLabel"]]}"' in RULES.read_text()
    assert [rules["spec"] for rules in of(everything, "PrometheusRule")] == [yaml.safe_load(RULES.read_text())]


def test_policies_are_on_a_claim_and_a_pod_has_time_to_drain(everything):
    pod = pod_of(everything)["spec"]
    (claim,) = of(everything, "StatefulSet")[0]["spec"]["volumeClaimTemplates"]
    mounts = {mount["name"]: mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]}
    assert f"XAPP_DATA_DIR={mounts[claim['metadata']['name']]}" in instructions("xapp", "ENV")[0]
    assert pod["terminationGracePeriodSeconds"] > 30 + SHUTDOWN_S


def test_the_longest_release_name_gives_names_that_kubernetes_takes():
    documents = render(*EVERYTHING, release="r" * 53)
    assert len(of(documents, "StatefulSet")[0]["metadata"]["name"]) <= 52
    assert all(len(document["metadata"]["name"]) <= 63 for document in documents)


def test_an_xapp_with_the_pods_variables_passes_its_probes_and_takes_its_token(start_xapp, redis_server, tmp_path):
    documents = render(*EVERYTHING, f"--set=redis.url={redis_server.url}")
    (container,) = pod_of(documents)["spec"]["containers"]
    mounts = {mount["name"]: tmp_path / mount["mountPath"][1:] for mount in container["volumeMounts"]}
    for folder in mounts.values():
        folder.mkdir()
    for path, source in secret_files(documents).items():
        (mounts["secrets"] / path).write_text(secret(documents, *source))
    variables = {each["name"]: each["value"].replace("/", f"{tmp_path}/", 1) for each in container["env"]}

    xapp = start_xapp(XAPP_TOKEN=None, **variables)
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert xapp.http.get(container[probe]["httpGet"]["path"]).status_code == 200
    token = {"authorization": f"Bearer {(mounts['secrets'] / 'token').read_text()}"}
    assert xapp.http.get("/policies/cell/onnx", headers=token).status_code == 200
    assert xapp.metric("xapp_redis_up") == 1
    controls = json.loads(xapp.http.get("/ric/v1/config").json()[0]["config"])["controls"]
    assert (controls["drain_s"], controls["guard"]) == (30, False)


@pytest.mark.parametrize("release", ["slicing-xapp", "r" * 53])
def test_in_a_ric_the_pod_has_its_cells_and_the_service_that_the_application_manager_assumes(release):
    documents = render(*IN_A_RIC, release=release)
    pod = pod_of(documents)
    (container,), (cells,), (fence,) = (
        pod["spec"]["containers"],
        of(documents, "ConfigMap"),
        of(documents, "NetworkPolicy"),
    )
    variables = {each["name"]: each["value"] for each in container["env"]}
    assert {"name": "cells", "configMap": {"name": cells["metadata"]["name"]}} in pod["spec"]["volumes"]
    assert cells["data"][variables["XAPP_CELLS"].removeprefix("/cells/")] == CELLS.read_text()
    assert (variables["XAPP_RIC"], variables["XAPP_A1_POLICY_TYPE"]) == ("http://submgr:8088", "20100")

    name = f"service-ricxapp-{instance_name(variables['XAPP_RIC_HOST'])}-rmr"
    (service,) = [service for service in of(documents, "Service") if service["metadata"]["name"] == name]
    assert len(name) <= 63
    assert selects(service["spec"]["selector"], pod)
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert [ports[port["targetPort"]] for port in service["spec"]["ports"]] == [4560, 4561, 8090]
    assert [rule["ports"] for rule in fence["spec"]["ingress"] if "from" not in rule] == [[{"port": "http"}]]


class Cluster(BaseHTTPRequestHandler):
    """As much of the Kubernetes API as Helm needs to look a resource up."""

    def do_GET(self):
        found = self.server.documents.get(self.path.partition("?")[0])
        self.send_response(200 if found else 404)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(found).encode() if found else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def cluster():
    def resources(version, *kinds):
        listed = [{"name": f"{kind.lower()}s", "kind": kind, "namespaced": True, "verbs": ["get"]} for kind in kinds]
        return {"kind": "APIResourceList", "groupVersion": version, "resources": listed}

    groups = {"apps/v1": "StatefulSet", "policy/v1": "PodDisruptionBudget", "autoscaling/v2": "HorizontalPodAutoscaler"}
    with ThreadingHTTPServer(("127.0.0.1", 0), Cluster) as cluster:
        cluster.documents = {
            "/version": {"major": "1", "minor": "34", "gitVersion": "v1.34.0"},
            "/api": {"versions": ["v1"]},
            "/api/v1": resources("v1", "Secret", "Service"),
            "/apis": {"groups": []},
        }
        for group, kind in groups.items():
            name, version = group.split("/")
            cluster.documents["/apis"]["groups"] += [
                {"name": name, "versions": [{"groupVersion": group, "version": version}]}
            ]
            cluster.documents[f"/apis/{group}"] = resources(group, kind)
        threading.Thread(target=cluster.serve_forever, daemon=True).start()
        yield cluster
        cluster.shutdown()


def made_for(cluster, kind, *options):
    address = f"--kube-apiserver=http://127.0.0.1:{cluster.server_port}"
    (made,) = of(render("--dry-run=server", "--disable-openapi-validation", address, *options), kind)
    return made


def test_an_install_makes_a_new_token_and_an_upgrade_keeps_it(cluster):
    first = made_for(cluster, "Secret")
    assert made_for(cluster, "Secret") != first
    cluster.documents[f"/api/v1/namespaces/ran/secrets/{first['metadata']['name']}"] = first
    assert made_for(cluster, "Secret", "--is-upgrade") == first


def test_an_upgrade_with_autoscaling_keeps_the_pods_that_run(cluster):
    running = made_for(cluster, "StatefulSet", REDIS, "--set=replicas=3")
    cluster.documents[f"/apis/apps/v1/namespaces/ran/statefulsets/{running['metadata']['name']}"] = running
    autoscaling = ("--is-upgrade", REDIS, "--set=replicas=3,autoscaling.enabled=true")
    assert made_for(cluster, "StatefulSet", *autoscaling)["spec"]["replicas"] == 3
    running["spec"]["replicas"] = 7
    assert made_for(cluster, "StatefulSet", *autoscaling)["spec"]["replicas"] == 7
