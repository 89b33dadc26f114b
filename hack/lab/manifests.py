"""Generates manifests/, the release payload's form of kustomize/default, and what `install` has built in."""

import argparse
import re
import tempfile
from itertools import groupby
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from . import shipped, tools
from .site import POLICY_KINDS, kustomize, with_components
from .web import Json

Release = tuple[int, int]

FEATURE_SET, FEATURE_GATE = "release.openshift.io/feature-set", "release.openshift.io/feature-gate"
CAPABILITY = "capability.openshift.io/name"
FOLDER = tools.ROOT / "manifests"
HEADER = "# Generated from kustomize/default by hack/manifests. Do not edit.\n"
NAME = "infracluster-controller"
# A ClusterRole and its binding. Before that release, Cluster API's account may do everything.
DRAIN_RIGHTS, FIRST_WITHOUT_DRAIN_RIGHTS = f"{NAME}-drain", (4, 23)
# The payload applies files in the order of their names. Level 30 is Cluster API's, and its namespace
# is made at that level too. Monitoring waits for level 90, when its CRDs exist.
FILES = {
    "30_{}_00_rbac": (*POLICY_KINDS, "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"),
    "30_{}_01_network": ("Service", "NetworkPolicy"),
    "30_{}_02_deployment": ("ConfigMap", "Deployment"),
    "90_{}_00_monitoring": ("ServiceMonitor", "PrometheusRule"),
}


def release(text: str) -> Release:
    match = re.fullmatch(r"(\d+)\.(\d+)(\.\S+)?", text)
    if not match or (found := (int(match[1]), int(match[2]))) < (4, 15):
        raise argparse.ArgumentTypeError(f"{text!r} is not a release such as 4.20, from 4.15 on")
    return found


def page(text: str) -> str:
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.netloc or url.fragment:
        raise argparse.ArgumentTypeError(f"{text!r} is not the http(s) URL of a page")
    return text


def mark(target: Release | None) -> dict[str, str]:
    """When that release has cluster-capi-operator. A manifest may not have both annotations."""
    if target is None:
        # A release that lacks the capability passes these over, and one that has it may have it off.
        return {FEATURE_SET: "TechPreviewNoUpgrade", CAPABILITY: "ClusterAPI"}
    if target < (4, 19):
        return {FEATURE_SET: "TechPreviewNoUpgrade"}
    if target < (4, 22):
        return {FEATURE_SET: "CustomNoUpgrade,TechPreviewNoUpgrade"}
    return {FEATURE_GATE: "ClusterAPIMachineManagement"} | ({CAPABILITY: "ClusterAPI"} if target > (4, 22) else {})


def payload(target: Release | None, runbooks: str | None) -> list[Json]:
    components = [f"openshift-4.{target[1]}"] if target and target < (4, 17) else []
    with tempfile.TemporaryDirectory() as folder:
        objects = kustomize(with_components(Path(folder), tools.ROOT / "kustomize/default", *components))
    if target and target < FIRST_WITHOUT_DRAIN_RIGHTS:
        objects = [found for found in objects if found["metadata"]["name"] != DRAIN_RIGHTS]
    for found in objects:
        for part in (found, found.get("spec", {}).get("template")):
            if part:
                del part["metadata"]["annotations"][FEATURE_SET]
        found["metadata"]["annotations"] |= mark(target)
        if runbooks and found["kind"] == "PrometheusRule":
            for rule in (rule for group in found["spec"]["groups"] for rule in group["rules"]):
                rule["annotations"]["runbook_url"] = f"{runbooks}#{rule['alert'].lower()}"
    return objects


def render(target: Release | None = None, runbooks: str | None = None) -> dict[str, str]:
    objects = payload(target, runbooks)
    places = {kind: (file, n) for file, kinds in FILES.items() for n, kind in enumerate(kinds)}

    def place(found: Json) -> tuple[str, int, str, str]:
        return *places[found["kind"]], found["metadata"].get("namespace", ""), found["metadata"]["name"]

    def text(*documents: Json) -> str:
        return HEADER + yaml.safe_dump_all(documents, width=120)

    files = {
        f"0000_{file.format(NAME)}.yaml": text(*group)
        for file, group in groupby(sorted(objects, key=place), lambda o: place(o)[0])
    }
    [image] = (o["spec"]["template"]["spec"]["containers"][0]["image"] for o in objects if o["kind"] == "Deployment")
    tag = {"name": NAME, "from": {"kind": "DockerImage", "name": image}}
    return files | {
        "image-references": text(
            {"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "spec": {"tags": [tag]}}
        )
    }


def on_disk() -> dict[str, str]:
    return {path.name: path.read_text() for path in FOLDER.glob("*")}


def main() -> None:
    parser = argparse.ArgumentParser(prog="hack/manifests", description=__doc__)
    parser.add_argument(
        "--release", type=release, help="such as 4.22 (default: what is safe on every release from 4.17)"
    )
    parser.add_argument("--runbooks", type=page, metavar="URL", help="where you publish docs/troubleshooting.md")
    parser.add_argument("--output", type=Path, default=FOLDER, metavar="DIR", help="default: manifests/")
    options = parser.parse_args()
    files = render(options.release, options.runbooks)
    options.output.mkdir(parents=True, exist_ok=True)
    for old in options.output.glob(f"0000_*_{NAME}_*.yaml"):
        old.unlink()
    for name, text in files.items():
        (options.output / name).write_text(text)
    if options.output == FOLDER:
        shipped.FILE.write_text(shipped.render())


if __name__ == "__main__":
    tools.main(main)
