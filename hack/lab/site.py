"""Makes a control plane look like an OpenShift cluster, and runs the operator on it."""

import base64
import functools
import json
import os
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from . import tools
from .cloud import Cloud
from .control_plane import CHANGES, ControlPlane
from .kube import NAMESPACE, Kube, address_of
from .manager import Manager
from .process import eventually
from .proxy import HttpProxy, TcpProxy
from .topologies import REGION
from .web import Json, Reply

NAME = "lab-x7k2p"
RELEASE = "4.20.0"
ACCOUNT = "infracluster-controller"
MACHINE_API = "openshift-machine-api"
SECRET = "openstack-cloud-credentials"
NAMESPACES = (NAMESPACE, MACHINE_API, "openshift-config", "openshift-monitoring")
APPROVER, APPROVERS_NAMESPACE = "machine-approver-capi", "openshift-cluster-machine-approver"
# Through 4.21, Cluster API drains as this account, which may do everything.
DRAINING_ACCOUNT = "cluster-capi-operator"
PROVIDERS = ("capi", "capo", "capa", "capz", "capg", "capv", "capm3", "capi-ibmcloud")
POLICY_KINDS = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
ACCESS_KINDS = ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", *POLICY_KINDS)


@functools.cache
def kustomize(path: Path) -> list[Json]:
    kubectl = tools.control_plane_binaries()["kubectl"]
    return list(yaml.load_all(tools.run(kubectl, "kustomize", path, what=f"build {path}"), yaml.CSafeLoader))


def with_components(folder: Path, overlay: Path, *components: str) -> Path:
    """A user's own kustomization, as the install page has it."""
    paths = [
        os.path.relpath(path, folder)
        for path in (overlay, *(overlay.parent / "components" / name for name in components))
    ]
    (folder / "kustomization.yaml").write_text(json.dumps({"resources": paths[:1], "components": paths[1:]}))
    return folder


def identity(found: Json) -> tuple[str, str, str]:
    return found["kind"], found["metadata"]["name"], found["metadata"].get("namespace", "")


def encode(data: Mapping[str, str | bytes]) -> dict[str, str]:
    return {
        key: base64.b64encode(value.encode() if isinstance(value, str) else value).decode()
        for key, value in data.items()
    }


def prepare(plane: ControlPlane) -> None:
    """What OpenShift has before the operator is installed, and what outlives any one test."""
    kube = plane.kube
    for namespace in (*NAMESPACES, APPROVERS_NAMESPACE):
        kube.create("Namespace", namespace)
    kube.create("ServiceAccount", ACCOUNT)
    kube.create("ServiceAccount", "prometheus-k8s", "openshift-monitoring")
    kube.create("ClusterRole", "prometheus-k8s", rules=[{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}])
    grant(kube, "prometheus-k8s", kind="ServiceAccount", name="prometheus-k8s", namespace="openshift-monitoring")
    for provider in PROVIDERS:
        add_deployment(kube, f"{provider}-controller-manager")
    add_deployment(kube, APPROVER, namespace=APPROVERS_NAMESPACE)
    kube.create("ServiceAccount", DRAINING_ACCOUNT)
    grant_everything(kube)


def grant_everything(kube: Kube) -> None:
    grant(kube, "cluster-admin", kind="ServiceAccount", name=DRAINING_ACCOUNT, namespace=NAMESPACE)


def grant(kube: Kube, role: str, **subject: str) -> None:
    name = f"lab-{role}-{subject['name']}"
    kube.replace("ClusterRoleBinding", name, subjects=[subject], roleRef={"kind": "ClusterRole", "name": role})


def add_deployment(kube: Kube, name: str, ready: int = 1, namespace: str = NAMESPACE) -> None:
    """One that runs nothing, with the status that its controller would give it."""
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "manager", "image": "lab"}]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": pod}
    kube.replace("Deployment", name, namespace, spec=spec, status={"replicas": 1, "readyReplicas": ready})


