"""What we render, in the hands of Cluster API's own manager."""

import json

import pytest

from classes import (
    DESIGNS,
    ODD,
    ODDER,
    VALUES,
    WRITTEN,
    crds_at,
    created,
    expansion,
    expected,
    holds,
    provide,
    refused,
    settings,
)
from lab import cluster_api, crds
from lab.control_plane import ControlPlane
from lab.kube import ApiError
from lab.process import eventually
from lab.site import Site

UNCHECKED = ("--allow-bad-pairing", "--skip-cloud")


@pytest.fixture
def management(capi_manager, real_class_crds, stack, tmp_path, binary):
    """Starts a control plane of its own, since the manager's webhooks and finalizers would outlast a test."""

    def start(old=(), **options):
        (tmp_path / "management").mkdir()
        plane = ControlPlane(stack, tmp_path / "management")
        kinds = WRITTEN | cluster_api.KINDS
        older = crds_at(real_class_crds, "old", {kind: kinds[kind] for kind in kinds if kind.startswith(old)})
        plane.use_crds(cluster_api.as_installed(crds_at(real_class_crds, "new", kinds) | older))
        manager = cluster_api.start(stack, tmp_path, plane, capi_manager, **options)
        stack.callback(lambda: print(*[line for line in manager.log.splitlines() if line[:1] == "E"][-20:], sep="\n"))

        def is_guarded():
            try:
                empty = {"clusterSelector": {}, "resources": [{"kind": "Secret", "name": "a"}]}
                plane.kube.replace("ClusterResourceSet", "probe", "default", spec=empty)
            except ApiError as error:
                return "selector must not be empty" in str(error)

        eventually(is_guarded, "the webhooks")
        site = Site(stack, tmp_path, plane, binary, None)
        provide(site)
        return site

    return start


def test_each_class_is_accepted_and_expands_into_two_clusters(management):
    site = management()
    for design, command in DESIGNS.items():
        make_class = ("class", *command, "--allow-bad-pairing")
        assert set(created(site, *make_class)) == {"created"}
        eventually(lambda d=design: site.kube.get("ClusterClass", d, "default").get("status"), "the class's status")
        for which, version in (("required", "1.32.9"), ("all", "v1.33.2")):
            name, exact = f"{design}-{which}", f"v{version.lstrip('v')}"
            flags = (f"--class={design}", f"--kubernetes-version={version}", *settings(VALUES[design][which]))
            make = ("cluster", name, *flags, "--worker-replicas=2", "--failure-domain=az1", *UNCHECKED)
            assert set(created(site, *make)) == {"created"}
            specs, workers = expansion(site.kube, name)
            wanted = expected(design, which, "new", name, exact)
            wanted["controlPlane"] |= {"version": exact, "replicas": 3}
            assert specs.keys() == wanted.keys()
            for role, spec in wanted.items():
                assert holds(specs[role], spec) and specs[role].keys() - spec.keys() <= {
                    "machineTemplate",
                    "registry",
                }, f"{name} {role}: {specs[role]}"
            assert holds(workers, {"replicas": 2, "template": {"spec": {"version": exact, "failureDomain": "az1"}}})
            assert set(created(site, *make)) == {"unchanged"}
        assert set(created(site, *make_class)) == {"unchanged"}


def test_the_openstack_provider_that_kamaji_needs_and_a_class_that_changes(management):
    site, design = management(old="OpenStack"), "openstack-kamaji"
    created(site, "class", design)
    eventually(lambda: site.kube.get("ClusterClass", design, "default").get("status"), "the class's status")
    for which in ("required", "all"):
        flags = (f"--class={design}", "--kubernetes-version=1.33.2", "--skip-cloud")
        created(site, "cluster", which, *flags, *settings(VALUES[design][which]))
        specs, wanted = expansion(site.kube, which)[0], expected(design, which, "old", which, "v1.33.2")
        assert holds(specs, {role: wanted[role] for role in ("infrastructure", "machine")}), specs

    assert "No Cluster's machines" in site.command("class", design, "--update", "--set=worker_flavor=changed").stderr
    done = site.command(
        "class", design, "--update", "--skip-cloud", "--set=ssh_key=first", "--set=worker_flavor=changed"
    )
    assert "In Cluster default/required," in done.stderr and "default/all" not in done.stderr
    site.kubectl("replace", stdin=done.stdout)

    def machine():
        return expansion(site.kube, "required")[0]["machine"]

    eventually(lambda: machine().get("sshKeyName") == "first", "the new default")
    assert machine()["flavor"] == "SCS-2V-4-20"


