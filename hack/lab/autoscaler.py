"""OpenShift's cluster autoscaler, in a hurry.

`home` holds cluster-autoscaler, and the source of its operator in cluster-autoscaler-operator/.
"""

from pathlib import Path

from .process import Process, free_port
from .site import MACHINE_API, Site
from .web import fetch
from .worker_managers import admit, documents

NEEDS = ("cluster-autoscaler", "cluster-autoscaler-operator")
ACCOUNT = "cluster-autoscaler"
UNNEEDED_SECONDS = 8
# Those that its operator passes.
FLAGS = (
    "--cloud-provider=openshift",
    f"--namespace={MACHINE_API}",
    "--max-bulk-soft-taint-count=0",
    "--kube-api-content-type=application/json",
)
HURRY = (
    "--scan-interval=2s",
    f"--scale-down-unneeded-time={UNNEEDED_SECONDS}s",
    "--scale-down-delay-after-add=1s",
    "--scale-down-delay-after-failure=1s",
    "--unremovable-node-recheck-timeout=2s",
)


def start(site: Site, home: Path) -> Process:
    rights = documents((home / "cluster-autoscaler-operator/install/03_rbac.yaml").read_text())
    kubeconfig = admit(site, [each for each in rights if each["metadata"]["name"] == ACCOUNT], ACCOUNT, MACHINE_API)
    address = f"127.0.0.1:{free_port()}"
    local = (f"--kubeconfig={kubeconfig}", f"--address={address}", "--leader-elect=false", "--v=2")
    command: list[str | Path] = [home / "cluster-autoscaler", *FLAGS, *HURRY, *local]
    process = Process(command, site.folder / "cluster-autoscaler.log", {"OPENSHIFT_CLUSTERAPI_DISABLE": "true"})
    site.stack.enter_context(process)
    process.until(lambda: fetch(f"http://{address}/health-check").status == 200, "the autoscaler")
    return process


def cover(site: Site, name: str, fewest: int, most: int) -> None:
    """As a MachineAutoscaler does."""
    key = "machine.openshift.io/cluster-api-autoscaler-node-group-{}-size"
    annotations = {key.format("min"): str(fewest), key.format("max"): str(most)}
    site.kube.patch("MachineSet", name, MACHINE_API, metadata={"annotations": annotations})
