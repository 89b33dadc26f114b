"""etcd and kube-apiserver, with RBAC and an audit log."""

import base64
import json
import secrets
from contextlib import ExitStack
from pathlib import Path

from . import etcd, tools
from .kube import Kube, address_of
from .pki import LOOPBACK, Certificate
from .process import Process, eventually, free_port
from .web import Json, fetch

CHANGES = ["update", "patch", "delete", "deletecollection"]
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        # Only the body of a deletion says that it is a dry run.
        {"level": "Request", "users": ["admin"], "verbs": ["delete"]},
        {"level": "Metadata", "users": ["admin"], "verbs": CHANGES},
        {"level": "None", "users": ["admin", "system:apiserver"]},
        {"level": "Request", "verbs": ["create", "update"], "resources": [{"group": "coordination.k8s.io"}]},
        {"level": "Metadata"},
    ],
}
# Several labs share a few cores, so collecting garbage and idle threads cost the others.
GO_SETTINGS = {"GOGC": "400", "GOMAXPROCS": "1"}


class NoControllerManager(tools.LabError):
    """The envtest release has none."""


class ControlPlane:
    def __init__(self, stack: ExitStack, folder: Path, *flags: str) -> None:
        self.folder, self.flags, self.binaries = folder, flags, tools.control_plane_binaries()
        self.ca = Certificate(folder / "ca", "lab-ca")
        self.client_ca = Certificate(folder / "client-ca", "lab-client-ca")
        self.serving = Certificate(folder / "serving", "kube-apiserver", self.ca, LOOPBACK)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self._kube = Kube(self.url, secrets.token_hex(16), self.ca.trust())
        self._crds: dict[str, Json] = {}
        self._default_crds: dict[str, Json] | None = None
        self.audit_log = folder / "audit.log"
        # The kustomization whose RBAC is installed.
        self.overlay: Path | None = None
        (folder / "tokens.csv").write_text(f"{self.kube.token},admin,admin,system:masters\n")
        (folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))

        self.etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        command: list[str | Path] = [
            self.binaries["etcd"], "--data-dir=etcd", "--unsafe-no-fsync",
            f"--listen-client-urls={self.etcd}", f"--advertise-client-urls={self.etcd}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}",
        ]  # fmt: skip
        store = stack.enter_context(Process(command, folder / "etcd.log", GO_SETTINGS))
        store.until(lambda: fetch(f"{self.etcd}/health").status == 200, "etcd")
        self.api_server = self.launch()
        stack.callback(lambda: self.api_server.kill())
        self.wait()
        self.kube.discover()
        self._admin_kubeconfig = self.kubeconfig(folder / "kubeconfig", {"token": self.kube.token})

    def default_to_crds(self, wanted: dict[str, Json]) -> None:
        """Installs these as soon as anyone asks for a way to the API server, unless `use_crds` comes first.

        Tests in a row that choose the same CRDs so install them once, which saves seconds each.
        """
        self._default_crds = wanted

    def install_default_crds(self) -> None:
        if self._default_crds is not None:
            self.use_crds(self._default_crds)

    @property
    def kube(self) -> Kube:
        self.install_default_crds()
        return self._kube

    @property
    def crds(self) -> dict[str, Json]:
        self.install_default_crds()
        return self._crds

    @property
    def admin_kubeconfig(self) -> Path:
        self.install_default_crds()
        return self._admin_kubeconfig

    def controller_manager(self, *controllers: str) -> Process:
        """The garbage collector, which knows only the kinds that exist now, and these. It serves nothing."""
        binary = self.binaries["kube-apiserver"].with_name("kube-controller-manager")
        if not binary.exists():
            raise NoControllerManager(f"there is no {binary}")
        flags = [f"--controllers={','.join(('garbagecollector', *controllers))}", "--secure-port=0"]
        flags += [f"--service-account-private-key-file={self.serving.key}", f"--root-ca-file={self.ca.crt}"]
        command: list[str | Path] = [binary, f"--kubeconfig={self.admin_kubeconfig}", "--leader-elect=false", *flags]
        return Process(command, self.folder / "kube-controller-manager.log")

    def launch(self) -> Process:
        command: list[str | Path] = [
            self.binaries["kube-apiserver"], f"--etcd-servers={self.etcd}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
            f"--tls-cert-file={self.serving.crt}", f"--tls-private-key-file={self.serving.key}",
            f"--client-ca-file={self.client_ca.crt}", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
            "--service-account-issuer=https://lab.invalid", f"--service-account-key-file={self.serving.key}",
            f"--service-account-signing-key-file={self.serving.key}",
            "--audit-policy-file=audit.json", f"--audit-log-path={self.audit_log}", "--audit-log-maxsize=10000",
            "--enable-priority-and-fairness=false", *self.flags,
        ]  # fmt: skip
        return Process(command, self.folder / "kube-apiserver.log", GO_SETTINGS)

    def wait(self) -> None:
        headers = {"Authorization": f"Bearer {self.kube.token}"}
        self.api_server.until(
            lambda: fetch(f"{self.url}/readyz", headers=headers, tls=self.kube.tls).status == 200, "kube-apiserver"
        )

    def restart(self) -> None:
        self.api_server.kill()
        self.api_server = self.launch()
        self.wait()

    def kubeconfig(self, path: Path, user: Json, server: str | None = None) -> Path:
        self.install_default_crds()
        cluster = {
            "server": server or self.url,
            "certificate-authority-data": base64.b64encode(self.ca.pem.encode()).decode(),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
        }
        path.write_text(json.dumps(config, indent=1))
        return path

    def audit(self, offset: int = 0) -> list[Json]:
        """The requests of everyone but the administrator, from a position in the log."""
        return [event for event in self.logged(offset) if event["user"].get("username") != "admin"]

    def logged(self, offset: int) -> list[Json]:
        """Of the administrator's requests, the log has only those that change or delete."""
        with open(self.audit_log, "rb") as log:
            log.seek(offset)
            return [json.loads(line) for line in log if line.endswith(b"\n")]

    def use_crds(self, wanted: dict[str, Json]) -> None:
        """Makes these the only CRDs. One that is installed already stays, with its objects."""
        self._default_crds = None
        stale = [self.crds.pop(name) for name in list(self.crds) if wanted.get(name) != self.crds[name]]
        for crd in stale:
            etcd.delete_crd(self.etcd, crd)
        self.wait_until_served(stale, False)
        new = {name: crd for name, crd in wanted.items() if name not in self.crds}
        for name, crd in new.items():
            etcd.put_crd(self.etcd, crd)
            self.kube.learn(crd)
            self.crds[name] = crd
        self.wait_until_served(list(new.values()), True)

    def wait_until_served(self, crds: list[Json], expected: bool) -> None:
        def is_so() -> bool:
            return all(self.kube.is_served(address_of(crd)) == expected for crd in crds)

        eventually(is_so, "new CRDs to be served" if expected else "old CRDs to go")

    def drop_edited_crds(self, offset: int) -> None:
        """Those that someone has changed since that position in the audit log, which `use_crds` would keep."""
        targets = (event.get("objectRef", {}) for event in self.logged(offset) if event["verb"] in ("update", "patch"))
        edited = {
            target["name"]
            for target in targets
            if target.get("resource") == "customresourcedefinitions" and "subresource" not in target
        }
        if edited:
            self.use_crds({name: crd for name, crd in self.crds.items() if name not in edited})