def test_the_gate_that_is_off_is_named(management):
    site = management(topology=False)
    assert "--feature-gates=ClusterTopology=true" in refused(site, "class", "metal3", "--create")
    assert not site.kube.items("Metal3ClusterTemplate", "")


@pytest.mark.changes("update configmaps.core/cni-*", "update secrets.core/cni-*", "update clusterresourcesets.*/cni")
@pytest.mark.changes("delete configmaps.core/cni-*", "delete secrets.core/cni-*")
def test_addons_reach_a_second_api_server_and_follow_a_change_and_a_rollback(management, stack, tmp_path):
    site = management()
    (tmp_path / "workload").mkdir()
    workload = ControlPlane(stack, tmp_path / "workload")
    # It gets a namespace from us, which must do no harm.
    [(name, crd)] = crds.stand_ins({"Global": "a.invalid"}).items()
    workload.use_crds({name: crd | {"spec": crd["spec"] | {"scope": "Cluster"}}})

    def manifests(text):
        objects = [
            {"kind": "Namespace", "metadata": {"name": "cni"}},
            {"kind": "Secret", "metadata": {"name": "key", "namespace": "cni"}, "stringData": {"k": "v"}},
            {"kind": "ConfigMap", "metadata": {"name": "bare"}, "data": {"k": text}},
            {"apiVersion": "a.invalid/v1", "kind": "Global", "metadata": {"name": "bare"}},
            {"kind": "ConfigMap", "metadata": {"name": "huge", "namespace": "cni"}, "data": {"k": ODDER * 8000}},
        ]
        return json.dumps([{"apiVersion": "v1", **each} for each in objects]).encode()

    addons = ("addons", "--name=cni", "--selector=cni=calico", "-")
    created(site, *addons, stdin=manifests(ODD))
    created(site, "class", "metal3")
    eventually(lambda: site.kube.get("ClusterClass", "metal3", "default").get("status"), "the class's status")
    flags = (
        "--class=metal3",
        "--kubernetes-version=1.33.2",
        "--label=cni=calico",
        *settings(VALUES["metal3"]["required"]),
    )
    created(site, "cluster", "blue", *flags, "--set=controlPlaneEndpoint.host=127.0.0.1")

    # What the providers would do.
    site.secret("blue-kubeconfig", {"value": workload.admin_kubeconfig.read_text()}, "default")
    site.kube.patch(
        "Secret", "blue-kubeconfig", "default", metadata={"labels": {"cluster.x-k8s.io/cluster-name": "blue"}}
    )
    [infra] = eventually(lambda: site.kube.items("Metal3Cluster", "default"), "the Metal3Cluster")
    site.kube.patch(
        "Metal3Cluster", infra["metadata"]["name"], "default", status={"initialization": {"provisioned": True}}
    )
    workload.kube.replace("Service", "kubernetes", "default", spec={"ports": [{"port": 443}]})

    def data(name, namespace):
        return (workload.kube.get("ConfigMap", name, namespace) or {}).get("data")

    assert eventually(lambda: data("huge", "cni"), "the last manifest", 120) == {"k": ODDER * 8000}
    assert data("bare", "default") == {"k": ODD} and workload.kube.get("Global", "bare")
    assert workload.kube.get("Secret", "key", "cni")["data"] == {"k": "dg=="}
    assert set(created(site, *addons, stdin=manifests(ODD))) == {"unchanged"}

    assert "these Clusters: blue" in site.command(*addons, "--apply", stdin=manifests("new")).stdout
    eventually(lambda: data("bare", "default") == {"k": "new"}, "the change")

    # The binding keeps the hash of each source that has left the set, which a rollback brings back.
    for text in ("alone", "new", "alone", "new"):
        objects = json.loads(manifests(text))
        done = site.command(*addons, "--apply", stdin=json.dumps(objects[2:3] if text == "alone" else objects).encode())
        assert done.returncode == 0, done.stderr
        eventually(lambda text=text: data("bare", "default") == {"k": text}, f"the rollback to {text}")
