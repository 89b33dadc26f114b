"""What the Machine API's controllers do with a set, under their rights, for a lab without them."""

import itertools
import time
from typing import Any

from . import crds
from .kube import ApiError, Kube, racing
from .kubelets import READY
from .process import eventually
from .site import MACHINE_API, Site, grant
from .web import Json
from .workers import installer_spec, source

ACCOUNT = "machine-api-controllers"
MARK = "machine.openshift.io/delete-machine"
BLOCKED = "Node drain requeued: Cannot evict pod shop/db-0 as it would violate the pod's disruption budget."
RULES = [
    {"apiGroups": ["machine.openshift.io"], "resources": ["*"], "verbs": ["*"]},
    {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list", "patch", "delete"]},
    {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]},
]


def kinds() -> crds.Crds:
    """Those of a cluster without TechPreview."""
    result = {name: crd for name, crd in crds.generated().items() if name.endswith("openshift.io")}
    result |= crds.stand_ins({"MachineSet": "machine.openshift.io"}, "v1beta1") | health_checks()
    result["machinesets.machine.openshift.io"]["spec"]["versions"][0]["subresources"] = {
        "status": {},
        "scale": crds.SCALE,
    }
    return result | crds.stand_ins({"MachineConfigPool": "machineconfiguration.openshift.io"}, scope="Cluster")


def health_checks() -> crds.Crds:
    return crds.stand_ins({"MachineHealthCheck": "machine.openshift.io"}, "v1beta1")


def without_tech_preview(site: Site, more_kinds: crds.Crds | None = None) -> None:
    site.plane.use_crds((more_kinds or {}) | kinds())
    site.openshift("OpenStack", {})
    site.feature_set("")
    site.kube.delete("ClusterOperator", "cluster-api")