class Site:
    def __init__(self, stack: ExitStack, folder: Path, plane: ControlPlane, binary: Path, cloud: Cloud | None) -> None:
        self.stack, self.folder, self.plane, self.binary, self.cloud = stack, folder, plane, binary, cloud
        self.managers: list[Manager] = []
        self.audit_offset = plane.audit_log.stat().st_size
        self.infra_kind = "OpenStackCluster"
        self.flags: list[str] = []
        self.draining_account = DRAINING_ACCOUNT
        self.env: dict[str, str] = {}
        # The seconds that a command may take.
        self.patience = 120

    @property
    def kube(self) -> Kube:
        return self.plane.kube

    def install(self, overlay: Path = tools.ROOT / "kustomize/default") -> None:
        """Gives the ServiceAccount exactly this overlay's rights, and managers its arguments and variables."""
        objects = kustomize(overlay)
        [pod] = (o["spec"]["template"]["spec"] for o in objects if o["kind"] == "Deployment")
        self.flags = pod["containers"][0]["args"]
        self.env = {entry["name"]: entry["value"] for entry in pod["containers"][0]["env"]}
        if self.plane.overlay == overlay:
            return
        # Overlays have most of these in common.
        installed = kustomize(self.plane.overlay) if self.plane.overlay else []
        kept = {identity(each) for each in objects if each in installed}
        for kind in ACCESS_KINDS:
            for old in self.kube.items(kind, ""):
                is_ours = old["metadata"].get("labels", {}).get("app.kubernetes.io/name") == ACCOUNT
                if is_ours and identity(old | {"kind": kind}) not in kept:
                    self.kube.delete(*identity(old | {"kind": kind}))
        for new in objects:
            if new["kind"] in ACCESS_KINDS and identity(new) not in kept:
                self.kube.apply(new)
        self.plane.overlay = overlay

    def clear(self) -> None:
        custom = map(address_of, self.plane.crds.values())
        for kind in (*custom, "Node", "Secret", "ValidatingWebhookConfiguration"):
            self.kube.purge(kind)
        kept = [(kind, namespace) for kind in ("Lease", "Event") for namespace in (NAMESPACE, MACHINE_API)]
        for kind, namespace in (*kept, ("ConfigMap", "openshift-config")):
            self.kube.call("DELETE", self.kube.path(kind, "", namespace))

    def openshift(self, platform: str, details: Json, spec: Json | None = None, **status: Any) -> None:
        self.infrastructure(platform, details, spec, **status)
        self.kube.create("ClusterOperator", "cluster-api", spec={})
        self.feature_set("TechPreviewNoUpgrade")
        release = {
            "desired": {"version": RELEASE, "image": "lab"},
            "observedGeneration": 1,
            "versionHash": "lab",
            "availableUpdates": [],
        }
        self.kube.create("ClusterVersion", "version", spec={"clusterID": "00000000-0000-4000-8000-000000000000"})
        path = self.kube.path("ClusterVersion", "version")
        self.kube.call("PUT", f"{path}/status", {**self.kube.call("GET", path), "status": release})

    def set_release(self, version: str) -> None:
        self.kube.patch("ClusterVersion", "version", status={"desired": {"version": version}})
        self.feature_set("TechPreviewNoUpgrade", {"version": version})

    def infrastructure(self, platform: str, details: Json, spec: Json | None = None, **status: Any) -> None:
        status = {
            "infrastructureName": NAME,
            "apiServerInternalURI": "https://api-int.lab.invalid:6443",
            "controlPlaneTopology": "HighlyAvailable",
            "platformStatus": {"type": platform, platform.lower(): details},
            **status,
        }
        self.kube.replace(
            "Infrastructure", "cluster", spec={"platformSpec": {"type": platform, **(spec or {})}}, status=status
        )

    def feature_set(self, name: str, *gates: Json) -> None:
        self.kube.replace(
            "FeatureGate",
            "cluster",
            spec={"featureSet": name},
            status={"featureGates": list(gates or [{"version": RELEASE}])},
        )

    def machine(self, name: str, role: str = "master", **spec: Any) -> None:
        labels = {f"machine.openshift.io/cluster-api-machine-{key}": role for key in ("role", "type")}
        self.kube.create("Machine", name, MACHINE_API, metadata={"labels": labels}, spec=spec)

    def openstack(self, topology: str = "standard", machines: bool = True, **details: Any) -> Json:
        """A cluster installed on that topology. Its cloud calls pass through `self.front`."""
        assert self.cloud
        self.facts = self.cloud.topologies[topology]
        self.openshift(
            "OpenStack",
            {
                "apiServerInternalIPs": self.facts["vips"],
                "loadBalancer": {"type": "OpenShiftManagedDefault"},
                **details,
            },
        )
        self.front = self.cloud_front()
        self.credentials()
        if machines:
            self.machines()
        return self.facts

    def machines(self) -> None:
        for n, server in enumerate(self.facts["servers"]):
            self.machine(f"master-{n}", providerID=f"openstack:///{server}")

    def node(self, name: str, server: str, addresses: list[str]) -> None:
        self.kube.create(
            "Node",
            name,
            metadata={"labels": {"node-role.kubernetes.io/master": ""}},
            spec={"providerID": f"openstack:///{server}"},
            status={"addresses": [{"type": "InternalIP", "address": address} for address in addresses]},
        )

    def cloud_front(self, neutron: str = "", **options: Any) -> HttpProxy:
        """Keystone under /identity, Neutron under /network and the others by name, with the catalog to match."""
        assert self.cloud
        keystone, listed = self.cloud.keystone, self.cloud.neutron
        others = {name: f"http://{urlsplit(url).netloc}" for name, url in self.cloud.compute.items()}

        def route(path: str) -> str:
            if (name := path.split("/")[1]) in others:
                return others[name] + path.removeprefix(f"/{name}")
            return (
                keystone + path.removeprefix("/identity")
                if path.startswith("/identity")
                else (neutron or listed) + path.removeprefix("/network")
            )

        def rewrite(reply: Reply) -> Reply:
            if "x-subject-token" in reply.headers:
                for name, url in {"network": listed, **others}.items():
                    reply.body = reply.body.replace(url.encode(), f"{front.url}/{name}".encode())
            return reply

        front = self.stack.enter_context(HttpProxy(route, **options))
        front.rewrite = rewrite
        return front

    def api_front(self) -> HttpProxy:
        """The API server over HTTP/1, for faults in single requests."""
        front = HttpProxy(
            lambda path: self.plane.url + path, tls=self.plane.serving.serve(), upstream_tls=self.kube.tls
        )
        return self.stack.enter_context(front)

    def api_link(self) -> TcpProxy:
        """The API server behind a link that can be cut."""
        return self.stack.enter_context(TcpProxy(self.plane.port))

    def clouds_yaml(self, auth: Json | None = None, **settings: Any) -> str:
        """`auth` is laid over a password login, and a None in it drops the key."""
        name = self.facts["name"]
        login = {"auth_url": f"{self.front.url}/identity/v3", "username": name, "password": self.facts["password"]}
        login |= {"project_name": name, "user_domain_name": "Default", "project_domain_name": "Default", **(auth or {})}
        cloud = {
            "auth": {key: value for key, value in login.items() if value is not None},
            "region_name": REGION,
            **settings,
        }
        return yaml.safe_dump({"clouds": {"openstack": cloud}})

    def credentials(self, clouds_yaml: str | bytes | None = None, **more: str) -> None:
        self.secret(SECRET, {"clouds.yaml": clouds_yaml or self.clouds_yaml(), **more})

    def secret(self, name: str, data: Mapping[str, str | bytes], namespace: str = NAMESPACE) -> None:
        metadata = {"name": name, "namespace": namespace}
        self.kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": encode(data)})

    def start(
        self, *flags: str, server: str | None = None, env: Mapping[str, str] | None = None, peer: Path | None = None
    ) -> Manager:
        """As the Deployment would, but on free ports. A `peer` gets no flag that the Go original lacks."""
        name = f"manager-{len(self.managers)}"
        token = self.kube.token_for("peer" if peer else ACCOUNT)
        (self.folder / f"{name}.token").write_text(token)
        kubeconfig = self.plane.kubeconfig(
            self.folder / f"{name}.kubeconfig", {"tokenFile": str(self.folder / f"{name}.token")}, server
        )
        ours = [] if peer else [*self.flags, f"--metrics-cert-dir={self.folder / 'certs'}"]
        common = [
            f"--kubeconfig={kubeconfig}",
            "--health-probe-bind-address=127.0.0.1:0",
            "--metrics-bind-address=127.0.0.1:0",
        ]
        env = env if peer else {**self.env, **(env or {})}
        manager = Manager([peer or self.binary, *ours, *common, *flags], self.folder / f"{name}.log", token, env)
        self.managers.append(self.stack.enter_context(manager))
        return manager

    def as_account(self, account: str = ACCOUNT) -> Kube:
        """A client with that ServiceAccount's rights."""
        client = Kube(self.kube.url, self.kube.token_for(account), self.kube.tls)
        client.kinds = self.kube.kinds
        return client

    def admit_peer(self) -> None:
        """A ServiceAccount for another controller, whose own RBAC is not under test."""
        self.kube.replace("ServiceAccount", "peer")
        grant(self.kube, "cluster-admin", kind="ServiceAccount", name="peer", namespace=NAMESPACE)

    def command(
        self, *args: str, env: Mapping[str, str] | None = None, stdin: bytes = b""
    ) -> subprocess.CompletedProcess[str]:
        """Runs the binary as an administrator would."""
        # As in the Deployment. The system's CAs sign nothing here, and reading them is half of a command's work.
        env = {"KUBECONFIG": str(self.plane.admin_kubeconfig), "SSL_CERT_FILE": os.devnull, **(env or {})}
        done = subprocess.run(
            [self.binary, *args],
            cwd=self.folder,
            env=env,
            input=stdin,
            capture_output=True,
            timeout=self.patience,
            check=False,
        )
        return subprocess.CompletedProcess(args, done.returncode, done.stdout.decode(), done.stderr.decode())

    def kubectl(self, *args: str, stdin: str = "") -> str:
        command: list[str | Path] = [self.plane.binaries["kubectl"], f"--kubeconfig={self.plane.admin_kubeconfig}"]
        command += [f"--cache-dir={self.folder / 'kubectl'}", *args, *(["-f-"] if stdin else [])]
        done = subprocess.run(command, input=stdin.encode(), env={}, stdout=subprocess.PIPE, timeout=120, check=True)
        return done.stdout.decode()

    def as_kubectl_reads(self, text: str) -> list[Json]:
        """The objects in this YAML, by Kubernetes' own reader."""
        lines = self.kubectl("patch", "--local", "--type=merge", "-p{}", "-ojsonpath={@}{'\\n'}", stdin=text)
        return [json.loads(line) for line in lines.split("\n") if line]

    def conditions(self) -> dict[str, Json]:
        """Ours, without the InfraCluster prefix."""
        stored = (self.kube.get("ClusterOperator", "cluster-api") or {}).get("status", {}).get("conditions", [])
        return {c["type"].removeprefix("InfraCluster"): c for c in stored if c["type"].startswith("InfraCluster")}

    def condition(self, kind: str, reason: str, status: str = "True", timeout: float = 40) -> Json:
        def found() -> Json | None:
            condition = self.conditions().get(kind, {})
            return condition if (condition.get("status"), condition.get("reason")) == (status, reason) else None

        return eventually(found, f"{kind}={status} {reason}", timeout)

    def object(self, kind: str, unlike: Json | None = None, timeout: float = 40) -> Json:
        """Waits for our object of that kind, or for a new one in place of `unlike`."""

        def found() -> Json | None:
            current = self.kube.get(kind, NAME)
            return None if current and unlike and current["metadata"]["uid"] == unlike["metadata"]["uid"] else current

        return eventually(found, f"a {kind}", timeout)

    def ready(self, timeout: float = 40) -> Json:
        """Waits until all is well, and returns the InfraCluster."""
        self.condition("Available", "AsExpected", timeout=timeout)
        self.condition("Progressing", "AsExpected", "False")
        return self.object(self.infra_kind)

    def audit(self) -> list[Json]:
        """What the operator's ServiceAccount has asked of the API server."""
        user = f"system:serviceaccount:{NAMESPACE}:{ACCOUNT}"
        return [event for event in self.plane.audit(self.audit_offset) if event["user"].get("username") == user]

    def changes_by_commands(self) -> set[str]:
        """What the binary has changed or deleted under any other account, each as "VERB RESOURCE.GROUP/NAME"."""

        def counts(event: Json) -> bool:
            is_ours = event.get("userAgent", "").startswith(f"{ACCOUNT}/")
            is_the_manager = event["user"].get("username") == f"system:serviceaccount:{NAMESPACE}:{ACCOUNT}"
            is_dry = "dryRun" in event["requestURI"] or "dryRun" in event.get("requestObject", {})
            # An apply that creates its object is answered with 201.
            is_done = event["responseStatus"]["code"] in (200, 202)
            return bool(is_ours and not is_the_manager and event["verb"] in CHANGES and is_done and not is_dry)

        def named(verb: str, target: Json) -> str:
            return f"{verb} {target['resource']}.{target.get('apiGroup', 'core')}/{target.get('name', '')}"

        return {
            named(event["verb"], event["objectRef"]) for event in self.plane.logged(self.audit_offset) if counts(event)
        }
