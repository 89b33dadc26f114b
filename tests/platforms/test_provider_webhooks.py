"""Our objects, through the real webhooks of the Metal3, Azure and vSphere providers."""

import pytest

from helpers import checks, denial, plan, status
from lab import crds, platforms, providers
from lab.process import eventually
from lab.site import MACHINE_API, NAME

PROJECTS = {"baremetal": "capm3", "azure": "capz", "vsphere": "capv"}
MORE_FLAGS = {"capv": ["--leader-elect=false", *providers.NO_MIGRATION], "capm3": providers.NO_MIGRATION}
# An object that the provider refuses. CAPV has no webhook for the VSphereCluster itself.
CANARIES = {
    "capm3": ("Metal3Cluster", {"controlPlaneEndpoint": {"host": "", "port": 1}}),
    "capz": ("AzureCluster", {"location": "a", "networkSpec": {"vnet": {"name": "a", "resourceGroup": "!"}}}),
    "capv": (
        "VSphereMachineTemplate",
        {"template": {"spec": {"template": "a", "network": {"devices": []}, "providerID": "a"}}},
    ),
}


def serve(site, home, name, generated):
    project = PROJECTS[name]
    theirs = providers.their_crds(home, "capi", project)
    site.plane.use_crds(crds.needed(generated) | theirs)
    # Its controllers look at another namespace, so that they call no address of the fixtures.
    providers.with_webhooks(site, home, project, "--namespace=default", *MORE_FLAGS.get(project, ()))
    kind, spec = CANARIES[project]
    body = {"apiVersion": site.kube.kinds[kind][0], "kind": kind, "metadata": {"name": "canary"}, "spec": spec}
    eventually(lambda: "admission webhook" in denial(lambda: site.kube.apply(body, dry_run=True)), "the webhooks")
    return platforms.install(site, name)


def assert_admitted_with_no_drift(site):
    with site.start("--leader-elect=false"):
        stored = site.ready()["spec"]
        site.condition("Verified", "AsExpected")
    assert [(check["level"], check["message"]) for check in checks(status(site), "drift")] == [("ok", "none")]
    return stored


@pytest.mark.parametrize("name", ["baremetal", "vsphere"])
def test_the_objects_are_admitted_and_show_no_drift(providers_home, own_site, generated, name):
    serve(own_site, providers_home, name, generated)
    assert_admitted_with_no_drift(own_site)


def test_azure_with_and_without_an_outbound_load_balancer(providers_home, own_site, generated):
    site = own_site
    serve(site, providers_home, "azure", generated)
    stored = assert_admitted_with_no_drift(site)
    assert stored != plan(site)[0] and stored["networkSpec"]["nodeOutboundLB"]["name"] == NAME

    site.kube.patch("Machine", "master-0", MACHINE_API, spec={"providerSpec": {"value": {"publicLoadBalancer": ""}}})
    [drift] = checks(status(site), "drift")
    assert drift["level"] == "warn" and "nodeOutboundLB" in drift["message"]
    site.kube.purge("AzureCluster")
    site.kube.replace("ClusterOperator", "cluster-api", spec={})
    assert "nodeOutboundLB" not in assert_admitted_with_no_drift(site)["networkSpec"]
