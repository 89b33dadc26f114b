"""No guest runs in the lab. This does what the workers' kubelets and the scheduler would."""

from collections import Counter

from .kube import CAPI_MACHINE, Kube, racing
from .web import Json

READY = {"conditions": [{"type": "Ready", "status": "True"}]}
PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")
# From v1.11, Cluster API counts a Machine as ready only when its Node denies each pressure.
HEALTHY = {"conditions": [*READY["conditions"], *({"type": name, "status": "False"} for name in PRESSURES)]}
ROOM = {"cpu": "4", "memory": "8Gi", "pods": "250"}
PODS = "default"


def is_mirror(found: Json) -> bool:
    """OpenShift's migration keeps a paused twin of each Machine and MachineSet that the Machine API is in charge of."""
    return "cluster.x-k8s.io/paused" in found["metadata"].get("annotations", {})


class Kubelets:
    def __init__(self, kube: Kube) -> None:
        self.kube = kube
        self.joined: set[str] = set()
        # The Pods that were still running when their Machine was gone.
        self.lost: set[str] = set()

    def step(self) -> None:
        with racing():
            machines = self.machines()
            for machine in machines:
                if self.has_booted(machine) and machine["metadata"]["name"] not in self.joined:
                    self.join(machine)
            alive = {machine["metadata"]["name"] for machine in machines}
            pods = self.kube.items("Pod", PODS)
            load = Counter(pod["spec"].get("nodeName") for pod in pods)
            for pod in pods:
                self.run(pod, alive, load)

    def machines(self) -> list[Json]:
        return [machine for machine in self.kube.items(CAPI_MACHINE) if not is_mirror(machine)]

    def has_booted(self, machine: Json) -> bool:
        return bool(machine["spec"].get("providerID"))

    def join(self, machine: Json) -> None:
        name = machine["metadata"]["name"]
        self.joined.add(name)
        status = HEALTHY | {"capacity": ROOM, "allocatable": ROOM}
        self.kube.create("Node", name, spec={"providerID": machine["spec"]["providerID"]}, status=status)

    def run(self, pod: Json, alive: set[str], load: Counter[str]) -> None:
        name, node = pod["metadata"]["name"], pod["spec"].get("nodeName")
        path = self.kube.path("Pod", name, PODS)
        if "deletionTimestamp" in pod["metadata"]:
            self.kube.call("DELETE", f"{path}?gracePeriodSeconds=0")
        elif not node:
            if chosen := self.schedule(alive, load):
                load[chosen] += 1
                self.kube.call("POST", f"{path}/binding", {"metadata": {"name": name}, "target": {"name": chosen}})
        elif node not in alive:
            self.lost.add(name)
        elif pod["status"]["phase"] != "Running":
            self.kube.patch("Pod", name, PODS, status={"phase": "Running", **READY})

    def schedule(self, alive: set[str], load: Counter[str]) -> str | None:
        """kube-scheduler's score for PreferNoSchedule taints weighs three times as much as that for free room."""
        ranked = []
        for node in self.kube.items("Node"):
            name, effects = node["metadata"]["name"], [taint["effect"] for taint in node["spec"].get("taints", [])]
            if name in alive and not node["spec"].get("unschedulable"):
                ranked.append((effects.count("PreferNoSchedule"), load[name], name))
        return min(ranked)[-1] if ranked else None


def add_application(kube: Kube, replicas: int, min_available: int, cpu: str = "0") -> None:
    """Needs kube-controller-manager's controllers replicaset and disruption."""
    labels = {"app": "guarded"}
    kube.create("ServiceAccount", "default", PODS)
    container = {"name": "a", "image": "a", "resources": {"requests": {"cpu": cpu}}}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    selector = {"selector": {"matchLabels": labels}}
    kube.create("ReplicaSet", "guarded", PODS, spec={"replicas": replicas, "template": pod, **selector})
    kube.create("PodDisruptionBudget", "guarded", PODS, spec={"minAvailable": min_available, **selector})


def running_pods(kube: Kube) -> list[Json]:
    pods = kube.items("Pod", PODS)
    return [pod for pod in pods if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]]
