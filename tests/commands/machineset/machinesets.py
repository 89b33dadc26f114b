"""Runs `machineset` as an administrator would."""

import json
import os
import re
import subprocess
import time

import pytest

from helpers import shell
from lab import tools, workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from lab.site import NAME
from lab.web import Reply
from lab.workers import PLACEHOLDER, SOURCE, USER_DATA

NEW = f"{SOURCE}-capi"


def rolls(name=NEW):
    """What `--roll` may change."""
    return pytest.mark.changes(
        f"patch machinesets.cluster.x-k8s.io/{name}",
        "patch machines.cluster.x-k8s.io/*worker-*",
        "delete machines.cluster.x-k8s.io/*worker-*",
        "patch nodes.core/*worker-*",
        f"* leases.coordination.k8s.io/infracluster-roll-{name}",
        f"delete openstackmachinetemplates.*/{name}-????????",
    )


def deletes(name=NEW):
    """What `--delete` may change. Cluster API deletes the Machines."""
    return pytest.mark.changes(
        f"* machinesets.cluster.x-k8s.io/{name}",
        f"* machines.cluster.x-k8s.io/{PLACEHOLDER}",
        f"delete openstackmachinetemplates.*/{name}-????????",
    )


def run(site, *args, **options):
    done = site.command("machineset", *args, **options)
    assert not any(secret in done.stdout + done.stderr for secret in (*site.secrets, USER_DATA, site.kube.token))
    return done


def converted(site, *args, **options):
    """The template, the MachineSet, and what was said on standard error."""
    done = run(site, *args, "-o", "json", **options)
    assert done.returncode == 0, done.stderr
    template, machine_set = json.loads(done.stdout)["items"]
    return template, machine_set, done.stderr


def refused(site, *args, **options):
    """The errors, without the warnings and the evidence that follow them."""
    done = run(site, *args, **options)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert done.stderr.startswith("error: "), done.stderr
    return "".join(line for line in done.stderr.splitlines(keepends=True) if line.startswith("error: "))


def server(template):
    return template["spec"]["template"]["spec"]


def provisioned(site):
    """A Cluster that is ready for Machines, with no operator having run."""
    reference = {"apiVersion": site.kube.kinds["OpenStackCluster"][0], "kind": "OpenStackCluster", "name": NAME}
    site.kube.create("Cluster", NAME, spec={"infrastructureRef": reference | {"namespace": NAMESPACE}})
    workers.provision(site)


def the_workers(site):
    return [machine for machine in site.kube.items(CAPI_MACHINE) if machine["metadata"]["name"] != PLACEHOLDER]


def names(objects):
    return {each["metadata"]["name"] for each in objects}


def replicas(site, name=NEW):
    return site.kube.get(CAPI_MACHINE_SET, name)["spec"]["replicas"]


def succeeds(site, *args):
    done = run(site, *args)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write_of(call):
    """Such as "PATCH machines". The Lease is also renewed, and a run goes on without its Events, so neither counts."""
    path = call.path.partition("?")[0].split("/")
    resource = path[-1 if call.method == "POST" else -2]
    is_stored = call.method != "GET" and "dryRun" not in call.path and not resource.endswith("reviews")
    return f"{call.method} {resource}" if is_stored and resource not in ("leases", "events") else None


def killed_after_each_write(site, *args, patience=600, command_name="machineset"):
    """Runs the command again and again, and kills it as soon as one write has been stored. Returns the writes."""
    front, writes, deadline = site.api_front(), [], time.monotonic() + patience
    kubeconfig = site.plane.kubeconfig(site.folder / "front.kubeconfig", {"token": site.kube.token}, front.url)

    def intercept(call):
        if len(writes) > before:
            command.kill()
            return Reply(503, b"", {})
        if write := write_of(call):
            writes.append(write)

    front.intercept = intercept
    while True:
        before = len(writes)
        env = {"KUBECONFIG": str(kubeconfig), "SSL_CERT_FILE": os.devnull}
        command = subprocess.Popen([site.binary, command_name, *args], env=env, stderr=subprocess.PIPE, text=True)
        site.stack.callback(command.kill)
        said = command.communicate(timeout=deadline - time.monotonic())[1]
        assert command.returncode in (0, -9), said
        assert len(writes) < 100, writes
        if command.returncode == 0:
            return writes


def follow_the_manual(site, heading, block=0, **variables):
    """Runs the commands of that section as they are printed."""
    section = (tools.ROOT / "docs/workers.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    commands = re.findall(r"```sh\n(.*?)```", section, re.S)[block]
    values = " ".join(f"{name}={value}" for name, value in {"source": SOURCE, "set": NEW, **variables}.items())
    done = shell(site, f"{values}\n{commands}")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
