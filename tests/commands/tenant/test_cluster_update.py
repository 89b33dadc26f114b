"""`cluster --update`, and Clusters of classes that this release did not write."""

import copy
import json

import pytest

from classes import DESIGNS, UUID, VALUES, crds_at, created, provide, refused, render, settings, variables

BLUE = ("cluster", "blue")
UPDATE = (*BLUE, "--update", "--skip-cloud")
MAKE = (*BLUE, "--kubernetes-version=1.33.2", "--skip-cloud")
INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io/v1beta2"


def stored(site):
    return site.kube.get("Cluster", "blue", "default")


def replace(site, *flags):
    """As the command advises. Returns the differences that it told of."""
    before = stored(site)
    done = site.command(*UPDATE, *flags)
    assert done.returncode == 0 and "`oc replace -f -`" in done.stderr, done.stderr
    assert stored(site) == before
    site.kubectl("replace", stdin=done.stdout)
    return [line for line in done.stderr.splitlines() if " -> " in line]


@pytest.fixture(params=["old", "new"])
def blue(request, site, crds_with_classes):
    site.plane.use_crds(crds_at(crds_with_classes, request.param))
    provide(site)
    created(site, "class", "openstack-kamaji", "--allow-bad-pairing")
    flags = "--worker-replicas=10 --failure-domain=az1 --pod-cidr=10.1.0.0/16 --label=cni=calico --allow-bad-pairing"
    created(site, *MAKE, "--class=openstack-kamaji", *flags.split(), "--set=data_store=default", "--set=ssh_key=admin")
    by_others = {"finalizers": ["lab.invalid/hold"], "annotations": {"note": "by hand"}}
    return site.kube.patch("Cluster", "blue", "default", metadata=by_others, spec={"paused": True})


def test_a_new_version_changes_nothing_else(site, blue):
    assert replace(site, "--kubernetes-version=1.34.1") == ['spec.topology.version: "v1.33.2" -> "v1.34.1"']
    expected = copy.deepcopy(blue["spec"])
    expected["topology"]["version"] = "v1.34.1"
    assert stored(site)["spec"] == expected
    assert stored(site)["metadata"]["annotations"] == {"note": "by hand"}
    for key in ("labels", "finalizers", "uid"):
        assert stored(site)["metadata"][key] == blue["metadata"][key]
    assert "Nothing would change" in site.command(*UPDATE).stderr
    assert "not one minor version up" in site.command(*UPDATE, "--kubernetes-version=1.36.0").stderr


def test_each_flag_changes_its_own_part_and_can_be_undone(site, blue):
    changes = ("--set=worker_flavor=big", "--label=tier=1", "--pool=gpu,replicas=1", "--health-checks=false")
    assert len(replace(site, *changes)) == 4
    assert variables(stored(site)) == variables(blue) | {"worker_flavor": "big"}
    assert "pools are: workers, gpu" in refused(site, *UPDATE, "--worker-replicas=1")
    replace(site, "--unset=worker_flavor", "--remove-label=tier", "--remove-pool=gpu", "--health-checks=true")
    assert (stored(site)["spec"], stored(site)["metadata"]["labels"]) == (blue["spec"], blue["metadata"]["labels"])
    assert replace(site, "--worker-replicas=11") == [
        "spec.topology.workers.machineDeployments[workers].replicas: 10 -> 11"
    ]


def test_a_new_pool_leaves_the_health_checks_off_and_an_override_is_not_shown(site, blue):
    replace(site, "--health-checks=false")
    replace(site, "--pool=gpu")
    pools = stored(site)["spec"]["topology"]["workers"]["machineDeployments"]
    assert [list((pool.get("healthCheck") or pool["machineHealthCheck"]).values()) for pool in pools] == [[False]] * 2
    pools[1]["variables"] = {"overrides": [{"name": "preKubeadmCommands", "value": ["login hunter2"]}]}
    site.kube.patch("Cluster", "blue", "default", spec={"topology": {"workers": {"machineDeployments": pools}}})
    [said] = replace(site, "--remove-pool=gpu")
    assert said.endswith("[gpu]: (not shown) -> unset")


