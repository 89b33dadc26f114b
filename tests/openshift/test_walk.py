"""The README, walked as a new user would, under OpenShift's own controllers."""

import io
import re
import subprocess
import tarfile

import pytest

from helpers import checks, levels, shell, status
from lab import kubelets, tools, workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from lab.openshift.certificates import ApprovedKubelets, approved
from lab.openshift.cluster import OpenShift
from lab.process import eventually, repeating
from lab.site import ACCOUNT, NAME
from lab.workers import PLACEHOLDER, SOURCE, TEMPLATE, Tenant

IMAGE = "registry.example.com/infracluster-controller:0.3.0"
LAST_RELEASE = "135480d"
LAST_IMAGE = f"image-registry.openshift-image-registry.svc:5000/{NAMESPACE}/infracluster-controller:0.2.0"
[README] = re.findall(r"## From nothing to a worker\n.*?```sh\n(.*?)```", (tools.ROOT / "README.md").read_text(), re.S)
BUILD, TRIAL, TECH_PREVIEW, PUSH, INSTALL, WORKER = README.replace("MACHINESET", SOURCE).splitlines()
PATIENCE = 400


@pytest.fixture
def openshift(managers_home, request, compute, stack, tmp_path, binary, released):
    if not (managers_home / "cluster-version-operator").exists():
        pytest.skip(f"ignored without OpenShift's controllers in {managers_home.name}/ of --peers")
    releases = request.config.getoption("releases")
    assert releases, "this test needs --releases"

    def start(tenant):
        images = {IMAGE: binary, LAST_IMAGE: released}
        cluster = OpenShift(stack, tmp_path, managers_home, releases.resolve() / managers_home.name, tenant, images)
        stack.callback(print_errors, cluster)
        cluster.site.secrets = ["-password", "gAAAA"]
        return cluster.site

    return start


def print_errors(cluster):
    for program, log in cluster.logs().items():
        errors = [line[:500] for line in log.splitlines() if re.match(r'[EF]\d|.*(rror|"WARN")', line)]
        print(f"--- {program}", *errors[-4:], sep="\n")


def do(site, command, expected=0):
    done = shell(site, command, timeout=PATIENCE)
    print(f"$ {command}\n{done.stdout}{done.stderr}")
    assert done.returncode == expected, done.stdout + done.stderr
    return done.stdout + done.stderr


def made_by_openshift(site):
    def ready():
        found = "Cluster" in site.kube.kinds and site.kube.get("Cluster", NAME)
        return found and found.get("status", {}).get("phase") == "Provisioned"

    eventually(ready, "OpenShift's Cluster", PATIENCE)
    assert not site.object("Cluster")["metadata"].get("labels", {}).get("app.kubernetes.io/managed-by")


def warnings(report):
    return [check for check in report["checks"] if check["level"] in ("warn", "fail")]


def worker_names(site):
    return {machine["metadata"]["name"] for machine in site.kube.items(CAPI_MACHINE)} - {PLACEHOLDER}


def install_the_last_release(site):
    archive = subprocess.run(
        ["git", "archive", LAST_RELEASE, "kustomize"], cwd=tools.ROOT, capture_output=True, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(site.folder / "last", filter="data")
    site.kubectl("apply", "-k", str(site.folder / "last/kustomize/default"))
    site.condition("Verified", "AsExpected", timeout=PATIENCE)


def test_from_nothing_to_a_worker_and_back(openshift, compute, stack):
    tenant = Tenant(compute)
    site = openshift(tenant)
    assert TECH_PREVIEW.split("#")[0].strip() in do(site, TRIAL)
    assert "Nothing was installed" in do(site, INSTALL, expected=1) and not site.kube.get("Namespace", NAMESPACE)

    do(site, TECH_PREVIEW)
    made_by_openshift(site)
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

    # The last release had sets and no placeholder.
    site.kubectl(f"--namespace={NAMESPACE}", "delete", "machines.cluster.x-k8s.io", PLACEHOLDER)
    install_the_last_release(site)
    do(site, INSTALL)
    assert levels(status(site))["drain"] == "ok" and worker_names(site) == {second}

    said = do(site, f"infracluster-controller machineset {SOURCE} --delete --wait 30s", expected=1)
    assert "disruption budget guarded" in said
    site.kube.delete("PodDisruptionBudget", "guarded", kubelets.PODS)
    do(site, f"infracluster-controller machineset {SOURCE} --delete")
    eventually(
        lambda: not any(site.kube.items(kind) for kind in (CAPI_MACHINE, CAPI_MACHINE_SET, TEMPLATE, "Node")),
        "all to go",
    )
    assert not tenant.session.call("GET", f"{compute.compute['nova']}/servers").json()["servers"] and not nodes.lost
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
    logs = "".join(path.read_text() for path in site.folder.glob("pods/*/log") if path.parent.name != ACCOUNT)
    assert "no ports found for subnet" in logs
    stack.enter_context(repeating(ApprovedKubelets(site.kube).step, 0.7))
    do(site, WORKER)
    assert status(site)["well"]
