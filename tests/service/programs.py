"""`harvester serve`, and the outside programs that .ci/tools installs."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.rig.fleet import HARVESTER, environment, rows
from tests.rig.servers import until

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
TOKEN = "s3cret"


def program(name):
    if found := shutil.which(name):
        return found
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"{name} is not on PATH; .ci/tools installs it")


def run(name, *args, env=None, **options):
    """The program's output. It must succeed."""
    command = [program(name), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, env=env or environment(), timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def request(url, method="GET", **options):
    """None while nothing listens."""
    try:
        return urllib3.request(method, url, retries=False, timeout=30, **options)
    except urllib3.exceptions.NewConnectionError:
        return None


class Served(NamedTuple):
    url: str
    process: subprocess.Popen | None = None

    def get(self, path):
        return request(self.url + path)

    def metrics(self):
        """Each sample's value, under its name less `harvester_`, then its labels' values, with spaces between."""
        families = text_string_to_metric_families(self.get("metrics").data.decode())
        return {
            " ".join([sample.name.removeprefix("harvester_"), *sample.labels.values()]): sample.value
            for family in families
            for sample in family.samples
        }


def serve(fleet, *args, **options):
    process = fleet.spawn(HARVESTER, "serve", "--port", 0, *args, stderr=subprocess.PIPE, **options)
    for line in process.stderr:
        if (message := rows(line)[0]["message"]).startswith("serving at "):
            return Served(message.split()[-1], process)
    raise AssertionError("serve did not start")


class Api:
    def __init__(self, fleet, *args):
        self.fleet = fleet
        self.url = serve(fleet, *args, env=fleet.env | {"HARVESTER_API_TOKEN": TOKEN}).url + "api/v1/"

    def __call__(self, method, path, status=200, **options):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        answer = request(self.url + path, method, **{"headers": headers} | options)
        assert answer.status == status, answer.data
        if status >= 400:
            assert answer.headers["Content-Type"] == "application/problem+json" and answer.json()["status"] == status
            return answer.json()["detail"]
        return answer.json() if answer.data else None

    def all(self, path, **query):
        page = self("GET", path, fields=query)
        return page["items"] + (self.all(path, **query | {"cursor": page["next"]}) if page["next"] else [])

    def swept(self, root, **options):
        """The site's path, once it has been added and swept."""
        path = f"sites/{self('POST', 'sites', 201, json={'root': root, 'retries': 0, **options})['id']}"
        self("POST", f"{path}/runs", 202)
        until(lambda: self("GET", path)["state"] != "new" and not self("GET", "status")["running"])
        return path
