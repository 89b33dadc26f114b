"""The control plane's kubelet. It runs each Pod whose program it knows as a process on loopback."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

from ..control_plane import ControlPlane
from ..kube import racing
from ..kubelets import READY
from ..process import Process, free_port
from ..web import Json, fetch

# Later flags win over the Pod's own, some of which would bind every interface.
MANAGER = ("--kubeconfig={kubeconfig}", "--leader-elect=false", "--health-addr={health}", "--diagnostics-address=0")
WEBHOOK = ("--webhook-port={webhook}", "--webhook-cert-dir={certificate}")
IMAGES = "--images-json={folder}/images.json"
OURS = ("--kubeconfig={kubeconfig}", "--health-probe-bind-address={health}", "--metrics-bind-address=127.0.0.1:0")
APPROVER = ("--management-cluster-kubeconfig={kubeconfig}", "--workload-cluster-kubeconfig={kubeconfig}")
# The binary and its flags, by the Deployment's name.
PROGRAMS = {
    "cluster-capi-operator": ("cluster-capi-operator-manager", *MANAGER, *WEBHOOK, IMAGES),
    "capi-operator": ("capi-operator", *MANAGER, IMAGES),
    "capi-controllers": ("capi-controllers", *MANAGER, *WEBHOOK),
    "capi-controller-manager": ("capi-manager", *MANAGER, *WEBHOOK),
    "capo-controller-manager": ("capo-manager", *MANAGER, *WEBHOOK),
    "capo-infracluster-controller": ("go-original", *OURS, "--leader-elect=false"),
    "machine-approver-capi": ("machine-approver", *APPROVER, "--leader-elect=false"),
}
RESTART_SECONDS = 3


@dataclass
class Running:
    pod: Json
    process: Process
    health: str | None
    webhook: int
    is_ready: bool = False


class Pods:
    """`images` has our own binaries, by the image's name."""

    def __init__(
        self, plane: ControlPlane, home: Path, folder: Path, certificate: Path, images: dict[str, Path]
    ) -> None:
        self.plane, self.kube, self.home, self.folder = plane, plane.kube, home, folder
        self.certificate, self.images = certificate, images
        self.running: dict[str, Running] = {}

    def step(self) -> None:
        for pod in self.kube.items("Pod", ""):
            if pod["metadata"]["namespace"].startswith("openshift-"):
                with racing():
                    self.sync(pod)

    def stop(self) -> None:
        for running in self.running.values():
            running.process.kill()

    def sync(self, pod: Json) -> None:
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        path, running = self.kube.path("Pod", name, namespace), self.running.get(name)
        if "deletionTimestamp" in pod["metadata"]:
            if running and running.process.alive:
                running.process.popen.terminate()
            else:
                self.running.pop(name, None)
                self.kube.call("DELETE", f"{path}?gracePeriodSeconds=0")
        elif "nodeName" not in pod["spec"]:
            self.kube.call("POST", f"{path}/binding", {"metadata": {"name": name}, "target": {"name": "master-0"}})
        elif not running or (not running.process.alive and time.time() > running.process.started + RESTART_SECONDS):
            self.start(pod)
        elif not running.is_ready and is_ready(running):
            self.kube.patch("Pod", name, namespace, status={"phase": "Running", **READY})
            running.is_ready = True

    def start(self, pod: Json) -> None:
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        deployment = name.rsplit("-", 2)[0]
        container = next(each for each in pod["spec"]["containers"] if each["name"] != "kube-rbac-proxy")
        if deployment in PROGRAMS:
            binary, flags = self.home / PROGRAMS[deployment][0], PROGRAMS[deployment][1:]
        elif container["image"] in self.images:
            binary, flags = self.images[container["image"]], (*OURS, "--metrics-cert-dir={folder}")
        else:
            waiting = {"reason": "ImagePullBackOff", "message": "The lab has no such image"}
            state = {"name": container["name"], "image": "", "imageID": "", "ready": False, "restartCount": 0}
            self.kube.patch(
                "Pod", name, namespace, status={"containerStatuses": [state | {"state": {"waiting": waiting}}]}
            )
            return
        folder = self.folder / deployment
        folder.mkdir(parents=True, exist_ok=True)
        if IMAGES in flags:
            images = self.kube.get("ConfigMap", "cluster-capi-operator-images", namespace)
            if not images:
                return
            (folder / "images.json").write_text(images["data"]["images.json"])
        token = self.kube.token_for(pod["spec"]["serviceAccountName"], namespace)
        health, webhook = f"127.0.0.1:{free_port()}", free_port()
        values = {"health": health, "webhook": webhook, "certificate": self.certificate, "folder": folder}
        values["kubeconfig"] = self.plane.kubeconfig(folder / f"{name}.kubeconfig", {"token": token})
        env = {each["name"]: each["value"] for each in container.get("env", []) if "value" in each}
        env |= {
            "METRICS_PORT": str(free_port()),
            "METRICS_BIND_ADDRESS": "127.0.0.1",
            "PROVIDER_IMAGE_DIR": str(folder),
        }
        command = [binary, *container.get("args", []), *(flag.format(**values) for flag in flags)]
        has_health = any("{health}" in flag for flag in flags)
        self.running[name] = Running(
            pod, Process(command, folder / "log", env), health if has_health else None, webhook
        )

    def webhook_behind(self, address: str) -> str:
        """For a Service's address, at which the API server calls a webhook."""
        [service] = (
            each for each in self.kube.items("Service", "") if address.startswith(f"{each['spec']['clusterIP']}:")
        )
        for running in list(self.running.values()):
            if running.is_ready and service["spec"]["selector"].items() <= running.pod["metadata"]["labels"].items():
                return f"127.0.0.1:{running.webhook}"
        raise OSError(f"{service['metadata']['name']} has no endpoint")


def is_ready(running: Running) -> bool:
    with contextlib.suppress(OSError):
        return running.process.alive and (not running.health or fetch(f"http://{running.health}/readyz").status == 200)
    return False
