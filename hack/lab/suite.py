"""Runs the tests. One cloud serves them all, and each pytest worker has a control plane of its own."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from . import cloud, compute, tools

# The tests mostly wait, so more workers than cores still helps.
WORKERS = "5"


def add_compute(stack: ExitStack, folder: Path, openstack: cloud.Cloud) -> None:
    """Leaves its outcome for the tests that wait: nothing, or why it failed."""
    outcome = ""
    try:
        compute.start(stack, folder / "compute", openstack)
    except (tools.LabError, OSError, subprocess.TimeoutExpired) as error:
        outcome = f"the compute services did not start: {error}"
    (folder / "compute.new").write_text(outcome)
    (folder / "compute.new").rename(folder / "compute.outcome")


def main() -> int:
    if len(sys.argv) == 1:
        tools.say("Running the unit tests")
        if failed := subprocess.run(["cargo", "test", "--locked", "--quiet"], cwd=tools.ROOT, check=False).returncode:
            return failed
    tools.say("Building the operator")
    built = tools.build()
    tools.control_plane_binaries()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="infracluster-lab-")))
        tools.say("Starting Keystone and Neutron")
        openstack = cloud.start(stack, folder / "cloud", paged=True)
        shared = {
            "cloud": dataclasses.asdict(openstack),
            "binary": os.environ.get("LAB_BINARY") or str(built["infracluster-controller"]),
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
        tests = subprocess.Popen(command, cwd=tools.ROOT, env={**os.environ, "LAB": str(folder / "lab.json")})
        stack.callback(tests.kill)
        # pytest asks once it knows that a chosen test needs them, and runs the other tests meanwhile.
        while tests.poll() is None and not (folder / "compute.wanted").exists():
            time.sleep(0.2)
        if tests.poll() is None:
            add_compute(stack, folder, openstack)
        return tests.wait()


if __name__ == "__main__":
    tools.main(main)
