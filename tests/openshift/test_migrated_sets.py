"""Rolls under both APIs' real controllers, with OpenShift's migration and its policies between them."""

import pytest

from lab import kubelets
from lab import machine_api_managers as managers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from lab.kubelets import is_mirror
from lab.process import eventually, repeating
from lab.site import ACCOUNT, MACHINE_API
from lab.workers import PLACEHOLDER, SOURCE, TEMPLATE, Tenant
from machinesets import names, rolls
from walk import INSTALL, MIRRORS_ONLY_PORTS, PATIENCE, TECH_PREVIEW, do, made_by_openshift, mirrored


def the_worker(site, tenant):
    """Once both APIs, the Nodes and the cloud agree that there is exactly one."""

    def agreed():
        of_the_machine_api = {name for name in names(site.kube.items("Machine", MACHINE_API)) if SOURCE in name}
        of_cluster_api = names(site.kube.items(CAPI_MACHINE)) - {PLACEHOLDER}
        servers = {server["name"] for server in managers.servers(tenant)}
        is_agreed = of_the_machine_api == of_cluster_api == names(site.kube.items("Node")) == servers
        return is_agreed and len(servers) == 1 and servers.pop()

    return eventually(agreed, "one worker", PATIENCE)


def migrate(site, kind, name, **more):
    def status():
        return site.kube.get(kind, name, MACHINE_API)["status"]

    def is_synchronized():
        return any((each["type"], each["status"]) == ("Synchronized", "True") for each in status()["conditions"])

    eventually(is_synchronized, f"the mirror of {name}", PATIENCE)
    site.kube.patch(kind, name, MACHINE_API, spec={"authoritativeAPI": "ClusterAPI", **more})
    eventually(lambda: status()["authoritativeAPI"] == "ClusterAPI", f"the migration of {name}", PATIENCE)
    eventually(lambda: not is_mirror(site.kube.get(f"{kind}.cluster.x-k8s.io", name)), f"{name} to resume", PATIENCE)


def change_the_migrated_set(site, flavor):
    reference = site.kube.get(CAPI_MACHINE_SET, SOURCE)["spec"]["template"]["spec"]["infrastructureRef"]
    spec = site.kube.get(TEMPLATE, reference["name"])["spec"]
    spec["template"]["spec"]["flavor"] = flavor
    site.kube.create(TEMPLATE, "changed", spec=spec)
    site.kube.patch(CAPI_MACHINE_SET, SOURCE, spec={"template": {"spec": {"infrastructureRef": {"name": "changed"}}}})


def roll(site, tenant, kind, namespace):
    """Returns the new worker."""
    old, gauge = the_worker(site, tenant), managers.Gauge(site, tenant)
    generation = site.kube.get(kind, SOURCE, namespace)["metadata"]["generation"]
    assert old in do(site, f"infracluster-controller roll {SOURCE} --dry-run")
    with repeating(gauge.sample, 1):
        do(site, "infracluster-controller roll --all")
        new = the_worker(site, tenant)
    assert new != old and (min(gauge.usable_nodes), max(gauge.servers)) == (1, 2)
    assert site.kube.get(kind, SOURCE, namespace)["metadata"]["generation"] == generation
    assert "has no worker to replace" in do(site, "infracluster-controller workers; infracluster-controller roll --all")
    return new


@rolls(SOURCE)
@pytest.mark.changes("patch machines.machine.openshift.io/*worker-*", "delete machines.machine.openshift.io/*worker-*")
@pytest.mark.changes(f"* */{ACCOUNT}*", "* clusteroperators.config.openshift.io/cluster-api")
def test_a_set_is_rolled_beside_its_mirror_and_again_once_it_is_migrated(openshift, compute, stack, managers_home):
    if lacking := managers.lacking(managers_home):
        pytest.skip(f"ignored without {managers_home.name}/{lacking[0]} in --peers")
    tenant = Tenant(compute)
    if managers_home.name == MIRRORS_ONLY_PORTS:
        tenant.spec |= {"networks": [], "ports": [{"networkID": tenant.facts["network"]}]}
    site = openshift(tenant)
    do(site, TECH_PREVIEW)
    site.plane.use_crds(site.plane.crds | managers.other_crds(managers_home))
    managers.start(site, managers_home, migrates=True)
    made_by_openshift(site)
    mirrored(site)
    do(site, INSTALL)
    nodes = managers.BothApisKubelets(site.kube)
    stack.enter_context(repeating(nodes.step, 0.7))
    kubelets.add_application(site.kube, 2, min_available=1)
    eventually(lambda: len(kubelets.running_pods(site.kube)) == 2, "the application", PATIENCE)

    managers.change_set(site, SOURCE, flavor="m1.xlarge")
    worker = roll(site, tenant, "MachineSet", MACHINE_API)

    migrate(site, "MachineSet", SOURCE, template={"spec": {"authoritativeAPI": "ClusterAPI"}})
    assert "migrate it" in do(site, f"infracluster-controller roll {SOURCE} --restart", expected=1)
    migrate(site, "Machine", worker)
    assert "has no worker to replace" in do(site, f"infracluster-controller roll {SOURCE}")
    change_the_migrated_set(site, "m1.large")
    roll(site, tenant, CAPI_MACHINE_SET, NAMESPACE)
    assert not nodes.lost
