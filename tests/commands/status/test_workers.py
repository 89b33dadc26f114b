"""What `status` says of workers, their drain and their controllers."""

import pytest

from helpers import checks, deploy, levels, make_ready, status, timestamp
from lab import crds, workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from lab.kubelets import READY
from lab.site import APPROVER, APPROVERS_NAMESPACE, MACHINE_API, NAME, add_deployment
from lab.workers import PLACEHOLDER


@pytest.fixture
def crd_set(generated):
    return (
        crds.schemaless(generated, "Cluster")
        | workers.stand_ins()
        | crds.stand_ins({"MachineDeployment": "cluster.x-k8s.io"}, "v1beta1")
    )


@pytest.fixture
def site(site, crd_set):
    site.openstack()
    workers.add_secrets(site)
    deploy(site)
    site.manager = site.start()
    site.ready()
    make_ready(site)
    workers.provision(site)
    site.condition("Verified", "AsExpected")
    return site


def add_set(site, name, replicas=1, **status):
    """With Machines of that status."""
    made = workers.add_set(site, name, replicas)
    spec = made["spec"]["template"]["spec"]
    owner = {"apiVersion": made["apiVersion"], "kind": "MachineSet", "name": name, "uid": made["metadata"]["uid"]}
    metadata = {"ownerReferences": [owner], "labels": {"cluster.x-k8s.io/set-name": name}}
    for machine in (f"{name}-{n}" for n in range(replicas)):
        own = spec | {"infrastructureRef": {"name": machine}}
        site.kube.create(CAPI_MACHINE, machine, metadata=metadata, spec=own, status=status)
    workers.placeholder(site)


def add_well_set(site):
    add_set(site, "pool", phase="Running", nodeRef={"name": "node"})
    site.kube.create("Node", "node", status=READY)
    assert status(site, "--wait=30s")["well"]


def failure(site, name):
    report = status(site)
    assert report["verdict"] == "unhealthy"
    return " ".join(check["message"] for check in checks(report, name) if check["level"] == "fail")


def test_a_worker_is_well_only_while_its_node_is_ready(site):
    add_well_set(site)
    silent = {"type": "Ready", "status": "Unknown", "message": "Kubelet stopped posting node status."}
    site.kube.patch("Node", "node", status={"conditions": [silent]})
    assert "Kubelet stopped posting" in failure(site, "workers")
    site.kube.delete("Node", "node")
    assert "Node node is gone" in failure(site, "workers")


def test_wait_does_not_end_while_workers_start(site):
    add_set(site, "pool", 3, phase="Pending")
    report = status(site, "--wait=5s")
    count, cause = checks(report, "workers")
    assert (report["verdict"], cause["underWay"]) == ("unknown", True) and "0 of 3" in count["message"]
    assert "still under way: workers." in site.command("status").stdout


@pytest.mark.parametrize("deployment", ["capi-controller-manager", "capo-controller-manager"])
def test_a_controller_that_is_down_fails_the_checklist(site, deployment):
    site.stack.callback(add_deployment, site.kube, deployment)
    add_deployment(site.kube, deployment, ready=0)
    assert f"{deployment} has no pod that is ready" in failure(site, "controllers")
    site.kube.delete("Deployment", deployment)
    assert f"{deployment} does not exist" in failure(site, "controllers")


def test_whatever_keeps_a_worker_from_being_drained_fails_the_checklist(site):
    add_well_set(site)
    site.kube.patch("Cluster", NAME, spec={"paused": True})
    assert "is paused" in failure(site, "drain")
    site.kube.patch("Cluster", NAME, spec={"paused": None})
    probe = {"type": "RemoteConnectionProbe", "status": "False", "reason": "Failed", "lastTransitionTime": timestamp(0)}
    initialized = site.object("Cluster")["status"]["conditions"]
    site.kube.patch("Cluster", NAME, status={"conditions": [*initialized, probe | {"message": "No route"}]})
    assert "RemoteConnectionProbe" in failure(site, "drain")
    workers.provision(site)
    site.manager.terminate()
    site.kube.delete_the_placeholder()
    assert f"{PLACEHOLDER} does not exist" in failure(site, "drain")


