"""Builds the Dockerfile with buildah, and runs the image on the lab as the Deployment would. Needs root.

With no registry at hand, the three images that it starts from are made from this machine's own files.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from . import tools
from .lab import lab
from .pki import LOOPBACK, Certificate
from .pod import SERVICE_ACCOUNT, ServiceAccount, environment
from .process import Process, free_port
from .site import ACCOUNT, RELEASE, Site, kustomize
from .web import fetch

IMAGE = "localhost/infracluster-controller"


class Buildah:
    """With a store of its own, which goes when the lab does."""

    def __init__(self, folder: Path) -> None:
        self.command = ["buildah", f"--root={folder / 'store'}", f"--runroot={folder / 'run'}", "--storage-driver=vfs"]

    def __call__(self, *args: str | Path) -> str:
        return tools.run(*self.command, *args, what=f"run buildah {args[0]}").strip()


def base_image(buildah: Buildah) -> str:
    """The C library, OpenSSL and what they need. There is no shell."""
    container = buildah("from", "scratch")
    root = Path(buildah("mount", container))
    for name in ("libssl.so.3", "libgcc_s.so.1", "libm.so.6"):
        library = tools.run("cc", f"-print-file-name={name}", what=f"find {name}").strip()
        for path in (os.path.normpath(library), *re.findall(r"(/\S+) \(0x", tools.run("ldd", library, what="run ldd"))):
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path[1:])
    buildah("commit", "--quiet", "--rm", container, "localhost/lab-base")
    return "localhost/lab-base"


def tool_image(buildah: Buildah, name: str, path: str) -> str:
    """An empty root for `volumes`. Its /old has a Rust that is too old, as UBI's is."""
    container = buildah("from", "scratch")
    root = Path(buildah("mount", container))
    for folder in ("tmp", "old"):
        (root / folder).mkdir()
    for folder in ("bin", "lib", "lib64"):
        (root / folder).symlink_to(f"usr/{folder}")
    for tool in ("rustc", "cargo"):
        (root / "old" / tool).write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo {tool} 1.92.0\n')
        (root / "old" / tool).chmod(0o755)
    env = (f"PATH={path}:/usr/bin", "CARGO_HOME=/cargo", "CARGO_NET_OFFLINE=true")
    buildah("config", *(f"--env={setting}" for setting in env), container)
    buildah("commit", "--quiet", "--rm", container, f"localhost/{name}")
    return f"localhost/{name}"


def volumes() -> list[str]:
    """They lend the build this machine's tools and downloaded crates."""
    sysroot = tools.run("rustc", "--print=sysroot", what="find the Rust toolchain").strip()
    crates = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry"
    mounts = {
        "/usr": "/usr",
        "/etc/alternatives": "/etc/alternatives",
        sysroot: "/rust",
        str(crates): "/cargo/registry",
    }
    return [f"--volume={source}:{target}:ro" for source, target in mounts.items() if Path(source).exists()]


def build(buildah: Buildah) -> None:
    old, current = tool_image(buildah, "lab-builder", "/old"), tool_image(buildah, "lab-rust", "/rust/bin")
    command = ["build", "--isolation=chroot", "--pull-never", *volumes(), f"--tag={IMAGE}"]
    command += [f"--build-arg=BUILDER_IMAGE={old}", f"--build-arg=BASE_IMAGE={base_image(buildah)}"]
    too_old = [*buildah.command, *command, f"--build-arg=RUST_IMAGE={old}", str(tools.ROOT)]
    refused = subprocess.run(too_old, capture_output=True, text=True, check=False)
    check("a RUST_IMAGE that is too old is named", refused.returncode and "has Rust 1.92.0, and" in refused.stderr)
    buildah(*command, f"--build-arg=RUST_IMAGE={current}", tools.ROOT)


def check(claim: str, holds: object) -> None:
    if not holds:
        raise tools.LabError(f"not true: {claim}")
    print(f"ok  {claim}", flush=True)


