"""The main job: both objects come to exist, and nothing else happens."""

import pytest

from helpers import answer, events, expected_spec, in_state, metrics, reconciles, timestamp, writes
from lab import crds
from lab.kube import NAMESPACE
from lab.process import eventually
from lab.site import NAME, RELEASE

GATE = [{"name": "ClusterAPIMachineManagementOpenStack"}]
PAUSE = "infracluster.openshift.io/paused"
LABELS = {"cluster.x-k8s.io/cluster-name": NAME, "app.kubernetes.io/managed-by": "infracluster-controller"}
GROUP = "infrastructure.cluster.x-k8s.io"


def version_of(found):
    return found["apiVersion"].split("/")[1]


def check_pair(site, facts):
    infra, cluster = site.ready(), site.object("Cluster")
    # Some CRDs fill this in.
    assert infra["spec"]["identityRef"].pop("type", "Secret") == "Secret"
    assert infra["spec"] == expected_spec(facts, version_of(infra))
    reference = (
        {"apiVersion": infra["apiVersion"], "namespace": NAMESPACE}
        if version_of(cluster) == "v1beta1"
        else {"apiGroup": GROUP}
    )
    assert cluster["spec"] == {
        "infrastructureRef": {"kind": "OpenStackCluster", "name": NAME, **reference},
        "controlPlaneEndpoint": infra["spec"]["controlPlaneEndpoint"],
    }
    for created in (infra, cluster):
        assert created["metadata"]["labels"] == LABELS
        assert not {"ownerReferences", "annotations"} & created["metadata"].keys()
    return infra, cluster


def test_creates_both_in_order_at_the_storage_versions(site, crd_set):
    facts = site.openstack()
    site.start()
    infra, cluster = check_pair(site, facts)
    created = writes(site, "openstackclusters", "clusters")
    assert [event["objectRef"]["apiVersion"] for event in created] == [version_of(infra), version_of(cluster)]
    assert [event["objectRef"]["resource"] for event in created] == ["openstackclusters", "clusters"]
    assert all("fieldValidation=Strict" in event["requestURI"] for event in created)
    eventually(lambda: len(events(site, "Created")) == 2, "the Events")
    assert {event["involvedObject"]["uid"] for event in events(site, "Created")} == {
        infra["metadata"]["uid"],
        cluster["metadata"]["uid"],
    }
    # On v1alpha7, Nova is asked for a bastion too.
    calls = [call for call in site.front.calls if version_of(infra) != "v1alpha7" or "/servers" not in call.path]
    assert [call.method for call in calls] == ["POST"] + ["GET"] * 5
    degraded = site.conditions()["Degraded"]
    assert degraded.pop("lastTransitionTime")
    assert degraded == {"type": "InfraClusterDegraded", "status": "False", "reason": "AsExpected"}


@pytest.mark.parametrize("topology", ["dual-stack", "provider"])
def test_writes_every_version_that_is_served(site, crd_set, topology):
    known = [v for v in crds.served(crd_set, "OpenStackCluster") if v not in ("v1alpha5", "v1alpha6")]
    cluster_versions = [v for v in crds.served(crd_set, "Cluster") if "beta" in v]
    assert known
    for n, version in enumerate(known):
        site.clear()
        site.plane.use_crds(
            crds.only(crd_set, OpenStackCluster=version, Cluster=cluster_versions[-1 - n % len(cluster_versions)])
        )
        facts = site.openstack(topology)
        with site.start():
            if (version, topology) == ("v1alpha7", "provider"):
                assert "cannot disable" in site.condition("Degraded", "ExternalNetworkRequired")["message"]
            else:
                assert version_of(check_pair(site, facts)[0]) == version


