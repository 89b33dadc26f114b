"""The program of each of OpenShift's containers, and the flags that keep it on loopback."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Program:
    binary: str
    # They follow the Pod's own, some of which would bind every interface. The kubelet fills in what is in braces.
    flags: tuple[str, ...]


MANAGER = ("--leader-elect=false", "--health-addr={health}", "--diagnostics-address=0")
WEBHOOK = (*MANAGER, "--webhook-port={webhook}", "--webhook-cert-dir={certificate}")
ORIGINAL = ("--kubeconfig={kubeconfig}", "--health-probe-bind-address={health}", "--metrics-bind-address=127.0.0.1:0")
OURS = (*ORIGINAL, "--metrics-cert-dir={root}")
APPROVER = ("--management-cluster-kubeconfig={kubeconfig}", "--workload-cluster-kubeconfig={kubeconfig}")
MIGRATION = Program("machine-api-migration", MANAGER)

# By the names of the Deployment and of its container.
PROGRAMS = {
    ("cluster-capi-operator", "cluster-capi-operator"): Program("cluster-capi-operator-manager", WEBHOOK),
    ("cluster-capi-operator", "machine-api-migration"): MIGRATION,
    ("capi-operator", "capi-operator"): Program("capi-operator", MANAGER),
    ("capi-installer", "capi-installer"): Program(
        "capi-installer", (*MANAGER, "--provider-image-dir={root}/var/lib/provider-images")
    ),
    ("capi-controllers", "capi-controllers"): Program("capi-controllers", WEBHOOK),
    ("capi-controllers", "machine-api-migration"): MIGRATION,
    ("capi-controller-manager", "manager"): Program("capi-manager", WEBHOOK),
    ("capo-controller-manager", "manager"): Program("capo-manager", WEBHOOK),
    ("capo-infracluster-controller", "manager"): Program("go-original", (*ORIGINAL, "--leader-elect=false")),
    ("machine-approver-capi", "machine-approver-controller"): Program(
        "machine-approver", (*APPROVER, "--leader-elect=false")
    ),
}
# It would only serve its Pod's metrics.
LEFT_OUT = {"kube-rbac-proxy"}
