"""The managers that boot workers: Cluster API's and CAPO's with their webhooks, and the Machine API's provider.

`home` holds capi-manager, capo-manager and mapo-manager, and the sources of the first two in capi/ and capo/.
"""

from pathlib import Path

from . import crds, providers
from .kube import ApiError
from .process import Process, eventually
from .providers import launch, with_webhooks
from .site import Site

AS_OPENSHIFT_RUNS_IT = (
    "--additional-sync-machine-labels=.*",
    "--additional-sync-machine-annotations=.*",
    "--feature-gates=MachineSetPreflightChecks=false",
)


def their_crds(home: Path) -> crds.Crds:
    return providers.their_crds(home, "capi", "capo")


def start_cluster_api(site: Site, home: Path) -> list[Process]:
    managers = [
        with_webhooks(site, home, "capi", *providers.NO_MIGRATION, *AS_OPENSHIFT_RUNS_IT),
        with_webhooks(site, home, "capo"),
    ]

    def is_guarded() -> bool:
        """By the webhook that was registered last."""
        machine = {"flavor": "a", "image": {"filter": {"name": "a"}}, "providerID": "a"}
        try:
            site.kube.replace("OpenStackMachineTemplate", "probe", "default", spec={"template": {"spec": machine}})
        except ApiError as error:
            return "admission webhook" in str(error)
        return False

    eventually(is_guarded, "the webhooks")
    return managers


def start_machine_api(site: Site, home: Path) -> Process:
    return launch(site, home / "mapo-manager", "--metrics-bind-address=0")
