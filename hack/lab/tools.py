"""Finds, fetches and builds what the lab runs. Standard library only: this runs before the venv exists."""

import fcntl
import hashlib
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CACHE = Path(
    os.environ.get("LAB_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "infracluster-controller"
).resolve()

BINARIES = ("etcd", "kube-apiserver", "kubectl")
CONDA_PACKAGES = ("etcd", "kubernetes-server=1.34", "kubernetes-client=1.34")
ENVTEST_VERSION = "v1.34.1"
ENVTEST_RELEASE = f"https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-{ENVTEST_VERSION}"
# From envtest-releases.yaml in that repository.
ENVTEST_SHA512 = {
    "amd64": "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0"
    "f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
    "arm64": "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63"
    "d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
}
DOWNLOAD_LIMIT = 300 << 20
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class LabError(Exception):
    """Something that a person has to put right. It is shown without a traceback."""


def say(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def run(*command: str | Path, what: str) -> str:
    """Returns the command's output. Its standard error stays on the terminal."""
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise LabError(f"could not {what}\n{done.stdout[-2000:]}".strip())
    return done.stdout


def cached(name: str, inputs: list[Path | str], fill: Callable[[Path], None]) -> Path:
    """A folder in the cache, filled once for each content of `inputs`, and never left half made."""
    content = b"".join(part.read_bytes() if isinstance(part, Path) else part.encode() for part in inputs)
    folder = CACHE / f"{name}-{hashlib.sha256(content).hexdigest()[:10]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            (folder / ".complete").touch()
    return folder


def missing_prerequisites() -> list[str]:
    def works(*command: str) -> bool:
        return (
            bool(shutil.which(command[0])) and not subprocess.run(command, capture_output=True, check=False).returncode
        )

    checks = {
        "Linux": sys.platform == "linux",
        "Rust 1.95 or later: see https://rustup.rs": works("cargo", "--version"),
        "a C compiler: apt install gcc, or dnf install gcc": works("cc", "--version"),
        "the OpenSSL headers: apt install libssl-dev pkg-config, or dnf install openssl-devel": "OPENSSL_DIR"
        in os.environ
        or works("pkg-config", "--exists", "openssl"),
        "Python's venv module: apt install python3-venv": works(sys.executable, "-c", "import ensurepip"),
    }
    return [need for need, present in checks.items() if not present]


def venv() -> Path:
    requirements = [HERE / "requirements.txt", HERE / "requirements-dev.txt"]

    def fill(folder: Path) -> None:
        say("Installing Keystone, Neutron and the test tools (once, about a minute)")
        run(sys.executable, "-m", "venv", folder, what="make a Python environment")
        files = [f"--requirement={path}" for path in requirements]
        run(
            folder / "bin/pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "--no-deps",
            # Most of these modules are never imported.
            "--no-compile",
            *files,
            what="install the Python packages, which are pinned for Python 3.11 (set PYTHON to choose one)",
        )

    return cached("venv", [*requirements, sys.version], fill)


def control_plane_binaries() -> dict[str, Path]:
    def within(folder: Path, *others: str) -> dict[str, Path]:
        if absent := [name for name in (*BINARIES, *others) if not os.access(folder / name, os.X_OK)]:
            raise LabError(f"{folder} has no {', '.join(absent)}")
        return {name: folder.resolve() / name for name in BINARIES}

    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        return within(Path(assets))
    on_path = {name: Path(path) for name in BINARIES if (path := shutil.which(name))}
    if len(on_path) == len(BINARIES):
        return on_path
    if conda := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None):

        def fill(folder: Path) -> None:
            say("Installing etcd and kube-apiserver from conda-forge (once)")
            run(
                conda,
                "create",
                "--yes",
                "--quiet",
                "--prefix",
                folder,
                "--override-channels",
                "--channel=conda-forge",
                *CONDA_PACKAGES,
                what="install the control plane; KUBEBUILDER_ASSETS can name a folder that has it",
            )

        return within(cached("conda", [*CONDA_PACKAGES], fill) / "bin", "kube-controller-manager")
    arch = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine())
    if not arch:
        raise LabError(f"set KUBEBUILDER_ASSETS to a folder with {', '.join(BINARIES)}")
    url = f"{ENVTEST_RELEASE}/envtest-{ENVTEST_VERSION}-linux-{arch}.tar.gz"
    return within(cached("envtest", [url], lambda folder: download_envtest(url, ENVTEST_SHA512[arch], folder)))


def download_envtest(url: str, sha512: str, folder: Path) -> None:
    say(f"Downloading {url} (once)")
    with tempfile.TemporaryFile() as file:
        try:
            with urllib.request.urlopen(url, timeout=60) as reply:
                while file.tell() < DOWNLOAD_LIMIT and (chunk := reply.read(1 << 20)):
                    file.write(chunk)
        except OSError as error:
            raise LabError(
                f"could not download {url}: {error}. Install micromamba, or set KUBEBUILDER_ASSETS"
            ) from None
        file.seek(0)
        if hashlib.file_digest(file, "sha512").hexdigest() != sha512:
            raise LabError(f"{url} does not have the expected checksum")
        file.seek(0)
        folder.mkdir()
        with tarfile.open(fileobj=file) as archive:
            for member in archive:
                name = Path(member.name).name
                if name in BINARIES and (content := archive.extractfile(member)):
                    (folder / name).write_bytes(content.read())
                    (folder / name).chmod(0o755)


def build(*targets: str) -> dict[str, Path]:
    """Builds with cargo, and returns the executables by name, but for those of the unit tests."""
    output = run("cargo", "build", "--locked", "--message-format=json-render-diagnostics", *targets, what="build")
    programs = (message for message in map(json.loads, output.splitlines()) if message.get("executable"))
    return {each["target"]["name"]: Path(each["executable"]) for each in programs if not each["profile"]["test"]}


def main(body: Callable[[], int | None]) -> None:
    """Runs a command. Every way out unwinds the stack, which is what stops the servers."""

    def stop(*_: object) -> None:
        # A second Ctrl-C must not interrupt the cleaning up.
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    try:
        sys.exit(body())
    except LabError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def launch() -> None:
    if missing := missing_prerequisites():
        raise LabError("the lab needs\n" + "\n".join(f"  - {need}" for need in missing))
    python = str(venv() / "bin/python")
    os.execv(python, [python, "-m", f"lab.{sys.argv[1]}", *sys.argv[2:]])


if __name__ == "__main__":
    main(launch)
