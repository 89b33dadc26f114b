"""docs/install.md and hack/uninstall, as far as a plain API server can show."""

import re

import pytest

from helpers import OTHERS, QUICK_ELECTION, leads, make_ready, shell
from lab import crds, platforms, tools, workers
from lab.site import NAME, with_components

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (tools.ROOT / "docs/install.md").read_text(), re.S)
KUSTOMIZATION, OWN_REGISTRY = (text for language, text in BLOCKS if language == "yaml")


def everything(site):
    kinds = site.kubectl("api-resources", "--verbs=list", "--output=name").split()
    lasting = [kind for kind in kinds if not kind.startswith(("events", "componentstatuses", "ipaddresses"))]
    return set(site.kubectl("get", ",".join(lasting), "--all-namespaces", "--output=name").split())


def test_the_install_works_as_written_and_the_health_check_tells_the_truth(own_site, generated):
    site = own_site
    site.plane.use_crds(generated | crds.stand_ins(OTHERS) | workers.stand_ins())
    site.openstack()
    (site.folder / "kustomize").symlink_to(tools.ROOT / "kustomize")
    (site.folder / "my-install").mkdir()
    (site.folder / "my-install/kustomization.yaml").write_text(
        KUSTOMIZATION + "  - ../kustomize/components/status-job\n" + OWN_REGISTRY
    )
    site.kubectl("apply", "-k", str(site.folder / "my-install"))
    [container] = site.kube.get("Deployment", "infracluster-controller")["spec"]["template"]["spec"]["containers"]
    assert f"podman push {container['image']}\n" in BLOCKS[1][1] + BLOCKS[2][1]
    site.flags = container["args"]
    site.start()
    site.ready()
    site.kube.patch("Deployment", "infracluster-controller", status={"replicas": 1, "readyReplicas": 1})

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
def test_uninstalling_leaves_only_the_objects_and_what_they_name(own_site, every_generated, name):
    site = own_site
    wanted = crds.needed(every_generated, "OpenStackCluster", "AzureCluster", "AzureClusterIdentity")
    site.plane.use_crds(wanted | crds.stand_ins(OTHERS))
    site.kube.delete("ServiceAccount", "infracluster-controller")
    before = everything(site)
    if name == "default":
        site.openstack()
    else:
        platforms.install(site, name)
    theirs = {"type": "Available", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": [theirs]})
    site.kube.create(
        "ConfigMap",
        "a-users-own",
        "default",
        metadata={"labels": {"app.kubernetes.io/name": "infracluster-controller"}},
    )
    before |= {found for found in everything(site) if "infracluster-controller" not in found}

    components = ("control-plane-initialized", "standby", "status-job")
    site.install(with_components(site.folder, tools.ROOT / "kustomize" / name, *components))
    site.kubectl("apply", "-k", str(site.folder))
    site.secret("infracluster-controller-metrics-tls", {})
    manager = site.start(*QUICK_ELECTION)
    site.ready()
    leads(site, manager)
    site.condition("Verified", "AsExpected")
    manager.terminate()

    done = shell(site, f"{tools.ROOT}/hack/uninstall; {tools.ROOT}/hack/uninstall")
    assert done.returncode == 0, done.stderr

    group = "infrastructure.cluster.x-k8s.io"
    left = {f"cluster.cluster.x-k8s.io/{NAME}", f"{site.infra_kind.lower()}.{group}/{NAME}"}
    if name == "azure":
        left |= {f"azureclusteridentity.{group}/{NAME}", "secret/capz-manager-cluster-credential"}
    assert everything(site) == before | left
    assert site.kube.get("ClusterOperator", "cluster-api")["status"]["conditions"] == [theirs]

    originals = [theirs | {"type": "InfraClusterDegraded"}]
    site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": originals})
    assert shell(site, f"{tools.ROOT}/hack/uninstall").returncode == 0
    assert site.kube.get("ClusterOperator", "cluster-api")["status"]["conditions"] == originals
