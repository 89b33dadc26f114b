"""No worker goes undrained, and nothing goes that was not asked for."""

import re

import pytest

from helpers import checks, denial, metrics, on_a_terminal, shell, status
from lab import crds, releases, workers
from lab.kube import CAPI_MACHINE, CAPI_MACHINE_SET, NAMESPACE
from lab.kubelets import READY
from lab.process import eventually
from lab.site import grant
from lab.web import Reply
from lab.workers import PLACEHOLDER, SOURCE, TEMPLATE, add_source
from life import OFFLINE, change, create, stored, under_the_stand_in
from machinesets import NEW, deletes, names, refused, replicas, rolls, run, server, succeeds

DRAIN = "infracluster_drain_enabled"


@pytest.fixture
def crd_set(generated):
    return generated | workers.stand_ins() | crds.stand_ins({"MachineDrainRule": "cluster.x-k8s.io"}, "v1beta1")


@pytest.fixture
def site(site, crd_set):
    with under_the_stand_in(site):
        yield site


def drain_lines(site, *flags):
    return [(check["level"], check["message"]) for check in checks(status(site, "--skip-cloud", *flags), "drain")]


def assert_everything_stops(site, words):
    """Returns the line of `status`."""
    before = stored(site)
    change(site, flavor="m1.xlarge")
    for action in (("--delete", "--yes"), ("--delete", "--dry-run"), ("--roll",)):
        done = run(site, *OFFLINE, *action)
        assert done.returncode == 1 and words in done.stderr.partition("error: ")[2]
    assert stored(site) == before
    [(level, message)] = drain_lines(site)
    assert level == "fail" and words in message
    return message


def follow(site, message):
    [command] = re.findall(r"`(oc [^`]*)`", message)
    done = shell(site, command)
    assert done.returncode == 0, done.stderr


def add_pod(site, namespace):
    site.kube.create("ServiceAccount", "default", namespace)
    site.kube.create("Pod", "a", namespace, spec={"nodeName": "worker-0", "containers": [{"name": "a", "image": "a"}]})


def through(site, front):
    return {"KUBECONFIG": str(site.plane.kubeconfig(site.folder / "front", {"token": site.kube.token}, front.url))}


@deletes()
def test_each_releases_account_drains(site, release_folder, namespace):
    releases.grant_rights(site, release_folder)
    workers.add_secrets(site)
    create(site, 1)
    add_pod(site, namespace)
    assert [level for level, _ in drain_lines(site)] == ["ok"]
    succeeds(site, SOURCE, "--delete", "--yes")
    assert not site.kube.items("Pod", namespace) and not any(stored(site))


def test_without_our_role_the_account_of_5_0_cannot_drain_and_everything_says_so(site, newest_release, namespace):
    releases.grant_rights(site, newest_release)
    workers.add_secrets(site)
    binding = site.kube.get("ClusterRoleBinding", "infracluster-controller-drain")
    site.kube.delete("ClusterRoleBinding", "infracluster-controller-drain")
    site.plane.overlay = None
    create(site, 1)
    add_pod(site, namespace)
    assert_everything_stops(site, "capi-controllers may not list pods, create pods/eviction")
    manager = site.start()
    eventually(lambda: metrics(site, manager).get(DRAIN) == 0, "the metric")

    site.kube.patch(CAPI_MACHINE_SET, NEW, spec={"replicas": 0})
    eventually(lambda: "Error draining" in str(site.kube.get(CAPI_MACHINE, "worker-0")["status"]), "the drain to fail")
    assert site.kube.items("Pod", namespace)
    site.kube.create(
        binding["kind"],
        "infracluster-controller-drain",
        metadata={"labels": binding["metadata"]["labels"]},
        roleRef=binding["roleRef"],
        subjects=binding["subjects"],
    )
    eventually(lambda: not site.kube.get(CAPI_MACHINE, "worker-0"), "the drain")
    eventually(lambda: metrics(site, manager).get(DRAIN) == 1, "the metric")
    assert not site.kube.items("Pod", namespace)


def test_someone_who_may_not_ask_is_told_so_and_removes_nothing(site):
    create(site, 1)
    site.kube.replace("ClusterRole", "reader", rules=[{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}])
    grant(site.kube, "reader", kind="User", name="reader")
    [(level, message)] = drain_lines(site, "--as=reader")
    assert level == "skipped" and message.startswith("not checked") and "tokenreviews" in message
    assert "not checked" in refused(site, SOURCE, "--delete", "--yes", "--as=reader")


def test_a_setting_that_ends_the_drain_early_stops_every_removal(site):
    create(site, 1)
    excluded = {"annotations": {"machine.cluster.x-k8s.io/exclude-node-draining": ""}}
    site.kube.patch(CAPI_MACHINE, "worker-0", metadata=excluded)
    follow(site, assert_everything_stops(site, "Machine worker-0 has the annotation machine.cluster.x-k8s.io/exclude"))

    manager = site.start()
    site.kube.patch(CAPI_MACHINE_SET, NEW, spec={"template": {"spec": {"nodeDrainTimeout": "10m0s"}}})
    eventually(lambda: metrics(site, manager).get(DRAIN) == 0, "the metric")
    manager.terminate()
    follow(site, assert_everything_stops(site, f"MachineSet {NEW} gives its Machines the field nodeDrainTimeout"))

    site.kube.create("MachineDrainRule", "keep", spec={"drain": {"behavior": "Skip"}})
    assert_everything_stops(site, "MachineDrainRule keep")
    site.kube.delete("MachineDrainRule", "keep")
    assert [level for level, _ in drain_lines(site)] == ["ok"]


