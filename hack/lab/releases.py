"""Makes a site look like one OpenShift release, from a folder with its CRDs, gates, policies and payload."""

from pathlib import Path

import yaml

from .site import Site
from .web import Json


def version(folder: Path) -> str:
    return f"{folder.name}.0"


def documents(folder: Path, pattern: str) -> list[Json]:
    return [yaml.safe_load(path.read_text()) for path in sorted(folder.glob(pattern))]


def feature_sets(folder: Path) -> dict[str, Json]:
    """The enabled and the disabled gates, by feature set."""
    result = {}
    for path in folder.glob("featuregates/*.yaml"):
        [gates] = yaml.safe_load(path.read_text())["status"]["featureGates"]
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
