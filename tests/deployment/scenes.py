"""What was done to get each state, as far as a test has to do it again."""

import json

from lab import tools, workers
from lab.kube import NAMESPACE
from lab.site import NAME, with_components

SET = ("machineset", workers.SOURCE, "--skip-cloud")
CLASS = ("class", "openstack-kamaji", "--set=data_store=default", "--allow-bad-pairing", "--skip-cloud", "--create")
ADDONS = ("addons", "--name=cni", "--selector=cni=calico", "--apply", "-")
MANIFESTS = json.dumps(
    [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "cni"}},
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "namespace": "cni"}, "stringData": {"a": "b"}},
    ]
).encode()


def succeeds(site, *args, **options):
    done = site.command(*args, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def for_a_manager(site):
    site.openstack()
    site.install(with_components(site.folder, tools.ROOT / "kustomize/default", "control-plane-initialized"))


def for_a_set(site):
    site.openstack(ingressIPs=["10.0.0.7"])
    source_with(site)
    workers.add_secrets(site)
    # In the words of both versions.
    api_version = site.kube.kinds["OpenStackCluster"][0]
    reference = {"apiVersion": api_version, "apiGroup": api_version.partition("/")[0], "kind": "OpenStackCluster"}
    site.kube.create("Cluster", NAME, spec={"infrastructureRef": reference | {"name": NAME, "namespace": NAMESPACE}})
    workers.provision(site)


def source_with(site, **fields):
    node = {"metadata": {"labels": {"tier": "gold"}}}
    workers.add_source(site, workers.installer_spec() | fields, **node)
