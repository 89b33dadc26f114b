"""What the installer and the Machine API's controllers leave. Those controllers do not run."""

from .. import workers
from ..kubelets import HEALTHY
from ..site import MACHINE_API, Site
from ..workers import SOURCE, Tenant

WORKER = f"{SOURCE}-first"
# Until an object says who is in charge of it, the migration leaves it alone.
IN_CHARGE = {"authoritativeAPI": "MachineAPI"}


def install(site: Site, tenant: Tenant) -> None:
    """The control plane's Machines have no providerSpec. So they get no mirror, as under a ControlPlaneMachineSet."""
    site.machines()
    for machine in site.kube.items("Machine", MACHINE_API):
        site.kube.patch("Machine", machine["metadata"]["name"], MACHINE_API, status=IN_CHARGE)
    workers.add_source(site, tenant.spec)
    site.kube.patch("MachineSet", SOURCE, MACHINE_API, spec={"replicas": 1})
    add_worker(site, tenant)
    counts = dict.fromkeys(("replicas", "fullyLabeledReplicas", "readyReplicas", "availableReplicas"), 1)
    site.kube.patch("MachineSet", SOURCE, MACHINE_API, status=counts | IN_CHARGE)


def add_worker(site: Site, tenant: Tenant) -> None:
    source = site.kube.call("GET", site.kube.path("MachineSet", SOURCE, MACHINE_API))
    template, provider = source["spec"]["template"], {"providerID": f"openstack:///{tenant.boot(WORKER)}"}
    labels = {"node-role.kubernetes.io/worker": ""}
    node = site.kube.create("Node", WORKER, metadata={"labels": labels}, spec=provider, status=HEALTHY)
    owner = {key: source[key] for key in ("apiVersion", "kind")} | {"name": SOURCE, "uid": source["metadata"]["uid"]}
    metadata = template["metadata"] | {
        "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}],
        "finalizers": ["machine.machine.openshift.io"],
    }
    status = {"phase": "Running", "nodeRef": {"kind": "Node", "name": WORKER, "uid": node["metadata"]["uid"]}}
    spec = template["spec"] | provider
    site.kube.create("Machine", WORKER, MACHINE_API, metadata=metadata, spec=spec, status=status | IN_CHARGE)
