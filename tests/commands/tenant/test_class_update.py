"""`class --update`"""

import pytest

from classes import DESIGNS, UUID, VALUES, crds_at, created, provide, refused, render, settings

KAMAJI = ("class", "openstack-kamaji")
REVISION = "infracluster.openshift.io/class-revision"


def stored(site, name="openstack-kamaji"):
    return site.kube.get("ClusterClass", name, "default")


def replace(site, *args):
    """As the command advises. Returns what it said would change."""
    done = site.command(*args, "--update", "--skip-cloud")
    assert done.returncode == 0 and "`oc replace -f -`" in done.stderr, done.stderr
    site.kubectl("replace", stdin=done.stdout)
    return [line for line in done.stderr.splitlines()[:-1] if not line.startswith("warning")]


@pytest.fixture(params=["old", "new"])
def made(request, site, crds_with_classes):
    site.plane.use_crds(crds_at(crds_with_classes, request.param))
    provide(site)
    created(site, *KAMAJI, "--set=data_store=default", "--set=worker_root_disk=40", "--allow-bad-pairing")
    spec = stored(site)["spec"]
    [worker] = spec["workers"]["machineDeployments"]
    sized = {"annotations": {"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "9"}}
    worker.get("template", worker)["metadata"] = sized
    spec["variables"].append({"name": "own", "required": False, "schema": {"openAPIV3Schema": {"type": "string"}}})
    return site.kube.patch("ClusterClass", "openstack-kamaji", "default", spec=spec)


def test_it_changes_only_what_the_flags_name_and_can_be_undone(site, made):
    assert "Nothing would change" in site.command(*KAMAJI, "--update").stderr
    assert replace(site, *KAMAJI, "--set=worker_flavor=big", "--set=own=a") == [
        'spec.variables[worker_flavor].default: "SCS-2V-4-20" -> "big"',
        'spec.variables[own].default: unset -> "a"',
        "No Cluster's machines would be replaced.",
    ]
    replace(site, *KAMAJI, "--health-checks=false")
    assert "ealthCheck" not in str(stored(site)["spec"])
    said = replace(site, *KAMAJI, "--unset=worker_flavor", "--unset=own", "--health-checks=true")
    assert "replaces the machines that are unhealthy now" in said[-1]
    assert stored(site)["spec"] == made["spec"]
    assert "Did you mean ssh_key" in refused(site, *KAMAJI, "--update", "--unset=sshkey")
    assert "does not exist" in refused(site, *KAMAJI, "--update", "--name=typo")


def test_it_names_the_clusters_whose_machines_would_be_replaced_and_jams_none(site, made, namespace):
    make = ("--class=openstack-kamaji", "--kubernetes-version=1.33.2", "--skip-cloud", "--allow-bad-pairing")
    created(site, "cluster", "blue", *make, "--pool=a", "--pool=b", "--pool-set=b:ssh_key=own")
    created(site, "cluster", "green", *make, "--set=ssh_key=own")
    provide(site, namespace)
    created(site, "cluster", "far", *make, "-n", namespace, "--class-namespace=default")
    created(site, *KAMAJI, "-n", namespace, "--set=data_store=default", "--allow-bad-pairing")
    created(site, "cluster", "namesakes", *make, "-n", namespace)
    assert replace(site, *KAMAJI, "--set=ssh_key=admin")[1:] == [
        "In Cluster default/blue, Cluster API would replace the machines of the pool a.",
        f"In Cluster {namespace}/far, Cluster API would replace the machines of the pool workers.",
    ]
    said = refused(site, *KAMAJI, "--update", f"--set=external_id={UUID}")
    assert "would reach Cluster default/green, where external_id cannot change" in said


def test_patches_that_were_added_by_hand_count_and_keep_ours_in_order(site, made):
    patches = [patch for patch in made["spec"]["patches"] if not patch["name"].endswith("in_zone")]
    selector = patches[-1]["definitions"][0]["selector"] | {
        "matchResources": {"machineDeploymentClass": {"names": ["*"]}}
    }
    operation = {"op": "add", "path": "/spec/template/spec/tags", "valueFrom": {"template": "[{{ .own }}]"}}
    own = {"name": "own", "definitions": [{"selector": selector, "jsonPatches": [operation]}]}
    declared = [variable for variable in made["spec"]["variables"] if not variable["name"].endswith("in_zone")]
    site.kube.patch("ClusterClass", KAMAJI[1], "default", spec={"patches": [own, *patches], "variables": declared})
    make = ("--class=openstack-kamaji", "--kubernetes-version=1.33.2", "--skip-cloud", "--allow-bad-pairing")
    created(site, "cluster", "blue", *make)
    assert "In Cluster default/blue" in replace(site, *KAMAJI, "--set=own=a")[-1]
    assert stored(site)["spec"]["patches"] == [own, *made["spec"]["patches"]]


def test_a_command_is_not_shown_and_another_authors_class_is_left_alone(site):
    site.plane.use_crds(crds_at({}, "new"))
    created(site, "class", "metal3", "--set=image.url=http://a.invalid/a", "--set=image.checksum=sum-of-a")
    [said, _] = replace(site, "class", "metal3", "--set=preKubeadmCommands=login hunter2")
    assert said == "spec.variables[preKubeadmCommands].default: unset -> (not shown)"
    assert "the old image's" in refused(site, "class", "metal3", "--update", "--set=image.url=http://a.invalid/b")
    site.kube.create("ClusterClass", "theirs", "default", spec=stored(site, "metal3")["spec"])
    assert "was not made by `class`" in refused(site, "class", "metal3", "--update", "--name=theirs")


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("has_a_revision", [True, False])
def test_an_earlier_class_catches_up_and_keeps_its_defaults(site, design, has_a_revision):
    site.plane.use_crds(crds_at({}, "old"))
    make = ("class", *DESIGNS[design], *settings(VALUES[design]["required"]))
    created(site, *make)
    spec = stored(site, design)["spec"]
    later = ("worker_root_disk_in_zone", *(() if has_a_revision else ("serviceAnnotations", "apiServerBindPort")))
    for field in ("variables", "patches"):
        spec[field] = [each for each in spec[field] if not each["name"].endswith(later)]
    if not has_a_revision:
        spec["patches"][0]["definitions"][0]["jsonPatches"].pop()
    labels = {REVISION: "2" if has_a_revision else None}
    site.kube.patch("ClusterClass", design, "default", spec=spec, metadata={"labels": labels})
    site.kube.apply(render(site, "class", *DESIGNS[design], "--update")[0])
    assert set(created(site, *make)) == {"unchanged"}


@pytest.mark.parametrize("design", DESIGNS)
def test_the_last_releases_class_catches_up_and_replaces_no_machine(site, released, design):
    site.plane.use_crds(crds_at({}, "old"))
    provide(site)
    ours, site.binary = site.binary, released
    make = ("class", *DESIGNS[design], *settings(VALUES[design]["required"]))
    created(site, *make)
    created(site, "cluster", "blue", f"--class={design}", "--kubernetes-version=1.33.2")
    site.binary = ours
    done = site.command("class", *DESIGNS[design], "--update")
    assert "No Cluster's machines would be replaced" in done.stderr
    site.kubectl("replace", stdin=done.stdout)
    assert set(created(site, *make)) == {"unchanged"}
