"""This binary on what the last release stored. test_upgrade.py has that release's own binary."""

import itertools
import json

import pytest

import scenes
import stored
from classes import WRITTEN, crds_at, provide
from helpers import QUICK_ELECTION, in_state, installs, leads, reconciles, removes_shipped, writes
from lab import workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE, PLACEHOLDER
from lab.process import eventually, repeating
from lab.site import ACCOUNT
from machinesets import NEW, names, replicas, rolls, the_workers
from scenes import succeeds
from stand_in import StandIn

IMAGE = "registry.example.com/infracluster-controller:0.4.0"
SKIP_REMEDIATION = "cluster.x-k8s.io/skip-remediation"


def snapshot(site, *kinds, namespace=NAMESPACE):
    """With the resourceVersions, so that any write shows."""
    return [site.kube.items(kind, namespace) for kind in kinds]


@installs
@removes_shipped
def test_install_upgrades_in_place(site, generated):
    stored.without_our_install(site, generated)
    site.set_release("5.0.0")
    stored.load(site, "install")
    before = stored.installed(site)
    said = succeeds(site, "install", f"--image={IMAGE}", "--dry-run")
    assert f"{IMAGE} replaces registry.example.com/{ACCOUNT}:{stored.LAST_RELEASE} (dry run)" in said
    assert stored.installed(site) == before

    said = succeeds(site, "install", f"--image={IMAGE}")
    assert (
        f"ClusterRoleBinding {ACCOUNT}-drain created" in said and f"ServiceAccount {NAMESPACE}/{ACCOUNT} unch" in said
    )
    upgraded = stored.installed(site)
    assert {each["metadata"]["uid"] for each in before} <= {each["metadata"]["uid"] for each in upgraded}

    # Nothing of the old release is left over.
    def essence(objects):
        return [(each["kind"], each["metadata"]["name"], each.get("rules"), pod(each)) for each in objects]

    def pod(found):
        return found.get("spec", {}).get("template")

    succeeds(site, "uninstall", "--yes")
    succeeds(site, "install", f"--image={IMAGE}")
    assert essence(stored.installed(site)) == essence(upgraded)


def test_the_manager_only_keeps_health_checks_off_the_placeholder(site):
    scenes.for_a_manager(site)
    workers.add_set(site, "pool", 0)
    stored.load(site, "manager")

    def state():
        conditions = {kind: (c["status"], c["reason"]) for kind, c in site.conditions().items()}
        return snapshot(site, "OpenStackCluster", "Cluster"), conditions

    before, old, lease = state(), workers.placeholder(site), site.kube.get("Lease", ACCOUNT)
    manager = site.start(*QUICK_ELECTION)
    leads(site, manager)
    eventually(lambda: SKIP_REMEDIATION in workers.placeholder(site)["metadata"]["annotations"], "the annotation")
    in_state(site, manager, "ready")
    reconciles(site, manager)
    site.condition("Verified", "AsExpected")

    new = workers.placeholder(site)
    del new["metadata"]["annotations"][SKIP_REMEDIATION]
    assert all(new["metadata"][key] == old["metadata"][key] for key in ("uid", "generation", "labels", "annotations"))
    assert state() == before and site.kube.get("Lease", ACCOUNT)["metadata"]["uid"] == lease["metadata"]["uid"]
    written = {event["objectRef"].get("name") for event in writes(site, manager=manager)}
    assert written - {"cluster-api"} == {PLACEHOLDER}


def with_a_set(site, generated, state, version="v1beta1"):
    site.plane.use_crds(stored.worker_crds(generated, version))
    scenes.for_a_set(site)
    stored.load(site, state)
    cluster_api = StandIn(site)
    cluster_api.numbers = itertools.count(len(the_workers(site)))
    return cluster_api


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
@pytest.mark.changes("patch machinesets.cluster.x-k8s.io/*-capi")
def test_a_set_is_unchanged_and_no_worker_is_replaced(site, generated, version):
    cluster_api = with_a_set(site, generated, f"set-{version}", version)

    def state():
        specs = [each["spec"] for each in site.kube.items(CAPI_MACHINE_SET)]
        return snapshot(site, workers.TEMPLATE, "Node"), specs, the_workers(site)

    before = state()
    with repeating(cluster_api.step):
        assert succeeds(site, *scenes.SET, "--create").count("unchanged") >= 2
        succeeds(site, *scenes.SET, "--roll")
    assert state() == before and cluster_api.log == []
    [source] = json.loads(succeeds(site, "machineset", "-ojson"))
    assert [(copy["name"], copy["state"]) for copy in source["copies"]] == [(NEW, "current")]


@rolls()
def test_a_roll_that_was_left_half_done_ends_at_the_size_it_began_with(site, generated):
    cluster_api = with_a_set(site, generated, "mid-roll")
    scenes.source_with(site, flavor="m1.xlarge")
    assert replicas(site) == 3
    with repeating(cluster_api.step):
        succeeds(site, *scenes.SET, "--roll", "--wait=90s")
    assert cluster_api.log == ["-worker-0", "+worker-3", "-worker-1"]
    assert (replicas(site), names(the_workers(site))) == (2, {"worker-2", "worker-3"})
    assert "surge" not in json.dumps(site.kube.get(CAPI_MACHINE_SET, NEW)["metadata"]["annotations"])
    assert len(site.kube.items(workers.TEMPLATE)) == 1 and site.kube.get(CAPI_MACHINE, PLACEHOLDER)


def test_a_class_and_add_ons_are_unchanged(site):
    site.plane.use_crds(crds_at({}, "new"))
    provide(site)
    for state in ("class", "addons"):
        stored.load(site, state)
    before = snapshot(site, *WRITTEN, "ConfigMap", "Secret", namespace="default")
    assert {line.split()[-1] for line in succeeds(site, *scenes.CLASS).splitlines()} == {"unchanged"}
    assert succeeds(site, *scenes.ADDONS, stdin=scenes.MANIFESTS).count(" unchanged") == 3
    assert snapshot(site, *WRITTEN, "ConfigMap", "Secret", namespace="default") == before