def test_a_class_file_does_not_move_the_class(site, blue):
    elsewhere = site.command("class", "openstack-kamaji", "-n", "elsewhere").stdout.encode()
    assert "Nothing would change" in site.command(*UPDATE, "--class-file=-", stdin=elsewhere).stderr


def test_a_wrong_change_is_refused_and_a_stale_one_cannot_be_written(site, blue):
    for flag, cause in [
        ("--set=worker_root_disk=big", "must be an integer"),
        ("--unset=data_store", "data_store is required"),
        ("--unset=typo", "does not set typo"),
        ("--remove-pool=typo", "has no pool typo. It has workers"),
        ("--remove-label=typo", "has no label typo"),
        ("--set=node_cidr=10.1.0.0/20", "overlaps node_cidr"),
        ("--set=node_cidr=10.9.0.0/20", "node_cidr cannot change"),
        (f"--set=external_id={UUID}", "external_id cannot change"),
        ("--set=cloud_name=typo", "has no cloud typo"),
        ("--set=data_store=typo", "no DataStore typo"),
        ("--pool-set=typo:ssh_key=a", "has no pool typo. It has workers"),
        ("--pool-set=workers:node_cidr=10.9.0.0/20", "node_cidr is for the whole Cluster"),
        ("--pool-set=workers:worker_root_disk=big", "must be an integer"),
        ("--pool-unset=workers:ssh_key", "The pool workers does not set ssh_key"),
        ("--namespace=kube-system", "does not exist"),
    ]:
        assert cause in refused(site, *UPDATE, flag)
    for flag in ("--pod-cidr=10.2.0.0/16", "--create", "--failure-domain=az2"):
        refused(site, *UPDATE, flag, code=2)
    [stale] = render(site, *UPDATE, "--worker-replicas=1")
    replace(site, "--label=a=b")
    assert stale["metadata"]["resourceVersion"] == blue["metadata"]["resourceVersion"]


def test_a_new_image_needs_its_own_checksum_and_a_command_is_not_shown(site):
    site.plane.use_crds(crds_at({}, "new"))
    created(site, "class", "metal3")
    created(site, *MAKE, "--class=metal3", *settings(VALUES["metal3"]["required"]))
    url = "--set=image.url=http://images.invalid/new.raw"
    assert "the old image's" in refused(site, *UPDATE, url)
    assert "cannot change" in refused(site, *UPDATE, "--set=controlPlaneEndpoint.port=443")
    said = replace(site, url, "--set=image.checksum=4567", "--set=preKubeadmCommands=login hunter2")
    assert len(said) == 3 and "hunter2" not in str(said)
    replace(site, "--set=image.format=raw", "--set=image.checksumType=sha256")
    other = ("--set=image.url=http://images.invalid/a.qcow2", "--set=image.checksum=4567")
    assert 'image.format is still "raw"' in refused(site, *UPDATE, *other)
    for checksum in ("http://images.invalid/SHA512SUMS", "http://images.invalid/a.sha512sum", "a" * 128):
        assert "the checksum is sha512" in refused(site, *UPDATE, url, f"--set=image.checksum={checksum}")


@pytest.mark.parametrize("design", DESIGNS)
def test_a_class_and_a_cluster_of_the_last_release_keep_working(site, released, design):
    site.plane.use_crds(crds_at({}, "old"))
    provide(site)
    ours, site.binary = site.binary, released
    created(site, "class", *DESIGNS[design])
    flags = (f"--class={design}", *settings(VALUES[design]["required"]))
    created(site, *MAKE[:-1], *flags)
    site.binary = ours
    assert len(replace(site, "--kubernetes-version=1.34.0", "--image-fits")) == 1
    created(site, "cluster", "green", *MAKE[2:], *flags)
    green = site.kube.get("Cluster", "green", "default")
    assert variables(green).keys() == variables(stored(site)).keys()


def test_our_class_without_a_revision_gets_the_images_format_from_the_cluster(site):
    site.plane.use_crds(crds_at({}, "old"))
    created(site, "class", *DESIGNS["metal3-kamaji"])
    site.kube.patch(
        "ClusterClass",
        "metal3-kamaji",
        "default",
        metadata={"labels": {"infracluster.openshift.io/class-revision": None}},
    )
    args = (*MAKE, "--class=metal3-kamaji", *settings(VALUES["metal3-kamaji"]["required"]))
    assert variables(render(site, *args)[-1])["image"]["format"] == "raw"
    assert "asks no load balancer" in site.command(*args).stderr