def run_as_deployed(site: Site, buildah: Buildah) -> None:
    deployment = next(o for o in kustomize(tools.ROOT / "kustomize/default") if o["kind"] == "Deployment")
    [pod] = deployment["spec"]["template"]["spec"]["containers"]
    config = json.loads(buildah("inspect", "--type=image", IMAGE))["OCIv1"]["config"]
    container = buildah("from", "--pull-never", IMAGE)
    root = Path(buildah("mount", container))
    check("it has the release label", config["Labels"]["io.openshift.release.operator"] == "true")
    check("it has /manifests", sorted(os.listdir(root / "manifests")) == sorted(os.listdir(tools.ROOT / "manifests")))
    check(
        "it links to the system's OpenSSL",
        "libssl.so" in tools.run("ldd", root / "infracluster-controller", what="run ldd"),
    )

    left_out = subprocess.run([root / "infracluster-controller", "addons"], capture_output=True, text=True, check=False)
    check("it says where to get the tenant commands", left_out.returncode == 1 and "cargo install" in left_out.stderr)

    account = ServiceAccount(site.folder / "serviceaccount", site.kube.token_for(ACCOUNT), site.plane.ca.pem)
    serving = Certificate(site.folder / "metrics-tls", "metrics", site.plane.ca, LOOPBACK)
    env = {entry["name"]: entry["value"] for entry in pod["env"]} | {"RELEASE_VERSION": RELEASE}
    env |= environment(site.plane.port)
    mounts = [
        f"{account.folder}:{SERVICE_ACCOUNT}",
        f"{serving.crt.parent}:{pod['volumeMounts'][0]['mountPath']}",
    ]
    # The container shares this machine's network, so its ports are moved to loopback.
    probes, metrics = (f"127.0.0.1:{free_port()}" for _ in range(2))
    command = [
        *buildah.command, "run", "--isolation=chroot", *(f"--env={name}={value}" for name, value in env.items()),
        *(f"--volume={volume}:ro" for volume in mounts), container, "--", *pod["command"], *pod["args"],
        f"--health-probe-bind-address={probes}", f"--metrics-bind-address={metrics}",
    ]  # fmt: skip
    site.openstack()
    with Process(command, site.folder / "container.log") as process:
        try:
            process.wait_for_log("Serving metrics")
            check("it creates both objects with in-cluster configuration", site.ready())
            check(
                "its probes pass",
                all(
                    fetch(f"http://{probes}{pod[probe]['httpGet']['path']}").status == 200
                    for probe in ("livenessProbe", "readinessProbe")
                ),
            )
            token = {"Authorization": f"Bearer {site.kube.token_for('prometheus-k8s', 'openshift-monitoring')}"}
            check(
                "it serves metrics with the mounted certificate",
                fetch(f"https://{metrics}/metrics", headers=token, tls=site.plane.ca.trust()).status == 200,
            )
            operator = descendants(process.popen.pid)[-1]
            check("it is not root", Path(f"/proc/{operator}").stat().st_uid == 65532)
            os.kill(operator, signal.SIGTERM)
            check("it exits 0 on SIGTERM", process.popen.wait(30) == 0)
        finally:
            for pid in descendants(process.popen.pid) if process.alive else ():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def descendants(pid: int) -> list[int]:
    children = [
        int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    return [descendant for child in children for descendant in (child, *descendants(child))]


def main() -> None:
    argparse.ArgumentParser(prog="hack/image", description=__doc__).parse_args()
    if not shutil.which("buildah") or os.geteuid() != 0:
        raise tools.LabError("this needs root and buildah: apt install buildah, or dnf install buildah")
    with lab() as site:
        buildah = Buildah(site.folder)
        tools.say("Building the image")
        tools.run("cargo", "fetch", "--locked", what="download the crates")
        build(buildah)
        tools.say("Running it")
        run_as_deployed(site, buildah)


if __name__ == "__main__":
    tools.main(main)
