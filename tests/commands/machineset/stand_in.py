"""What Cluster API and CAPO do with a set, for the tests that run without them.

test_life_under_managers.py has the same cases under the real ones.
"""

import base64
import itertools
import json

from helpers import denial
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE, ApiError, racing
from lab.kubelets import READY
from lab.process import eventually
from lab.site import NAME, grant
from lab.workers import PLACEHOLDER, TEMPLATE
from machinesets import server

MARK = "cluster.x-k8s.io/delete-machine"
BLOCKED = "Drain not completed yet:\n* Pod shop/db-0: cannot evict pod. The disruption budget db needs 1 healthy pods"


def add_machine(kube, machine_set, name, phase, spec=None, metadata=None, **status):
    owner = {key: machine_set[key] for key in ("apiVersion", "kind")}
    owner |= {key: machine_set["metadata"][key] for key in ("name", "uid")}
    labels = machine_set["spec"]["template"].get("metadata", {}).get("labels", {})
    labels = labels | {"cluster.x-k8s.io/set-name": owner["name"]}
    metadata = {"ownerReferences": [owner], "labels": labels, **(metadata or {})}
    spec = {"clusterName": NAME, "infrastructureRef": {"name": name}, **(spec or {})}
    kube.create(CAPI_MACHINE, name, metadata=metadata, spec=spec, status={"phase": phase, **status})


def add_ready_machine(kube, machine_set, name, kubelet=None, **metadata):
    spec = {"providerID": f"openstack:///{name}"}
    template = server(machine_set)
    taints = [{"key": each["key"], "effect": each["effect"]} for each in template.get("taints", [])]
    (kubelet or kube).create("Node", name, spec=spec | {"taints": taints}, status=READY)
    add_machine(kube, machine_set, name, "Running", spec | placement(machine_set), metadata, nodeRef={"name": name})


def placement(machine_set):
    return {key: value for key, value in server(machine_set).items() if key in ("failureDomain", "bootstrap")}


def managers_account(site):
    """It has Cluster API's and the provider's own kinds and the Secrets, and no right to a Node or a Pod."""
    own = {"apiGroups": ["cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io"], "resources": ["*"], "verbs": ["*"]}
    secrets = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}
    if not site.kube.get("ServiceAccount", "capi-manager"):
        site.kube.create("ServiceAccount", "capi-manager")
        site.kube.create("ClusterRole", "capi-manager", rules=[own, secrets])
        grant(site.kube, "capi-manager", kind="ServiceAccount", name="capi-manager", namespace=NAMESPACE)
    account = site.as_account("capi-manager")
    eventually(lambda: not denial(lambda: account.items(CAPI_MACHINE)), "the stand-in's rights")
    return account


class StandIn:
    def __init__(self, site):
        self.site, self.kube, self.numbers = site, managers_account(site), itertools.count()
        self.is_drain_blocked = False
        # It makes no worker until it lacks that many, so that a test need not race it.
        self.batch = 1
        # What happened to each worker, in order.
        self.log = []

    def step(self):
        with racing():
            for machine_set in self.kube.items(CAPI_MACHINE_SET):
                name, wanted = machine_set["metadata"]["name"], machine_set["spec"]["replicas"]
                all_ = [machine["metadata"] for machine in self.kube.items(CAPI_MACHINE)]
                own = [each for each in all_ if name in (owner["name"] for owner in each.get("ownerReferences", []))]
                selector = machine_set["spec"]["selector"].get("matchLabels", {}).items()
                counted = [each for each in own if selector <= each.get("labels", {}).items()]
                lacking = wanted - len(counted)
                for _ in range(lacking if lacking >= self.batch else 0):
                    self.make(machine_set)
                counted.sort(
                    key=lambda each: ("deletionTimestamp" not in each, MARK not in each.get("annotations", {}))
                )
                surplus = counted[: max(0, len(counted) - wanted)]
                for machine in own:
                    if machine in surplus or "deletionTimestamp" in machine:
                        self.remove(machine["name"])

    def make(self, machine_set):
        name = f"worker-{next(self.numbers)}"
        template = server(machine_set)["infrastructureRef"]["name"]
        metadata = {"annotations": {"cluster.x-k8s.io/cloned-from-name": template}}
        spec = server(self.kube.get(TEMPLATE, template))
        boots = spec["flavor"] != "too-large"
        state = {"instanceID": name, "instanceState": "ACTIVE" if boots else "ERROR"}
        self.kube.create("OpenStackMachine", name, metadata=metadata, spec=spec, status=state)
        self.log.append(f"+{name}")
        finalizer = {"finalizers": ["machine.cluster.x-k8s.io"]}
        if boots:
            add_ready_machine(self.kube, machine_set, name, self.site.kube, **finalizer)
        else:
            add_machine(self.kube, machine_set, name, "Provisioning", placement(machine_set), finalizer)

    def remove(self, name):
        assert self.kube.get(CAPI_MACHINE, PLACEHOLDER), f"{name} would not have been drained"
        self.kube.delete(CAPI_MACHINE, name)
        try:
            obstacle = self.drain(name)
        except ApiError as error:
            if error.status != 403:
                raise
            obstacle = "Error draining Node, please check controller logs for errors"
        if obstacle:
            newer = {"conditions": [{"type": "Deleting", "status": "True", "message": obstacle}]}
            self.kube.patch(CAPI_MACHINE, name, status={"phase": "Deleting", "v1beta2": newer})
            return
        self.log.append(f"-{name}")
        self.kube.delete("OpenStackMachine", name)
        self.kube.patch(CAPI_MACHINE, name, metadata={"finalizers": None})

    def drain(self, node):
        """Makes Cluster API's requests, with the token that it would use. Returns what is in the way."""
        kubeconfig = json.loads(base64.b64decode(self.kube.get("Secret", f"{NAME}-kubeconfig")["data"]["value"]))
        remote = self.kube.with_headers({"Authorization": f"Bearer {kubeconfig['users'][0]['user']['token']}"})
        if not remote.get("Node", node):
            return None
        remote.patch("Node", node, spec={"unschedulable": True})
        pods = [pod["metadata"] for pod in remote.items("Pod", "") if pod["spec"].get("nodeName") == node]
        remote.items("Namespace")
        if self.is_drain_blocked:
            return BLOCKED
        for pod in pods:
            remote.get("DaemonSet", pod["name"], pod["namespace"])
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["name"]}}
            path = remote.path("Pod", pod["name"], pod["namespace"])
            remote.call("POST", f"{path}/eviction", eviction | {"deleteOptions": {"gracePeriodSeconds": 0}})
        remote.items("VolumeAttachment")
        remote.items("PersistentVolume")
        remote.delete("Node", node)
        return None
