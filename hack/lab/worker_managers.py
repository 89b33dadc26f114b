"""The managers that boot workers: Cluster API's and CAPO's with their webhooks, and the Machine API's provider.

`home` holds capi-manager, capo-manager and mapo-manager, and the sources of the first two in capi/ and capo/.
"""

import re
from pathlib import Path

import yaml

from . import crds, providers
from .kube import ApiError
from .process import Process, eventually
from .providers import launch, with_webhooks
from .site import Site
from .web import Json

ACCOUNT_KINDS = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")
# A Deployment's other flags are about listening and leading.
BEHAVIOUR = ("--feature-gates=", "--additional-sync-")


def their_crds(home: Path) -> crds.Crds:
    return providers.their_crds(home, "capi", "capo")


def documents(text: str) -> list[Json]:
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]


def shipped(home: Path, project: str) -> list[Json]:
    """What cluster-capi-operator installs for a provider. Before 4.22 that comes in a ConfigMap."""
    folder = home / project / "openshift"
    if (path := folder / "capi-operator-manifests/default/manifests.yaml").exists():
        return documents(path.read_text())
    payload = [each for path in folder.glob("manifests/0000_*") for each in documents(path.read_text())]
    [carrier] = (each for each in payload if each["kind"] == "ConfigMap")
    return documents(carrier["data"]["components"]) + [each for each in payload if each["kind"] in ACCOUNT_KINDS]


def admit(site: Site, objects: list[Json], account: str, namespace: str) -> Path:
    """Installs the accounts and roles among these objects, and returns a kubeconfig of that account."""
    for each in objects:
        if each["kind"] in ACCOUNT_KINDS:
            site.kube.apply(each)
    aggregated = [
        site.kube.path("ClusterRole", each["metadata"]["name"]) for each in objects if "aggregationRule" in each
    ]
    eventually(lambda: all(site.kube.call("GET", path).get("rules") for path in aggregated), "the aggregated roles")
    token = site.kube.token_for(account, namespace)
    return site.plane.kubeconfig(site.folder / f"{account}.kubeconfig", {"token": token})


def as_shipped(site: Site, home: Path, project: str, *flags: str) -> Process:
    """Under its own account, and with its Deployment's gates."""
    objects = shipped(home, project)
    [deployment] = (each for each in objects if each["metadata"]["name"] == f"{project}-controller-manager")
    pod = deployment["spec"]["template"]["spec"]
    args = [
        re.sub(r"\$\{\w+:=(\w+)\}", r"\1", arg) for arg in pod["containers"][0]["args"] if arg.startswith(BEHAVIOUR)
    ]
    kubeconfig = admit(site, objects, pod["serviceAccountName"], deployment["metadata"]["namespace"])
    return with_webhooks(site, home, project, *args, *flags, kubeconfig=kubeconfig)


def start_cluster_api(site: Site, home: Path) -> list[Process]:
    """Needs kube-controller-manager's controller clusterrole-aggregation."""
    managers = [as_shipped(site, home, "capi", *providers.NO_MIGRATION), as_shipped(site, home, "capo")]

    def is_guarded() -> bool:
        """By the webhook that was registered last."""
        machine = {"flavor": "a", "image": {"filter": {"name": "a"}}, "providerID": "a"}
        try:
            site.kube.replace("OpenStackMachineTemplate", "probe", "default", spec={"template": {"spec": machine}})
        except ApiError as error:
            return "admission webhook" in str(error)
        return False

    eventually(is_guarded, "the webhooks")
    return managers


def start_machine_api(site: Site, home: Path) -> Process:
    return launch(site, home / "mapo-manager", "--metrics-bind-address=0")