def test_existing_objects_are_never_written_to_and_cause_no_cloud_call(site, crd_set):
    facts = site.openstack()
    version = site.kube.kinds["OpenStackCluster"][0].split("/")[1]
    theirs = site.kube.create("OpenStackCluster", NAME, spec=expected_spec(facts, version, host="theirs.invalid"))
    flags = ("--leader-elect=false", "--verify-interval=0")
    with site.start(*flags):
        site.ready()
    cluster = site.object("Cluster")
    assert cluster["spec"]["controlPlaneEndpoint"]["host"] == "theirs.invalid"
    before = len(writes(site))
    second = site.start(*flags)
    in_state(site, second, "ready")
    assert (site.object("OpenStackCluster"), site.object("Cluster")) == (theirs, cluster)
    assert (len(writes(site)), writes(site, "openstackclusters"), site.front.calls) == (before, [], [])
    assert not [event for event in site.audit() if event["objectRef"]["resource"] == "secrets"]


def test_losing_the_creation_race_is_success(site):
    facts = site.openstack()
    api = site.api_front()

    def get_there_first(call):
        if call.method == "POST" and "/openstackclusters" in call.path:
            site.kube.create("OpenStackCluster", NAME, spec=expected_spec(facts, host="api-int.lab.invalid"))

    api.intercept = get_there_first
    site.start(server=api.url)
    assert site.ready()["spec"]["controlPlaneEndpoint"]["host"] == "api-int.lab.invalid"
    assert [event["responseStatus"]["code"] for event in writes(site, "openstackclusters")] == [409]
    assert not [event for event in site.kube.items("Event") if event["type"] == "Warning"]


@pytest.mark.parametrize("kind", ["OpenStackCluster", "Cluster"])
def test_a_deleted_object_returns_and_a_terminating_one_is_reported_first(site, kind):
    site.openstack()
    site.start()
    site.ready()
    first = site.object(kind)
    site.kube.delete(kind, NAME)
    second = site.object(kind, unlike=first)
    site.kube.patch(kind, NAME, metadata={"finalizers": ["lab.invalid/hold"]})
    site.kube.delete(kind, NAME)
    assert "lab.invalid/hold" in site.condition("Progressing", "ObjectTerminating")["message"]
    site.condition("Available", "ObjectTerminating", "False")
    site.kube.patch(kind, NAME, metadata={"finalizers": None})
    assert site.object(kind, unlike=second)["spec"] == first["spec"]
    site.ready()


def test_waits_for_each_thing_in_turn_and_says_so_once(site, generated):
    site.plane.use_crds(crds.only(generated, Infrastructure=None, OpenStackCluster=None, Cluster=None))
    manager = site.start()
    said = []

    def waits(text):
        manager.wait_for_log(text)
        said.append(text)
        assert manager.probe("/healthz").status == 200

    waits("Infrastructure cluster does not exist")
    site.plane.use_crds(crds.only(generated, OpenStackCluster=None, Cluster=None))
    site.kube.create("Infrastructure", "cluster", spec={})
    waits("no status.platformStatus.type")
    facts = site.facts = site.cloud.topologies["standard"]
    site.kube.patch(
        "Infrastructure",
        "cluster",
        status={"platformStatus": {"type": "OpenStack", "openstack": {"apiServerInternalIPs": facts["vips"]}}},
    )
    waits("FeatureGate cluster does not exist")
    site.feature_set("TechPreviewNoUpgrade")
    waits("ClusterOperator cluster-api does not exist")
    assert writes(site) == []
    site.kube.create("ClusterOperator", "cluster-api", spec={})
    waits("no status.infrastructureName")
    site.kube.patch("Infrastructure", "cluster", status={"infrastructureName": NAME})
    waits(f"CRD openstackclusters.{GROUP} is not installed")
    site.plane.use_crds(crds.only(generated, Cluster=None))
    waits("openstack-cloud-credentials does not exist")
    site.front = site.cloud_front()
    site.credentials()
    waits("No control-plane Machine or Node")
    site.machines()
    waits("CRD clusters.cluster.x-k8s.io is not installed")
    site.condition("Progressing", "WaitingForCRD")
    metrics(site, manager)
    requests = len(site.audit())
    reconciles(site, manager, 10)
    assert len(site.audit()) - requests < 5
    site.plane.use_crds(generated)
    site.ready()
    assert [manager.log.count(text) for text in said] == [1] * len(said)


