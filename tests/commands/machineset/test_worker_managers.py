"""Workers booted by the real managers: ours by Cluster API and CAPO, and the source's by the Machine API."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import real_managers
import servers
from helpers import checks, expected_spec, shell, status
from lab import worker_managers, workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from lab.process import eventually
from lab.site import MACHINE_API, NAME
from lab.workers import PLACEHOLDER, SOURCE
from machinesets import NEW, run, the_workers
from real_managers import PATIENCE


@pytest.fixture
def cluster(managers_home, compute, request):
    if not (managers_home / "mapo-manager").exists():
        pytest.skip(f"ignored without {managers_home.name}/mapo-manager in --peers")
    return partial(real_managers.start, request)


def boot_source(site, home):
    """The Machine API's MachineSet controller is another binary. All that it does is this copy."""
    manager = worker_managers.start_machine_api(site, home)
    site.stack.callback(lambda: print(*[line for line in manager.log.splitlines() if SOURCE in line][-3:], sep="\n"))
    template = site.kube.get("MachineSet", SOURCE, MACHINE_API)["spec"]["template"]
    site.kube.create("Machine", f"{SOURCE}-abcde", MACHINE_API, **template)


def server_of(site, kind, namespace):
    def booted():
        machines = [each for each in site.kube.items(kind, namespace) if each["metadata"]["name"].startswith(SOURCE)]
        return next((each["spec"].get("providerID") for each in machines), None)

    return eventually(booted, f"the server of a {kind}", PATIENCE).removeprefix("openstack:///")


def join(site, count=1):
    """No guest runs, so this registers each server's Node as its kubelet would. Returns the Machines."""

    def booted():
        machines = the_workers(site)
        return machines if len(machines) == count and all("providerID" in each["spec"] for each in machines) else None

    machines = eventually(booted, "the servers", PATIENCE)
    for machine in machines:
        ready = {"conditions": [{"type": "Ready", "status": "True"}]}
        spec = {"providerID": machine["spec"]["providerID"]}
        site.kube.create("Node", machine["metadata"]["name"], spec=spec, status=ready)
    return machines


def create_and_wait(site, count=1):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(run, site, SOURCE, f"--replicas={count}", "--create", "--wait=110s")
        eventually(lambda: waiting.done() or site.kube.get(CAPI_MACHINE_SET, NEW), "the MachineSet")
        assert not waiting.done(), waiting.result().stderr
        machines = join(site, count)
        done = waiting.result()
    assert done.returncode == 0, done.stderr
    assert [each["status"]["phase"] for each in the_workers(site)] == ["Running"] * count
    return machines


def is_documented(tenant, path, pair):
    """Each provider signs its own work, CAPO adds the cluster's tags, and it has no field for a trunk's description."""
    if path.endswith(("device_owner", "AZ:availability_zone")):
        return "availabilityZone" not in tenant.spec
    if path.endswith(".tags"):
        return pair[1] == sorted([*pair[0], workers.TAG])
    stamp = "Created by cluster-api-provider-openstack cluster"
    of_ports = [port.get("description") for port in tenant.spec.get("ports", [])]
    ours = [f"{stamp} {NAME}", *(of_ports if ".trunk." in path else ())]
    return path.endswith(".description") and pair[0] == f"{stamp} {MACHINE_API}-{NAME}" and pair[1] in ours


@pytest.mark.parametrize("layout", workers.LAYOUTS)
def test_a_worker_runs_on_the_server_that_the_machine_api_would_make(cluster, managers_home, layout):
    site, tenant = cluster(layout)
    workers.add_source(site, tenant.spec, metadata={"labels": {"node-role.kubernetes.io/blue": ""}})
    boot_source(site, managers_home)
    theirs = servers.describe(tenant, server_of(site, "Machine", MACHINE_API))
    create_and_wait(site)
    assert {check["level"] for check in checks(status(site), "workers")} == {"ok"}
    eventually(lambda: "node-role.kubernetes.io/blue" in site.kube.items("Node")[0]["metadata"]["labels"], "the label")

    ours = servers.describe(tenant, server_of(site, CAPI_MACHINE, NAMESPACE))
    wanted = [sorted(tenant.facts["subnets"]), *([subnet["id"]] for subnet in tenant.others)]
    assert [port["fixed_ips"] for port in ours["ports"]] == wanted
    vips = [] if tenant.balancer == "UserManaged" else sorted(tenant.facts["vips"] + tenant.ingress)
    assert ours["ports"][0]["allowed_address_pairs"] == vips
    assert len(ours["volumes"]) == (2 if layout == "root-volume" else 0)
    differences = servers.differences(theirs, ours)
    assert not {path: pair for path, pair in differences.items() if not is_documented(tenant, path, pair)}, differences


