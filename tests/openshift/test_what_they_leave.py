"""The objects that OpenShift's controllers were seen to leave in test_walk.py, without those controllers."""

import re

import pytest

from helpers import OTHERS, checks, deploy, metrics, shell, status, timestamp
from lab import crds, creators, workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from lab.kubelets import HEALTHY, READY, is_mirror
from lab.process import eventually
from lab.site import NAME
from lab.workers import SOURCE, TEMPLATE
from machinesets import NEW, deletes, run, succeeds
from stored import worker_crds

INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io"
MIRRORED = f"{SOURCE}-first"


def conditions(**states):
    return [{"type": kind, "status": str(state), "lastTransitionTime": timestamp(0)} for kind, state in states.items()]


CLUSTER_ON_5_0 = {
    "phase": "Provisioned",
    "workers": {"desiredReplicas": 1},
    "conditions": conditions(
        Available="Unknown", RemoteConnectionProbe=True, InfrastructureReady=True, ControlPlaneInitialized=True,
        ControlPlaneAvailable="Unknown", WorkersAvailable=True, RollingOut=False, Remediating=False,
        ScalingDown="Unknown", ScalingUp="Unknown", WorkerMachinesReady=True, Paused=False, Deleting=False,
    ),
}  # fmt: skip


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


def owned_by(owner):
    return [
        {key: owner[key] for key in ("apiVersion", "kind")} | {key: owner["metadata"][key] for key in ("name", "uid")}
    ]


def on_5_0(site):
    """Both objects as on 4.22, and the migration's paused mirror of the source and of its one worker."""
    on_4_22(site)
    cluster = site.kube.patch("Cluster", NAME, status=CLUSTER_ON_5_0)
    ready = conditions(Ready=True, APIEndpointReady=True, NetworkReady=True, RouterReady=True, SecurityGroupsReady=True)
    site.kube.patch("OpenStackCluster", NAME, status={"initialization": {"provisioned": True}, "conditions": ready})
    of_the_source = {"machine.openshift.io/cluster-api-machineset": SOURCE}
    labels = of_the_source | {"cluster.x-k8s.io/cluster-name": NAME, "node-role.kubernetes.io/worker": ""}
    paused = {"annotations": {"cluster.x-k8s.io/paused": ""}, "ownerReferences": owned_by(cluster)}
    template = {"template": {"spec": {"flavor": "m1.large", "image": {"filter": {"name": "rhcos"}}}}}
    site.kube.create(TEMPLATE, f"{SOURCE}-0aa4418f", metadata=paused | {"labels": of_the_source}, spec=template)
    # A mirror's status counts no Machine.
    mirror = workers.add_set(
        site, SOURCE, metadata=paused | {"labels": labels}, status={"conditions": conditions(Paused=True)}
    )
    machine = {"infrastructureRef": {"name": f"{SOURCE}-0aa4418f"}, "deletion": {"nodeDeletionTimeoutSeconds": 10}}
    site.kube.patch(CAPI_MACHINE_SET, SOURCE, spec={"template": {"spec": machine}})
    running_on_5_0(site, mirror, MIRRORED, annotations=paused["annotations"], labels=labels)


def running_on_5_0(site, machine_set, name, annotations=None, labels=None):
    """With its Node. Cluster API gives every Machine that timeout, which does not end a drain."""
    labels = {"cluster.x-k8s.io/set-name": machine_set["metadata"]["name"], **(labels or {})}
    metadata = {"ownerReferences": owned_by(machine_set), "labels": labels, "annotations": annotations}
    server = {"providerID": f"openstack:///{name}"}
    spec = server | {
        "clusterName": NAME,
        "deletion": {"nodeDeletionTimeoutSeconds": 10},
        "infrastructureRef": {"apiGroup": INFRASTRUCTURE, "kind": "OpenStackMachine", "name": name},
    }
    state = {
        "phase": "Running",
        "nodeRef": {"name": name},
        "initialization": {"infrastructureProvisioned": True},
        "conditions": conditions(Available=True, Ready=True, InfrastructureReady=True, NodeReady=True, Deleting=False),
        "deprecated": {"v1beta1": {"conditions": conditions(Ready=True, InfrastructureReady=True)}},
    }
    site.kube.create(CAPI_MACHINE, name, metadata=metadata, spec=spec, status=state)
    site.kube.create("Node", name, spec=server, status=HEALTHY)


@pytest.fixture
def made(site, generated):
    def make(version, leave):
        wanted = crds.only(worker_crds(generated, version), Cluster=version) | crds.stand_ins(OTHERS)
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


@pytest.mark.parametrize(
    ("version", "leave", "count"), [("v1beta1", on_4_20, 2), ("v1beta2", on_4_22, 0), ("v1beta2", on_5_0, 0)]
)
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


def test_on_5_0_a_mirror_is_no_worker_and_a_copys_worker_is_well(site, made):
    manager = made("v1beta2", on_5_0)
    assert "no Cluster API MachineSet yet" in checks(status(site), "workers")[0]["message"]
    assert not site.kube.get(CAPI_MACHINE, workers.PLACEHOLDER)

    succeeds(site, SOURCE, "--skip-cloud", "--create")
    state = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas", "observedGeneration"), 1)
    state["conditions"] = conditions(ScalingUp=False, MachinesReady=True, MachinesUpToDate="Unknown", Paused=False)
    running_on_5_0(site, site.kube.patch(CAPI_MACHINE_SET, NEW, status=state | {"upToDateReplicas": 0}), f"{NEW}-a")
    report = status(site)
    assert [[check["level"] for check in checks(report, name)] for name in ("workers", "drain")] == [["ok"], ["ok"]]

    def ready():
        return {key: value for key, value in metrics(site, manager).items() if "machineset_ready_replicas" in key}

    eventually(lambda: ready() == {f'infracluster_machineset_ready_replicas{{machineset="{NEW}"}}': 1}, "the metric")


@deletes()
def test_on_5_0_no_command_touches_a_mirror(site, made):
    def mirrors():
        kinds = (CAPI_MACHINE_SET, CAPI_MACHINE, TEMPLATE)
        return [each for kind in kinds for each in site.kube.items(kind) if is_mirror(each)]

    made("v1beta2", on_5_0)
    before = mirrors()
    for verb in ("--create", "--roll", "--delete"):
        assert run(site, SOURCE, f"--name={SOURCE}", *["--skip-cloud"] * (verb != "--delete"), verb).returncode == 1
    succeeds(site, SOURCE, "--skip-cloud", "--create", "--replicas=0")
    succeeds(site, SOURCE, "--delete")
    assert len(before) == 3 and mirrors() == before and not site.kube.get(CAPI_MACHINE_SET, NEW)


def test_the_probe_that_a_new_cluster_fails_holds_no_create_up(site, made):
    made("v1beta2", on_4_22)
    early = conditions(ControlPlaneInitialized=True, RemoteConnectionProbe=False)
    site.kube.patch("Cluster", NAME, status={"conditions": early})
    assert "RemoteConnectionProbe" in checks(status(site), "workers")[0]["message"]
    done = site.command("machineset", SOURCE, "--skip-cloud", "--create")
    assert done.returncode == 0 and "warning: Cluster API cannot reach the Nodes" in done.stderr
