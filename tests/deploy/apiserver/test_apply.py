"""The manifests, applied to a real kube-apiserver on loopback. It has no nodes, so no pod runs."""

import json
import secrets
import shutil
import subprocess
from contextlib import ExitStack

import pytest
import trustme
import yaml

from tests.rig.fleet import environment, kill
from tests.rig.servers import free_port, until
from tests.service.programs import DEPLOY, program, run

SCALED_OBJECTS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: scaledobjects.keda.sh}
spec:
  group: keda.sh
  scope: Namespaced
  names: {kind: ScaledObject, plural: scaledobjects}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""
"""Stands in for KEDA's definition, and accepts any fields."""


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Runs kubectl against a new API server, and no other. A warning fails the command, as an error does."""
    folder, token, authority = tmp_path_factory.mktemp("apiserver"), secrets.token_hex(), trustme.CA()
    etcd, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    (folder / "kubeconfig").touch()
    servers = {
        "etcd": {
            "listen-client-urls": etcd,
            "advertise-client-urls": etcd,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        },
        "kube-apiserver": {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",  # the others refuse a loopback address
            "secure-port": port,
            "tls-cert-file": "cert.pem",
            "tls-private-key-file": "key.pem",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "test",
            "service-account-key-file": "key.pem",
            "service-account-signing-key-file": "key.pem",
            "service-cluster-ip-range": "10.96.0.0/24",
        },
    }

    def kubectl(*args, text=None):
        command = [program("kubectl"), "--kubeconfig=kubeconfig", f"--server=https://127.0.0.1:{port}"]
        command += [f"--token={token}", "--certificate-authority=ca.pem", "--cache-dir=cache", "--warnings-as-errors"]
        options = {"cwd": folder, "env": environment(), "capture_output": True, "text": True}
        return subprocess.run([*command, *args], input=text, **options)

    with ExitStack() as stack:
        for name, flags in servers.items():
            command = [program(name), *(f"--{flag}={value}" for flag, value in flags.items())]
            log = stack.enter_context(open(folder / f"{name}.log", "w"))
            process = subprocess.Popen(command, cwd=folder, env=environment(), stderr=log, start_new_session=True)
            stack.callback(kill, process)
        until(lambda: process.poll() is not None or kubectl("get", "--raw=/readyz").returncode == 0, 120)
        assert process.poll() is None, (folder / "kube-apiserver.log").read_text()
        _succeed(kubectl("create", "-f", "-", text=SCALED_OBJECTS))
        until(lambda: kubectl("get", "scaledobjects").returncode == 0)
        yield kubectl


@pytest.fixture
def namespace(kubectl):
    """A new one, at the Pod Security level `restricted`. The server warns of a workload whose pods it would refuse."""
    name = f"harvester-{secrets.token_hex(4)}"
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    created = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
    _succeed(kubectl("create", "-f", "-", text=json.dumps(created)))
    return name


@pytest.fixture
def manifests(namespace, tmp_path):
    """Builds deploy/ for the namespace, with some components."""
    file = shutil.copytree(DEPLOY, tmp_path / "deploy") / "kustomization.yaml"

    def build(*components):
        settings = yaml.safe_load(file.read_text()) | {"namespace": namespace, "components": list(components)}
        file.write_text(yaml.safe_dump(settings))
        built = yaml.safe_load_all(run("kubectl", "kustomize", file.parent))
        return {(one["kind"], one["metadata"]["name"]): one for one in built}

    return build


def _succeed(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def _apply(kubectl, objects):
    return kubectl("apply", "-f", "-", text=yaml.safe_dump_all(objects.values()))


@pytest.mark.parametrize("components", [(), ("sentinel",), ("kvrocks",), ("sentinel", "kvrocks")], ids=str)
def test_each_variant_is_accepted_at_the_restricted_level(kubectl, manifests, components):
    _succeed(_apply(kubectl, manifests(*components)))


def test_the_server_does_object_to_a_pod_that_is_not_restricted(kubectl, manifests):
    objects = manifests()
    del objects["StatefulSet", "redis"]["spec"]["template"]["spec"]["securityContext"]["seccompProfile"]
    done = _apply(kubectl, objects)
    assert done.returncode and "would violate PodSecurity" in done.stderr


def test_sentinel_can_be_added_to_an_applied_install_and_keeps_its_volume(kubectl, namespace, manifests):
    def redis():
        return json.loads(_succeed(kubectl("-n", namespace, "get", "statefulset/redis", "-o", "json")))

    _succeed(_apply(kubectl, manifests()))
    before = redis()
    _succeed(_apply(kubectl, manifests("sentinel")))
    after = redis()
    assert (before["spec"]["replicas"], after["spec"]["replicas"]) == (1, 3)
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert after["spec"]["volumeClaimTemplates"] == before["spec"]["volumeClaimTemplates"]
    assert {one["name"] for one in after["spec"]["template"]["spec"]["containers"]} == {"redis", "sentinel"}


def test_the_changelogs_step_upgrades_an_install_of_the_last_release(kubectl, namespace, manifests):
    released = manifests()
    del released["StatefulSet", "redis"]["spec"]["podManagementPolicy"]
    del released["Service", "redis"]["spec"]["clusterIP"]
    _succeed(_apply(kubectl, released))
    assert _apply(kubectl, manifests()).returncode
    _succeed(kubectl("-n", namespace, "delete", "statefulset/redis", "service/redis"))
    _succeed(_apply(kubectl, manifests()))
