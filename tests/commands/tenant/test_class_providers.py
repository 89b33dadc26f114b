"""Each class under the real managers and webhooks of Cluster API, its kubeadm providers, CAPM3 and CAPO.

Kamaji's kinds are stand-ins.
"""

import base64

from classes import DESIGNS, VALUES, created, expansion, expected, holds, provide, settings
from helpers import denial
from lab import crds, kamaji, providers
from lab.kube import CAPI_MACHINE
from lab.process import eventually

GATE = "--feature-gates=ClusterTopology=true"
FLAGS = {
    "capi": [GATE, *providers.NO_MIGRATION],
    "cabpk": providers.NO_MIGRATION,
    "kcp": [GATE, *providers.NO_MIGRATION],
    "capm3": providers.NO_MIGRATION,
    "capo": [],
}


def manage(site, home, idle):
    """The controllers of the `idle` providers look at another namespace, so that nobody calls a fixture's address."""
    hosts = crds.from_folder(home / "capm3/examples/metal3crds")
    theirs = providers.their_crds(home, *FLAGS, whole=["clusters.cluster.x-k8s.io"])
    site.plane.use_crds(theirs | kamaji.stand_ins() | hosts)
    for project, flags in FLAGS.items():
        providers.with_webhooks(site, home, project, *flags, *["--namespace=kube-public"] * (project in idle))
    spec = {"template": {"spec": {"flavor": "a", "image": {"filter": {"name": "a"}}, "providerID": "a"}}}

    def is_guarded():
        return "admission webhook" in denial(
            lambda: site.kube.replace("OpenStackMachineTemplate", "a", "default", spec=spec)
        )

    eventually(is_guarded, "the webhooks")
    provide(site)
    return site


def make_class(site, design):
    assert set(created(site, "class", *DESIGNS[design])) == {"created"}
    eventually(lambda: site.kube.get("ClusterClass", design, "default").get("status", {}).get("variables"), "the class")


def make_cluster(design, name, values):
    return ("cluster", name, f"--class={design}", "--kubernetes-version=1.33.2", "--skip-cloud", *settings(values))


def health_checks(site, cluster):
    return [each for each in site.kube.items("MachineHealthCheck", "default") if each["spec"]["clusterName"] == cluster]


def test_each_class_expands_under_every_webhook_and_its_cluster_can_be_changed(providers_home, own_site):
    site = manage(own_site, providers_home, idle=("capo", "capm3"))
    for design in DESIGNS:
        make_class(site, design)
        for which, values in VALUES[design].items():
            name = f"{design}-{which}"
            make = (*make_cluster(design, name, values), "--worker-replicas=0")
            assert set(created(site, *make)) == {"created"}
            specs, _ = expansion(site.kube, name)
            old, new = (expected(design, which, generation, name, "v1.33.2") for generation in ("old", "new"))
            wanted = old | {role: new[role] for role in ("controlPlane", "bootstrap")}
            assert specs.keys() == wanted.keys() and holds(specs, wanted), f"{name}: {specs}"
            count = 2 if design == "metal3" else 1
            eventually(lambda name=name, count=count: len(health_checks(site, name)) == count, "the health checks")
            assert set(created(site, *make)) == {"unchanged"}
        assert set(created(site, "class", *DESIGNS[design])) == {"unchanged"}

    done = site.command("cluster", "metal3-required", "--update", "--pool=gpu,replicas=0", "--health-checks=false")
    site.kubectl("replace", stdin=done.stdout)
    eventually(lambda: not health_checks(site, "metal3-required"), "the health checks to go")
    # Cluster API makes the pool only once the control plane is up.
    assert "'name': 'gpu'" in str(site.kube.get("Cluster", "metal3-required", "default")["spec"]["topology"]["workers"])


def test_a_bare_metal_host_gets_the_image_and_the_user_data(providers_home, own_site):
    site = manage(own_site, providers_home, idle=("capo",))
    for name, role in (("a-worker", "worker"), ("the-master", "master")):
        status = {"provisioning": {"ID": "", "state": "available"}, "operationalStatus": "OK", "poweredOn": False}
        status |= {"errorCount": 0, "errorMessage": "", "hardwareProfile": "unknown"}
        metadata = {"labels": {"role": role}}
        site.kube.create("BareMetalHost", name, "default", metadata=metadata, spec={"online": False}, status=status)
    make_class(site, "metal3")
    # The managers call the endpoint, so it is on loopback, where nothing listens on that port.
    values = VALUES["metal3"]["required"] | {"controlPlaneEndpoint": {"host": "127.0.0.1", "port": 9}}
    values |= {"controlPlaneHostLabels": {"role": "master"}, "preKubeadmCommands": ["mount -o remount,rw /"]}
    created(site, *make_cluster("metal3", "edge", values), "--control-plane-replicas=1", "--worker-replicas=0")

    def provisioning():
        spec = site.kube.get("BareMetalHost", "the-master", "default")["spec"]
        return spec if "image" in spec else None

    def content(reference, key):
        return base64.b64decode(site.kube.get("Secret", reference["name"], "default")["data"][key]).decode()

    host = eventually(provisioning, "the host to get its image", 120)
    assert host["image"] == VALUES["metal3"]["required"]["image"] | {"format": "raw"} and host["online"]
    user_data = content(host["userData"], "value")
    for part in (
        "kubeadm init",
        '"mount -o remount,rw /"',
        "controlPlaneEndpoint: 127.0.0.1:9",
        "bindPort: 9",
        "metal3.io/uuid=",
    ):
        assert part in user_data
    assert "name: the-master" in content(host["metaData"], "metaData")
    assert len(site.kube.items(CAPI_MACHINE, "default")) == 1
    assert "image" not in site.kube.get("BareMetalHost", "a-worker", "default")["spec"]
