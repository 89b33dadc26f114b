"""`workers` and `roll` under the Machine API's real controllers, on a cluster without TechPreview or Cluster API."""

import json
from collections import Counter

import pytest

from helpers import shell
from lab import kubelets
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


@pytest.fixture
def site(managers_home, compute, request, stack, tmp_path, binary):
    if lacking := managers.lacking(managers_home):
        pytest.skip(f"ignored without {managers_home.name}/{lacking[0]} in --peers")
    releases = request.config.getoption("releases")
    assert releases, "this test needs --releases"
    site, tenant = managers.cluster(
        stack, tmp_path, binary, compute, managers_home, releases.resolve() / managers_home.name
    )
    site.tenant, nodes = tenant, managers.BothApisKubelets(site.kube)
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
    """A set for each size, in the zones by turns, and an application that can spare one Pod."""
    sets = {f"{NAME}-worker-{n}": size for n, size in enumerate(sizes)}
    for n, (name, size) in enumerate(sets.items()):
        managers.add_set(site, name, size, site.tenant.spec | {"availabilityZone": ZONES[n % len(ZONES)]})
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
    assert zones == {ZONES[0]: 3, ZONES[1]: 1}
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