def template(kind):
    return {"templateRef": {"apiVersion": INFRASTRUCTURE, "kind": f"{kind}Template", "name": "a"}}


def of_their_class(site, spec, *flags, **metadata):
    """The topology, which must pass the schema, and the warnings."""
    parts = {"infrastructure": template("Metal3Cluster"), "controlPlane": template("KubeadmControlPlane")}
    theirs = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "ClusterClass", "spec": parts | spec}
    stdin = json.dumps(theirs | {"metadata": {"name": "theirs", **metadata}}).encode()
    done = site.command(*MAKE, "--class=theirs", "--class-file=-", "-ojson", *flags, stdin=stdin)
    assert done.returncode == 0, done.stderr
    [cluster] = json.loads(done.stdout)["items"]
    site.kube.apply(cluster, dry_run=True)
    return cluster["spec"]["topology"], done.stderr


def test_other_peoples_classes(site, crds_with_classes):
    site.plane.use_crds(crds_at(crds_with_classes, "new"))
    managed = {"controlPlane": template("AzureManagedControlPlane"), "workers": {"machinePools": [{"class": "pool"}]}}
    topology, _ = of_their_class(site, managed, "--failure-domain=1")
    assert "controlPlane" not in topology
    assert topology["workers"] == {
        "machinePools": [{"class": "pool", "name": "workers", "replicas": 3, "failureDomains": ["1"]}]
    }

    assert "may refuse" in of_their_class(site, managed, "--control-plane-replicas=1")[1]
    assert of_their_class(site, {"controlPlane": template("K0smotronControlPlane")})[0]["controlPlane"] == {
        "replicas": 3
    }

    extended = {"patches": [{"name": "a", "external": {"discoverVariablesExtension": "variables.demo"}}]}
    topology, said = of_their_class(site, extended, '--set=settings={"a":1}')
    assert topology["variables"] == [{"name": "settings", "value": {"a": 1}}] and "An extension defines" in said

    schema = {"openAPIV3Schema": {"type": "object", "additionalProperties": {"type": "string"}}}
    namesakes = {"variables": [{"name": name, "schema": schema} for name in ("image", "workerDataTemplate")]}
    flags = ("--set=image.url=http://a.invalid/a", "--set=image.diskFormat=live-iso", "--control-plane-replicas=2")
    topology, said = of_their_class(site, namesakes, *flags)
    assert len(topology["variables"]) == 1 and "image" not in said

    assert of_their_class(site, {}, namespace="shared")[0]["classRef"] == {"name": "theirs", "namespace": "shared"}
    assert of_their_class(site, {}, namespace="default")[0]["classRef"] == {"name": "theirs"}


@pytest.mark.parametrize("generation", ["old", "new"])
def test_a_class_in_another_namespace_is_named_and_found_again(site, crds_with_classes, generation, namespace):
    site.plane.use_crds(crds_at(crds_with_classes, generation))
    created(site, "class", "metal3", "-n", namespace)
    created(site, *MAKE, "--class=metal3", f"--class-namespace={namespace}", *settings(VALUES["metal3"]["required"]))
    assert len(replace(site, "--worker-replicas=5")) == 1
    topology = stored(site)["spec"]["topology"]
    assert namespace in (topology.get("classNamespace"), topology.get("classRef", {}).get("namespace"))