def test_what_the_checks_would_have_caught_is_named_by_wait_and_status(cluster):
    site, tenant = cluster("installer")
    for name, fault in (("zone", {"availabilityZone": "nowhere"}), ("flavor", {"flavor": "none"})):
        workers.add_source(site, tenant.spec | fault)
        done = run(site, SOURCE, f"--name={name}", "--skip-cloud", "--create", "--wait=30s")
        assert done.returncode == 1 and "capo-controller-manager" in done.stderr.partition("error: ")[2]
    failed = [check["message"] for check in checks(status(site), "workers") if check["level"] == "fail"]
    assert any("availability zone" in message for message in failed), failed


def test_repairs_steps_lose_nothing_in_the_cloud(cluster, managers_home):
    def on_the_storage_network(site, tenant):
        storage = tenant.others[0]
        wrong = {"network": {"id": storage["network_id"]}, "subnets": [{"id": storage["id"]}]}
        site.kube.create("OpenStackCluster", NAME, spec=expected_spec(tenant.facts) | wrong)

    def inventory():
        nova, neutron = tenant.cloud.compute["nova"], tenant.session.neutron
        urls = [f"{nova}/servers", *(f"{neutron}/{kind}" for kind in ("ports", "networks", "subnets", "routers"))]
        found = (tenant.session.call("GET", url).json()[url.rsplit("/", 1)[1]] for url in urls)
        return [sorted(each["id"] for each in listed) for listed in found]

    def machine_without_ports(name, **metadata):
        """CAPO puts its server on the OpenStackCluster's network."""
        spec = {"flavor": tenant.spec["flavor"], "image": {"filter": {"name": tenant.spec["image"]}}}
        made = site.kube.create("OpenStackMachine", name, metadata=metadata, spec=spec)
        reference = {"apiVersion": made["apiVersion"], "kind": "OpenStackMachine", "name": name}
        spec = {
            "clusterName": NAME,
            "bootstrap": {"dataSecretName": "worker-user-data"},
            "infrastructureRef": reference,
        }
        site.kube.create(CAPI_MACHINE, name, metadata=metadata, spec=spec)

    def network_of(name):
        server = eventually(lambda: site.kube.get(CAPI_MACHINE, name)["spec"].get("providerID"), name, PATIENCE)
        url = f"{tenant.session.neutron}/ports?device_id={server.removeprefix('openstack:///')}"
        [port] = tenant.session.call("GET", url).json()["ports"]
        return port["network_id"]

    site, tenant = cluster("nics", on_the_storage_network)
    site.condition("Verified", "WrongNetwork", "False")
    storage = tenant.others[0]["network_id"]
    tenant.boot(f"{NAME}-bastion")
    boot_source(site, managers_home)
    server_of(site, "Machine", MACHINE_API)
    assert "WrongNetwork" in run(site, SOURCE, "--create").stderr
    site.kubectl("create", stdin=run(site, SOURCE).stdout)
    [worker] = join(site)
    machine_without_ports(f"{SOURCE}-abcde", annotations={"cluster.x-k8s.io/paused": ""})
    machine_without_ports("early")
    assert network_of("early") == storage
    provider_id = site.kube.get(CAPI_MACHINE, "early")["spec"]["providerID"]
    site.kube.create(
        "Node", "early", spec={"providerID": provider_id}, status={"conditions": [{"type": "Ready", "status": "True"}]}
    )
    before, old = inventory(), site.object("OpenStackCluster")
    assert len(before[0]) == 4 and old["metadata"]["finalizers"]

    (site.folder / "steps.sh").write_text(site.command("repair").stdout)
    followed = shell(site, "sh steps.sh")
    print(followed.stdout)
    assert followed.returncode == 0, followed.stderr
    assert site.object("OpenStackCluster", unlike=old)["status"]["network"]["id"] == tenant.facts["network"]
    state = site.object("Cluster")["status"]
    assert (state["phase"], state.get("failureMessage")) == ("Provisioned", None)
    assert "deletionTimestamp" not in site.kube.get(CAPI_MACHINE, PLACEHOLDER)["metadata"]
    assert "Reconciling Cluster delete" not in (site.folder / "capo-manager.log").read_text()
    assert inventory() == before
    assert site.kube.get(CAPI_MACHINE, worker["metadata"]["name"])["status"]["phase"] == "Running"

    # A worker that was made on the wrong network stays there, and can be replaced.
    machine_without_ports("late")
    assert (network_of("early"), network_of("late")) == (storage, tenant.facts["network"])
    site.kubectl(f"--namespace={NAMESPACE}", "delete", "machines.cluster.x-k8s.io", "early")
    assert [len(listed) for listed in inventory()] == [len(listed) for listed in before]
