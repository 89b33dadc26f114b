"""Sets of CRDs by name: generated from the operator's types, or read from a folder of real ones."""

import functools
import json
from pathlib import Path

import yaml

from . import tools
from .web import Json

Crds = dict[str, Json]


def generated(generator: Path) -> Crds:
    return {crd["metadata"]["name"]: crd for crd in json.loads(tools.run(generator, what="generate the CRDs"))}


@functools.cache
def from_folder(folder: Path) -> Crds:
    documents = (document for path in sorted(folder.glob("*.yaml")) for document in yaml.load_all(path.read_text(), yaml.CSafeLoader))
    crds = {crd["metadata"]["name"]: crd for crd in documents if crd and crd.get("kind") == "CustomResourceDefinition"}
    if not crds:
        raise tools.LabError(f"{folder} has no CRDs")
    return crds


def name_of(crds: Crds, kind: str) -> str | None:
    return next((name for name, crd in crds.items() if crd["spec"]["names"]["kind"] == kind), None)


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