@pytest.mark.parametrize("generation", ["old", "new"])
def test_an_autoscaled_pool_gets_no_replicas(site, generation):
    site.plane.use_crds(crds_at({}, generation))
    sized = {"metadata": {"annotations": {"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "9"}}}
    offered = [{"class": "plain"}, {"class": "scaled", **(sized if generation == "new" else {"template": sized})}]
    site.kube.create("ClusterClass", "elastic", "default", spec={"workers": {"machineDeployments": offered}})

    def pools():
        return stored(site)["spec"]["topology"]["workers"]["machineDeployments"]

    make = (*MAKE, "--class=elastic", "--pool=a,class=scaled", "--pool=b,class=plain", "--pool=c,class=plain")
    assert "The autoscaler sizes the pool a" in refused(site, *make, "--worker-replicas=2")
    created(site, *make)
    a, b, _ = pools()
    assert ("replicas" in a, b["replicas"]) == (False, 3)
    by_hand = {"machineDeployments": [a, b, {"name": "c", "class": "plain", **sized}]}
    site.kube.patch("Cluster", "blue", "default", spec={"topology": {"workers": by_hand}})
    assert "The autoscaler sizes the pool c" in refused(site, *UPDATE, "--pool=c,replicas=4")
    replace(site, "--pool=b,class=scaled", "--pool=c,failure-domain=az1")
    assert not any("replicas" in pool for pool in pools())


def said(site, *flags):
    done = site.command(*UPDATE, *flags)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_pool_has_its_own_variables_and_only_its_machines_are_replaced(site, blue):
    assert "would replace" not in said(site, "--pool=gpu", "--pool-set=gpu:worker_flavor=g1")
    replace(site, "--pool=gpu", "--pool-set=gpu:worker_flavor=g1")
    before = stored(site)["spec"]
    assert before["topology"]["workers"]["machineDeployments"][1]["variables"] == {
        "overrides": [{"name": "worker_flavor", "value": "g1"}]
    }
    assert "the machines of the pool workers.\n" in said(site, "--set=worker_flavor=big")
    assert "the machines of the pool gpu.\n" in said(site, "--pool-unset=gpu:worker_flavor")
    assert "the machines of the pool workers, the pool gpu.\n" in said(site, "--unset=ssh_key")
    assert "would replace" not in said(site, "--pool=gpu,replicas=9", "--set=data_store=other")
    assert "drain and delete all machines of the pool gpu." in said(site, "--remove-pool=gpu")
    assert "drain and delete 6 of the 10 machines of the pool workers." in said(site, "--pool=workers,replicas=4")
    replace(site, "--pool-set=workers:ssh_key=other")
    replace(site, "--pool-unset=workers:ssh_key")
    assert stored(site)["spec"] == before


def test_a_new_version_needs_a_new_image_wherever_one_is_named(site, blue):
    replace(site, "--pool=gpu", "--pool-set=gpu:worker_image=cuda-1.33")
    version = "--kubernetes-version=1.34.1"
    cause = refused(site, *UPDATE, version, "--set=worker_image=plain-1.34")
    assert "keep the pool gpu on the image that it has for v1.33.2" in cause and "pool workers" not in cause
    for way in ("--image-fits", "--pool-set=gpu:worker_image=cuda-1.34", "--pool-unset=gpu:worker_image"):
        assert "the pool workers, the pool gpu" in said(site, version, way)


def test_a_cluster_that_is_stuck_on_a_changed_range_can_go_back(site, blue):
    kinds = {"OpenStackCluster": "infrastructure.cluster.x-k8s.io"}
    site.plane.use_crds(site.plane.crds | crds_at({}, "old", kinds))
    site.kube.create("OpenStackCluster", "blue-a", "default", spec={"managedSubnets": [{"cidr": "10.8.0.0/20"}]})
    reference = {"apiGroup": kinds["OpenStackCluster"], "kind": "OpenStackCluster", "name": "blue-a"}
    stuck = [*blue["spec"]["topology"]["variables"], {"name": "node_cidr", "value": "10.9.0.0/20"}]
    site.kube.patch(
        "Cluster", "blue", "default", spec={"infrastructureRef": reference, "topology": {"variables": stuck}}
    )
    assert "node_cidr cannot change" in refused(site, *UPDATE, "--set=node_cidr=10.10.0.0/20")
    assert len(replace(site, "--set=node_cidr=10.8.0.0/20")) == 1


def test_a_pools_own_image_needs_its_own_checksum_and_holds_a_new_version_up(site):
    site.plane.use_crds(crds_at({}, "new"))
    created(site, "class", "metal3")
    created(site, *MAKE, "--class=metal3", *settings(VALUES["metal3"]["required"]))
    url = "--pool-set=workers:image.url=http://images.invalid/new.raw"
    assert "In the pool workers: image.checksum is required" in refused(site, *UPDATE, url)
    cause = refused(site, *UPDATE, "--kubernetes-version=1.34.0", url, "--pool-set=workers:image.checksum=4567")
    assert "image.url would keep the control plane" in cause and "pool workers" not in cause
