"""One whole lab, for the commands that need a single cluster."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import cloud, compute, crds, site, tools, workers
from .control_plane import ControlPlane


def release_binary() -> Path:
    tools.say("Building the operator for release")
    return tools.build("--release")["infracluster-controller"]


def image_binary() -> Path:
    tools.say("Building the manager as the image has it")
    return tools.build("--profile=image", "--no-default-features")["infracluster-controller"]


@contextmanager
def lab(
    binary: Path | None = None, with_cloud: bool = True, real_crds: Path | None = None, with_workers: bool = False
) -> Iterator[site.Site]:
    """An empty cluster with the default RBAC. Without a `binary`, the debug build runs on it."""
    if not binary:
        tools.say("Building the operator")
        binary = tools.build()["infracluster-controller"]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="infracluster-lab-")))
        openstack = None
        if with_cloud:
            tools.say("Starting Keystone and Neutron")
            openstack = cloud.start(stack, folder / "cloud")
            if with_workers:
                tools.say("Starting Nova, Placement, Glance and Cinder")
                compute.start(stack, folder / "compute", openstack)
        tools.say("Starting etcd and kube-apiserver")
        plane = ControlPlane(stack, folder / "plane")
        own = crds.generated() | (workers.stand_ins() if with_workers else {})
        plane.use_crds(own | (crds.from_folder(real_crds) if real_crds else {}))
        site.prepare(plane)
        cluster = site.Site(stack, folder, plane, binary, openstack)
        cluster.install()
        yield cluster
