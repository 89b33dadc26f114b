"""`workers` and `roll` under the Machine API's real controllers, on a cluster without TechPreview or Cluster API."""

import json
from collections import Counter

import pytest

from helpers import shell
from lab import autoscaler, kubelets, vsphere
from lab import machine_api_managers as managers
from lab.compute import TOO_LARGE
from lab.compute_server import ZONES
from lab.kube import ApiError
from lab.process import eventually, repeating
from lab.site import MACHINE_API, NAME
from lab.workers import SOURCE

pytestmark = pytest.mark.changes(
    "patch machines.machine.openshift.io/*worker-*",
    "delete machines.machine.openshift.io/*worker-*",
    "patch nodes.core/*worker-*",
    "* leases.coordination.k8s.io/infracluster-roll-*",
)
PATIENCE = 1500
JOB = "infracluster-roll"


def needs(home, *names):
    if lacking := [name for name in names if not (home / name).exists()] + managers.lacking(home):
        pytest.skip(f"ignored without {home.name}/{lacking[0]} in --peers")


@pytest.fixture
def release(managers_home, request):
    needs(managers_home)
    releases = request.config.getoption("releases")
    assert releases, "this test needs --releases"
    return releases.resolve() / managers_home.name


@pytest.fixture
def site(managers_home, release, compute, stack, tmp_path, binary):
    site, tenant = managers.cluster(stack, tmp_path, binary, compute, managers_home, release)
    site.tenant = tenant
    yield from with_kubelets(site)


@pytest.fixture
def on_vsphere(managers_home, release, stack, tmp_path, binary):
    needs(managers_home, *vsphere.NEEDS)
    site, vcenter = vsphere.cluster(stack, tmp_path, binary, managers_home, release)
    site.vcenter = vcenter
    yield from with_kubelets(site)


def with_kubelets(site):
    nodes = managers.BothApisKubelets(site.kube)
    with repeating(nodes.step, 0.5):
        yield site
    assert not nodes.lost
    decisions = ((event.get("annotations", {}), event) for event in site.plane.audit())
    refused = {
        (event["user"]["username"], event["verb"], event["requestURI"])
        for notes, event in decisions
        if notes.get("authorization.k8s.io/decision") == "forbid"
    }
    assert not refused


def with_workers(site, sizes):
    """A set for each size, each in a zone of its own, and an application that can spare one Pod."""
    sets = {f"{NAME}-worker-{n}": size for n, size in enumerate(sizes)}
    for n, (name, size) in enumerate(sets.items()):
        managers.add_set(site, name, size, site.tenant.spec | {"availabilityZone": ZONES[n]})
    managers.wait_for_workers(site, sum(sizes))
    pods = sum(sizes) + 1
    kubelets.add_application(site.kube, pods, min_available=pods - 1)
    eventually(lambda: len(kubelets.running_pods(site.kube)) == pods, "the application", PATIENCE)
    return sets


def do(site, arguments, expected=0):
    done = shell(site, f"infracluster-controller {arguments}", timeout=PATIENCE)
    print(f"$ infracluster-controller {arguments}\n{done.stdout}{done.stderr}")
    assert done.returncode == expected, done.stdout + done.stderr
    return done.stdout + done.stderr


def listed(site):
    print(site.command("workers").stdout)
    report = json.loads(site.command("workers", "-o", "json").stdout)
    assert not report["unread"]
    return {row["name"]: row for row in report["sets"]}


def counts(site):
    return {name: (row["replicas"], row["ready"], row["upToDate"]) for name, row in listed(site).items()}


def names(objects):
    return {each["metadata"]["name"] for each in objects}


def servers(site):
    return {server["name"] for server in managers.servers(site.tenant)}


def generations(site):
    return [each["metadata"]["generation"] for each in site.kube.items("MachineSet", MACHINE_API)]


