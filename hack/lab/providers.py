"""Managers of Cluster API and its providers, built elsewhere, with their real webhooks.

`home` holds each as NAME-manager, and its source in NAME/. Build them so that their webhooks bind to loopback.
"""

from collections.abc import Collection
from pathlib import Path

import yaml

from . import crds
from .kube import CRD
from .pki import LOOPBACK, Certificate
from .process import Process, free_port
from .site import Site, encode
from .web import Json, fetch

# Where a source differs from NAME/config/crd/bases and NAME/config/webhook.
CONFIG = {"cabpk": "capi/bootstrap/kubeadm/config", "kcp": "capi/controlplane/kubeadm/config"}
CRD_FOLDERS = {"capv": "default/crd/bases", "capm3": "../openshift/capi-operator-manifests/default"}
WEBHOOK_FOLDERS = {"capv": "govmomi/webhook"}
# Other projects' kinds, without which a manager exits.
NEEDS = {
    "capo": crds.stand_ins({"Image": "openstack.k-orc.cloud"}, "v1alpha1"),
    "capm3": crds.stand_ins({"BareMetalHost": "metal3.io"}, "v1alpha1"),
}
# These work in another API version than they store, so they need their conversion webhook.
CONVERTING = {"capm3"}
NO_MIGRATION = [f"--skip-crd-migration-phases={phase}" for phase in ("StorageVersionMigration", "CleanupManagedFields")]


def config(home: Path, project: str) -> Path:
    return home / CONFIG.get(project, f"{project}/config")


def their_crds(home: Path, *projects: str, whole: Collection[str] = ()) -> crds.Crds:
    """At their storage versions unless named in `whole`, and with the contract label that a release adds."""
    result: crds.Crds = {}
    for project in projects:
        result |= NEEDS.get(project, {})
        for name, crd in crds.from_folder(config(home, project) / CRD_FOLDERS.get(project, "crd/bases")).items():
            [stored] = (version for version in crd["spec"]["versions"] if version["storage"])
            contract = "v1beta2" if stored["name"] == "v1beta2" else "v1beta1"
            labels = crd["metadata"].get("labels", {}) if project in CONVERTING else {}
            metadata = {"name": name, "labels": labels or {f"cluster.x-k8s.io/{contract}": stored["name"]}}
            versions = crd["spec"]["versions"] if project in CONVERTING or name in whole else [stored]
            result[name] = {"metadata": metadata, "spec": {**crd["spec"], "versions": versions, "conversion": None}}
    return result


def launch(site: Site, binary: Path, *flags: str, kubeconfig: Path | None = None) -> Process:
    health = free_port()
    common = [f"--kubeconfig={kubeconfig or site.plane.admin_kubeconfig}", f"--health-addr=127.0.0.1:{health}"]
    manager = site.stack.enter_context(Process([binary, *common, *flags], site.folder / f"{binary.name}.log"))
    manager.until(lambda: fetch(f"http://127.0.0.1:{health}/readyz").status == 200, binary.name)
    return manager


def with_webhooks(site: Site, home: Path, project: str, *flags: str, kubeconfig: Path | None = None) -> Process:
    ca, port = Certificate(site.folder / f"{project}-ca", "hook-ca"), free_port()
    Certificate(site.folder / project, "hook", ca, LOOPBACK)
    serving = (f"--webhook-port={port}", f"--webhook-cert-dir={site.folder / project}", "--diagnostics-address=0")
    manager = launch(site, home / f"{project}-manager", *serving, *flags, kubeconfig=kubeconfig)

    def client(path: str) -> Json:
        return {"url": f"https://127.0.0.1:{port}{path}", **encode({"caBundle": ca.pem})}

    for name in their_crds(home, project):
        if len(site.plane.crds[name]["spec"]["versions"]) > 1:
            webhook = {"clientConfig": client("/convert"), "conversionReviewVersions": ["v1"]}
            site.kube.patch(CRD, name, spec={"conversion": {"strategy": "Webhook", "webhook": webhook}})
    manifests = config(home, project) / WEBHOOK_FOLDERS.get(project, "webhook") / "manifests.yaml"
    for configuration in yaml.safe_load_all(manifests.read_text()):
        for hook in configuration["webhooks"]:
            hook["clientConfig"] = client(hook["clientConfig"]["service"]["path"])
        site.kube.create(configuration["kind"], project, webhooks=configuration["webhooks"])
    return manager
