"""Starts the cluster as the installer leaves it: on OpenStack, with TechPreview off."""

import json
import time
from contextlib import ExitStack
from pathlib import Path

from .. import crds, providers, releases, workers
from ..control_plane import ControlPlane
from ..kube import NAMESPACE
from ..pki import LOOPBACK, Certificate
from ..process import Process, eventually, free_port, repeating
from ..proxy import HttpProxy
from ..site import MACHINE_API, SECRET, Site, grant
from ..workers import Tenant
from . import machine_api, payload
from .operators import Operators
from .pods import RESTART_SECONDS, Pods

VERSION_OPERATOR = "cluster-version-operator"
NAMESPACES = (
    MACHINE_API, "openshift-config", "openshift-config-managed", "openshift-monitoring", "openshift-cluster-version",
    "openshift-cloud-credential-operator",
)  # fmt: skip
CONTROLLERS = ("deployment", "replicaset", "disruption", "serviceaccount-token", "clusterrole-aggregation")
VENDORED = "cluster-capi-operator/vendor/github.com/openshift/api/operator/v1alpha1/zz_generated.crd-manifests"


def platform_crds(home: Path, release: Path) -> crds.Crds:
    """Those of Cluster API come with TechPreview."""
    own = ("config.openshift.io", "machine.openshift.io")
    result = {name: crd for name, crd in crds.from_folder(release).items() if crd["spec"]["group"] in own}
    settings = ("Network", "Image", "ImageDigestMirrorSet", "ImageTagMirrorSet")
    result |= crds.stand_ins(dict.fromkeys(settings, own[0]), scope="Cluster")
    result |= crds.stand_ins(dict.fromkeys(("ServiceMonitor", "PrometheusRule"), "monitoring.coreos.com"))
    result |= crds.stand_ins({"CredentialsRequest": "cloudcredential.openshift.io"}) | providers.NEEDS["capo"]
    result |= crds.stand_ins({"ClusterVersionOperator": "operator.openshift.io"}, "v1alpha1", "Cluster")
    if any((home / VENDORED).glob("*clusterapis*")):
        result |= {
            name: crd for name, crd in crds.from_folder(home / VENDORED).items() if name.startswith("clusterapis.")
        }
    return result


