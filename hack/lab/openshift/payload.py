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
MANIFESTS = (
    "cluster-capi-operator/manifests/0000_*_cluster-api*",
    "cluster-machine-approver/manifests/0[01]-*",
    "cluster-machine-approver/manifests/04-deployment-capi.yaml",
    "cap[io]/openshift/manifests/0000_*",
)
# cluster-capi-operator reads this folder of each image. On 4.22 it pulls them, and after that its Pod mounts them.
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
            if source := manifests_in(self.home, name):
                tar.add(source, source.name)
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


def manifests_in(home: Path, image: str) -> Path | None:
    return home / IMAGE_FOLDERS[image] if image in IMAGE_FOLDERS and (home / IMAGE_FOLDERS[image]).exists() else None


def name_of(pull_spec: str) -> str:
    return pull_spec.partition("@")[0].rpartition("/")[2]


def digest(blob: bytes) -> str:
    return f"sha256:{hashlib.sha256(blob).hexdigest()}"


def write(home: Path, version: str, registry: Registry, folder: Path) -> None:
    """As building a release does, it fills in the version and the images. Those are then all on loopback."""
    (folder / "manifests").mkdir(parents=True)
    target = folder / "release-manifests"
    target.mkdir()
    for file in (file for pattern in MANIFESTS for file in home.glob(pattern)):
        name = file.name if file.name.startswith("0000_") else f"0000_50_cluster-machine-approver_{file.name}"
        text = file.read_text().replace(PLACEHOLDER_VERSION, version)
        if "images.json:" in text:
            text = re.sub(r'"([\w-]+)": "[^"]+"', lambda found: f'"{found[1]}": "{registry.pull_spec(found[1])}"', text)
        elif "name: capi-installer-images" in text:
            text = re.sub(r"([\w-]+): \S+:\1\n", lambda found: f"{found[1]}: {registry.pull_spec(found[1])}\n", text)
        (target / name).write_text(text)
    (target / "release-metadata").write_text(json.dumps({"kind": "cincinnati-metadata-v0", "version": version}))
    stream = {"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": {"name": version}}
    (target / "image-references").write_text(json.dumps(stream))
