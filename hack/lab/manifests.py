"""Generates manifests/, the release payload's form of kustomize/default."""

import argparse
from itertools import groupby

import yaml

from . import tools
from .site import kustomize
from .web import Json

FOLDER = tools.ROOT / "manifests"
HEADER = "# Generated from kustomize/default by hack/manifests. Do not edit.\n"
NAME = "infracluster-controller"
# The payload applies files in the order of their names. Level 30 is Cluster API's, and its namespace
# is made at that level too. Monitoring waits for level 90, when its CRDs exist.
FILES = {
    "30_{}_00_rbac": ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"),
    "30_{}_01_network": ("Service", "NetworkPolicy"),
    "30_{}_02_deployment": ("ConfigMap", "Deployment"),
    "90_{}_00_monitoring": ("ServiceMonitor", "PrometheusRule"),
}


def render() -> dict[str, str]:
    objects = kustomize(tools.ROOT / "kustomize/default")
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
    argparse.ArgumentParser(prog="hack/manifests", description=__doc__).parse_args()
    files = render()
    FOLDER.mkdir(exist_ok=True)
    for name in on_disk().keys() - files.keys():
        (FOLDER / name).unlink()
    for name, text in files.items():
        (FOLDER / name).write_text(text)


if __name__ == "__main__":
    tools.main(main)
