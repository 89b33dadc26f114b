"""The manager keeps watch over objects that exist, whoever made them."""

import pytest

from helpers import events, expected_spec, logins, make_ready, metrics, other_network, reconciles, writes
from lab import crds
from lab.pki import LOOPBACK, Certificate
from lab.process import eventually
from lab.site import ACCOUNT, NAME, SECRET


def test_ready_follows_the_provider_and_quotes_its_failure(site, generated):
    site.plane.use_crds(crds.schemaless(generated, "OpenStackCluster"))
    site.openstack()
    manager = site.start()
    site.condition("Ready", "WaitingForProvider", "False")
    make_ready(site)
    site.condition("Ready", "AsExpected")
    site.kube.patch("OpenStackCluster", NAME, status={"failureMessage": "no router"})
    assert "no router" in site.condition("Ready", "ProviderFailed", "False")["message"]
    series = 'infracluster_condition{reason="ProviderFailed",status="False",type="InfraClusterReady"}'
    assert metrics(site, manager)[series] == 1
    eventually(lambda: events(site, "ProviderFailed"), "an Event")


def test_verified_judges_what_the_spec_really_uses(site, generated):
    site.plane.use_crds(crds.schemaless(generated, "OpenStackCluster"))
    facts, other = site.openstack(), other_network(site)
    right, network = expected_spec(facts), facts["network"]
    site.kube.create("OpenStackCluster", NAME, spec=right)
    site.start()
    site.condition("Verified", "AsExpected")
    for change, status, reason, mentions in (
        ({"network": {"id": other}}, "False", "WrongNetwork", [other, network]),
        ({"network": None, "apiServerLoadBalancer": {}}, "True", "AsExpected", []),
        ({"network": {"filter": {"name": "absent"}}}, "False", "WrongNetwork", ["matches none", network]),
        ({"subnets": [{"filter": {"ipVersion": 4}}]}, "True", "AsExpected", []),
        ({"subnets": [{"filter": {"cidr": "192.0.2.0/24"}}]}, "False", "WrongSubnet", ["192.0.2.0", *facts["subnets"]]),
        (
            {"controlPlaneEndpoint": {"host": "a.invalid", "port": 6443}},
            "False",
            "WrongEndpoint",
            ["a.invalid", facts["vips"][0]],
        ),
        ({"router": {"id": network}}, "False", "SpecDiffers", ["spec.router"]),
        ({"subnets": right["subnets"] * 2}, "False", "WrongSubnet", ["which it refuses"]),
        ({"bastion": {"enabled": True}}, "True", "AsExpected", []),
        ({"managedSubnets": [{"cidr": "10.0.0.0/24"}]}, "False", "DangerousSpec", ["managedSubnets"]),
        ({"identityRef": {"name": "own", "cloudName": "openstack"}}, "Unknown", "IdentityUnreadable", ["own"]),
        ({"identityRef": right["identityRef"] | {"cloudName": "absent"}}, "False", "CloudNotFound", ["absent"]),
    ):
        spec = {key: value for key, value in (right | change).items() if value is not None}
        stored = site.kube.get("OpenStackCluster", NAME)
        site.kube.call("PUT", site.kube.path("OpenStackCluster", NAME), stored | {"spec": spec})
        message = site.condition("Verified", reason, status).get("message", "")
        assert all(text in message for text in mentions), message
    assert writes(site, "openstackclusters") == [] and events(site, "WrongNetwork")
    assert site.conditions()["Degraded"]["status"] == "False"


def test_a_dead_password_is_noticed_and_tried_once(site):
    site.openstack()
    site.start()
    site.condition("Verified", "AsExpected")
    before = len(logins(site))
    site.credentials(site.clouds_yaml({"password": "wrong-password"}))
    site.condition("Verified", "LoginRefused", "False")
    site.machine("master-3", providerID=f"openstack:///{site.facts['servers'][0]}")
    reconciles(site, site.managers[0])
    assert len(logins(site)) == before + 1
    site.kube.patch("OpenStackCluster", NAME, spec={"identityRef": {"name": "own"}})
    site.condition("Verified", "IdentityUnreadable", "Unknown")
    site.kube.patch("OpenStackCluster", NAME, spec={"identityRef": {"name": SECRET}})
    site.credentials()
    site.condition("Verified", "AsExpected")


@pytest.mark.parametrize(("fault", "status"), [("CertificateUntrusted", "False"), ("CloudUnreachable", "Unknown")])
def test_a_cloud_that_changes_is_noticed_at_the_interval(site, fault, status):
    site.openstack()
    site.start("--verify-interval=2s")
    site.condition("Verified", "AsExpected")
    if fault == "CloudUnreachable":
        site.front.intercept = lambda _: "reset"
    else:
        ca = Certificate(site.folder / "ca", "ca")
        site.front = site.cloud_front(tls=Certificate(site.folder / "cloud", "cloud", ca, LOOPBACK).serve())
        site.credentials()
    site.condition("Verified", fault, status)


def test_a_manager_that_has_lost_its_rights_is_not_ready(site):
    site.expects_denials = True
    site.openstack()
    link = site.api_link()
    manager = site.start(server=link.url)
    site.ready()
    site.kube.delete("ClusterRoleBinding", ACCOUNT)
    site.plane.overlay = None
    link.set("open")
    eventually(lambda: manager.probe("/readyz").status == 500, "/readyz to fail", 90)
    site.install()
    eventually(lambda: manager.probe("/readyz").status == 200, "/readyz to pass", 90)
