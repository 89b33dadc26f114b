"""One whole lab, for the commands that need a single cluster."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import cloud, crds, site, tools
from .control_plane import ControlPlane


def release_binary() -> Path:
    tools.say("Building the operator for release")
    return tools.build("--release")["infracluster-controller"]


@contextmanager
def lab(binary: Path | None = None, with_cloud: bool = True, real_crds: Path | None = None) -> Iterator[site.Site]:
    """An empty cluster with the default RBAC. Without a `binary`, the debug build runs on it."""
    tools.say("Building the operator")
    built = tools.build("--bins", "--examples")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="infracluster-lab-")))
        openstack = None
        if with_cloud:
            tools.say("Starting Keystone and Neutron")
            openstack = cloud.start(stack, folder / "cloud")
        tools.say("Starting etcd and kube-apiserver")
        plane = ControlPlane(stack, folder / "plane")
        plane.use_crds(crds.generated(built["lab-crds"]) | (crds.from_folder(real_crds) if real_crds else {}))
        site.prepare(plane)
        cluster = site.Site(stack, folder, plane, binary or built["infracluster-controller"], openstack)
        cluster.install()
        yield cluster
