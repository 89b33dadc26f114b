"""A set from its creation to its removal, under the real Cluster API, CAPO and kube-controller-manager."""

import pytest

import real_managers
from helpers import checks, metrics, status
from lab import kubelets, workers
from lab.compute import TOO_LARGE
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from lab.process import eventually, repeating
from lab.site import MACHINE_API, NAME
from lab.workers import PLACEHOLDER, SOURCE, TEMPLATE
from machinesets import (
    NEW,
    deletes,
    follow_the_manual,
    killed_after_each_write,
    names,
    replicas,
    rolls,
    run,
    succeeds,
    the_workers,
)
from real_managers import PATIENCE

KINDS = (CAPI_MACHINE, CAPI_MACHINE_SET, TEMPLATE, "OpenStackMachine", "OpenStackServer", "Node")


@pytest.fixture
def site(managers_home, compute, request):
    site, site.tenant = real_managers.start(request, "installer")
    site.kubelets = kubelets.Kubelets(site.kube)
    with repeating(site.kubelets.step):
        yield site
    assert not site.kubelets.lost


def in_the_cloud(site):
    nova, neutron = site.tenant.cloud.compute["nova"], site.tenant.session.neutron
    urls = {"servers": f"{nova}/servers/detail", "ports": f"{neutron}/ports", "trunks": f"{neutron}/trunks"}
    listed = {kind: site.tenant.session.call("GET", url).json()[kind] for kind, url in urls.items()}
    # A busy Nova goes on listing a server for a while after it has deleted it.
    listed["servers"] = [server for server in listed["servers"] if server["status"] != "DELETED"]
    return {kind: [each for each in found if each["name"].startswith(NEW)] for kind, found in listed.items()}


def servers(site):
    return {server["name"] for server in in_the_cloud(site)["servers"]}


def with_an_application(site, count, min_available):
    succeeds(site, SOURCE, f"--replicas={count}", "--create", f"--wait={PATIENCE}s")
    kubelets.add_application(site.kube, count, min_available)
    eventually(lambda: len(kubelets.running_pods(site.kube)) == count, "the application")


def allow(site, min_available):
    site.kube.patch("PodDisruptionBudget", "guarded", kubelets.PODS, spec={"minAvailable": min_available})


def said_of_workers(site):
    return " ".join(check["message"] for check in checks(status(site), "workers"))


def placeholder_uid(site):
    return (site.kube.get(CAPI_MACHINE, PLACEHOLDER) or {"metadata": {}})["metadata"].get("uid")


def assert_nothing_is_left(site):
    eventually(lambda: not any(site.kube.items(kind) for kind in KINDS), "every object to go")
    assert not any(in_the_cloud(site).values())


@deletes()
def test_a_budget_holds_a_scale_down_and_a_deletion_up(site):
    with_an_application(site, 2, min_available=2)
    both, pods = servers(site), names(kubelets.running_pods(site.kube))
    # The manager's own placeholder must do as well as the command's.
    first = placeholder_uid(site)
    site.kube.delete_the_placeholder()
    eventually(lambda: placeholder_uid(site) not in (None, first), "a new placeholder")
    wanted = {f'infracluster_machineset_ready_replicas{{machineset="{NEW}"}}': 2, "infracluster_drain_enabled": 1}
    eventually(lambda: wanted.items() <= metrics(site, site.manager).items(), "the metrics")
    assert status(site)["well"]

    site.kubectl(f"--namespace={NAMESPACE}", "scale", "machinesets.cluster.x-k8s.io", NEW, "--replicas=1")
    eventually(lambda: "disruption budget guarded" in said_of_workers(site), "the budget to be named", 60)
    assert any(pod in said_of_workers(site) for pod in pods) and not status(site)["well"]
    assert (servers(site), names(kubelets.running_pods(site.kube))) == (both, pods)
    allow(site, 1)
    eventually(lambda: len(the_workers(site)) == 1, "the drained worker to go", PATIENCE)
    assert servers(site) == names(site.kube.items("Node")) == names(the_workers(site))

    done = run(site, SOURCE, "--delete", "--yes", "--wait=30s")
    print(done.stdout, done.stderr)
    assert done.returncode == 1 and "Pod default/guarded-" in done.stderr and "budget guarded" in done.stderr
    assert len(servers(site)) == 1 and kubelets.running_pods(site.kube)
    allow(site, 0)
    killed_after_each_write(site, SOURCE, "--delete", "--yes")
    assert_nothing_is_left(site)


