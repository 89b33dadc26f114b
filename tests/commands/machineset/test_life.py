"""`machineset --roll` and `--delete`, with a stand-in for Cluster API."""

import json

import pytest

from helpers import checks, status
from lab import machine_api, workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET
from lab.kubelets import READY
from lab.process import eventually
from lab.site import MACHINE_API, add_deployment
from lab.workers import PLACEHOLDER, SOURCE, TEMPLATE, add_source, installer_spec
from life import OFFLINE, change, create, stored, under_the_stand_in
from machinesets import (
    NEW,
    converted,
    deletes,
    killed_after_each_write,
    names,
    refused,
    replicas,
    rolls,
    run,
    server,
    succeeds,
    the_workers,
)
from stand_in import MARK


@pytest.fixture
def crd_set(generated):
    return generated | workers.stand_ins() | machine_api.health_checks()


@pytest.fixture
def site(site, crd_set):
    with under_the_stand_in(site):
        yield site


def copies(site):
    return [(copy["name"], copy["state"]) for copy in json.loads(succeeds(site, "-ojson"))[0]["copies"]]


def test_printed_objects_keep_the_name_the_size_and_what_was_ignored(site):
    change(site, floatingIP="203.0.113.9")
    create(site, 3, "--name=blue", "--ignore=floatingIP")
    change(site, floatingIP="203.0.113.9", flavor="m1.xlarge")
    _, machine_set, _ = converted(site, *OFFLINE)
    assert (machine_set["metadata"]["name"], machine_set["spec"]["replicas"]) == ("blue", 3)
    assert converted(site, *OFFLINE, "--replicas=5")[1]["spec"]["replicas"] == 5
    said = refused(site, *OFFLINE, "--name=blue", "--create")
    assert "--roll" in said and "oc apply" not in said

    create(site, 0, "--name=green", "--ignore=floatingIP")
    assert "several copies: blue, green" in refused(site, *OFFLINE)
    assert "has these copies: blue, green" in refused(site, *OFFLINE, "--roll")
    add_source(site, installer_spec(), "other")
    assert f"a copy of {SOURCE}" in refused(site, "other", "--name=blue", "--delete")


@rolls()
def test_a_roll_that_is_killed_after_each_write_adds_before_it_removes(site):
    create(site, 2)
    assert copies(site) == [(NEW, "current")]
    change(site, flavor="m1.xlarge")
    assert copies(site) == [(NEW, "stale")] and f"{NEW} (stale)" in succeeds(site)
    site.kube.delete_the_placeholder()

    writes = killed_after_each_write(site, *OFFLINE, "--roll")
    assert site.capi.log == ["+worker-2", "-worker-0", "+worker-3", "-worker-1"]
    writes = [write for write in writes if write != "PATCH nodes"]
    each_worker = ["PATCH machines", "DELETE machines"]
    begin = ["POST openstackmachinetemplates", "PATCH machinesets", "POST machines"]
    assert writes == [*begin, *each_worker, *each_worker, "DELETE openstackmachinetemplates"]
    assert (replicas(site), copies(site), len(site.kube.items(TEMPLATE))) == (2, [(NEW, "current")], 1)
    assert succeeds(site, *OFFLINE, "--create").count("unchanged") == 2


@rolls()
def test_max_surge_and_a_zone_which_is_not_in_the_template(site):
    create(site, 2)
    change(site, availabilityZone="az1")
    site.capi.batch = 2
    succeeds(site, *OFFLINE, "--roll", "--max-surge=5")
    assert site.capi.log == ["+worker-2", "+worker-3", "-worker-0", "-worker-1"]
    before = stored(site)
    succeeds(site, *OFFLINE, "--roll")
    assert stored(site) == before and server(before[0][0])["failureDomain"] == "az1"


@rolls()
def test_a_failed_worker_stops_the_roll_and_the_old_source_takes_it_back(site):
    create(site, 2)
    change(site, flavor="too-large")
    done = run(site, *OFFLINE, "--roll")
    assert done.returncode == 1 and "state ERROR" in done.stderr and "after 0 of 2 workers" in done.stderr
    change(site)
    assert copies(site) == [(NEW, "stale")]
    succeeds(site, *OFFLINE, "--roll")
    assert (site.capi.log, replicas(site), len(site.kube.items(TEMPLATE))) == (["+worker-2", "-worker-2"], 2, 1)


@rolls()
def test_a_label_replaces_no_worker_and_a_mark_replaces_one(site):
    create(site, 2)
    add_source(site, installer_spec(), metadata={"labels": {"tier": "gold"}})
    site.kube.patch(CAPI_MACHINE, "worker-1", metadata={"annotations": {MARK: "true"}})
    assert 'tier: nothing becomes "gold"' in succeeds(site, *OFFLINE, "--roll")
    assert site.capi.log == ["+worker-2", "-worker-1"]


