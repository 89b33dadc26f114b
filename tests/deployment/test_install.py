"""`install`, `uninstall` and docs/install.md, as far as a plain API server can show."""

import copy
import hashlib
import json
import re
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import (
    OTHERS,
    QUICK_ELECTION,
    checks,
    installs,
    leads,
    make_ready,
    on_a_terminal,
    removes_shipped,
    shell,
    status,
)
from lab import crds, platforms, release, shipped, tools, workers
from lab.kube import NAMESPACE, root_of
from lab.process import eventually
from lab.site import ACCOUNT, MACHINE_API, NAME, POLICY_KINDS, SECRET, identity, with_components

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (tools.ROOT / "docs/install.md").read_text(), re.S)
[KUSTOMIZATION] = (text for language, text in BLOCKS if language == "yaml")
IMAGE = "registry.example.com/infracluster-controller:0.4.0"
INSTALL = ("install", f"--image={IMAGE}")


def everything(site):
    """Each object that lasts, named as `oc get -o name` names it."""
    found, passing = set(), ("Event", "ComponentStatus", "IPAddress")
    for version, resource in site.kube.resources():
        if "list" in resource["verbs"] and resource["kind"] not in passing:
            kind = f"{resource['kind'].lower()}.{version.rpartition('/')[0]}".rstrip(".")
            listed = site.kube.call("GET", f"{root_of(version)}/{resource['name']}")["items"]
            found |= {f"{kind}/{each['metadata']['name']}" for each in listed}
    return found


@pytest.fixture
def cluster(own_site, generated):
    """On OpenStack, with nothing of ours."""
    own_site.plane.use_crds(generated | crds.stand_ins(OTHERS) | workers.stand_ins())
    own_site.kube.delete("ServiceAccount", ACCOUNT)
    own_site.openstack()
    return own_site


def succeeds(site, *args):
    done = site.command(*args)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def outcomes(printed):
    return {line.split()[-1] for line in printed.splitlines()}


def run_the_deployment(site):
    """As the Deployment's controller and a kubelet would."""
    deployment = eventually(lambda: site.kube.get("Deployment", ACCOUNT), "the Deployment")
    site.flags = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    manager = site.start(*QUICK_ELECTION)
    counts = dict.fromkeys(("replicas", "readyReplicas", "updatedReplicas"), 1)
    site.kube.patch("Deployment", ACCOUNT, status=counts | {"observedGeneration": deployment["metadata"]["generation"]})
    site.ready()
    return manager


def test_the_built_in_objects_are_current():
    assert shipped.FILE.read_text() == shipped.render(), "run hack/manifests"


@pytest.mark.parametrize(("platform", "overlay"), shipped.OVERLAYS.items())
def test_install_prints_what_kustomize_builds(site, on, platform, overlay):
    site.openstack() if platform == "OpenStack" else on(overlay)
    for version, flags, components in (
        ("4.15.0", (), ("openshift-4.15",)),
        ("4.16.0", ("--standby",), ("standby", "openshift-4.16")),
        ("4.22.0", ("--status-job",), ("status-job",)),
        ("5.0.0", ("--standby", "--status-job"), ("standby", "status-job")),
    ):
        site.set_release(version)
        built = copy.deepcopy(shipped.build(overlay, *components))
        built = [o for o in built if version == "5.0.0" or o["metadata"]["name"] != f"{ACCOUNT}-drain"]
        [deployment] = (o for o in built if o["kind"] == "Deployment")
        deployment["metadata"]["labels"]["app.kubernetes.io/version"] = IMAGE.rpartition(":")[2]
        [image] = {
            o["spec"]["template"]["spec"]["containers"][0]["image"] for o in built if "template" in o.get("spec", {})
        }
        printed = json.loads(succeeds(site, "install", f"--image={image}", "-ojson", *flags))["items"]
        assert sorted(printed, key=identity) == sorted(built, key=identity)
        kinds = [each["kind"] for each in printed]
        assert kinds == sorted(kinds, key=lambda kind: kind not in POLICY_KINDS)
    assert "ValidatingAdmissionPolicy" in site.command(*INSTALL, "-oyaml", env={"RELEASE_VERSION": "4.15.30"}).stdout
    assert not site.kube.get("Deployment", ACCOUNT)