def test_a_platform_that_is_not_served_gets_no_write(site):
    site.openshift("Nutanix", {})
    manager = site.start()
    in_state(site, manager, "unsupported")
    assert (manager.probe("/healthz").status, manager.probe("/readyz").status, writes(site)) == (200, 200, [])


def test_the_gate_is_followed_without_a_restart(site, crd_set):
    site.openstack()
    site.feature_set("", {"version": "4.22.0", "disabled": GATE})
    manager = site.start(env={"RELEASE_VERSION": "4.22.0"})
    in_state(site, manager, "disabled")
    assert metrics(site, manager)["infracluster_feature_gate_enabled"] == 0
    assert (manager.probe("/readyz").status, writes(site), site.front.calls) == (200, [], [])
    assert {event["reason"] for event in site.kube.items("Event")} == {"LeaderElection"}

    site.feature_set("CustomNoUpgrade", {"version": "4.0.0", "disabled": GATE}, {"version": "4.22.0", "enabled": GATE})
    site.ready()
    assert metrics(site, manager)["infracluster_feature_gate_enabled"] == 1

    site.feature_set("TechPreviewNoUpgrade", {"version": "4.22.0", "disabled": GATE})
    in_state(site, manager, "disabled")


@pytest.mark.parametrize(("release", "state"), [("4.22.0", "disabled"), ("0.0.1-snapshot", "ready")])
def test_release_version_names_the_running_release(site, release, state):
    site.openstack()
    site.feature_set("TechPreviewNoUpgrade", {"version": "4.22.0", "disabled": GATE}, {"version": RELEASE})
    in_state(site, site.start(env={"RELEASE_VERSION": release}), state)


def test_other_writers_conditions_keep_their_place(site, crd_set):
    site.openstack()
    old = {"lastTransitionTime": "2020-01-01T00:00:00Z", "status": "False"}
    theirs = [
        {**old, "type": "Upgradeable", "message": "x"},
        {**old, "type": "InfraClusterDegraded", "reason": "AsExpected"},
        {**old, "type": "Available"},
    ]
    versions = [{"name": "operator", "version": RELEASE}]
    site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": theirs, "versions": versions})
    site.start()
    site.ready()
    stored = site.kube.get("ClusterOperator", "cluster-api")["status"]
    assert (stored["conditions"][:3], stored["versions"], len(writes(site, "clusteroperators"))) == (
        theirs,
        versions,
        1,
    )


def test_trouble_that_may_pass_is_degraded_after_two_minutes_across_leaders(site):
    site.openstack()
    site.front.intercept = lambda _: answer(503, "busy")
    with site.start("--leader-elect=false"):
        assert "503" in site.condition("Progressing", "CloudError")["message"]
        site.condition("Degraded", "AsExpected", "False")
        eventually(lambda: events(site, "CloudError"), "the Event")
    conditions = site.conditions()
    conditions["Progressing"]["lastTransitionTime"], due = timestamp(-115), timestamp(4)
    site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": list(conditions.values())})
    manager = site.start("--leader-elect=false")
    assert site.condition("Degraded", "CloudError")["lastTransitionTime"] >= due
    in_state(site, manager, "degraded")
    assert metrics(site, manager)['infracluster_problem{reason="CloudError"}'] == 1
    site.front.intercept = lambda _: None
    site.ready()
    site.condition("Degraded", "AsExpected", "False")


def test_a_pause_lets_an_administrator_put_an_object_in_place(site):
    facts = site.openstack()
    site.start()
    site.ready()
    site.kube.patch("ClusterOperator", "cluster-api", metadata={"annotations": {PAUSE: ""}})
    # No waiting in between: the pause must hold even if its watch is the slower one.
    site.kube.delete("OpenStackCluster", NAME)
    site.condition("Available", "Paused", "False")
    assert PAUSE in site.condition("Progressing", "Paused", "False")["message"]
    theirs = site.kube.create("OpenStackCluster", NAME, spec=expected_spec(facts, host="theirs.invalid"))
    site.kube.patch("ClusterOperator", "cluster-api", metadata={"annotations": {PAUSE: None}})
    assert site.ready() == theirs