def assert_no_trace_is_left(site):
    for node in site.kube.items("Node"):
        assert not [taint for taint in node["spec"].get("taints", []) if taint["effect"] == "PreferNoSchedule"]
    for each in (*site.kube.items("Node"), *site.kube.items("Machine", MACHINE_API)):
        keys = [*each["metadata"].get("labels", {}), *each["metadata"].get("annotations", {})]
        assert not [key for key in keys if key.startswith(("infracluster.", "cluster-autoscaler."))]
    assert all(row["roll"] is None for row in listed(site).values())


def test_every_set_is_rolled_beside_a_budget_a_health_check_and_a_gitops_tool(site):
    sets = with_workers(site, (2, 1, 1))
    managers.add_health_check(site)
    assert counts(site) == {name: (size, size, size) for name, size in sets.items()}
    for name in sets:
        managers.change_set(site, name, flavor="m1.xlarge")
    assert counts(site) == {name: (size, size, 0) for name, size in sets.items()}
    assert all(row["healthCheck"] for row in listed(site).values())
    old, before, gauge, running = servers(site), generations(site), managers.Gauge(site, site.tenant), []
    preview = do(site, "roll --all --dry-run")
    assert "m1.xlarge" in preview and all(name in preview for name in old) and not site.changes_by_commands()

    def put_the_sizes_back():
        for name, size in sets.items():
            site.kube.patch("MachineSet", name, MACHINE_API, spec={"replicas": size})

    def sample():
        gauge.sample()
        running.append(len(kubelets.running_pods(site.kube)))

    with repeating(put_the_sizes_back, 3), repeating(sample, 0.7):
        do(site, "roll --all")
    assert (min(gauge.usable_nodes), max(gauge.servers), generations(site)) == (4, 5, before)
    assert min(running) >= 4
    assert servers(site) == names(site.kube.items("Node")) and not old & servers(site)
    zones = Counter(server["OS-EXT-AZ:availability_zone"] for server in managers.servers(site.tenant, detail=True))
    assert zones == {"az0": 2, "az1": 1, "az2": 1}
    assert counts(site) == {name: (size, size, size) for name, size in sets.items()}
    assert {row["size"] for row in listed(site).values()} == {"m1.xlarge"}
    assert_no_trace_is_left(site)


def test_a_successor_that_cannot_boot_stops_the_roll_and_is_taken_back(site):
    with_workers(site, (1,))
    old, pods, gauge = servers(site), names(kubelets.running_pods(site.kube)), managers.Gauge(site, site.tenant)

    def fails_and_is_taken_back(flavor):
        managers.change_set(site, SOURCE, flavor=flavor)
        said = do(site, f"roll {SOURCE}", expected=1)
        assert listed(site)[SOURCE]["roll"]
        do(site, f"roll {SOURCE} --abort")
        managers.wait_for_workers(site, 1)
        assert (servers(site), names(kubelets.running_pods(site.kube))) == (old, pods)
        assert_no_trace_is_left(site)
        return said

    with repeating(gauge.sample, 1):
        assert "ERROR" in fails_and_is_taken_back(TOO_LARGE)
        # The provider fails such a Machine at once, the health check deletes it, and the set makes another.
        managers.add_health_check(site)
        assert "m1.unknown" in fails_and_is_taken_back("m1.unknown")
    assert (min(gauge.usable_nodes), max(gauge.servers)) == (1, 2)
    deletions = [event for event in site.plane.audit() if event["verb"] == "delete"]
    assert any(event["userAgent"].startswith("machine-healthcheck") for event in deletions)


