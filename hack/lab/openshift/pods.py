"""The control plane's kubelet. It runs each container whose program it knows as a process on loopback."""

import contextlib
import json
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

from ..control_plane import ControlPlane
from ..kube import racing
from ..kubelets import READY
from ..process import Process, free_port
from ..web import Json, fetch
from . import payload
from .programs import LEFT_OUT, OURS, PROGRAMS, Program

RESTART_SECONDS = 3


@dataclass
class Container:
    process: Process
    health: str | None
    webhook: int | None

    def is_ready(self) -> bool:
        with contextlib.suppress(OSError):
            return self.process.alive and (not self.health or fetch(f"http://{self.health}/readyz").status == 200)
        return False

    def is_due_for_a_restart(self) -> bool:
        return not self.process.alive and time.time() > self.process.started + RESTART_SECONDS


@dataclass
class Running:
    labels: dict[str, str]
    containers: dict[str, Container] = field(default_factory=dict)
    is_ready: bool = False

    def alive(self) -> list[Process]:
        return [each.process for each in self.containers.values() if each.process.alive]


class Pods:
    """`images` has our own binaries, by the image's name. A container's files are in `folder`/DEPLOYMENT/CONTAINER."""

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
            for process in running.alive():
                process.kill()

    def sync(self, pod: Json) -> None:
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        path = self.kube.path("Pod", name, namespace)
        running = self.running.setdefault(name, Running(pod["metadata"]["labels"]))
        if "deletionTimestamp" in pod["metadata"]:
            for process in running.alive():
                process.popen.terminate()
            if not running.alive():
                del self.running[name]
                self.kube.call("DELETE", f"{path}?gracePeriodSeconds=0")
        elif "nodeName" not in pod["spec"]:
            self.kube.call("POST", f"{path}/binding", {"metadata": {"name": name}, "target": {"name": "master-0"}})
        else:
            self.keep_running(pod, running)

    def keep_running(self, pod: Json, running: Running) -> None:
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        wanted = [each for each in pod["spec"]["containers"] if each["name"] not in LEFT_OUT]
        for container in wanted:
            started = running.containers.get(container["name"])
            if not (program := self.program_of(pod, container)):
                self.cannot_pull(pod, container)
                return
            if not started or started.is_due_for_a_restart():
                running.containers[container["name"]] = self.start(pod, container, program)
                running.is_ready = False
        if not running.is_ready and all(each.is_ready() for each in running.containers.values()):
            self.kube.patch("Pod", name, namespace, status={"phase": "Running", **READY})
            running.is_ready = True

    def program_of(self, pod: Json, container: Json) -> Program | None:
        if container["image"] in self.images:
            return Program(str(self.images[container["image"]]), OURS)
        return PROGRAMS.get((deployment_of(pod), container["name"]))

    def cannot_pull(self, pod: Json, container: Json) -> None:
        waiting = {"reason": "ImagePullBackOff", "message": "The lab has no such image"}
        state = {"name": container["name"], "image": "", "imageID": "", "ready": False, "restartCount": 0}
        status = {"containerStatuses": [state | {"state": {"waiting": waiting}}]}
        self.kube.patch("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"], status=status)

    def start(self, pod: Json, container: Json, program: Program) -> Container:
        root = self.folder / deployment_of(pod) / container["name"]
        root.mkdir(parents=True, exist_ok=True)
        args = container.get("args", [])
        for mounted in self.mount(pod, container, root):
            args = [arg.replace(f"={mounted}", f"={root}{mounted}") for arg in args]
        kubeconfig = self.kubeconfig(pod, root)
        health, webhook = f"127.0.0.1:{free_port()}", free_port()
        flags = [
            flag.format(health=health, webhook=webhook, certificate=self.certificate, root=root, kubeconfig=kubeconfig)
            for flag in program.flags
        ]
        env = variables(pod, container) | {
            "KUBECONFIG": str(kubeconfig),
            "METRICS_PORT": str(free_port()),
            "METRICS_BIND_ADDRESS": "127.0.0.1",
            "PROVIDER_IMAGE_DIR": str(root),
        }
        process = Process([self.home / program.binary, *args, *flags], root / "log", env)
        asked = " ".join(program.flags)
        return Container(process, health if "{health}" in asked else None, webhook if "{webhook}" in asked else None)

    def kubeconfig(self, pod: Json, root: Path) -> Path:
        """With the CA in a file, as in a Pod. Cluster API uses that file once it has found its own Pod."""
        token = self.kube.token_for(pod["spec"]["serviceAccountName"], pod["metadata"]["namespace"])
        path = self.plane.kubeconfig(root / f"{pod['metadata']['name']}.kubeconfig", {"token": token})
        config = json.loads(path.read_text())
        config["clusters"][0]["cluster"] = {"server": self.plane.url, "certificate-authority": str(self.plane.ca.crt)}
        path.write_text(json.dumps(config))
        return path

    def mount(self, pod: Json, container: Json, root: Path) -> list[str]:
        """Puts the container's images and required ConfigMaps under `root`, and returns their paths within it."""
        volumes, mounted = {each["name"]: each for each in pod["spec"].get("volumes", [])}, []
        for mount in container.get("volumeMounts", []):
            volume, target = volumes[mount["name"]], root / mount["mountPath"].lstrip("/")
            if "image" in volume:
                if source := payload.manifests_in(self.home, payload.name_of(volume["image"]["reference"])):
                    shutil.copytree(source, target / source.name, dirs_exist_ok=True)
            elif "configMap" in volume and not volume["configMap"].get("optional"):
                path = self.kube.path("ConfigMap", volume["configMap"]["name"], pod["metadata"]["namespace"])
                target.mkdir(parents=True, exist_ok=True)
                for key, text in self.kube.call("GET", path).get("data", {}).items():
                    (target / key).write_text(text)
            else:
                continue
            mounted.append(mount["mountPath"])
        return mounted

    def webhook_behind(self, address: str) -> str:
        """For a Service's address, at which the API server calls a webhook."""
        [service] = (
            each for each in self.kube.items("Service", "") if address.startswith(f"{each['spec']['clusterIP']}:")
        )
        for running in list(self.running.values()):
            if running.is_ready and service["spec"]["selector"].items() <= running.labels.items():
                [port] = (each.webhook for each in running.containers.values() if each.webhook)
                return f"127.0.0.1:{port}"
        raise OSError(f"{service['metadata']['name']} has no endpoint")


def deployment_of(pod: Json) -> str:
    return str(pod["metadata"]["name"]).rsplit("-", 2)[0]


def variables(pod: Json, container: Json) -> dict[str, str]:
    """Those with a value, and those that name a field of the Pod's metadata."""
    result = {}
    for each in container.get("env", []):
        path = each.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath", "")
        if "value" in each:
            result[each["name"]] = each["value"]
        elif path.startswith("metadata."):
            result[each["name"]] = pod["metadata"][path.removeprefix("metadata.")]
    return result
