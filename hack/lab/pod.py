"""What a pod gets in place of a kubeconfig: two variables, and a service account's folder at a fixed path."""

import shutil
import subprocess
from pathlib import Path

from .kube import NAMESPACE
from .tools import LabError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# The tmpfs exists only in the new mount namespace, so the host's /var/run is never written.
MOUNT_AND_RUN = f"""set -e
mount --no-mtab -t tmpfs tmpfs /var/run
mkdir -p {SERVICE_ACCOUNT.parent}
ln -s "$0" {SERVICE_ACCOUNT}
exec "$@"
"""


def environment(api_port: int) -> dict[str, str]:
    return {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(api_port)}


class ServiceAccount:
    def __init__(self, folder: Path, token: str, ca: str) -> None:
        self.folder = folder
        folder.mkdir()
        self.write("namespace", NAMESPACE)
        self.write("token", token)
        self.write("ca.crt", ca)

    def write(self, name: str, text: str) -> None:
        """In one step, as the kubelet does."""
        new = self.folder / f".{name}"
        new.write_text(text)
        new.replace(self.folder / name)

    def mounted(self) -> list[str | Path]:
        """Goes before a command, to run it with this folder at the pod's path."""
        if not shutil.which("unshare"):
            raise LabError("the in-cluster connection is tested with unshare: install util-linux")
        refusals = []
        for options in (["--mount"], ["--mount", "--map-root-user"]):
            prefix: list[str | Path] = ["unshare", *options, "sh", "-c", MOUNT_AND_RUN, self.folder]
            trial = subprocess.run([*prefix, "true"], capture_output=True, text=True, check=False)
            if trial.returncode == 0:
                return prefix
            refusals.append(trial.stderr.strip())
        raise LabError(
            "the in-cluster connection is tested in a mount namespace, which needs CAP_SYS_ADMIN or user namespaces: "
            + "; ".join(refusals)
        )
