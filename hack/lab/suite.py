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
WORKERS = "6"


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
    with_unit_tests = len(sys.argv) == 1
    binary = os.environ.get("LAB_BINARY")
    if not binary:
        tools.say("Building the operator")
        # Built together, the binary and the unit tests share their dependencies.
        targets = ["--all-targets"] if with_unit_tests else []
        binary = str(tools.build(*targets)["infracluster-controller"])
    if with_unit_tests:
        tools.say("Running the unit tests")
        if failed := subprocess.run(["cargo", "test", "--locked", "--quiet"], cwd=tools.ROOT, check=False).returncode:
            return failed
    tools.control_plane_binaries()
    # The lab's servers inherit it, and so interrupt each other less.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="infracluster-lab-")))
        tools.say("Starting Keystone and Neutron")
        openstack = cloud.start(stack, folder / "cloud", paged=True)
        shared = {"cloud": dataclasses.asdict(openstack), "binary": binary}
        (folder / "lab.json").write_text(json.dumps(shared))
        tools.say("Running the end-to-end tests")
        command = [
            # Every test waits for the one Neutron, so it must not have to share its core with them.
            "nice",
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
