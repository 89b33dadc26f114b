"""`machineset` and the `workers` check, as far as they need no cloud."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

import stand_in
from helpers import checks, expected_spec, status, timestamp
from lab import workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET
from lab.process import eventually
from lab.site import MACHINE_API, NAME, SECRET
from lab.workers import SOURCE, TEMPLATE, add_source, installer_spec
from machinesets import NEW, converted, provisioned, refused, run, server

OFFLINE = (SOURCE, "--skip-cloud")
LOSSY = installer_spec() | {"floatingIP": "203.0.113.9", "hyperdrive": True}
TAINTS = [{"key": "gpu", "effect": "NoSchedule"}]


@pytest.fixture
def crd_set(generated):
    return generated | workers.stand_ins()


@pytest.fixture
def site(site, crd_set):
    site.openstack(ingressIPs=["10.0.0.7"])
    add_source(site, installer_spec())
    workers.add_secrets(site)
    provisioned(site)
    return site


def add_machine(site, *args, **status):
    stand_in.add_machine(site.kube, site.kube.get(CAPI_MACHINE_SET, NEW), *args, **status)


def test_skip_cloud_asks_no_cloud_and_says_what_went_unchecked(site):
    template, machine_set, said = converted(site, *OFFLINE)
    assert not site.front.calls
    [unchecked] = (line for line in said.splitlines() if "unchecked" in line)
    assert all(what in unchecked for what in ("flavor", "image", "server group", "subnets", "security", "trunk"))
    [port] = server(template)["ports"]
    assert port["allowedAddressPairs"] == [{"ipAddress": "10.0.0.5"}, {"ipAddress": "10.0.0.7"}]
    assert port["fixedIPs"] == [{"subnet": {"filter": {"name": f"{NAME}-nodes", "tags": [workers.TAG]}}}]
    assert (machine_set["metadata"]["name"], machine_set["spec"]["replicas"]) == (NEW, 1)
    assert server(machine_set)["infrastructureRef"]["name"] == template["metadata"]["name"]
    assert site.as_kubectl_reads(run(site, *OFFLINE).stdout) == [template, machine_set]
    assert not site.kube.items(TEMPLATE) and not site.kube.items(CAPI_MACHINE_SET)


def test_the_name_and_the_replicas(site):
    _, machine_set, _ = converted(site, *OFFLINE, "--name=blue", "--replicas=0")
    assert (machine_set["metadata"]["name"], machine_set["spec"]["replicas"]) == ("blue", 0)
    add_source(site, installer_spec(), "other")
    for taken in (SOURCE, "other"):
        assert "mirror" in refused(site, *OFFLINE, f"--name={taken}")
    add_source(site, installer_spec(), long := "w" * 60)
    assert "--name" in refused(site, long, "--skip-cloud")
    assert SOURCE in refused(site, "absent")


def test_what_comes_from_the_openstack_cluster(site):
    def with_identity(secret):
        spec = expected_spec(site.facts) | {"identityRef": {"name": secret, "cloudName": "theirs"}, "tags": ["blue"]}
        site.kube.replace("OpenStackCluster", NAME, spec=spec)

    with_identity("another-secret")
    template, _, said = converted(site, *OFFLINE, "-v")
    assert server(template)["identityRef"] == {"name": SECRET, "cloudName": "openstack"}
    assert "CAPO adds from the OpenStackCluster: blue" in said
    with_identity(SECRET)
    assert "providerSpec.cloudName" in refused(site, *OFFLINE)


def test_every_loss_is_named_at_once_and_each_needs_its_own_ignore(site):
    whole, _, _ = converted(site, *OFFLINE)
    add_source(site, LOSSY, taints=TAINTS)
    lost = ("floatingIP", "hyperdrive", "taints")
    said = refused(site, *OFFLINE)
    assert all(field in said for field in lost)
    said = refused(site, *OFFLINE, "--ignore=floatingIP", "--ignore=taints")
    assert [field for field in lost if field in said] == ["hyperdrive"]
    template, _, said = converted(site, *OFFLINE, *(f"--ignore={field}" for field in (*lost, "flavor")))
    assert template == whole and said.count("warning: Ignored: ") == 3
    assert "--ignore flavor names no field" in said


def test_the_list_says_which_convert(site):
    add_source(site, LOSSY, "lossy")
    _, first, second = run(site).stdout.splitlines()
    assert first.split() == [SOURCE, "3", "none", "yes"]
    assert second.split()[:4] == ["lossy", "3", "none", "no:"] and "floatingIP" in second
    assert [entry["converts"] for entry in json.loads(run(site, "-o", "json").stdout)] == [True, False]
    assert not site.front.calls and "asks no cloud" in run(site).stderr
    site.kube.purge("MachineSet")
    assert "has no MachineSet" in run(site).stdout


def test_another_platform_is_told_what_is_served(site):
    site.infrastructure("AWS", {"region": "eu-west-1"})
    for args in ((), OFFLINE):
        assert "serves OpenStack" in refused(site, *args)
    assert checks(status(site), "workers") == []


def test_a_file_gives_what_the_cluster_gives(site):
    expected = converted(site, *OFFLINE)[:2]
    exported = site.kube.get("MachineSet", SOURCE, MACHINE_API)
    other = workers.source(LOSSY, "other")
    site.kube.purge("MachineSet")
    (site.folder / "one.yaml").write_text(yaml.safe_dump(exported))
    (site.folder / "list.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": [other, exported]}))
    assert converted(site, "--skip-cloud", "-f", "one.yaml")[:2] == expected
    assert converted(site, *OFFLINE, "-f", "list.json")[:2] == expected
    from_windows = yaml.safe_dump(exported).replace("\n", "\r\n").encode("utf-8-sig")
    assert converted(site, "--skip-cloud", "-f", "-", stdin=from_windows)[:2] == expected
    assert "several MachineSets" in refused(site, "-f", "list.json")
    assert "absent.yaml" in refused(site, "-f", "absent.yaml")
    assert "no Machine API MachineSet" in refused(site, "-f", "-", stdin=json.dumps(expected[1]).encode())


def test_create_can_be_repeated_and_changes_nothing_that_exists(site):
    def outcomes(*flags):
        done = run(site, *OFFLINE, "--create", *flags)
        assert done.returncode == 0, done.stderr
        return [line.split()[-1] for line in done.stdout.splitlines()]

    def stored():
        return site.kube.items(TEMPLATE) + site.kube.items(CAPI_MACHINE_SET)

    assert outcomes() == ["created", "created", "created"]
    [placeholder], [machine_set] = site.kube.items(CAPI_MACHINE), site.kube.items(CAPI_MACHINE_SET)
    assert int(placeholder["metadata"]["resourceVersion"]) < int(machine_set["metadata"]["resourceVersion"])
    before = stored()
    assert [each["spec"] for each in before] == [each["spec"] for each in converted(site, *OFFLINE)[:2]]
    assert outcomes() == ["unchanged", "unchanged"]
    add_source(site, installer_spec() | {"flavor": "m1.xlarge"})
    done = run(site, *OFFLINE, "--create")
    assert done.returncode == 1 and NEW in done.stderr
    assert stored() == before


def test_create_names_every_unmet_need_and_makes_nothing(site):
    site.kube.delete("Secret", f"{NAME}-kubeconfig")
    site.secret("worker-user-data", {"userData": workers.USER_DATA})
    workers.provision(site, initialized=False)
    needs = (f"{NAME}-kubeconfig", "worker-user-data", "ControlPlaneInitialized")
    said = refused(site, *OFFLINE, "--create")
    assert all(need in said for need in needs)
    warnings = converted(site, *OFFLINE)[2]
    assert all(need in warnings for need in needs)
    site.kube.delete("Cluster", NAME)
    assert "not provisioned" in refused(site, *OFFLINE, "--create")
    assert not site.kube.items(TEMPLATE) and not site.kube.items(CAPI_MACHINE_SET)
    assert [check["level"] for check in checks(status(site), "workers")] == ["skipped"]


def test_create_refuses_while_the_infra_cluster_is_known_to_be_wrong(site):
    site.kube.create("OpenStackCluster", NAME, spec=expected_spec(site.facts))
    verdict = {"type": "InfraClusterVerified", "status": "False", "reason": "WrongNetwork", "message": "Not there."}
    verdict["lastTransitionTime"] = timestamp(5)
    site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": [verdict]})
    assert "WrongNetwork" in refused(site, *OFFLINE, "--create") and "WrongNetwork" in converted(site, *OFFLINE)[2]
    assert not site.kube.items(CAPI_MACHINE_SET)


def test_wait_ends_once_every_machine_runs(site):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(run, site, *OFFLINE, "--replicas=2", "--create", "--wait=100s")
        eventually(lambda: site.kube.get(CAPI_MACHINE_SET, NEW), "the MachineSet")
        stand_in.add_ready_machine(site.kube, site.kube.get(CAPI_MACHINE_SET, NEW), "first")
        with pytest.raises(TimeoutError):
            waiting.result(3)
        stand_in.add_ready_machine(site.kube, site.kube.get(CAPI_MACHINE_SET, NEW), "second")
        done = waiting.result()
    assert done.returncode == 0 and "first is Running" in done.stderr and "second is Running" in done.stderr
    assert {check["level"] for check in checks(status(site), "workers")} == {"ok"}


def test_wait_and_status_name_what_holds_each_machine_up(site):
    def wait(limit):
        done = run(site, *OFFLINE, "--replicas=2", "--create", f"--wait={limit}")
        assert done.returncode == 1, done.stderr
        return done.stderr[done.stderr.index("error: ") :]

    def failures():
        return " ".join(check["message"] for check in checks(status(site), "workers") if check["level"] == "fail")

    assert "has not made 2 of its Machines" in wait("1s")
    add_machine(site, "silent", "Pending")
    add_machine(site, "booted", "Provisioned", {"providerID": "openstack:///1234"})
    said = wait("1s")
    assert "capo-controller-manager | grep silent" in said and "console log show 1234" in said
    assert not failures()

    refusal = {"type": "InstanceReady", "status": "False", "severity": "Error", "message": "No such zone"}
    site.kube.create("OpenStackServer", "silent", spec={}, status={"conditions": [refusal]})
    assert "No such zone" in wait("1s")
    site.kube.delete("Secret", f"{NAME}-kubeconfig")
    assert all(text in failures() for text in ("No such zone", "capo-controller-manager", f"{NAME}-kubeconfig"))

    # Were this waited out, the command would outlast the test's patience.
    workers.add_secrets(site)
    site.kube.patch(CAPI_MACHINE, "booted", status={"phase": "Failed", "failureMessage": "The server is gone"})
    assert "The server is gone" in wait("1h") and "The server is gone" in failures()