def test_the_printed_job_rolls_under_its_own_account_and_policy(site):
    with_workers(site, (1,))
    old = servers(site)
    managers.change_set(site, SOURCE, flavor="m1.xlarge")
    printed = site.command("roll", "--all", "--image=registry.example.com/roll:1", "-o", "yaml")
    assert printed.returncode == 0, printed.stderr
    site.kubectl("apply", stdin=printed.stdout)
    [job] = site.kube.items("Job", JOB)
    pod = job["spec"]["template"]["spec"]
    token = site.kube.token_for(pod["serviceAccountName"], JOB)
    account = site.kube.with_headers({"Authorization": f"Bearer {token}"})

    def is_the_policy_in_force():
        try:
            path = site.kube.path("Lease", "", MACHINE_API)
            account.call("POST", f"{path}?dryRun=All", {"metadata": {"name": "another"}})
        except ApiError as error:
            return "only its own Leases" in str(error)
        return False

    eventually(is_the_policy_in_force, "the policy")
    kubeconfig = site.plane.kubeconfig(site.folder / "job.kubeconfig", {"token": token})
    done = shell(
        site,
        f"KUBECONFIG={kubeconfig} infracluster-controller {' '.join(pod['containers'][0]['args'])}",
        None,
        PATIENCE,
    )
    print(done.stdout, done.stderr)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(servers(site)) == 1 and servers(site) != old and counts(site) == {SOURCE: (1, 1, 1)}
    by_the_job = [event for event in site.plane.audit() if event["user"]["username"].endswith(f":{JOB}")]
    assert old <= {event["objectRef"].get("name") for event in by_the_job if event["verb"] == "delete"}
    assert {"RollStarted", "RollFinished"} <= {event["reason"] for event in site.kube.items("Event", MACHINE_API)}
    assert_no_trace_is_left(site)


def test_the_autoscaler_takes_no_idle_successor_and_is_free_again_afterwards(site, managers_home):
    needs(managers_home, *autoscaler.NEEDS)
    managers.add_set(site, SOURCE, 2, site.tenant.spec)
    # Each successor stands empty for longer than the autoscaler lets a Node.
    site.kube.patch("MachineSet", SOURCE, MACHINE_API, spec={"minReadySeconds": 3 * autoscaler.UNNEEDED_SECONDS})
    autoscaler.cover(site, SOURCE, 1, 4)
    managers.wait_for_workers(site, 2)
    kubelets.add_application(site.kube, 2, min_available=1, cpu="3")
    eventually(lambda: len(kubelets.running_pods(site.kube)) == 2, "the application", PATIENCE)
    autoscaler.start(site, managers_home)
    managers.change_set(site, SOURCE, flavor="m1.xlarge")
    assert listed(site)[SOURCE]["autoscaler"]
    old, before, gauge = servers(site), generations(site), managers.Gauge(site, site.tenant)
    with repeating(gauge.sample, 0.7):
        do(site, f"roll {SOURCE}")
    assert (min(gauge.usable_nodes), max(gauge.servers), generations(site)) == (2, 3, before)
    assert counts(site) == {SOURCE: (2, 2, 2)} and not old & servers(site)
    assert_no_trace_is_left(site)
    site.kube.patch("ReplicaSet", "guarded", kubelets.PODS, spec={"replicas": 1})
    managers.wait_for_workers(site, 1)


def test_a_set_on_vsphere_is_rolled_and_its_new_workers_are_up_to_date(on_vsphere):
    site = on_vsphere
    managers.add_set(site, SOURCE, 2, vsphere.SPEC)
    managers.wait_for_workers(site, 2)
    kubelets.add_application(site.kube, 3, min_available=2)
    eventually(lambda: len(kubelets.running_pods(site.kube)) == 3, "the application", PATIENCE)
    assert counts(site) == {SOURCE: (2, 2, 2)}
    old = names(site.kube.items("Node"))
    assert all(map(site.vcenter.find, old))
    managers.change_set(site, SOURCE, memoryMiB=32768)
    assert "memoryMiB: 16384 becomes 32768" in do(site, f"roll {SOURCE} --dry-run")
    do(site, f"roll {SOURCE}")
    new = names(site.kube.items("Node"))
    assert len(new) == 2 and all(map(site.vcenter.find, new)) and not any(map(site.vcenter.find, old))
    assert counts(site) == {SOURCE: (2, 2, 2)}
    assert_no_trace_is_left(site)
