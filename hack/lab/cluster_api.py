"""Cluster API's own manager, v1.11 or later, with its webhooks."""

import copy
from contextlib import ExitStack
from pathlib import Path

from .control_plane import ControlPlane
from .crds import Crds
from .pki import LOOPBACK, Certificate
from .process import Process, free_port
from .site import encode
from .web import fetch

CORE, ADDONS = "cluster.x-k8s.io", "addons.cluster.x-k8s.io"
MACHINES = ("Machine", "MachineSet", "MachineDeployment", "MachineHealthCheck", "MachineDrainRule", "MachinePool")
# What it watches or makes, beside the kinds that we write.
KINDS = {
    **dict.fromkeys(MACHINES, CORE),
    "ClusterResourceSetBinding": ADDONS,
    "ExtensionConfig": f"runtime.{CORE}",
    **dict.fromkeys(("KubeadmControlPlane", "KamajiControlPlane"), f"controlplane.{CORE}"),
    "KubeadmConfig": f"bootstrap.{CORE}",
    **dict.fromkeys(
        ("OpenStackCluster", "OpenStackMachine", "Metal3Cluster", "Metal3Machine"), f"infrastructure.{CORE}"
    ),
}
HOOKS = {
    "mutate": {"Cluster": CORE, "MachineDeployment": CORE, "ClusterResourceSet": ADDONS},
    "validate": {"Cluster": CORE, "ClusterClass": CORE, "MachineDeployment": CORE, "ClusterResourceSet": ADDONS},
}


def as_installed(wanted: Crds) -> Crds:
    """With the contract label and the status subresource of a provider's release."""
    result = copy.deepcopy(wanted)
    for crd in result.values():
        [version] = crd["spec"]["versions"]
        version.setdefault("subresources", {"status": {}})
        crd["metadata"]["labels"] = {f"{CORE}/v1beta2": version["name"]}
    return result


def start(stack: ExitStack, folder: Path, plane: ControlPlane, binary: Path, topology: bool = True) -> Process:
    ca, port, health = Certificate(folder / "hook-ca", "hook-ca"), free_port(), free_port()
    Certificate(folder / "hook", "hook", ca, LOOPBACK)
    command: list[str | Path] = [
        binary, f"--kubeconfig={plane.admin_kubeconfig}", f"--feature-gates=ClusterTopology={str(topology).lower()}",
        f"--webhook-port={port}", f"--webhook-cert-dir={folder / 'hook'}", f"--health-addr=127.0.0.1:{health}",
        "--diagnostics-address=0", "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
    ]  # fmt: skip
    manager = stack.enter_context(Process(command, folder / "cluster-api.log"))
    manager.until(lambda: fetch(f"http://127.0.0.1:{health}/readyz").status == 200, "Cluster API's manager")
    for action, kinds in HOOKS.items():
        hooks = [
            {
                "name": f"{kind.lower()}.lab.invalid",
                "sideEffects": "None",
                "admissionReviewVersions": ["v1"],
                "rules": [
                    {
                        "apiGroups": [group],
                        "apiVersions": ["v1beta2"],
                        "operations": ["CREATE", "UPDATE"],
                        "resources": [plane.kube.kinds[kind][1]],
                    }
                ],
                "clientConfig": {
                    "url": f"https://127.0.0.1:{port}/{action}-{group.replace('.', '-')}-v1beta2-{kind.lower()}",
                    **encode({"caBundle": ca.pem}),
                },
            }
            for kind, group in kinds.items()
        ]
        plane.kube.create(f"{action[:-1].title()}ingWebhookConfiguration", "cluster-api", webhooks=hooks)
    return manager