@rolls()
def test_a_roll_that_is_killed_at_each_step_keeps_the_application_within_its_budget(site):
    with_an_application(site, 3, min_available=2)
    old, seen = servers(site), []

    def sample():
        usable = [node for node in site.kube.items("Node") if not node["spec"].get("unschedulable")]
        seen.append((len(kubelets.running_pods(site.kube)), len(usable), len(the_workers(site))))

    workers.add_source(site, site.tenant.spec | {"flavor": "m1.xlarge"})
    with repeating(sample, 0.1):
        writes = killed_after_each_write(site, SOURCE, "--roll", patience=900)
    pods, nodes, machines = zip(*seen, strict=True)
    assert (min(pods) >= 2, min(nodes), max(machines), replicas(site)) == (True, 3, 4, 3)
    assert (writes.count("PATCH machinesets"), writes.count("DELETE machines")) == (1, 3)
    assert writes[-1] == "DELETE openstackmachinetemplates"
    assert len(servers(site)) == 3 and servers(site) == names(site.kube.items("Node")) == site.kubelets.joined - old
    [template] = site.kube.items(TEMPLATE)
    assert template["spec"]["template"]["spec"]["flavor"] == "m1.xlarge" and status(site)["well"]


@rolls()
def test_a_roll_onto_a_flavor_that_cannot_boot_loses_nothing(site):
    with_an_application(site, 2, min_available=1)
    old, pods = servers(site), names(kubelets.running_pods(site.kube))
    workers.add_source(site, site.tenant.spec | {"flavor": TOO_LARGE})
    done = run(site, SOURCE, "--roll")
    print(done.stdout, done.stderr)
    assert done.returncode == 1 and "No valid host" in done.stderr and "No valid host" in said_of_workers(site)
    assert "2 of 3 workers that are outdated" in said_of_workers(site)

    workers.add_source(site, site.tenant.spec)
    print(succeeds(site, SOURCE, "--roll"))
    assert (servers(site), names(kubelets.running_pods(site.kube)), replicas(site)) == (old, pods, 2)
    assert len(site.kube.items(TEMPLATE)) == 1 and status(site)["well"]


@rolls()
@deletes()
def test_the_manuals_commands_work_as_printed(site):
    follow_the_manual(site, "Move workers to Cluster API and back", count=1)
    assert (len(servers(site)), site.kube.get("MachineSet", SOURCE, MACHINE_API)["spec"]["replicas"]) == (1, 0)
    [old] = servers(site)
    follow_the_manual(site, "Replace one worker", machine=old)
    assert len(servers(site)) == 1 and old not in servers(site)
    for count in (2, 1):
        follow_the_manual(site, "Scale a set", count=count)
        assert len(servers(site)) == len(site.kube.items("Node")) == count
    # The Machine API's controllers do not run here.
    labels = {"node-role.kubernetes.io/worker": ""}
    site.kube.create("Node", f"{SOURCE}-back", metadata={"labels": labels}, status=kubelets.HEALTHY)
    site.kube.patch("MachineSet", SOURCE, MACHINE_API, status={"readyReplicas": 1})
    follow_the_manual(site, "Move workers to Cluster API and back", block=1, count=1)
    site.kube.delete("Node", f"{SOURCE}-back")
    assert_nothing_is_left(site)


def test_neutrons_refusal_is_named_and_the_placeholder_does_not_hold_the_cluster(site):
    port = {"networkID": site.tenant.facts["network"], "macAddress": "01:00:5e:00:00:01", "trunk": False}
    port["fixedIPs"] = [{"subnetID": site.tenant.nodes[0]["id"], "ipAddress": site.tenant.facts["vips"][0]}]
    workers.add_source(site, site.tenant.spec | {"ports": [port]})
    succeeds(site, SOURCE, "--create")
    eventually(lambda: "Failed to create port" in said_of_workers(site), "Neutron's refusal", 90)

    old = site.object("Cluster")
    site.kube.delete("Cluster", NAME)
    site.object("Cluster", unlike=old, timeout=PATIENCE)
    assert not site.kube.items(CAPI_MACHINE) and not servers(site)
