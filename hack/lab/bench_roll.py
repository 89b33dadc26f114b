"""Replaces the workers of one set with `roll`, and then by the procedure of OpenShift's manual."""

import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from . import cloud, compute, kubelets, tools
from . import machine_api_managers as managers
from .process import Process, eventually, repeating
from .site import MACHINE_API, Site
from .web import Json
from .workers import SOURCE, Tenant

WORKERS = 3
PODS = 12
SAMPLE_SECONDS = 0.5


def add_applications(site: Site) -> None:
    """A ReplicaSet for each Pod, so that a Pod's name tells which one it replaces."""
    site.kube.create("ServiceAccount", "default", kubelets.PODS)
    for n in range(PODS):
        labels = {"app": f"app-{n}"}
        pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
        spec = {"replicas": 1, "template": pod, "selector": {"matchLabels": labels}}
        site.kube.create("ReplicaSet", labels["app"], kubelets.PODS, spec=spec)


def spread_the_pods(site: Site) -> None:
    """So that each procedure starts with as many on every Node."""
    site.kube.call("DELETE", site.kube.path("Pod", "", kubelets.PODS))
    eventually(lambda: len(kubelets.running_pods(site.kube)) == PODS, "the Pods", managers.PATIENCE)


def by_our_roll(site: Site) -> None:
    env = {"KUBECONFIG": str(site.plane.admin_kubeconfig)}
    with Process([site.binary, "roll", SOURCE, "--wait=30m"], site.folder / "roll.log", env) as roll:
        if roll.popen.wait():
            raise tools.LabError(f"the roll failed:\n{roll.log}")


def by_the_manual(site: Site) -> None:
    mark = {"annotations": {f"{managers.GROUP}/delete-machine": "true"}}
    for machine in site.kube.items("Machine", MACHINE_API):
        site.kube.patch("Machine", machine["metadata"]["name"], MACHINE_API, metadata=mark)
    for size in (2 * WORKERS, WORKERS):
        site.kube.patch("MachineSet", SOURCE, MACHINE_API, spec={"replicas": size})
        managers.wait_for_workers(site, size)


def succeeded(events: list[Json], verb: str, resource: str, subresource: str | None = None) -> list[Json]:
    def is_such(event: Json) -> bool:
        target = event.get("objectRef", {})
        is_done = event["responseStatus"]["code"] < 300
        return is_done and (event["verb"], target.get("resource"), target.get("subresource")) == (
            verb,
            resource,
            subresource,
        )

    return list(filter(is_such, events))


def delays(events: list[Json]) -> list[float]:
    """From a new Node's Ready to the deletion of an old Machine, so the node link controller's time is in it."""

    def times(some: list[Json]) -> list[float]:
        return [datetime.fromisoformat(event["stageTimestamp"]).timestamp() for event in some]

    ready, deleted = (
        times(succeeded(events, "patch", "nodes", "status")),
        times(succeeded(events, "delete", "machines")),
    )
    return [end - start for start, end in zip(ready, deleted, strict=True)]


def measure(site: Site, tenant: Tenant, procedure: Callable[[Site], None], flavor: str) -> dict[str, float]:
    spread_the_pods(site)
    managers.change_set(site, SOURCE, flavor=flavor)
    old = {server["id"] for server in managers.servers(tenant)}
    gauge, offset, began = managers.Gauge(site, tenant), site.plane.audit_log.stat().st_size, time.monotonic()
    with repeating(gauge.sample, SAMPLE_SECONDS):
        procedure(site)
    seconds, events = time.monotonic() - began, site.plane.logged(offset)
    if old & {server["id"] for server in managers.servers(tenant)}:
        raise tools.LabError(f"{procedure.__name__} left an old server")
    evicted = {event["objectRef"]["name"] for event in succeeded(events, "create", "pods", "eviction")}
    evictions = Counter(pod.rpartition("-")[0] for pod in evicted)
    figures: dict[str, float] = {
        "Most servers at once": max(gauge.servers),
        "Fewest usable Nodes": min(gauge.usable_nodes),
        "Evictions": evictions.total(),
        "Pods evicted more than once": sum(count > 1 for count in evictions.values()),
        "Duration, s": seconds,
    }
    if procedure is by_our_roll:
        each = delays(events)
        figures["From a Ready successor to the old Machine's deletion, median, s"] = statistics.median(each)
        figures["The longest of those, s"] = max(each)
    return figures


def run(stack: ExitStack, folder: Path, binary: Path, openstack: cloud.Cloud, home: Path, release: Path) -> None:
    tools.say("Starting the Machine API's controllers")
    site, tenant = managers.cluster(stack, folder, binary, openstack, home, release)
    nodes = managers.BothApisKubelets(site.kube)
    stack.enter_context(repeating(nodes.step))
    managers.add_set(site, SOURCE, WORKERS, tenant.spec)
    managers.wait_for_workers(site, WORKERS)
    add_applications(site)
    tools.say("Our roll")
    ours = measure(site, tenant, by_our_roll, "m1.xlarge")
    tools.say("The manual's procedure")
    manual = measure(site, tenant, by_the_manual, "m1.large")
    if nodes.lost:
        raise tools.LabError(f"Pods were lost: {sorted(nodes.lost)}")
    print(f"| {WORKERS} workers with {PODS} Pods | `roll` | The manual |\n| --- | --- | --- |")
    for name, figure in ours.items():
        print(f"| {name} | {figure:.3g} | {f'{manual[name]:.3g}' if name in manual else '-'} |")


def main(home: Path, release: Path) -> None:
    """The debug build does, since a roll only waits."""
    if lacking := managers.lacking(home):
        raise tools.LabError(f"{home} lacks {', '.join(lacking)}")
    tools.say("Building the operator")
    binary = tools.build()["infracluster-controller"]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="infracluster-lab-")))
        tools.say("Starting the cloud")
        openstack = cloud.start(stack, folder / "cloud")
        compute.start(stack, folder / "compute", openstack)
        run(stack, folder, binary, openstack, home, release)
