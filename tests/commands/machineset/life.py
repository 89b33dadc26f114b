"""A cluster that is ready for workers, under the stand-in for Cluster API."""

from contextlib import contextmanager

from lab import workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET
from lab.process import repeating
from lab.workers import SOURCE, TEMPLATE, add_source, installer_spec
from machinesets import provisioned, succeeds
from stand_in import StandIn

OFFLINE = (SOURCE, "--skip-cloud")
KINDS = (CAPI_MACHINE_SET, CAPI_MACHINE, TEMPLATE, "Node")


@contextmanager
def under_the_stand_in(site):
    site.openstack(ingressIPs=["10.0.0.7"])
    add_source(site, installer_spec())
    workers.add_secrets(site)
    provisioned(site)
    site.capi = StandIn(site)
    with repeating(site.capi.step):
        yield site


def create(site, count, *flags):
    succeeds(site, *OFFLINE, "--create", f"--replicas={count}", "--wait=60s", *flags)
    site.capi.log.clear()


def change(site, **fields):
    add_source(site, installer_spec() | fields)


def stored(site):
    return [site.kube.items(kind) for kind in KINDS]
