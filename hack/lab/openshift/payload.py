"""The part of a release's payload that is about Cluster API, and a registry for the images that carry manifests."""

import gzip
import hashlib
import io
import json
import re
import tarfile
from pathlib import Path

from ..proxy import Call, HttpProxy
from ..web import Reply

PLACEHOLDER_VERSION = "0.0.1-snapshot"
MANIFESTS = {
    "cluster-capi-operator/manifests": "0000_30_*",
    "cluster-machine-approver/manifests": "0[01]-*",
    "capi/openshift/manifests": "0000_*",
    "capo/openshift/manifests": "0000_*",
}
APPROVER = "cluster-machine-approver/manifests/04-deployment-capi.yaml"
# From 4.22, cluster-capi-operator pulls these images to read this folder of each.
IMAGE_FOLDERS = {
    "cluster-capi-controllers": "capi/openshift/capi-operator-manifests",
    "openstack-cluster-api-controllers": "capo/openshift/capi-operator-manifests",
    "cluster-capi-operator": "cluster-capi-operator/capi-operator-manifests",
}
OCI = "application/vnd.oci.image"


class Registry(HttpProxy):
    """Any other image is there too, and empty."""

    def __init__(self, home: Path) -> None:
        super().__init__(lambda path: self.url + path)
        self.home, self.blobs = home, dict[str, bytes]()
        self.intercept = self.answer

    def answer(self, call: Call) -> Reply:
        _, _, name, *rest = call.path.split("/")
        if not rest:
            return Reply(200, b"{}", {})
        if rest[0] == "blobs":
            return Reply(200, self.blobs[rest[1]], {})
        return Reply(200, self.manifest(name), {"content-type": f"{OCI}.manifest.v1+json"})

    def pull_spec(self, name: str) -> str:
        return f"{self.url.removeprefix('http://')}/{name}@{digest(self.manifest(name))}"

    def manifest(self, name: str) -> bytes:
        layer = io.BytesIO()
        with tarfile.open(fileobj=layer, mode="w") as tar:
            if name in IMAGE_FOLDERS and (self.home / IMAGE_FOLDERS[name]).exists():
                tar.add(self.home / IMAGE_FOLDERS[name], "capi-operator-manifests")
        config = {"os": "linux", "rootfs": {"type": "layers", "diff_ids": [digest(layer.getvalue())]}}
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": self.store(json.dumps(config).encode(), "config.v1+json"),
            "layers": [self.store(gzip.compress(layer.getvalue(), mtime=0), "layer.v1.tar+gzip")],
        }
        return json.dumps(manifest).encode()

    def store(self, blob: bytes, kind: str) -> dict[str, object]:
        self.blobs[digest(blob)] = blob
        return {"mediaType": f"{OCI}.{kind}", "digest": digest(blob), "size": len(blob)}


def digest(blob: bytes) -> str:
    return f"sha256:{hashlib.sha256(blob).hexdigest()}"


def write(home: Path, version: str, registry: Registry, folder: Path) -> None:
    """As building a release does, it fills in the version and the images. Those are then all on loopback."""
    (folder / "manifests").mkdir(parents=True)
    target = folder / "release-manifests"
    target.mkdir()
    files = [file for source, pattern in MANIFESTS.items() for file in (home / source).glob(pattern)]
    for file in [*files, home / APPROVER]:
        name = file.name if file.name.startswith("0000_") else f"0000_50_cluster-machine-approver_{file.name}"
        text = file.read_text().replace(PLACEHOLDER_VERSION, version)
        if "images.json:" in text:
            text = re.sub(r'"([\w-]+)": "[^"]+"', lambda found: f'"{found[1]}": "{registry.pull_spec(found[1])}"', text)
        (target / name).write_text(text)
    (target / "release-metadata").write_text(json.dumps({"kind": "cincinnati-metadata-v0", "version": version}))
    stream = {"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": {"name": version}}
    (target / "image-references").write_text(json.dumps(stream))