@installs
def test_install_waits_until_all_is_well_and_can_be_repeated(cluster):
    site, before = cluster, everything(cluster)
    assert outcomes(succeeds(site, *INSTALL, "--dry-run")) == {"run)"} and everything(site) == before
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(succeeds, site, *INSTALL, "--wait=100s")
        run_the_deployment(site)
        assert not waiting.done()
        make_ready(site)
        assert waiting.result().endswith("No check failed.\n")
    assert outcomes(succeeds(site, *INSTALL)) == {"unchanged"}

    # The old pod is still ready, and must not pass for the new one.
    done = site.command("install", f"--image={IMAGE}-next", "--wait=3s")
    assert done.returncode == 1 and "is not rolled out" in done.stdout
    assert f"Deployment {NAMESPACE}/{ACCOUNT} changed" in done.stdout


@installs
@removes_shipped
def test_an_upgrade_removes_only_what_is_no_longer_shipped_and_keeps_a_standby(cluster):
    site = cluster
    site.plane.use_crds(site.plane.crds | crds.stand_ins({"CredentialsRequest": "cloudcredential.openshift.io"}))
    site.kubectl(
        "apply", "-k", str(with_components(site.folder, tools.ROOT / "kustomize/default", "standby", "status-job"))
    )
    ours = {"labels": {"app.kubernetes.io/name": ACCOUNT}}
    site.kube.create("CredentialsRequest", f"{ACCOUNT}-openstack", metadata=ours)
    site.kube.create("ConfigMap", "a-users-own", metadata=ours)
    site.kube.create("ConfigMap", ACCOUNT, "default", metadata=ours)
    before = everything(site)
    site.kube.create("Role", f"{ACCOUNT}-vsphere", "kube-system", metadata=ours)

    done = site.command(*INSTALL)
    [deleted] = (line for line in done.stdout.splitlines() if "deleted" in line)
    assert deleted.startswith(f"Role kube-system/{ACCOUNT}-vsphere ") and "CredentialsRequest" in done.stderr
    assert before <= everything(site) and site.kube.get("Deployment", ACCOUNT)["spec"]["replicas"] == 2
    succeeds(site, *INSTALL, "--standby=false")
    assert site.kube.get("Deployment", ACCOUNT)["spec"]["replicas"] == 1


