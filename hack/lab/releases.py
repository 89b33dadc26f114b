"""Makes a site look like one OpenShift release, from a folder with its CRDs, gates, policies and payload."""

from pathlib import Path

import yaml

from .site import DRAINING_ACCOUNT, Site, grant, grant_everything
from .web import Json


def version(folder: Path) -> str:
    return f"{folder.name}.0"


def documents(folder: Path, pattern: str) -> list[Json]:
    return [yaml.load(path.read_text(), yaml.CSafeLoader) for path in sorted(folder.glob(pattern))]


def feature_sets(folder: Path) -> dict[str, Json]:
    """The enabled and the disabled gates, by feature set."""
    result = {}
    for path in folder.glob("featuregates/*.yaml"):
        [gates] = yaml.load(path.read_text(), yaml.CSafeLoader)["status"]["featureGates"]
        result[path.stem] = {key: [gate["name"] for gate in gates.get(key, [])] for key in ("enabled", "disabled")}
    return result


def customised(default: Json, enabled: list[str]) -> Json:
    """The gates under CustomNoUpgrade, which starts from the default set."""
    return {
        "enabled": [*default["enabled"], *enabled],
        "disabled": [name for name in default["disabled"] if name not in enabled],
    }


def become(site: Site, folder: Path, feature_set: str = "TechPreviewNoUpgrade", gates: Json | None = None) -> None:
    path = site.kube.path("ClusterVersion", "version")
    stored = site.kube.call("GET", path)
    stored["status"]["desired"]["version"] = version(folder)
    site.kube.call("PUT", f"{path}/status", stored)
    listed = {
        key: [{"name": name} for name in names] for key, names in (gates or feature_sets(folder)[feature_set]).items()
    }
    site.feature_set("" if feature_set == "Default" else feature_set, listed | {"version": version(folder)})


def grant_rights(site: Site, folder: Path) -> None:
    """Until the test ends, Cluster API's account is this release's, with its roles. Call it before `add_secrets`."""
    kube, shipped = site.kube, documents(folder, "rights/*.yaml")
    site.stack.callback(grant_everything, kube)
    kube.delete("ClusterRoleBinding", f"lab-cluster-admin-{DRAINING_ACCOUNT}")
    # OpenShift lets everyone read the path that Cluster API probes, and a plain API server does not.
    kube.replace("ClusterRole", "root-path", rules=[{"nonResourceURLs": ["/"], "verbs": ["get"]}])
    grant(kube, "root-path", kind="Group", name="system:authenticated")
    for each in shipped:
        kube.apply(each)
        site.stack.callback(kube.delete, each["kind"], each["metadata"]["name"])
    [site.draining_account] = {subject["name"] for each in shipped for subject in each.get("subjects", [])}
    if not kube.get("ServiceAccount", site.draining_account):
        kube.create("ServiceAccount", site.draining_account)


def is_applied(manifest: Json, feature_set: str, gates: Json, capabilities: set[str]) -> bool:
    """By the cluster-version operator. A capability that it does not know counts as off."""
    annotations = manifest["metadata"]["annotations"]
    if (capability := annotations.get("capability.openshift.io/name")) and capability not in capabilities:
        return False
    sets, needed = (annotations.get(f"release.openshift.io/feature-{key}") for key in ("set", "gate"))
    assert not (sets and needed), "a manifest with both annotations is never applied"
    if needed:
        return set(needed.split(",")) <= set(gates["enabled"])
    return not sets or feature_set in sets.split(",")
