"""Runs the tests. One cloud serves them all, and each pytest worker has a control plane of its own."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import cloud, tools

# The tests mostly wait, so more workers than cores still helps.
WORKERS = "5"


def main() -> int:
    if len(sys.argv) == 1:
        tools.say("Running the unit tests")
        if failed := subprocess.run(
            ["cargo", "test", "--locked", "--lib", "--quiet"], cwd=tools.ROOT, check=False
        ).returncode:
            return failed
    tools.say("Building the operator")
    built = tools.build("--bins", "--examples")
    tools.control_plane_binaries()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="infracluster-lab-")))
        tools.say("Starting Keystone and Neutron")
        shared = {
            "cloud": dataclasses.asdict(cloud.start(stack, folder / "cloud", paged=True)),
            "binary": os.environ.get("LAB_BINARY") or str(built["infracluster-controller"]),
            "generator": str(built["lab-crds"]),
        }
        (folder / "lab.json").write_text(json.dumps(shared))
        tools.say("Running the end-to-end tests")
        command = [
            sys.executable,
            "-m",
            "pytest",
            f"--numprocesses={WORKERS}",
            f"--basetemp={folder / 'tests'}",
            *sys.argv[1:],
        ]
        return subprocess.run(
            command, cwd=tools.ROOT, env={**os.environ, "LAB": str(folder / "lab.json")}, check=False
        ).returncode


if __name__ == "__main__":
    tools.main(main)