class MachineApi:
    """A flavor named too-large does not boot. Tests set the attributes."""

    def __init__(self, site: Site) -> None:
        self.site, self.kube = site, controllers_account(site)
        self.numbers = itertools.count()
        self.quota = 1000
        self.is_drain_blocked = False
        # With a health check: the seconds until it deletes a Machine that has failed.
        self.health_check_delay: float | None = None
        self.failed_at: dict[str, float] = {}
        # What a new Node has beside its providerID, and what is added to each new Machine's providerSpec.
        self.new_node: Json = {"status": READY}
        self.mutation: Json = {}
        # What happened to each worker, in order.
        self.log: list[str] = []
        self.fewest_usable, self.most_servers = 1000, 0

    def add_set(self, name: str, replicas: int, **provider_spec: Any) -> None:
        """Returns once its workers are there, and starts the log and the counts anew."""
        body = source(installer_spec() | provider_spec, name)
        spec = body["spec"] | {"replicas": replicas}
        self.site.kube.create("MachineSet", name, MACHINE_API, metadata=body["metadata"], spec=spec)
        eventually(lambda: sum("nodeRef" in each.get("status", {}) for each in self.of(name)) == replicas, "workers")
        self.log.clear()
        self.fewest_usable, self.most_servers = 1000, 0

    def edit(self, name: str, **machine_spec: Any) -> None:
        self.site.kube.patch("MachineSet", name, MACHINE_API, spec={"template": {"spec": machine_spec}})

    def change(self, name: str, **provider_spec: Any) -> None:
        self.edit(name, providerSpec={"value": provider_spec})

    def of(self, name: str) -> list[Json]:
        machines = self.kube.items("Machine", MACHINE_API)
        return [each for each in machines if name in (o["name"] for o in each["metadata"].get("ownerReferences", []))]

    def step(self) -> None:
        with racing():
            machine_sets, machines = (self.kube.items(kind, MACHINE_API) for kind in ("MachineSet", "Machine"))
            for machine_set in machine_sets:
                self.resize(machine_set, machines)
            for machine in machines:
                if "deletionTimestamp" in machine["metadata"]:
                    self.remove(machine)
                elif self.is_due_for_the_health_check(machine["metadata"]["name"]):
                    self.kube.delete("Machine", machine["metadata"]["name"], MACHINE_API)

    def is_due_for_the_health_check(self, name: str) -> bool:
        since, delay = self.failed_at.get(name), self.health_check_delay
        return since is not None and delay is not None and time.monotonic() - since >= delay

    def resize(self, machine_set: Json, machines: list[Json]) -> None:
        """A Machine that is being deleted no longer counts."""
        wanted, selector = machine_set["spec"]["replicas"], machine_set["spec"]["selector"]["matchLabels"].items()
        counted = [
            machine
            for machine in machines
            if selector <= machine["metadata"]["labels"].items() and "deletionTimestamp" not in machine["metadata"]
        ]
        for _ in range(wanted - len(counted)):
            self.make(machine_set)
        counted.sort(
            key=lambda each: (MARK not in each["metadata"].get("annotations", {}), "nodeRef" in each["status"])
        )
        for machine in counted[: max(0, len(counted) - wanted)]:
            self.kube.delete("Machine", machine["metadata"]["name"], MACHINE_API)

    def make(self, machine_set: Json) -> None:
        name, template = f"worker-{next(self.numbers)}", machine_set["spec"]["template"]
        owner = {key: machine_set[key] for key in ("apiVersion", "kind")}
        owner |= {key: machine_set["metadata"][key] for key in ("name", "uid")}
        metadata = template["metadata"] | {"ownerReferences": [owner], "finalizers": ["machine.machine.openshift.io"]}
        spec = template["spec"] | {"providerSpec": {"value": template["spec"]["providerSpec"]["value"] | self.mutation}}
        servers = sum("providerID" in each["spec"] for each in self.kube.items("Machine", MACHINE_API))
        self.kube.create("Machine", name, MACHINE_API, metadata=metadata, spec=spec)
        self.log.append(f"+{name}")
        if spec["providerSpec"]["value"]["flavor"] == "too-large" or servers >= self.quota:
            why = "Quota exceeded for instances" if servers >= self.quota else "No valid host was found"
            self.kube.patch("Machine", name, MACHINE_API, status={"phase": "Failed", "errorMessage": why})
            self.tell(name, "Warning", "FailedCreate", why)
            self.failed_at[name] = time.monotonic()
            return
        self.most_servers = max(self.most_servers, servers + 1)
        provider = {"providerID": f"openstack:///{name}"}
        self.kube.patch("Machine", name, MACHINE_API, spec=provider)
        node = {"metadata": spec["metadata"] | self.new_node.get("metadata", {}), "status": self.new_node["status"]}
        of_the_node = provider | {"taints": spec.get("taints", [])} | self.new_node.get("spec", {})
        self.site.kube.create("Node", name, spec=of_the_node, **node)
        self.kube.patch("Machine", name, MACHINE_API, status={"phase": "Running", "nodeRef": {"name": name}})

    def remove(self, machine: Json) -> None:
        name, status = machine["metadata"]["name"], machine["status"]
        if "nodeRef" in status and status["phase"] != "Deleting":
            self.kube.patch("Node", name, spec={"unschedulable": True})
            self.fewest_usable = min(self.fewest_usable, sum(map(is_usable, self.kube.items("Node"))))
        if status["phase"] != "Deleting":
            drained = {"type": "Drained", "status": "False", "reason": "DrainError", "message": "could not drain"}
            blocked = {"conditions": [drained]} if self.is_drain_blocked else {}
            if self.is_drain_blocked:
                self.tell(name, "Normal", "DrainRequeued", BLOCKED)
            self.kube.patch("Machine", name, MACHINE_API, status={"phase": "Deleting"} | blocked)
        elif not self.is_drain_blocked:
            self.log.append(f"-{name}")
            self.kube.delete("Node", name)
            self.kube.patch("Machine", name, MACHINE_API, metadata={"finalizers": None})

    def tell(self, name: str, kind: str, reason: str, message: str) -> None:
        about = {"kind": "Machine", "name": name, "namespace": MACHINE_API}
        fields: Json = {"involvedObject": about, "type": kind, "reason": reason, "message": message}
        self.kube.create("Event", "", MACHINE_API, metadata={"generateName": f"{name}."}, **fields)


def is_usable(node: Json) -> bool:
    is_ready = any(condition["status"] == "True" for condition in node["status"].get("conditions", []))
    return is_ready and not node["spec"].get("unschedulable")


def controllers_account(site: Site) -> Kube:
    if not site.kube.get("ServiceAccount", ACCOUNT, MACHINE_API):
        site.kube.create("ServiceAccount", ACCOUNT, MACHINE_API)
        site.kube.create("ClusterRole", f"lab-{ACCOUNT}", rules=RULES)
        grant(site.kube, f"lab-{ACCOUNT}", kind="ServiceAccount", name=ACCOUNT, namespace=MACHINE_API)
    client = site.kube.with_headers({"Authorization": f"Bearer {site.kube.token_for(ACCOUNT, MACHINE_API)}"})

    def has_its_rights() -> bool:
        try:
            client.items("Node")
        except ApiError:
            return False
        return True

    eventually(has_its_rights, "the stand-in's rights")
    return client
