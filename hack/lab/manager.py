"""The operator as a process."""

import base64
import json
import re
import ssl
from collections.abc import Mapping, Sequence
from pathlib import Path

from .pki import unverified
from .process import Process
from .web import Json, Reply, fetch


class Manager(Process):
    def __init__(self, command: Sequence[str | Path], log: Path, token: str, env: Mapping[str, str] | None) -> None:
        super().__init__(command, log, env)
        self.token = token
        # The audit log records this, which tells replicas of one ServiceAccount apart.
        self.credential = "JTI=" + json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["jti"]

    def sent(self, event: Json) -> bool:
        return self.credential in event["user"].get("extra", {}).get("authentication.kubernetes.io/credential-id", [])

    def logged(self, pattern: str) -> str:
        return self.until(lambda: re.search(pattern, self.log), f"{pattern} in the log")[1]

    def address(self, of: str) -> str:
        return self.logged(rf'Serving {of}","address":"([^"]+)"')

    @property
    def identity(self) -> str:
        return self.logged(r'"identity":"([^"]+)"')

    def probe(self, path: str) -> Reply:
        return fetch(f"http://{self.address('probes')}{path}")

    def scrape(self, token: str | None = None, tls: ssl.SSLContext | None = None) -> Reply:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return fetch(f"https://{self.address('metrics')}/metrics", headers=headers, tls=tls or unverified())


def parse_metrics(text: str) -> dict[str, float]:
    samples = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, _, value in samples}