@rolls()
def test_a_size_given_during_an_interrupted_roll_counts(site):
    create(site, 1)
    change(site, flavor="too-large")
    assert run(site, *OFFLINE, "--roll").returncode == 1
    site.kube.patch(CAPI_MACHINE_SET, NEW, spec={"replicas": 3})
    change(site)
    eventually(lambda: len(the_workers(site)) == 4, "three workers beside the released one")
    succeeds(site, *OFFLINE, "--roll", "--max-surge=2")
    assert replicas(site) == len(site.kube.items("Node")) == 3 and "worker-0" in names(the_workers(site))


@rolls()
def test_a_surge_that_was_undone_by_hand_never_shrinks_the_set(site):
    create(site, 1)
    change(site, flavor="too-large")
    assert run(site, *OFFLINE, "--roll").returncode == 1
    for count in (3, 2):
        site.kube.patch(CAPI_MACHINE_SET, NEW, spec={"replicas": count})
    change(site)
    succeeds(site, *OFFLINE, "--roll")
    assert replicas(site) == 2


@rolls()
def test_marks_outlast_an_interruption(site):
    create(site, 2)
    for name in names(the_workers(site)):
        site.kube.patch(CAPI_MACHINE, name, metadata={"annotations": {MARK: "true"}})
    killed_after_each_write(site, *OFFLINE, "--roll")
    assert site.capi.log == ["+worker-2", "-worker-0", "+worker-3", "-worker-1"]


@rolls()
def test_a_taint_that_evicts_reaches_only_new_workers(site):
    site.set_release("5.0.0")
    create(site, 1)
    add_source(site, installer_spec(), taints=[{"key": "gpu", "effect": "NoExecute"}])
    assert "OnInitialization" in succeeds(site, *OFFLINE, "--roll")
    assert site.capi.log == ["+worker-1", "-worker-0"]


def test_each_dry_run_says_what_would_happen_and_changes_nothing(site):
    def dry_run(action):
        before = stored(site)
        lines = succeeds(site, *OFFLINE, action, "--dry-run").splitlines()
        assert stored(site) == before and {line.endswith("(dry run)") for line in lines} == {True}
        return "\n".join(lines)

    assert dry_run("--create").count(" created") == 3
    create(site, 1)
    change(site, flavor="m1.xlarge")
    said = dry_run("--roll")
    assert all(
        words in said for words in ("infrastructureRef.name: ", "worker-0 would be replaced", " created", " deleted")
    )
    said = dry_run("--delete")
    assert all(words in said for words in ("worker-0 drained", f"{NEW} deleted", f"{PLACEHOLDER} deleted"))