def test_nothing_is_installed_while_anything_is_in_the_way(cluster):
    site = cluster

    def refusal(*flags):
        before = everything(site)
        done = site.command(*INSTALL, *flags)
        assert done.returncode == 1 and everything(site) == before, done.stdout
        return done.stdout + done.stderr

    site.feature_set("")
    said = refusal("--wait=1h")
    assert "cannot be turned off again" in said and "oc patch featuregate" in said
    assert site.kube.get("FeatureGate", "cluster")["spec"]["featureSet"] == ""
    site.feature_set("TechPreviewNoUpgrade")
    site.credentials(site.clouds_yaml({"password": "wrong-password"}))
    assert "LoginRefused" in refusal("--wait=1h")

    # The last object to be applied is the one that is refused.
    site.plane.use_crds({name: crd for name, crd in site.plane.crds.items() if not name.startswith("prometheusrules")})
    assert "Nothing was changed" in refusal("--skip-cloud")
    owner = {"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "name": "version", "uid": "1"}
    site.kube.create(
        "Role", ACCOUNT, metadata={"labels": {"app.kubernetes.io/name": ACCOUNT}, "ownerReferences": [owner]}
    )
    assert "part of this cluster's release" in refusal("--skip-cloud")


def test_install_and_status_give_the_label_that_openshifts_cluster_needs(cluster):
    site = cluster
    reference = {"apiVersion": site.kube.kinds["OpenStackCluster"][0], "kind": "OpenStackCluster", "name": NAME}
    site.kube.create("Cluster", NAME, spec={"infrastructureRef": reference | {"namespace": NAMESPACE}})
    workers.provision(site, initialized=False)
    [command] = re.findall(r"`(oc [^`]*)`", site.command(*INSTALL).stderr)
    run_the_deployment(site)
    [check] = checks(status(site), "controlplane")
    assert check["level"] == "fail" and command in check["message"]
    assert shell(site, command).returncode == 0
    eventually(lambda: checks(status(site, "--skip-cloud"), "controlplane")[0]["level"] == "ok", "the condition")


@installs
def test_the_deployment_waits_for_the_pull_secret_of_the_clusters_own_registry(cluster):
    site = cluster
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(
            succeeds, site, "install", "--image=image-registry.openshift-image-registry.svc:5000/a/b:c"
        )
        eventually(lambda: site.kube.get("NetworkPolicy", ACCOUNT), "the objects before the Deployment")
        with pytest.raises(TimeoutError):
            waiting.result(2)
        assert not site.kube.get("Deployment", ACCOUNT)
        site.kube.patch("ServiceAccount", ACCOUNT, imagePullSecrets=[{"name": "dockercfg"}])
        waiting.result()
    succeeds(site, *INSTALL)
    assert site.kube.get("ServiceAccount", ACCOUNT)["imagePullSecrets"]


def test_the_archive_runs_the_trial_and_the_install_without_a_checkout(cluster, oc):
    site = cluster
    archive = release.pack(site.binary, site.folder / "dist")
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    assert archive.with_name(f"{archive.name}.sha256").read_text().split() == [digest, archive.name]
    with tarfile.open(archive) as tar:
        tar.extractall(site.folder / "unpacked", filter="data")
    [folder] = (site.folder / "unpacked").iterdir()
    assert (folder / "LICENSE").exists() and all(
        "uninstall" in path.read_text() for path in folder.glob("completions/*")
    )

    site.feature_set("")
    site.secret(SECRET, {"clouds.yaml": site.clouds_yaml()}, MACHINE_API)
    site.binary = folder / ACCOUNT
    assert "The trial passed" in succeeds(site, "status")
    site.feature_set("TechPreviewNoUpgrade")
    done = shell(site, f"PATH={folder}:$PATH oc infracluster install --image={IMAGE}", oc)
    assert done.returncode == 0 and outcomes(done.stdout) == {"created"}, done.stderr


def test_kustomize_works_as_written_and_the_health_check_tells_the_truth(cluster):
    site = cluster
    (site.folder / "kustomize").symlink_to(tools.ROOT / "kustomize")
    (site.folder / "my-install").mkdir()
    (site.folder / "my-install/kustomization.yaml").write_text(KUSTOMIZATION)
    [commands] = (text for _, text in BLOCKS if "oc apply -k" in text)
    assert shell(site, commands).returncode == 0
    [container] = site.kube.get("Deployment", ACCOUNT)["spec"]["template"]["spec"]["containers"]
    assert container["image"] == IMAGE
    run_the_deployment(site)

    pod = site.kube.get("Job", "infracluster-controller-status")["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == container["image"]
    managers = site.kube.get("Deployment", "infracluster-controller")["spec"]["template"]["spec"]
    assert (
        pod["nodeSelector"] == managers["nodeSelector"]
        and pod["containers"][0]["volumeMounts"][0] in container["volumeMounts"]
    )
    kubeconfig = site.plane.kubeconfig(site.folder / "job", {"token": site.kube.token_for(pod["serviceAccountName"])})
    arguments = [argument.replace("10m", "3s") for argument in pod["containers"][0]["args"]]
    assert site.command(*arguments, env={"KUBECONFIG": str(kubeconfig)}).returncode == 1
    make_ready(site)
    site.condition("Ready", "AsExpected")
    done = site.command(*arguments, env={"KUBECONFIG": str(kubeconfig)})
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("name", ["default", "azure"])
@removes_shipped
def test_uninstalling_leaves_the_objects_the_workers_and_their_drain(own_site, every_generated, name):
    site = own_site
    wanted = crds.needed(every_generated, "OpenStackCluster", "AzureCluster", "AzureClusterIdentity")
    site.plane.use_crds(wanted | crds.stand_ins(OTHERS))
    site.kube.delete("ServiceAccount", ACCOUNT)
    site.openstack() if name == "default" else platforms.install(site, name)
    theirs = {"type": "InfraClusterControllerAvailable", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": [theirs]})
    site.kube.create("ConfigMap", ACCOUNT, "default", metadata={"labels": {"app.kubernetes.io/name": ACCOUNT}})
    site.kube.create("Lease", "infracluster-leader-election-capo")
    workers.add_set(site, "pool")
    before = {found for found in everything(site) if ACCOUNT not in found} | {f"configmap/{ACCOUNT}"}

    components = ("control-plane-initialized", "standby", "status-job")
    site.kubectl("apply", "-k", str(with_components(site.folder, tools.ROOT / "kustomize" / name, *components)))
    site.secret("infracluster-controller-metrics-tls", {})
    manager = run_the_deployment(site)
    leads(site, manager)
    site.condition("Verified", "AsExpected")
    workers.placeholder(site)
    installed = everything(site)
    unconfirmed = site.command("uninstall", stdin=b"yes\n")
    goes, stays = unconfirmed.stdout.split("These stay:")
    assert unconfirmed.returncode == 1 and "--yes" in unconfirmed.stderr
    assert (
        f"Deployment {NAMESPACE}/{ACCOUNT}" in goes and workers.PLACEHOLDER in stays and f"Cluster {NAMESPACE}" in stays
    )
    assert on_a_terminal(site, "no", "uninstall").returncode == 1 and everything(site) == installed

    # Its pod is still running, as one on a Node that does not answer would be.
    site.expects_denials = True
    assert on_a_terminal(site, "yes", "uninstall").returncode == 0
    manager.kill()
    assert "not installed" in succeeds(site, "uninstall", "--yes")

    group = "infrastructure.cluster.x-k8s.io"
    left = {f"cluster.cluster.x-k8s.io/{NAME}", f"{site.infra_kind.lower()}.{group}/{NAME}"}
    left |= {f"machine.cluster.x-k8s.io/{workers.PLACEHOLDER}"}
    left |= {f"{kind}.rbac.authorization.k8s.io/{ACCOUNT}-drain" for kind in ("clusterrole", "clusterrolebinding")}
    left |= {f"{kind.lower()}.admissionregistration.k8s.io/{ACCOUNT}-keep-placeholder" for kind in POLICY_KINDS}
    if name == "azure":
        left |= {f"azureclusteridentity.{group}/{NAME}", "secret/capz-manager-cluster-credential"}
    assert everything(site) == before | left
    assert site.kube.get("ClusterOperator", "cluster-api")["status"]["conditions"] == [theirs]

    originals = [theirs | {"type": "InfraClusterDegraded"}]
    site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": originals})
    succeeds(site, "uninstall", "--yes")
    assert site.kube.get("ClusterOperator", "cluster-api")["status"]["conditions"] == originals


@removes_shipped
def test_a_platform_that_is_not_served_refuses_an_install_and_allows_an_uninstall(cluster):
    site = cluster
    succeeds(site, *INSTALL)
    site.infrastructure("None", {})
    assert "Nothing was installed" in site.command(*INSTALL, "--wait=1h").stderr
    assert f"Deployment {NAMESPACE}/{ACCOUNT} deleted" in succeeds(site, "uninstall", "--yes")
