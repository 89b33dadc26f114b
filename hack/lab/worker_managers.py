"""The managers that boot workers: Cluster API's and CAPO's with their webhooks, and the Machine API's provider.

`home` holds capi-manager, capo-manager and mapo-manager, and the sources of the first two in capi/ and capo/.
"""

from pathlib import Path

import yaml

from . import crds
from .kube import ApiError
from .pki import LOOPBACK, Certificate
from .process import Process, eventually, free_port
from .site import Site, encode
from .web import fetch


def their_crds(home: Path) -> crds.Crds:
    """At their storage versions, and with the contract label that a release adds."""
    # CAPO exits unless it can watch this kind.
    result = crds.stand_ins({"Image": "openstack.k-orc.cloud"}, "v1alpha1")
    for project in ("capi", "capo"):
        for name, crd in crds.from_folder(home / project / "config/crd/bases").items():
            [stored] = (version for version in crd["spec"]["versions"] if version["storage"])
            metadata = {"name": name, "labels": {"cluster.x-k8s.io/v1beta1": stored["name"]}}
            result[name] = {"metadata": metadata, "spec": {**crd["spec"], "versions": [stored]}}
    return result


def launch(site: Site, binary: Path, *flags: str) -> Process:
    health = free_port()
    common = [f"--kubeconfig={site.plane.admin_kubeconfig}", f"--health-addr=127.0.0.1:{health}"]
    manager = site.stack.enter_context(Process([binary, *common, *flags], site.folder / f"{binary.name}.log"))
    manager.until(lambda: fetch(f"http://127.0.0.1:{health}/readyz").status == 200, binary.name)
    return manager


def with_webhooks(site: Site, home: Path, project: str, *flags: str) -> Process:
    ca, port = Certificate(site.folder / f"{project}-ca", "hook-ca"), free_port()
    Certificate(site.folder / project, "hook", ca, LOOPBACK)
    serving = (f"--webhook-port={port}", f"--webhook-cert-dir={site.folder / project}", "--diagnostics-address=0")
    manager = launch(site, home / f"{project}-manager", *serving, *flags)
    for configuration in yaml.safe_load_all((home / project / "config/webhook/manifests.yaml").read_text()):
        for hook in configuration["webhooks"]:
            url = f"https://127.0.0.1:{port}{hook['clientConfig']['service']['path']}"
            hook["clientConfig"] = {"url": url, **encode({"caBundle": ca.pem})}
        site.kube.create(configuration["kind"], project, webhooks=configuration["webhooks"])
    return manager


def start_cluster_api(site: Site, home: Path) -> list[Process]:
    managers = [
        with_webhooks(site, home, "capi", "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields"),
        with_webhooks(site, home, "capo"),
    ]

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
