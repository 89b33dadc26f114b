"""Stand-ins for the operators that only fill something in: the gates, the service CA and the cloud's credentials."""

from pathlib import Path

from .. import releases
from ..kube import CRD, NAMESPACE, racing
from ..site import MACHINE_API, SECRET, Site, encode

INJECT = "service.beta.openshift.io/inject-cabundle"
METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}


class Operators:
    def __init__(self, site: Site, release: Path, service_ca: str) -> None:
        self.site, self.kube, self.release = site, site.kube, release
        self.bundle = encode({"caBundle": service_ca})
        self.feature_set: str | None = None
        self.seen: set[tuple[str, int]] = set()

    def step(self) -> None:
        with racing():
            self.list_the_gates()
            self.copy_the_credentials()
            for kind in (CRD, "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
                for found in self.kube.with_headers(METADATA_ONLY).call("GET", self.kube.path(kind))["items"] or []:
                    if (key := (found["metadata"]["uid"], found["metadata"]["generation"])) not in self.seen:
                        self.inject_the_ca(kind, found["metadata"]["name"])
                        self.seen.add(key)

    def list_the_gates(self) -> None:
        gate = self.kube.call("GET", self.kube.path("FeatureGate", "cluster"))
        if (wanted := gate["spec"].get("featureSet") or "Default") != self.feature_set:
            gates = releases.feature_sets(self.release)[wanted]
            listed = {key: [{"name": name} for name in names] for key, names in gates.items()}
            status = {"featureGates": [listed | {"version": releases.version(self.release)}]}
            self.kube.patch("FeatureGate", "cluster", status=status)
            self.feature_set = wanted

    def copy_the_credentials(self) -> None:
        if self.kube.get("Namespace", NAMESPACE) and not self.kube.get("Secret", SECRET):
            source = self.kube.call("GET", self.kube.path("Secret", SECRET, MACHINE_API))
            self.kube.create("Secret", SECRET, data=source["data"])

    def inject_the_ca(self, kind: str, name: str) -> None:
        found = self.kube.call("GET", self.kube.path(kind, name))
        hooks = found.get("webhooks", [])
        if kind == CRD:
            self.kube.learn(found)
            # cluster-capi-operator 4.20 takes the CA off CAPO's CRDs again, which serve only one version.
            converts = sum(version["served"] for version in found["spec"]["versions"]) > 1
            conversion = found["spec"]["conversion"]
            hooks = [conversion["webhook"]] if converts and "webhook" in conversion else []
        lacking = [hook for hook in hooks if not self.bundle.items() <= hook["clientConfig"].items()]
        if lacking and INJECT in found["metadata"].get("annotations", {}):
            for hook in lacking:
                hook["clientConfig"] |= self.bundle
            self.kube.call("PUT", self.kube.path(kind, name), found)
