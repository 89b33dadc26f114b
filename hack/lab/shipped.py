"""Generates the objects that `install` has built in, from kustomize/."""

import json
import tempfile
from pathlib import Path

from . import tools
from .site import kustomize, with_components
from .web import Json

FILE = tools.ROOT / "src/commands/install/shipped.jsonl"
# By the platform's name in Infrastructure.
OVERLAYS = {
    "OpenStack": "default", "BareMetal": "baremetal", "AWS": "aws", "Azure": "azure", "GCP": "gcp",
    "VSphere": "vsphere", "PowerVS": "powervs",
}  # fmt: skip


def build(overlay: str, *components: str) -> list[Json]:
    with tempfile.TemporaryDirectory() as folder:
        path = tools.ROOT / "kustomize" / overlay
        return kustomize(with_components(Path(folder), path, "control-plane-initialized", *components))


def render() -> str:
    """An object a line, with the platforms that have it. A component's lines come after those that they replace."""
    platforms: dict[tuple[str | None, str], list[str]] = {}
    plain = {platform: build(overlay) for platform, overlay in OVERLAYS.items()}
    for component in (None, "standby", "status-job"):
        for platform, overlay in OVERLAYS.items():
            for found in build(overlay, component) if component else plain[platform]:
                if not component or found not in plain[platform]:
                    platforms.setdefault((component, json.dumps(found)), []).append(platform)
    lines = (
        {"component": component, "platforms": names, "object": json.loads(text)}
        for (component, text), names in platforms.items()
    )
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
