"""The Machine API's real controllers and webhooks, with its OpenStack provider, on the lab's Nova.

`home` holds the `PROGRAMS`, and the source of machine-api-operator in mao/.
"""

from contextlib import ExitStack
from pathlib import Path

from . import crds, releases, workers
from .cloud import Cloud
from .control_plane import ControlPlane
from .kube import CAPI_MACHINE, Kube
from .kubelets import Kubelets
from .pki import LOOPBACK, Certificate
from .process import Process, eventually, free_port
from .providers import launch
from .site import MACHINE_API, NAME, SECRET, Site, encode
from .web import Json
from .worker_managers import admit, documents
from .workers import Tenant

PROGRAMS = ("machineset-controller", "nodelink-controller", "machine-healthcheck", "mapo-manager")
ACCOUNT = "machine-api-controllers"
GROUP = "machine.openshift.io"
NAMESPACES = (MACHINE_API, "openshift-config", "openshift-config-managed")
CONTROLLERS = ("replicaset", "disruption")
PATIENCE = 600


def lacking(home: Path) -> list[str]:
    return [name for name in (*PROGRAMS, "mao") if not (home / name).exists()]


def shipped(home: Path, *patterns: str) -> list[Json]:
    paths = [path for pattern in patterns for path in (home / "mao/install").glob(pattern)]
    return [each for path in paths for each in documents(path.read_text())]


def other_crds(home: Path) -> crds.Crds:
    """What the controllers need beside Machines and sets."""
    [health_check] = shipped(home, "*_machinehealthcheck.crd.yaml")
    [dns] = crds.stand_ins({"DNS": "config.openshift.io"}, scope="Cluster").values()
    dns["spec"]["names"]["plural"], dns["metadata"]["name"] = "dnses", "dnses.config.openshift.io"
    return {crd["metadata"]["name"]: crd for crd in (health_check, dns)}


def bare_cluster(stack: ExitStack, folder: Path, binary: Path, home: Path, release: Path) -> Site:
    """On no platform yet, and with no trace of Cluster API."""
    (folder / "plane").mkdir()
    plane = ControlPlane(stack, folder / "plane")
    settings = {name: crd for name, crd in crds.from_folder(release).items() if name.endswith(".config.openshift.io")}
    machines = {crd["metadata"]["name"]: crd for crd in shipped(home, "*_machine*Default.crd.yaml")}
    plane.use_crds(settings | machines | other_crds(home))
    for namespace in NAMESPACES:
        plane.kube.create("Namespace", namespace)
    stack.enter_context(plane.controller_manager(*CONTROLLERS))
    return Site(stack, folder, plane, binary, None)


def install(site: Site, release: Path, platform: str, details: Json) -> None:
    """As the installer leaves a cluster: without TechPreview. It has no set yet."""
    site.openshift(platform, details)
    site.kube.delete("ClusterOperator", "cluster-api")
    site.kube.create("APIServer", "cluster", spec={})
    releases.become(site, release, "Default")
    site.secret("worker-user-data", {"userData": workers.USER_DATA, "disableTemplating": "true\n"}, MACHINE_API)


def cluster(
    stack: ExitStack, folder: Path, binary: Path, cloud: Cloud, home: Path, release: Path
) -> tuple[Site, Tenant]:
    """On OpenStack."""
    site, tenant = bare_cluster(stack, folder, binary, home, release), Tenant(cloud)
    site.cloud, site.facts = cloud, tenant.facts
    site.front = site.cloud_front()
    addresses = {"apiServerInternalIPs": tenant.facts["vips"], "ingressIPs": tenant.ingress}
    install(site, release, "OpenStack", addresses | {"loadBalancer": {"type": tenant.balancer}})
    # The provider writes to the cloud, so it goes round the proxy.
    site.secret(SECRET, {"clouds.yaml": site.clouds_yaml({"auth_url": f"{cloud.keystone}/v3"})}, MACHINE_API)
    start(site, home)
    return site, tenant


def start(site: Site, home: Path, migrates: bool = False, provider: str = "mapo-manager") -> None:
    """All four share one account, as they share one Pod."""
    site.kube.create("DNS", "cluster", spec={"baseDomain": "lab.invalid"})
    # That role has no rule until an operator for external remediation is installed.
    rights = [each for each in shipped(home, "*_rbac.yaml") if not each["metadata"]["name"].endswith("ext-remediation")]
    kubeconfig = admit(site, rights, ACCOUNT, MACHINE_API)
    namespace, no_metrics = f"--namespace={MACHINE_API}", "--metrics-bind-address=0"
    gates = f"--feature-gates=MachineAPIMigration={str(migrates).lower()}"
    ca, port = Certificate(site.folder / "machine-api-ca", "hook-ca"), free_port()
    Certificate(site.folder / "machine-api", "hook", ca, LOOPBACK)
    serving = (f"--webhook-port={port}", f"--webhook-cert-dir={site.folder / 'machine-api'}")

    # It listens on nothing.
    command: list[str | Path] = [home / "nodelink-controller", f"--kubeconfig={kubeconfig}", namespace]
    site.stack.enter_context(Process(command, site.folder / "nodelink-controller.log"))
    sets = launch(site, home / "machineset-controller", namespace, no_metrics, gates, *serving, kubeconfig=kubeconfig)
    launch(site, home / "machine-healthcheck", namespace, no_metrics, kubeconfig=kubeconfig)
    launch(site, home / provider, namespace, no_metrics, gates, kubeconfig=kubeconfig)
    sets.wait_for_log("Starting workers")
    register_the_webhooks(site.kube, port, ca)


