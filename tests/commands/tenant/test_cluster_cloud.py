"""What `cluster` looks for in the tenant's cloud."""

import pytest

from classes import UUID, crds_at, created, provide, refused, render, variables
from lab.compute import IMAGE

MAKE = ("cluster", "blue", "--class=openstack-kamaji", "--kubernetes-version=1.33.2", "--set=data_store=default")
UPDATE = ("cluster", "blue", "--update")
IN_ZONE = "worker_root_disk_in_zone"


@pytest.fixture
def sound(site, compute, tenant):
    """The flags of a Cluster that would come up."""
    site.plane.use_crds(crds_at({}, "old"))
    site.cloud, site.facts = compute, tenant.facts
    site.front = site.cloud_front()
    provide(site)
    site.secret("openstack", {"clouds.yaml": site.clouds_yaml()}, "default")
    created(site, "class", "openstack-kamaji", "--set=worker_flavor=m1.large", f"--set=worker_image={IMAGE}")
    return (*MAKE, f"--set=external_id={tenant.facts['external']}")


def test_all_that_is_missing_is_named_at_once_and_nothing_is_created(site, sound):
    created(site, "class", "openstack-kamaji", "--name=plain")
    typos = {
        "ssh_key": "nokey",
        "external_id": UUID,
        "worker_server_group_id": UUID,
        "openstack_security_groups": "web",
    }
    flags = (*MAKE, "--class=plain", "--failure-domain=az9", "--pool=gpu", "--pool-set=gpu:worker_flavor=g1")
    flags += tuple(f"--set={name}={value}" for name, value in typos.items())
    said = refused(site, *flags, "--create")
    for missing in (
        'flavor with name "SCS-2V-4-20". The cloud has',
        'flavor with name "g1"',
        'image with name "ubuntu-capi-image-v1.33.2"',
        'availability zone with name "az9"',
        'key pair with name "nokey"',
        f"server group with the id {UUID}",
        'security group with name "web"',
        f"external network with the id {UUID}",
    ):
        assert said.count(f"error: There is no {missing}") == 1, said
    assert site.facts["password"] not in said and not site.kube.items("Cluster", "default")
    assert [call.path for call in site.front.calls if call.method != "GET"] == ["/identity/v3/auth/tokens"]
    assert "warning: There is no flavor" in site.command(*flags).stderr

    assert "several external networks" in refused(site, *MAKE, "--create")
    site.front.intercept = lambda _: "reset"
    assert "add --skip-cloud" in refused(site, *sound, "--create")
    site.front.calls.clear()
    assert created(site, *flags, "--skip-cloud") == ["created"] and not site.front.calls


def test_a_root_disk_follows_its_machine_where_the_cloud_has_that_zone_for_volumes(site, sound):
    disk = (*sound, "--set=worker_root_disk=40", "--failure-domain=az1")
    assert IN_ZONE not in variables(render(site, *sound, "--set=worker_root_disk=40")[0])
    assert variables(render(site, *disk, f"--set={IN_ZONE}=false")[0])[IN_ZONE] is False
    assert f"add --set {IN_ZONE}=true" in site.command(*disk, "--skip-cloud").stderr

    as_it_is = site.front.rewrite

    def rename_the_volume_zones(reply):
        if b"availabilityZoneInfo" in reply.body and b"hosts" not in reply.body:
            reply.body = reply.body.replace(b"az1", b"az0")
        return as_it_is(reply)

    site.front.rewrite = rename_the_volume_zones
    assert IN_ZONE not in variables(render(site, *disk)[0])
    site.front.rewrite = as_it_is
    assert created(site, *disk) == ["created"]
    assert variables(site.kube.get("Cluster", "blue", "default"))[IN_ZONE] is True
    site.front.intercept = lambda _: "reset"
    assert created(site, *disk) == ["unchanged"]


def test_an_update_asks_only_about_the_machines_that_it_would_make(site, sound):
    created(site, *sound, "--failure-domain=az1", "--pool=other,failure-domain=az1")
    assert 'no flavor with name "typo"' in refused(site, *UPDATE, "--set=worker_flavor=typo")
    [changed] = render(site, *UPDATE, "--pool-set=other:worker_root_disk=40")
    workers, other = changed["spec"]["topology"]["workers"]["machineDeployments"]
    assert "variables" not in workers and IN_ZONE not in variables(changed)
    assert {"name": IN_ZONE, "value": True} in other["variables"]["overrides"]
    site.front.calls.clear()
    assert render(site, *UPDATE, "--pool=workers,replicas=9") and not site.front.calls


def test_a_classs_first_default_is_looked_for_in_each_clusters_cloud(site, sound):
    created(site, *sound, "--failure-domain=az1")
    update = ("class", "openstack-kamaji", "--update")
    assert 'In Cluster default/blue: There is no key pair with name "typo"' in refused(
        site, *update, "--set=ssh_key=typo"
    )
    assert f"Add --set {IN_ZONE}=true" in refused(site, *update, "--set=worker_root_disk=40")
    assert render(site, *update, "--set=worker_root_disk=40", f"--set={IN_ZONE}=true")
