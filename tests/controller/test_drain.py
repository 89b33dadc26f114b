"""The placeholder that makes Cluster API drain, and the manager's metrics on workers."""

import copy

import pytest

from helpers import denial, metrics, reconciles, writes
from lab import platforms
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET
from lab.process import eventually
from lab.site import NAME, add_deployment
from lab.workers import PLACEHOLDER, add_set, placeholder

PAUSED = {"annotations": {"cluster.x-k8s.io/paused": ""}}
DRAIN = "infracluster_drain_enabled"


@pytest.fixture
def manager(site):
    site.openstack()
    manager = site.start()
    site.ready()
    return manager


@pytest.mark.parametrize("name", platforms.ALL)
def test_a_set_gets_a_placeholder_on_every_platform(site, on, name):
    on(name)
    add_set(site, "pool")
    site.start()
    reference = placeholder(site)["spec"]["infrastructureRef"]
    assert reference["kind"] == platforms.ALL[name].kind.replace("Cluster", "Machine")


def test_mirrors_and_other_clusters_get_none(site, manager):
    add_set(site, "mirror", metadata=PAUSED)
    add_set(site, "of-a-tenant", cluster="tenant")
    site.kube.create(CAPI_MACHINE, "mirror", metadata=PAUSED, spec={"clusterName": NAME})
    reconciles(site, manager)
    assert not writes(site, "machines")
    assert not [name for name in metrics(site, manager) if name == DRAIN or "machineset" in name]

    site.kube.create(CAPI_MACHINE, "by-hand", spec={"clusterName": NAME})
    assert "Do not pause or delete it" in placeholder(site)["metadata"]["annotations"]["kubernetes.io/description"]


def test_a_real_control_plane_machine_will_do_until_it_goes(site, manager):
    metadata = {"labels": {"cluster.x-k8s.io/control-plane": ""}, "finalizers": ["lab.invalid/slow"]}
    site.kube.create(CAPI_MACHINE, "master", metadata=metadata, spec={"clusterName": NAME})
    add_set(site, "pool")
    eventually(lambda: metrics(site, manager).get(DRAIN) == 1, "the drain")
    assert not writes(site, "machines")
    site.kube.delete(CAPI_MACHINE, "master")
    placeholder(site)


def test_a_placeholder_that_is_deleted_is_missed_and_made_again(site, manager):
    add_set(site, "pool")
    placeholder(site)
    site.kube.patch(CAPI_MACHINE, PLACEHOLDER, metadata={"finalizers": ["lab.invalid/slow"]})
    site.kube.delete_the_placeholder()
    eventually(lambda: metrics(site, manager).get(DRAIN) == 0, "the drain to be missed")
    site.kube.patch(CAPI_MACHINE, PLACEHOLDER, metadata={"finalizers": None})
    eventually(lambda: metrics(site, manager).get(DRAIN) == 1, "the drain")
    assert [write["verb"] for write in writes(site, "machines")] == ["create", "create"]


def test_the_metrics_follow_the_sets_and_the_controllers(site, manager):
    site.stack.callback(add_deployment, site.kube, "capo-controller-manager")
    add_deployment(site.kube, "capo-controller-manager", ready=0)
    add_set(site, "pool", replicas=3, status={"readyReplicas": 2})
    expected = {
        'infracluster_machineset_replicas{machineset="pool"}': 3,
        'infracluster_machineset_ready_replicas{machineset="pool"}': 2,
        'infracluster_provider_up{deployment="capi-controller-manager"}': 1,
        'infracluster_provider_up{deployment="capo-controller-manager"}': 0,
    }
    eventually(lambda: expected.items() <= metrics(site, manager).items(), "the metrics")
    site.kube.delete(CAPI_MACHINE_SET, "pool")
    eventually(lambda: not any("pool" in name for name in metrics(site, manager)), "the set's metrics to go")


def test_the_managers_account_can_make_no_other_machine(site, manager):
    add_set(site, "pool")
    made = placeholder(site)
    manager.terminate()
    site.expects_denials = True
    site.kube.delete_the_placeholder()
    allowed = made | {"metadata": {key: made["metadata"][key] for key in ("name", "labels")}}
    account = site.as_account()

    def refusal(*path, value):
        machine = place = copy.deepcopy(allowed)
        for key in path[:-1]:
            place = place[key]
        place[path[-1]] = value
        return denial(lambda: account.call("POST", account.path(CAPI_MACHINE) + "?dryRun=All", machine))

    eventually(lambda: "own-machine" in refusal("metadata", "name", value="other"), "the policy")
    owner = {"apiVersion": "v1", "kind": "MachineSet", "name": "pool", "uid": "1"}
    for *path, value in (
        ("spec", "infrastructureRef", "name", "a-worker"),
        ("spec", "providerID", "openstack:///1"),
        ("spec", "bootstrap", "dataSecretName", "worker-user-data"),
        ("spec", "bootstrap", "configRef", {"name": "a"}),
        ("metadata", "labels", "cluster.x-k8s.io/set-name", "pool"),
        ("metadata", "labels", {}),
        ("metadata", "ownerReferences", [owner]),
    ):
        assert "own-machine" in refusal(*path, value=value), path
    assert not refusal("metadata", "name", value=PLACEHOLDER)


def test_an_older_placeholder_is_kept_from_health_checks_and_the_manager_can_change_nothing_else(site, manager):
    add_set(site, "pool")
    skip = "cluster.x-k8s.io/skip-remediation"
    assert skip in placeholder(site)["metadata"]["annotations"]
    site.kube.patch(CAPI_MACHINE, PLACEHOLDER, metadata={"annotations": {skip: None}})
    eventually(lambda: skip in placeholder(site)["metadata"]["annotations"], "the annotation")

    site.expects_denials, account = True, site.as_account()
    path = account.path(CAPI_MACHINE, PLACEHOLDER) + "?dryRun=All"
    for patch in (
        {"spec": {"providerID": "openstack:///1"}},
        {"metadata": {"labels": {"cluster.x-k8s.io/set-name": "pool"}}},
        {"metadata": {"annotations": {"infracluster.openshift.io/removable": "true"}}},
        {"metadata": {"finalizers": ["lab.invalid/a"]}},
        {"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "MachineSet", "name": "pool", "uid": "1"}]}},
    ):
        eventually(
            lambda patch=patch: "may only keep" in denial(lambda: account.call("PATCH", path, patch)), str(patch)
        )
