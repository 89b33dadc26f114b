"""Runs `machineset` as an administrator would."""

import json

from lab import workers
from lab.kube import NAMESPACE
from lab.site import NAME
from lab.workers import SOURCE, USER_DATA

NEW = f"{SOURCE}-capi"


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
