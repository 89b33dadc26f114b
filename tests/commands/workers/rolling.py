"""Runs `workers` and `roll` as an administrator would."""

import json
import os
import subprocess

import pytest

from lab.process import eventually
from lab.site import MACHINE_API

SET = "pool-a"
NOT_READY = {"conditions": [{"type": "Ready", "status": "False", "message": "The network is not ready"}]}
# What `roll` may change. It is never a set.
rolls = pytest.mark.changes(
    "* machines.machine.openshift.io/worker-*",
    "patch nodes.core/worker-*",
    "* leases.coordination.k8s.io/infracluster-roll-pool-?",
)


def roll(site, *args, code=0, **options):
    """What it printed."""
    done = site.command("roll", *args, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def report(site, *args, **options):
    done = site.command("workers", "-ojson", *args, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def row(site, name=SET, **options):
    [found] = report(site, name, **options)["sets"]
    return found


def outdated_set(mapi, replicas=2, flavor="m1.xlarge"):
    mapi.add_set(SET, replicas)
    mapi.change(SET, flavor=flavor)


def kubeconfig_through(site, front):
    return {"KUBECONFIG": str(site.plane.kubeconfig(site.folder / "front", {"token": site.kube.token}, front.url))}


class Running:
    """A roll in the background."""

    def __init__(self, site, *args, env=None):
        self.path = site.folder / f"roll-{len(list(site.folder.glob('roll-*')))}.log"
        env = {"KUBECONFIG": str(site.plane.admin_kubeconfig), "SSL_CERT_FILE": os.devnull, **(env or {})}
        with self.path.open("w") as log:
            self.process = subprocess.Popen([site.binary, "roll", *args], env=env, stdout=log, stderr=log)
        site.stack.callback(lambda: print(self.path.read_text()))
        site.stack.callback(self.process.kill)

    def says(self, words):
        eventually(lambda: self.process.poll() is not None or words in self.path.read_text(), repr(words), 60)
        assert words in self.path.read_text(), self.path.read_text()

    def ends(self, code=0):
        assert self.process.wait(90) == code, self.path.read_text()
        return self.path.read_text()


def assert_nothing_is_left(site):
    """Of a roll's marks, that is."""
    stored = site.kube.items("Node") + site.kube.items("Machine", MACHINE_API)
    kept = json.dumps([[each["spec"], each["metadata"] | {"managedFields": None}] for each in stored])
    assert "infracluster" not in kept and "scale-down-disabled" not in kept, kept
    assert not site.kube.items("Lease", MACHINE_API)
