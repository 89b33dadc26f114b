"""The README, walked as a new user would, under OpenShift's own controllers."""

import io
import subprocess
import tarfile

import pytest

from helpers import checks, levels, status
from lab import kubelets, tools, workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from lab.kubelets import is_mirror
from lab.openshift.certificates import ApprovedKubelets, approved
from lab.process import eventually, repeating
from lab.site import ACCOUNT
from lab.workers import PLACEHOLDER, SOURCE, TEMPLATE, Tenant
from machinesets import deletes, rolls
from walk import (
    IMAGE,
    INSTALL,
    MIRRORS_ONLY_PORTS,
    PATIENCE,
    TECH_PREVIEW,
    TRIAL,
    WORKER,
    do,
    made_by_openshift,
    mirrored,
)

LAST_RELEASE = "a6db3b4"
# What keeps workers drained, and the last release did not have.
DRAIN = tools.ROOT / "kustomize/base/drain.yaml"


def warnings(report):
    return [check for check in report["checks"] if check["level"] in ("warn", "fail")]


def worker_names(site):
    machines = site.kube.items(CAPI_MACHINE)
    return {machine["metadata"]["name"] for machine in machines if not is_mirror(machine)} - {PLACEHOLDER}


def everything(site, tenant):
    """The workers' objects and servers."""
    kinds = (CAPI_MACHINE, CAPI_MACHINE_SET, TEMPLATE, "OpenStackMachine", "Node", "Machine", "MachineSet")
    stored = {(kind, each["metadata"]["name"]) for kind in kinds for each in site.kube.items(kind, "")}
    servers = tenant.session.call("GET", f"{tenant.cloud.compute['nova']}/servers").json()["servers"]
    return stored | {("server", each["name"]) for each in servers}


def evicted(site):
    """The Pods that Cluster API has evicted, and the accounts that it used."""
    done = [
        event
        for event in site.plane.audit()
        if event.get("objectRef", {}).get("subresource") == "eviction" and event["responseStatus"]["code"] < 300
    ]
    return {event["objectRef"]["name"] for event in done}, {event["user"]["username"] for event in done}