def test_the_providers_last_warning_is_the_cause(site):
    add_set(site, "pool", phase="Pending")
    for age, kind, text in ((60, "OpenStackServer", "Earlier"), (9, "OpenStackServer", "No port"), (0, "Pod", "Other")):
        about = {"kind": kind, "name": "pool-0", "namespace": NAMESPACE}
        site.kube.create(
            "Event", f"e-{age}", involvedObject=about, type="Warning", message=text, lastTimestamp=timestamp(-age)
        )
    assert "is Pending: No port. Read" in failure(site, "workers")


def test_many_sets_cost_few_lines_and_few_requests(site):
    for n in range(30):
        add_set(site, f"pool-{n}", 9, phase="Failed", failureMessage="The quota is used up")
    front = site.api_front()
    kubeconfig = site.plane.kubeconfig(site.folder / "front", {"token": site.kube.token}, front.url)
    lines = site.command("status", "--skip-cloud", env={"KUBECONFIG": str(kubeconfig)}).stdout.splitlines()
    count, cause = (line for line in lines if line[6:].startswith("workers"))
    assert "30 MachineSets: 0 of 270" in count and cause.endswith("and 266 more")
    assert sum("/secrets" in call.path for call in front.calls) == 3
    assert sum("continue=" in call.path for call in front.calls) == 1


def test_the_placeholder_alone_is_named_where_it_holds_the_infra_cluster(site):
    add_set(site, "pool", 0)
    assert levels(status(site))["drain"] == "ok"
    site.kube.delete(CAPI_MACHINE_SET, "pool")
    site.kube.patch("OpenStackCluster", NAME, metadata={"finalizers": ["lab.invalid/provider"]})
    site.kube.delete("OpenStackCluster", NAME)
    assert f"delete machines.cluster.x-k8s.io {PLACEHOLDER}" in failure(site, "infracluster")


def test_whatever_asks_for_workers_and_gets_none_is_named(site):
    workers.add_set(site, "typo", cluster="lab-x7k2q")
    assert 'MachineSet typo has the clusterName "lab-x7k2q"' in failure(site, "workers")
    site.kube.create("Cluster", "lab-x7k2q")
    assert status(site)["well"]

    machine = {"clusterName": NAME, "infrastructureRef": {"name": "mistyped"}}
    site.kube.create("MachineDeployment", "pool", spec={"template": {"spec": machine}})
    report = status(site)
    assert not report["well"] and "MachineDeployment pool has made no" in checks(report, "workers")[0]["message"]


def test_a_paused_set_is_a_mirror_only_beside_its_namesake(site):
    add_set(site, "pool", phase="Running", nodeRef={"name": "node"})
    site.kube.patch(CAPI_MACHINE_SET, "pool", metadata={"annotations": {"cluster.x-k8s.io/paused": ""}})
    assert "Machine pool-0 is Running: its Node node is gone" in failure(site, "workers")
    site.kube.create("MachineSet", "pool", MACHINE_API)
    site.kube.patch(CAPI_MACHINE, "pool-0", metadata={"annotations": {"cluster.x-k8s.io/paused": ""}})
    assert status(site)["well"]


def test_a_worker_needs_the_approver_of_its_certificate(site):
    add_set(site, "pool", phase="Provisioned")
    site.kube.patch(CAPI_MACHINE, "pool-0", spec={"providerID": "openstack:///1"})
    site.stack.callback(add_deployment, site.kube, APPROVER, namespace=APPROVERS_NAMESPACE)
    site.kube.delete("Deployment", APPROVER, APPROVERS_NAMESPACE)
    assert f"{APPROVER} does not exist" in failure(site, "workers")
