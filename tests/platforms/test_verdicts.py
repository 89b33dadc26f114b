"""Existing objects on each platform. test_releases.py does the same on each release's own CRDs."""

import pytest
from verdicts import assert_verdict, judge_their_object

from helpers import checks, status
from lab import crds, creators, platforms
from lab.process import eventually
from lab.site import NAME


@pytest.fixture
def loosely_on(on, site):
    """The generated schemas lack the fields that only others write."""

    def install(name):
        on(name)
        site.plane.use_crds(crds.schemaless(site.plane.crds, site.infra_kind))

    return install


@pytest.mark.parametrize("name", platforms.ALL)
def test_cluster_capi_operators_object_is_wrong_only_where_a_worker_would_suffer(loosely_on, site, name):
    loosely_on(name)
    judge_their_object(site, name, (4, 21))
    site.start()
    site.condition("Verified", "AsExpected")


@pytest.mark.parametrize(
    ("name", "change", "wrong_field"),
    [
        ("aws", {"region": "us-east-1"}, "region"),
        ("aws", {"region": None}, "region"),
        ("aws", {"controlPlaneLoadBalancer": {"name": "another"}}, None),
        ("baremetal", {"noCloudProvider": False}, "cloudProviderEnabled"),
        ("baremetal", {"controlPlaneEndpoint": {"host": "192.0.2.5"}}, None),
        ("vsphere", {"controlPlaneEndpoint": {"host": "192.0.2.5"}}, None),
        ("vsphere", {"server": "stranger.lab.invalid"}, "server"),
        ("powervs", {"serviceInstance": {"id": "another"}}, "serviceInstance"),
        ("powervs", {"zone": "lon04"}, "zone"),
        ("powervs", {"network": {"name": "another"}}, None),
    ],
)
def test_only_what_a_worker_depends_on_can_be_wrong(loosely_on, site, name, change, wrong_field):
    loosely_on(name)
    creators.create(site, name, (4, 21))
    site.kube.patch(site.infra_kind, NAME, spec=change)
    assert_verdict(site, wrong_field)


def test_the_object_that_the_real_go_original_writes_is_right(site, generated, peer):
    site.plane.use_crds(crds.schemaless(generated, "OpenStackCluster", "Cluster"))
    facts = site.openstack()
    site.start(peer=peer)
    stored = eventually(lambda: site.kube.get("Cluster", NAME) and site.object("OpenStackCluster"), "its objects")
    assert stored["spec"] == creators.openstack(facts, (4, 20))
    assert_verdict(site)
    assert len(checks(status(site), "danger")) == 3
