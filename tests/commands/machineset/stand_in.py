"""What Cluster API and CAPO do with a set, for the tests that run without them.

test_life_under_managers.py has the same cases under the real ones.
"""

import itertools

from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, racing
from lab.kubelets import READY
from lab.site import NAME
from lab.workers import PLACEHOLDER, TEMPLATE
from machinesets import server, the_workers

MARK = "cluster.x-k8s.io/delete-machine"
BLOCKED = "Drain not completed yet:\n* Pod shop/db-0: cannot evict pod. The disruption budget db needs 1 healthy pods"


def add_machine(kube, machine_set, name, phase, spec=None, metadata=None, **status):
    owner = {key: machine_set[key] for key in ("apiVersion", "kind")}
    owner |= {key: machine_set["metadata"][key] for key in ("name", "uid")}
    metadata = {"ownerReferences": [owner], "labels": {"cluster.x-k8s.io/set-name": owner["name"]}, **(metadata or {})}
    spec = {"clusterName": NAME, "infrastructureRef": {"name": name}, **(spec or {})}
    kube.create(CAPI_MACHINE, name, metadata=metadata, spec=spec, status={"phase": phase, **status})


def add_ready_machine(kube, machine_set, name, **metadata):
    spec = {"providerID": f"openstack:///{name}"}
    kube.create("Node", name, spec=spec, status=READY)
    add_machine(kube, machine_set, name, "Running", spec, metadata, nodeRef={"name": name})


class StandIn:
    def __init__(self, site):
        self.site, self.kube, self.numbers = site, site.kube, itertools.count()
        self.is_drain_blocked = False
        # What happened to each worker, in order.
        self.log = []

    def step(self):
        with racing():
            for machine_set in self.kube.items(CAPI_MACHINE_SET):
                name, wanted = machine_set["metadata"]["name"], machine_set["spec"]["replicas"]
                all_ = [machine["metadata"] for machine in the_workers(self.site)]
                own = [machine for machine in all_ if machine["ownerReferences"][0]["name"] == name]
                for _ in range(wanted - len(own)):
                    self.make(machine_set)
                own.sort(key=lambda each: ("deletionTimestamp" not in each, MARK not in each.get("annotations", {})))
                for machine in own[: max(0, len(own) - wanted)]:
                    self.remove(machine["name"])

    def make(self, machine_set):
        name = f"worker-{next(self.numbers)}"
        template = server(machine_set)["infrastructureRef"]["name"]
        metadata = {"annotations": {"cluster.x-k8s.io/cloned-from-name": template}}
        boots = server(self.kube.get(TEMPLATE, template))["flavor"] != "too-large"
        state = {"instanceID": name, "instanceState": "ACTIVE" if boots else "ERROR"}
        self.kube.create("OpenStackMachine", name, metadata=metadata, status=state)
        self.log.append(f"+{name}")
        finalizer = {"finalizers": ["machine.cluster.x-k8s.io"]}
        if boots:
            add_ready_machine(self.kube, machine_set, name, **finalizer)
        else:
            add_machine(self.kube, machine_set, name, "Provisioning", metadata=finalizer)

    def remove(self, name):
        assert self.kube.get(CAPI_MACHINE, PLACEHOLDER), f"{name} would not have been drained"
        self.kube.delete(CAPI_MACHINE, name)
        if self.is_drain_blocked:
            newer = {"conditions": [{"type": "Deleting", "status": "True", "message": BLOCKED}]}
            self.kube.patch(CAPI_MACHINE, name, status={"phase": "Deleting", "v1beta2": newer})
            return
        self.log.append(f"-{name}")
        self.kube.delete("OpenStackMachine", name)
        self.kube.delete("Node", name)
        self.kube.patch(CAPI_MACHINE, name, metadata={"finalizers": None})