def register_the_webhooks(kube: Kube, port: int, ca: Certificate) -> None:
    """As machine-api-operator does, except that a call that fails is not ignored."""
    for kind, verb, operations in (
        ("MutatingWebhookConfiguration", "mutate", ["CREATE"]),
        ("ValidatingWebhookConfiguration", "validate", ["CREATE", "UPDATE"]),
    ):
        hooks = []
        for resource in ("machine", "machineset"):
            url = f"https://127.0.0.1:{port}/{verb}-machine-openshift-io-v1beta1-{resource}"
            rule = {"apiGroups": [GROUP], "apiVersions": ["v1beta1"], "resources": [f"{resource}s"]}
            hook = {
                "name": f"{verb}.{resource}.{GROUP}",
                "clientConfig": {"url": url, **encode({"caBundle": ca.pem})},
                "rules": [rule | {"operations": operations}],
                "sideEffects": "None",
                "admissionReviewVersions": ["v1"],
                "timeoutSeconds": 30,
            }
            hooks.append(hook)
        kube.create(kind, "machine-api", webhooks=hooks)


def add_set(site: Site, name: str, replicas: int, provider_spec: Json) -> None:
    body = workers.source(provider_spec, name)
    spec = body["spec"] | {"replicas": replicas}
    site.kube.create("MachineSet", name, MACHINE_API, metadata=body["metadata"], spec=spec)


def change_set(site: Site, name: str, **provider_spec: object) -> None:
    template = {"spec": {"providerSpec": {"value": provider_spec}}}
    site.kube.patch("MachineSet", name, MACHINE_API, spec={"template": template})


def add_health_check(site: Site) -> None:
    """OpenShift's example, for the workers of every set."""
    labels = {f"{GROUP}/cluster-api-machine-role": "worker", f"{GROUP}/cluster-api-cluster": NAME}
    conditions = [{"type": "Ready", "status": status, "timeout": "300s"} for status in ("False", "Unknown")]
    spec = {"selector": {"matchLabels": labels}, "unhealthyConditions": conditions, "maxUnhealthy": "100%"}
    site.kube.create("MachineHealthCheck", "workers", MACHINE_API, spec=spec)


def wait_for_workers(site: Site, count: int) -> None:
    """Until there are exactly so many, and each is Running."""

    def phases() -> list[str | None]:
        return [each.get("status", {}).get("phase") for each in site.kube.items("Machine", MACHINE_API)]

    eventually(lambda: phases() == ["Running"] * count, f"{count} running workers", PATIENCE)


def servers(tenant: Tenant, detail: bool = False) -> list[Json]:
    url = f"{tenant.cloud.compute['nova']}/servers{'/detail' if detail else ''}"
    return list(tenant.session.call("GET", url).json()["servers"])


class BothApisKubelets(Kubelets):
    """For the Machine API's workers too."""

    def __init__(self, kube: Kube) -> None:
        super().__init__(kube)
        self.joined = {node["metadata"]["name"] for node in kube.items("Node")}

    def machines(self) -> list[Json]:
        of_cluster_api = super().machines() if CAPI_MACHINE in self.kube.kinds else []
        return of_cluster_api + self.kube.items("Machine", MACHINE_API)

    def join(self, machine: Json) -> None:
        """As kube-controller-manager would, it takes off the taint not-ready, which the autoscaler believes."""
        super().join(machine)
        self.kube.patch("Node", machine["metadata"]["name"], spec={"taints": None})

    def has_booted(self, machine: Json) -> bool:
        """The Machine API's provider also gives a server in ERROR its providerID."""
        state = machine["metadata"].get("annotations", {}).get(f"{GROUP}/instance-state")
        is_up = state in ("ACTIVE", "poweredOn") or not machine["apiVersion"].startswith(GROUP)
        return super().has_booted(machine) and is_up


class Gauge:
    """The extremes of what was there at once. Call `sample` again and again."""

    def __init__(self, site: Site, tenant: Tenant) -> None:
        self.kube, self.tenant = site.kube, tenant
        self.servers: list[int] = []
        self.usable_nodes: list[int] = []

    def sample(self) -> None:
        def is_usable(node: Json) -> bool:
            conditions = {each["type"]: each["status"] for each in node["status"].get("conditions", [])}
            return conditions.get("Ready") == "True" and not node["spec"].get("unschedulable")

        self.usable_nodes.append(sum(map(is_usable, self.kube.items("Node"))))
        self.servers.append(len(servers(self.tenant)))