class OpenShift:
    def __init__(
        self, stack: ExitStack, folder: Path, home: Path, release: Path, tenant: Tenant, images: dict[str, Path]
    ) -> None:
        """`release` has its CRDs and gates. The first of `images` is the binary under test."""
        self.folder, self.home, self.version = folder, home, releases.version(release)
        service_ca = Certificate(folder / "service-ca", "service-ca")
        serving = Certificate(folder / "service", "service", service_ca, (f"*.{NAMESPACE}.svc", *LOOPBACK))
        services = HttpProxy(lambda address: self.pods.webhook_behind(address), tls=serving.serve())
        (folder / "plane").mkdir()
        egress = through(stack.enter_context(services), service_ca, folder)
        self.plane = ControlPlane(stack, folder / "plane", egress, "--feature-gates=ImageVolume=true")
        self.plane.use_crds(platform_crds(home, release))
        self.site = Site(stack, folder, self.plane, next(iter(images.values())), tenant.cloud)
        self.install(tenant)

        self.pods = Pods(self.plane, home, folder / "pods", folder / "service", images)
        operators = Operators(self.site, release, service_ca.pem)
        operators.step()
        payload.write(home, self.version, stack.enter_context(payload.Registry(home)), folder / "payload")
        stack.enter_context(self.plane.controller_manager(*CONTROLLERS))
        self.version_operator = self.start_the_version_operator()
        stack.callback(lambda: self.version_operator.kill())
        stack.callback(self.pods.stop)
        for step in (operators.step, self.pods.step, self.keep_the_version_operator_running):
            stack.enter_context(repeating(step, 0.7))
        eventually(lambda: self.cluster_version().get("history"), "the cluster-version-operator", 120)

    def install(self, tenant: Tenant) -> None:
        site, kube = self.site, self.plane.kube
        for namespace in NAMESPACES:
            kube.create("Namespace", namespace)
        kube.create("ClusterRole", "root-path", rules=[{"nonResourceURLs": ["/"], "verbs": ["get"]}])
        grant(kube, "root-path", kind="Group", name="system:authenticated")
        site.facts = tenant.facts
        details = {"apiServerInternalIPs": site.facts["vips"], "ingressIPs": tenant.ingress}
        site.infrastructure("OpenStack", details | {"loadBalancer": {"type": tenant.balancer}})
        kube.create("FeatureGate", "cluster", spec={})
        kube.create("ClusterVersion", "version", spec={"clusterID": "00000000-0000-4000-8000-000000000000"})
        for kind in ("Network", "APIServer"):
            kube.create(kind, "cluster", spec={})
        machine_api.install(site, tenant)
        # CAPO writes to the cloud, so this goes round the proxy.
        site.front = site.cloud_front()
        site.secret(SECRET, {"clouds.yaml": site.clouds_yaml({"auth_url": f"{tenant.cloud.keystone}/v3"})}, MACHINE_API)
        site.secret("worker-user-data", {"userData": workers.USER_DATA, "disableTemplating": "true\n"}, MACHINE_API)
        site.secret("pull-secret", {".dockerconfigjson": '{"auths": {}}'}, "openshift-config")
        kube.create("ServiceAccount", VERSION_OPERATOR, "openshift-cluster-version")
        grant(
            kube, "cluster-admin", kind="ServiceAccount", name=VERSION_OPERATOR, namespace="openshift-cluster-version"
        )

    def cluster_version(self) -> dict[str, object]:
        return dict(self.plane.kube.call("GET", self.plane.kube.path("ClusterVersion", "version")).get("status", {}))

    def start_the_version_operator(self) -> Process:
        token = self.plane.kube.token_for(VERSION_OPERATOR, "openshift-cluster-version")
        kubeconfig = self.plane.kubeconfig(self.folder / "version-operator.kubeconfig", {"token": token})
        nowhere = f"http://127.0.0.1:{free_port()}"
        command: list[str | Path] = [
            self.home / VERSION_OPERATOR, "start", f"--kubeconfig={kubeconfig}", "--listen=", "--node-name=master-0",
            "--release-image=lab.invalid/release:lab", f"--update-service={nowhere}", f"--metrics-url={nowhere}",
            "--use-dns-for-services", "--v=2",
        ]  # fmt: skip
        return Process(
            command, self.folder / f"{VERSION_OPERATOR}.log", {"PAYLOAD_OVERRIDE": str(self.folder / "payload")}
        )

    def keep_the_version_operator_running(self) -> None:
        """It exits when the feature set changes."""
        if not self.version_operator.alive and time.time() > self.version_operator.started + RESTART_SECONDS:
            self.version_operator = self.start_the_version_operator()

    def logs(self) -> dict[str, str]:
        """By DEPLOYMENT/CONTAINER."""
        pods = self.pods.folder
        found = {str(log.parent.relative_to(pods)): log.read_text(errors="replace") for log in pods.glob("*/*/log")}
        return found | {VERSION_OPERATOR: self.version_operator.log}


def through(proxy: HttpProxy, ca: Certificate, folder: Path) -> str:
    """The flag that has the API server call Services through `proxy`, and never at their own addresses."""
    client, path = Certificate(folder / "egress", "kube-apiserver", ca), folder / "egress.json"
    tls = {"caBundle": str(ca.crt), "clientCert": str(client.crt), "clientKey": str(client.key)}
    connection = {"proxyProtocol": "HTTPConnect", "transport": {"tcp": {"url": proxy.url, "tlsConfig": tls}}}
    config = {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration"}
    path.write_text(json.dumps(config | {"egressSelections": [{"name": "cluster", "connection": connection}]}))
    return f"--egress-selector-config-file={path}"
