"""The README's steps, and what to wait for between them."""

import re

from helpers import shell
from lab import tools
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from lab.kubelets import is_mirror
from lab.openshift import machine_api
from lab.process import eventually
from lab.site import MACHINE_API, NAME
from lab.workers import SOURCE

IMAGE = "registry.example.com/infracluster-controller:0.4.0"
LAST_IMAGE = f"image-registry.openshift-image-registry.svc:5000/{NAMESPACE}/infracluster-controller:0.3.0"
[README] = re.findall(r"## From nothing to a worker\n.*?```sh\n(.*?)```", (tools.ROOT / "README.md").read_text(), re.S)
BUILD, TRIAL, TECH_PREVIEW, PUSH, INSTALL, WORKER = README.replace("MACHINESET", SOURCE).splitlines()
PATIENCE = 400
# Its migration gives each network and subnet both an id and a filter, which CAPO refuses.
MIRRORS_ONLY_PORTS = "4.20"


def do(site, command, expected=0):
    done = shell(site, command, timeout=PATIENCE)
    print(f"$ {command}\n{done.stdout}{done.stderr}")
    assert done.returncode == expected, done.stdout + done.stderr
    return done.stdout + done.stderr


def made_by_openshift(site):
    def ready():
        found = "Cluster" in site.kube.kinds and site.kube.get("Cluster", NAME)
        return found and found.get("status", {}).get("phase") == "Provisioned"

    eventually(ready, "OpenShift's Cluster", PATIENCE)
    assert not site.object("Cluster")["metadata"].get("labels", {}).get("app.kubernetes.io/managed-by")


def mirrored(site):
    def synchronized(kind, name):
        found = site.kube.get(kind, name, MACHINE_API)["status"].get("conditions", [])
        return any((each["type"], each["status"]) == ("Synchronized", "True") for each in found)

    eventually(lambda: synchronized("MachineSet", SOURCE), "the set's mirror", PATIENCE)
    eventually(lambda: synchronized("Machine", machine_api.WORKER), "the worker's mirror", PATIENCE)
    assert is_mirror(site.kube.get(CAPI_MACHINE_SET, SOURCE)) and is_mirror(
        site.kube.get(CAPI_MACHINE, machine_api.WORKER)
    )