@deletes()
@deletes("other")
@pytest.mark.changes("delete nodes.core/left-behind")
def test_delete_names_a_blocked_drain_and_leaves_nothing_after_the_last_set(site):
    create(site, 1)
    create(site, 0, "--name=other")
    of_the_set = {"owner-kind": "MachineSet", "owner-name": NEW, "cluster-namespace": "openshift-cluster-api"}
    metadata = {"annotations": {f"cluster.x-k8s.io/{key}": value for key, value in of_the_set.items()}}
    site.kube.create("Node", "left-behind", metadata=metadata)
    site.kube.create("Node", "still-ready", metadata=metadata, status=READY)
    site.kube.create("Node", "foreign")
    site.kube.create("Node", "of-a-paused-machine", metadata=metadata)
    paused = {"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}, "spec": {"clusterName": workers.NAME}}
    site.kube.create(CAPI_MACHINE, "paused", **paused, status={"nodeRef": {"name": "of-a-paused-machine"}})
    site.kube.delete_the_placeholder()
    site.capi.is_drain_blocked = True
    done = run(site, SOURCE, "--delete", "--wait=7s")
    assert done.returncode == 1 and "Pod shop/db-0" in done.stderr and "budget db" in done.stderr

    site.capi.is_drain_blocked = False
    site.kube.delete("MachineSet", SOURCE, MACHINE_API)
    succeeds(site, SOURCE, "--delete")
    assert [len(found) for found in stored(site)] == [1, 2, 1, 3]
    assert names(site.kube.items("Node")) == {"still-ready", "foreign", "of-a-paused-machine"}
    site.kube.delete(CAPI_MACHINE, "paused")
    assert "Cluster API has: other" in refused(site, "typo", "--delete")
    writes = killed_after_each_write(site, SOURCE, "--name=other", "--delete", patience=100)
    assert writes == ["DELETE openstackmachinetemplates", "DELETE machinesets", "PATCH machines", "DELETE machines"]
    assert not any(stored(site)[:3])


def test_nothing_is_removed_that_would_not_be_drained_or_is_not_ours(site):
    create(site, 1)
    site.kube.create("Node", "another-worker", status=READY)
    site.kube.delete("Secret", f"{workers.NAME}-kubeconfig")
    site.stack.callback(add_deployment, site.kube, "capo-controller-manager")
    add_deployment(site.kube, "capo-controller-manager", ready=0)
    assert "kubeconfig" in run(site, SOURCE, "--delete", "--wait=1s").stderr
    workers.add_secrets(site)
    assert "capo-controller-manager has no pod" in run(site, SOURCE, "--delete", "--wait=1s").stderr
    add_deployment(site.kube, "capo-controller-manager")
    site.kube.patch(CAPI_MACHINE, "worker-0", spec={"providerID": "openstack://RegionOne/worker-0"})
    site.kube.patch(CAPI_MACHINE, "worker-0", status={"nodeRef": None})
    change(site, flavor="m1.xlarge")
    for action in ("--delete", "--roll"):
        assert "oc adm drain worker-0" in run(site, *OFFLINE, action).stderr
    site.kube.patch(CAPI_MACHINE, "worker-0", spec={"providerID": "openstack:///worker-0"})
    assert "has not noticed its Node" in run(site, SOURCE, "--delete", "--wait=3s").stderr
    site.kube.patch(CAPI_MACHINE_SET, NEW, metadata={"labels": {"app.kubernetes.io/managed-by": None}})
    for annotations in ({}, {"cluster.x-k8s.io/paused": ""}):
        site.kube.patch(CAPI_MACHINE_SET, NEW, metadata={"annotations": annotations})
        for action in ("--roll", "--delete"):
            assert "not made by machineset" in refused(site, *OFFLINE, action)
    assert (replicas(site), site.capi.log) == (1, [])


@rolls()
def test_a_set_that_records_nothing_is_found_by_its_name_and_keeps_its_workers(site):
    create(site, 1)
    leaked = {"metadata": {"labels": {"team": "a"}}}
    site.kube.patch(CAPI_MACHINE_SET, NEW, metadata={"annotations": None}, spec={"template": leaked})
    site.kube.patch("MachineSet", SOURCE, MACHINE_API, spec={"template": leaked})
    assert f"has these copies: {NEW}" in refused(site, SOURCE, "--name=typo", "--delete")
    assert copies(site) == [(NEW, "unknown")]
    assert 'team: "a" becomes nothing' in succeeds(site, *OFFLINE, "--roll")
    assert (copies(site), site.capi.log) == ([(NEW, "current")], [])


@rolls()
def test_status_tells_of_a_half_rolled_set_and_the_job_finishes_it_with_no_secret(site):
    create(site, 2)
    change(site, flavor="m1.xlarge")
    site.capi.is_drain_blocked = True
    assert run(site, *OFFLINE, "--roll", "--wait=1ms").returncode == 1
    [warning] = (line for line in checks(status(site, "--skip-cloud"), "workers") if line["level"] == "warn")
    assert f"MachineSet {NEW} has 2 of 2 workers that are outdated" in warning["message"]

    site.capi.is_drain_blocked = False
    printed = site.command("roll", NEW, "--image=registry.example.com/roll:0.4.0", "-ojson").stdout
    *objects, job = json.loads(printed)["items"]
    for each in objects:
        site.kube.apply(each)
    token = site.kube.token_for("infracluster-roll", "infracluster-roll")
    env = {"KUBECONFIG": str(site.plane.kubeconfig(site.folder / "job.kubeconfig", {"token": token}))}
    eventually(lambda: site.command("roll", NEW, "--dry-run", env=env).returncode == 0, "the account's rights")
    done = site.command(*job["spec"]["template"]["spec"]["containers"][0]["args"], env=env)
    assert done.returncode == 0, done.stderr
    assert site.capi.log == ["+worker-2", "-worker-0", "+worker-3", "-worker-1"]
    assert {line["level"] for line in checks(status(site, "--skip-cloud"), "workers")} == {"ok"}


def test_a_copy_that_loses_its_health_check_gets_a_warning(site):
    assert "MachineHealthCheck" not in run(site, *OFFLINE, "--create", "--dry-run").stderr
    selector = {"matchLabels": {"machine.openshift.io/cluster-api-machineset": SOURCE}}
    site.kube.create("MachineHealthCheck", "healing", MACHINE_API, spec={"selector": selector})
    assert "warning: MachineHealthCheck healing replaces" in run(site, *OFFLINE, "--create", "--dry-run").stderr
