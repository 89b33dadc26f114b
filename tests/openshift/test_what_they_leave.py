"""The objects that OpenShift's controllers were seen to leave in test_walk.py, without those controllers."""

import re

import pytest

from helpers import OTHERS, checks, deploy, metrics, shell, status, timestamp
from lab import crds, creators, workers
from lab.kube import CAPI_MACHINE, NAMESPACE
from lab.kubelets import READY
from lab.process import eventually
from lab.site import NAME
from lab.workers import SOURCE

INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io"


def conditions(**states):
    return [{"type": kind, "status": str(state), "lastTransitionTime": timestamp(0)} for kind, state in states.items()]


def on_4_20(site):
    """The Go original wins both creates. cluster-capi-operator then sets the condition in the older list alone."""
    owner = site.kube.get("ClusterOperator", "cluster-api")
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"name": "cluster-api"}
    metadata = {"ownerReferences": [reference | {"uid": owner["metadata"]["uid"]}]}
    spec = creators.openstack(site.facts, (4, 20))
    site.kube.create("OpenStackCluster", NAME, metadata=metadata, spec=spec, status={"ready": True})
    target = {
        "apiVersion": f"{INFRASTRUCTURE}/v1beta1",
        "kind": "OpenStackCluster",
        "name": NAME,
        "namespace": NAMESPACE,
    }
    newer = conditions(Available="Unknown", RemoteConnectionProbe=True, ControlPlaneInitialized=False, Paused=False)
    state = {"infrastructureReady": True, "conditions": conditions(Ready=True, ControlPlaneInitialized=True)}
    spec = {"controlPlaneEndpoint": spec["controlPlaneEndpoint"], "infrastructureRef": target}
    site.kube.create("Cluster", NAME, metadata=metadata, spec=spec, status=state | {"v1beta2": {"conditions": newer}})


def on_4_22(site):
    """cluster-capi-operator makes both, with two different endpoints."""
    site.kube.create("OpenStackCluster", NAME, spec=creators.openstack(site.facts, (4, 22)), status={"ready": True})
    target = {"apiGroup": INFRASTRUCTURE, "kind": "OpenStackCluster", "name": NAME}
    spec = {"controlPlaneEndpoint": {"host": "api-int.lab.invalid", "port": 6443}, "infrastructureRef": target}
    state = {
        "initialization": {"infrastructureProvisioned": True},
        "conditions": conditions(Available="Unknown", ControlPlaneAvailable="Unknown", ControlPlaneInitialized=True),
        "deprecated": {"v1beta1": {"conditions": conditions(Ready=True, ControlPlaneInitialized=True)}},
    }
    site.kube.create("Cluster", NAME, spec=spec, status=state)


@pytest.fixture
def made(site, generated):
    def make(version, leave):
        wanted = crds.only(generated | workers.stand_ins(), Cluster=version) | crds.stand_ins(OTHERS)
        site.plane.use_crds(crds.schemaless(wanted, "Cluster", "OpenStackCluster"))
        site.openstack()
        workers.add_source(site, workers.installer_spec())
        workers.add_secrets(site)
        leave(site)
        deploy(site)
        manager = site.start()
        site.condition("Verified", "AsExpected")
        return manager

    return make


def warnings(site):
    report = status(site)
    assert report["well"], report
    return [check["message"] for check in report["checks"] if check["level"] == "warn"]


@pytest.mark.parametrize(("version", "leave", "count"), [("v1beta1", on_4_20, 2), ("v1beta2", on_4_22, 0)])
def test_status_is_well_and_each_warning_has_a_command_that_ends_it(site, made, version, leave, count):
    made(version, leave)
    found = warnings(site)
    assert len(found) == count
    for message in found:
        [command] = re.findall(r"`(oc [^`]*)`", message)
        assert shell(site, command).returncode == 0
    assert not warnings(site)
    assert site.command("machineset", SOURCE, "--skip-cloud", "--create").returncode == 0


def test_on_4_20_a_worker_is_well_although_its_newer_conditions_stay_unknown(site, made):
    manager = made("v1beta1", on_4_20)
    pool = workers.add_set(site, "pool", status={"readyReplicas": 1, "v1beta2": {"readyReplicas": 0}})
    owner = {"apiVersion": pool["apiVersion"], "kind": "MachineSet", "name": "pool", "uid": pool["metadata"]["uid"]}
    newer = {"conditions": conditions(Ready="Unknown", NodeReady="Unknown", NodeHealthy="Unknown")}
    state = {"nodeRef": {"name": "node"}, "conditions": conditions(NodeHealthy=True), "v1beta2": newer}
    site.kube.create(CAPI_MACHINE, "a", metadata={"ownerReferences": [owner]}, spec={"clusterName": NAME}, status=state)
    site.kube.create("Node", "node", status=READY)
    workers.placeholder(site)
    assert [check["level"] for check in checks(status(site), "workers")] == ["ok"]
    ready = 'infracluster_machineset_ready_replicas{machineset="pool"}'
    eventually(lambda: metrics(site, manager).get(ready) == 1, "the metric")


def test_the_probe_that_a_new_cluster_fails_holds_no_create_up(site, made):
    made("v1beta2", on_4_22)
    early = conditions(ControlPlaneInitialized=True, RemoteConnectionProbe=False)
    site.kube.patch("Cluster", NAME, status={"conditions": early})
    assert "RemoteConnectionProbe" in checks(status(site), "workers")[0]["message"]
    done = site.command("machineset", SOURCE, "--skip-cloud", "--create")
    assert done.returncode == 0 and "warning: Cluster API cannot reach the Nodes" in done.stderr