def install_the_last_release(site):
    archive = subprocess.run(
        ["git", "archive", LAST_RELEASE, "kustomize"], cwd=tools.ROOT, capture_output=True, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(site.folder / "last", filter="data")
    site.kubectl("apply", "-k", str(site.folder / "last/kustomize/default"))
    site.condition("Verified", "AsExpected", timeout=PATIENCE)


@rolls()
@deletes()
@pytest.mark.changes(f"* */{ACCOUNT}*", "* clusteroperators.config.openshift.io/cluster-api")
def test_from_nothing_to_a_worker_and_back(openshift, compute, stack, managers_home):
    tenant = Tenant(compute)
    site = openshift(tenant)
    assert TECH_PREVIEW.split("#")[0].strip() in do(site, TRIAL)
    assert "Nothing was installed" in do(site, INSTALL, expected=1) and not site.kube.get("Namespace", NAMESPACE)

    do(site, TECH_PREVIEW)
    made_by_openshift(site)
    if managers_home.name != MIRRORS_ONLY_PORTS:
        mirrored(site)
    before = everything(site, tenant)
    do(site, INSTALL)
    report = status(site)
    assert report["well"] and all("`oc " in check["message"] for check in warnings(report)), warnings(report)
    stored = [site.object(kind)["metadata"]["uid"] for kind in ("Cluster", "OpenStackCluster")]

    nodes = ApprovedKubelets(site.kube)
    stack.enter_context(repeating(nodes.step, 0.7))
    do(site, WORKER)
    [first] = worker_names(site)
    eventually(lambda: {f"{first}-client", f"{first}-server"} <= approved(site.kube), "both certificates", 120)
    kubelets.add_application(site.kube, 2, min_available=1)
    eventually(lambda: len(kubelets.running_pods(site.kube)) == 2, "the application")
    workers.patch_source(site, tenant.spec | {"flavor": "m1.xlarge"})
    do(site, f"infracluster-controller machineset {SOURCE} --roll")
    [second] = worker_names(site)
    assert second != first and status(site)["well"]

    kept = site.kube.get(CAPI_MACHINE, PLACEHOLDER)["metadata"]["uid"]
    do(site, "infracluster-controller uninstall --yes")
    eventually(
        lambda: not any(pod["metadata"]["name"].startswith(ACCOUNT) for pod in site.kube.items("Pod")), "the pod to go"
    )
    assert not site.conditions().keys() & {"Available", "Progressing", "Ready", "Verified"} and worker_names(site) == {
        second
    }
    assert site.kube.get(CAPI_MACHINE, PLACEHOLDER)["metadata"]["uid"] == kept

    site.kubectl("delete", "--ignore-not-found", f"--filename={DRAIN}")
    install_the_last_release(site)
    assert levels(status(site))["drain"] == ("ok" if managers_home.name in ("4.20", "4.22") else "fail")
    do(site, INSTALL)
    assert levels(status(site))["drain"] == "ok" and worker_names(site) == {second}

    said = do(site, f"infracluster-controller machineset {SOURCE} --delete --wait 30s", expected=1)
    assert "disruption budget guarded" in said
    held = {pod["metadata"]["name"] for pod in kubelets.running_pods(site.kube)}
    assert held and ("server", second) in everything(site, tenant)
    site.kube.delete("PodDisruptionBudget", "guarded", kubelets.PODS)
    do(site, f"infracluster-controller machineset {SOURCE} --delete")
    pods, [account] = evicted(site)
    assert held <= pods and not nodes.lost and account.startswith(f"system:serviceaccount:{NAMESPACE}:")

    # The source's mirror has a new template, since its flavor has changed.
    def without_templates(objects):
        return {(kind, name) for kind, name in objects if kind != TEMPLATE}

    eventually(lambda: without_templates(everything(site, tenant)) == without_templates(before), "all of ours to go")
    mirrors = site.kube.items(CAPI_MACHINE_SET)
    of_the_mirrors = [each["spec"]["template"]["spec"]["infrastructureRef"]["name"] for each in mirrors]
    assert [template["metadata"]["name"] for template in site.kube.items(TEMPLATE)] == of_the_mirrors
    assert stored == [site.object(kind)["metadata"]["uid"] for kind in ("Cluster", "OpenStackCluster")]


def test_a_wrong_network_of_openshifts_is_found_and_repaired_where_the_release_allows(
    openshift, compute, managers_home
):
    tenant = Tenant(compute, "overlap")
    site = openshift(tenant)
    do(site, TECH_PREVIEW)
    made_by_openshift(site)
    wrong = site.object("OpenStackCluster")
    assert wrong["spec"]["network"]["id"] == tenant.facts["twin"]
    do(site, f"infracluster-controller install --image {IMAGE}")
    site.condition("Verified", "WrongNetwork", "False", PATIENCE)
    assert [check["reason"] for check in checks(status(site), "verified")] == ["WrongNetwork"]

    if managers_home.name != "4.20":
        assert "guards openstackclusters against deletion" in do(site, "infracluster-controller repair", expected=1)
        return
    do(site, "infracluster-controller repair > steps.sh && sh steps.sh")
    assert site.object("OpenStackCluster", unlike=wrong)["spec"]["network"]["id"] == tenant.facts["network"]
    assert not site.kube.get("ClusterVersion", "version")["spec"].get("overrides")
    for name in ("cluster-capi-operator", "capo-infracluster-controller"):
        eventually(lambda name=name: site.kube.get("Deployment", name)["status"].get("readyReplicas"), name, 120)
    assert status(site)["well"]


def test_on_a_provider_network_openshift_fails_and_we_do_not(openshift, compute, stack):
    site = openshift(Tenant(compute, "provider"))
    do(site, f"{TECH_PREVIEW}\n{INSTALL}")
    assert site.object("OpenStackCluster")["metadata"]["labels"]["app.kubernetes.io/managed-by"] == ACCOUNT
    logs = "".join(path.read_text() for path in site.folder.glob("pods/*/*/log") if ACCOUNT not in path.parts[-3:])
    assert "no ports found for subnet" in logs
    stack.enter_context(repeating(ApprovedKubelets(site.kube).step, 0.7))
    do(site, WORKER)
    assert status(site)["well"]