def test_a_node_without_a_provider_id_stops_every_removal(site):
    create(site, 1)
    site.kube.replace("Node", "worker-0", status=READY)
    site.kube.patch(CAPI_MACHINE, "worker-0", status={"nodeRef": None})
    assert_everything_stops(site, "oc adm drain worker-0")
    assert "joined with no providerID" in checks(status(site, "--skip-cloud"), "workers")[1]["message"]


def test_the_placeholder_is_guarded_and_one_that_has_lost_its_label_is_named(site):
    create(site, 1)
    unlabel = {"labels": {"cluster.x-k8s.io/control-plane": None}}
    path = site.kube.path(CAPI_MACHINE, PLACEHOLDER) + "?dryRun=All"
    eventually(lambda: "does not drain" in denial(lambda: site.kube.call("DELETE", path)), "the policy")
    whole_collection = site.kube.path(CAPI_MACHINE) + "?dryRun=All"
    assert "does not drain" in denial(lambda: site.kube.call("DELETE", whole_collection))
    assert "Without that label" in denial(lambda: site.kube.patch(CAPI_MACHINE, PLACEHOLDER, metadata=unlabel))
    assert not denial(lambda: site.capi.kube.call("DELETE", path))

    site.capi.kube.patch(CAPI_MACHINE, PLACEHOLDER, metadata=unlabel)
    follow(site, assert_everything_stops(site, "has lost its label"))
    assert [level for level, _ in drain_lines(site)] == ["ok"]


@deletes()
def test_a_repeated_deletion_reaches_no_other_copy(site):
    create(site, 1)
    create(site, 1, "--name=db")
    succeeds(site, SOURCE, "--delete")
    before = stored(site)
    assert "has these copies: db. To reach one, name it with --name" in refused(site, SOURCE, "--delete", "--yes")
    assert stored(site) == before and replicas(site, "db") == 1


@deletes()
def test_a_terminal_is_asked_and_the_last_workers_need_yes(site):
    create(site, 1)
    site.kube.create("Node", "master", spec={"taints": [{"key": "master", "effect": "NoSchedule"}]}, status=READY)
    site.kube.create("Node", "cordoned", spec={"unschedulable": True}, status=READY)
    assert "last usable workers" in refused(site, SOURCE, "--delete")
    assert "last usable workers" in on_a_terminal(site, "yes", "machineset", SOURCE, "--delete").stderr

    site.kube.patch("Node", "cordoned", spec={"unschedulable": False})
    declined = on_a_terminal(site, "no", "machineset", SOURCE, "--delete")
    assert "Machine worker-0, with its server and its Node worker-0" in declined.stderr
    assert f"Machine API's MachineSet {SOURCE} stays" in declined.stderr
    assert (declined.returncode, replicas(site)) == (1, 1)
    assert on_a_terminal(site, "yes", "machineset", SOURCE, "--delete").returncode == 0
    assert site.capi.log == ["-worker-0"]


def test_a_list_that_is_not_found_is_no_empty_list(site):
    create(site, 1)
    front = site.api_front()
    missing = Reply(404, b"404 page not found", {"audit-id": "1"})
    front.intercept = lambda call: missing if f"/{NAMESPACE}/machines?" in call.path else None
    assert "Could not read machines" in refused(site, SOURCE, "--delete", "--yes", env=through(site, front))


@rolls()
def test_a_roll_keeps_the_template_that_another_roll_has_just_given_the_set(site):
    create(site, 0)
    [first] = site.kube.items(TEMPLATE)
    theirs, front = f"{NEW}-0badcafe", site.api_front()

    def another_roll_begins(call):
        if "openstackmachinetemplates?" in call.path and "limit=" in call.path:
            site.kube.create(TEMPLATE, theirs, metadata={"labels": first["metadata"]["labels"]}, spec=first["spec"])
            site.kube.patch(CAPI_MACHINE_SET, NEW, spec={"template": {"spec": {"infrastructureRef": {"name": theirs}}}})

    front.intercept = another_roll_begins
    change(site, flavor="m1.xlarge")
    assert run(site, *OFFLINE, "--roll", env=through(site, front)).returncode == 0
    left = names(site.kube.items(TEMPLATE))
    assert theirs in left and first["metadata"]["name"] not in left


@rolls()
@pytest.mark.parametrize(("first", "second"), [((), ("--skip-cloud",)), (("--skip-cloud",), ())])
def test_how_a_source_is_looked_up_replaces_no_worker(site, tenant, first, second):
    site.facts = tenant.facts
    site.credentials()
    add_source(site, tenant.spec)
    succeeds(site, SOURCE, *first, "--create", "--wait=60s")
    template = server(site.kube.get(CAPI_MACHINE_SET, NEW))["infrastructureRef"]["name"]
    add_source(site, tenant.spec, metadata={"labels": {"tier": "gold"}})
    succeeds(site, SOURCE, *second, "--roll")
    assert (site.capi.log, names(site.kube.items(TEMPLATE))) == (["+worker-0"], {template})

    # Release 0.3.0 stored no fingerprint.
    unrecorded = {"annotations": {"infracluster.openshift.io/server-fingerprint": None}}
    site.kube.patch(CAPI_MACHINE_SET, NEW, metadata=unrecorded)
    add_source(site, tenant.spec, metadata={"labels": {"tier": "silver"}})
    done = run(site, SOURCE, *second, "--roll")
    assert ("Leave --skip-cloud out" in done.stderr, done.returncode) == (bool(second), len(second))
    assert site.capi.log == ["+worker-0"]
