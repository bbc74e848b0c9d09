"""The manifests, as kustomize builds them. No cluster takes part."""

import shutil
import subprocess

import pytest
import yaml

from harvester.cli import build
from tests.rig.servers import Redis, redis_binary, until
from tests.service.programs import DEPLOY, run


@pytest.fixture(scope="module")
def objects():
    built = yaml.safe_load_all(run("kustomize", "build", DEPLOY))
    return {(one["kind"], one["metadata"]["name"].partition("-")[0]): one for one in built}


@pytest.mark.parametrize("name", ["scheduler", "worker", "serve"])
def test_a_pod_runs_a_valid_command_with_the_store_and_a_probe(objects, name):
    pod = objects["Deployment", name]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    command, *args = container["args"]
    assert build((command,)).commands[command].make_context(command, args).command.name == name
    # A variable can refer only to those before it.
    variables = {variable["name"]: variable for variable in container["env"]}
    token = variables.pop("HARVESTER_API_TOKEN", None)
    assert list(variables) == ["REDIS_PASSWORD", "HARVESTER_REDIS", "HARVESTER_HEALTH_FILE"]
    assert (token and token["valueFrom"]["secretKeyRef"]["name"]) == ("api" if name == "serve" else None)
    assert pod["securityContext"]["runAsNonRoot"] and container["readinessProbe"]


def test_the_parts_find_each_other(objects):
    def address(name):
        service = objects["Service", name]["spec"]
        pod = (objects.get(("Deployment", name)) or objects["StatefulSet", name])["spec"]["template"]
        assert service["selector"] == pod["metadata"]["labels"]
        assert service["ports"][0]["port"] == pod["spec"]["containers"][0]["ports"][0]["containerPort"]
        return name, service["ports"][0]["port"]

    config = yaml.safe_load(objects["ConfigMap", "prometheus"]["data"]["prometheus.yml"])
    assert config["scrape_configs"][0]["static_configs"][0]["targets"] == ["{}:{}".format(*address("serve"))]
    scaling = objects["ScaledObject", "worker"]["spec"]
    assert scaling["triggers"][0]["metadata"]["serverAddress"] == "http://{}.harvester.svc:{}".format(
        *address("prometheus")
    )
    worker = objects["Deployment", scaling["scaleTargetRef"]["name"]]["spec"]
    assert "replicas" not in worker  # or each apply would undo KEDA's work
    assert worker["template"]["spec"]["containers"][0]["env"][1]["value"].endswith("@{}:{}".format(*address("redis")))


def test_the_variants_point_every_pod_at_the_sentinels_and_at_kvrocks(tmp_path):
    file = shutil.copytree(DEPLOY, tmp_path / "deploy") / "kustomization.yaml"
    file.write_text(file.read_text().replace("#components", "components"))
    built = list(yaml.safe_load_all(run("kustomize", "build", file.parent)))
    pods = {
        one["metadata"]["name"]: one["spec"]["template"]["spec"] for one in built if "template" in one.get("spec", {})
    }
    for name in ("scheduler", "worker", "serve"):
        variables = {one["name"]: one.get("value") or one["valueFrom"] for one in pods[name]["containers"][0]["env"]}
        assert next(iter(variables)) == "REDIS_PASSWORD"
        assert (
            variables["HARVESTER_REDIS"].startswith("redis+sentinel://") and "@kvrocks:" in variables["HARVESTER_STORE"]
        )
    maps = {one["metadata"]["name"] for one in built if one["kind"] == "ConfigMap"}
    assert {volume["configMap"]["name"] for name in ("redis", "kvrocks") for volume in pods[name]["volumes"]} < maps
    assert [one["command"][2] for one in pods["redis"]["containers"]] == ["server", "sentinel"]


def test_under_sentinels_a_replica_is_ready_only_once_it_has_the_data():
    patch, _service = yaml.safe_load_all((DEPLOY / "sentinel/redis.yaml").read_text())
    shell, flag, probe = patch["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["exec"]["command"]
    cli = str(redis_binary()).removesuffix("server") + "cli"

    def is_ready(server):
        return subprocess.run([shell, flag, probe.replace("valkey-cli", f"{cli} -p {server.port}")]).returncode == 0

    with Redis("--repl-diskless-sync-delay", 1000) as primary, Redis("--replicaof", "127.0.0.1", primary.port) as copy:
        assert is_ready(primary) and not is_ready(copy)
        primary.client.config_set("repl-diskless-sync-delay", 0)
        until(lambda: is_ready(copy))
