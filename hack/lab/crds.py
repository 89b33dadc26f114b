"""Sets of CRDs by name: generated from the operator's types, or read from a folder of real ones."""

import copy
import functools
import json
from pathlib import Path

import yaml

from . import tools
from .web import Json

Crds = dict[str, Json]
SCALE = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}


def generated() -> Crds:
    """A unit test in src/api/lab_crds.rs keeps the file current."""
    lines = (tools.HERE / "crds.jsonl").read_text().splitlines()
    return {crd["metadata"]["name"]: crd for crd in map(json.loads, lines)} | machines()


def machines() -> Crds:
    """Cluster API's MachineSet and Machine, schemaless, at each version that a Cluster can have."""
    result = stand_ins(dict.fromkeys(("MachineSet", "Machine"), "cluster.x-k8s.io"), "v1beta1")
    for crd in result.values():
        [older] = crd["spec"]["versions"]
        older["subresources"] = {"status": {}}
        if crd["spec"]["names"]["kind"] == "MachineSet":
            older["subresources"]["scale"] = SCALE
        crd["spec"]["versions"].append(older | {"name": "v1beta2", "storage": False})
    return result


@functools.cache
def from_folder(folder: Path) -> Crds:
    documents = (
        document
        for path in sorted(folder.glob("*.yaml"))
        for document in yaml.load_all(path.read_text(), yaml.CSafeLoader)
    )
    crds = {crd["metadata"]["name"]: crd for crd in documents if crd and crd.get("kind") == "CustomResourceDefinition"}
    if not crds:
        raise tools.LabError(f"{folder} has no CRDs")
    return crds


@functools.cache
def lean(folder: Path) -> Crds:
    """Without their descriptions, which are most of what the API server would decode for each read of a CRD."""

    def undescribed(fields: Json) -> Json:
        return {key: value for key, value in fields.items() if not (key == "description" and isinstance(value, str))}

    return dict(json.loads(json.dumps(from_folder(folder.resolve())), object_hook=undescribed))


def name_of(crds: Crds, kind: str) -> str | None:
    return next((name for name, crd in crds.items() if crd["spec"]["names"]["kind"] == kind), None)


def needed(crds: Crds, *kinds: str) -> Crds:
    """OpenShift's own, Cluster with its sets and Machines, and these. Large CRDs take seconds each to install."""
    own = ("config.openshift.io", "machine.openshift.io")
    return {
        name: crd
        for name, crd in crds.items()
        if crd["spec"]["group"] in own or crd["spec"]["names"]["kind"] in ("Cluster", "MachineSet", "Machine", *kinds)
    }


def served(crds: Crds, kind: str) -> list[str]:
    name = name_of(crds, kind)
    return [version["name"] for version in crds[name]["spec"]["versions"] if version["served"]] if name else []


def only(crds: Crds, **versions: str | None) -> Crds:
    """Keeps one version of each named kind, or drops the kind for None.

    There is no conversion webhook, so only what is written at the storage version is stored whole.
    """
    result = {}
    for name, crd in crds.items():
        kind = crd["spec"]["names"]["kind"]
        if kind not in versions:
            result[name] = crd
        elif versions[kind]:
            [kept] = (version for version in crd["spec"]["versions"] if version["name"] == versions[kind])
            result[name] = {**crd, "spec": {**crd["spec"], "versions": [{**kept, "served": True, "storage": True}]}}
    return result


def schemaless(crds: Crds, *kinds: str) -> Crds:
    """Lets objects of these kinds hold anything."""
    result = copy.deepcopy(crds)
    for crd in result.values():
        for version in crd["spec"]["versions"] if crd["spec"]["names"]["kind"] in kinds else ():
            version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return result


def stand_ins(groups: dict[str, str], version: str = "v1", scope: str = "Namespaced") -> Crds:
    """Schemaless CRDs for kinds that we have no types of, from their groups by kind."""
    result = {}
    for kind, group in groups.items():
        plural = kind.lower() + ("es" if kind.endswith("s") else "s")
        spec = {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True}],
        }
        result[f"{plural}.{group}"] = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    return schemaless(result, *groups)
