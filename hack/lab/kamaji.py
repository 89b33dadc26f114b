"""Stands in for Kamaji and its control-plane provider, with an API server that runs already."""

from . import crds
from .control_plane import ControlPlane
from .kube import racing
from .site import Site, encode
from .web import Json

KIND = "KamajiControlPlane"
CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"


def stand_ins() -> crds.Crds:
    result = crds.stand_ins(dict.fromkeys((f"{KIND}Template", KIND), "controlplane.cluster.x-k8s.io"), "v1alpha2")
    for crd in result.values():
        crd["metadata"]["labels"] = {"cluster.x-k8s.io/v1beta2": "v1alpha2"}
        crd["spec"]["versions"][0]["subresources"] = {"status": {}}
    return result


class Kamaji:
    def __init__(self, site: Site, namespace: str, hosted: ControlPlane) -> None:
        self.kube, self.namespace, self.hosted = site.kube, namespace, hosted

    def step(self) -> None:
        with racing():
            for control_plane in self.kube.items(KIND, self.namespace):
                if control_plane.get("status", {}).get("version") != control_plane["spec"]["version"]:
                    self.serve(control_plane)

    def serve(self, control_plane: Json) -> None:
        metadata, spec = control_plane["metadata"], control_plane["spec"]
        cluster = metadata["labels"][CLUSTER_NAME]
        owner = {key: (control_plane | metadata)[key] for key in ("apiVersion", "kind", "name", "uid")}
        secrets = {
            "kubeconfig": {"value": self.hosted.admin_kubeconfig.read_text()},
            "ca": {"tls.crt": self.hosted.ca.pem, "tls.key": self.hosted.ca.key.read_text()},
        }
        for suffix, data in secrets.items():
            owned = {"labels": {CLUSTER_NAME: cluster}, "ownerReferences": [owner]}
            self.kube.replace("Secret", f"{cluster}-{suffix}", self.namespace, metadata=owned, data=encode(data))
        # The two fields that Kamaji's provider writes.
        address = {"apiServerFixedIP": "127.0.0.1", "apiServerPort": self.hosted.port}
        [infra_cluster] = self.kube.items("OpenStackCluster", self.namespace)
        self.kube.patch("OpenStackCluster", infra_cluster["metadata"]["name"], self.namespace, spec=address)
        counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas", "upToDateReplicas"), spec["replicas"])
        status = {"initialization": {"controlPlaneInitialized": True}, "externalManagedControlPlane": True}
        self.kube.patch(KIND, metadata["name"], self.namespace, status=status | counts | {"version": spec["version"]})
