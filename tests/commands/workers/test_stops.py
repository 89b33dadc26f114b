"""Where `roll` stops, and what it refuses."""

import pytest

from lab.kubelets import READY
from lab.process import eventually
from lab.site import MACHINE_API
from rolling import NOT_READY, SET, Running, assert_nothing_is_left, kubeconfig_through, outdated_set, roll, rolls, row


@rolls
def test_a_successor_that_fails_stops_the_roll_and_an_abort_takes_the_step_back(site, mapi):
    outdated_set(mapi, flavor="too-large")
    said = roll(site, SET, code=1)
    assert "worker-2 has not become usable" in said and "No valid host was found" in said and "--abort" in said
    found = row(site)
    assert (mapi.log, found["ready"], found["roll"]["state"]) == (["+worker-2"], 2, "stopped")
    assert "Machine worker-2 would be replaced" in roll(site, SET, "--dry-run")
    assert "RollStopped" in [event["reason"] for event in site.kube.items("Event", MACHINE_API)]
    roll(site, SET, "--abort")
    eventually(lambda: mapi.log == ["+worker-2", "-worker-2"], "the successor to go")
    assert row(site)["roll"] is None
    assert_nothing_is_left(site)


@rolls
@pytest.mark.parametrize(
    ("flavor", "kept", "end"),
    [("m1.large", {"worker-0"}, "has no worker to replace"), ("m1.xlarge", {"worker-2"}, "1 of 1 replaced")],
)
def test_a_corrected_template_lets_the_roll_go_on(site, mapi, flavor, kept, end):
    outdated_set(mapi, 1, "too-large")
    roll(site, SET, code=1)
    mapi.change(SET, flavor=flavor)
    assert roll(site, SET).strip().endswith(end)
    eventually(lambda: {machine["metadata"]["name"] for machine in mapi.of(SET)} == kept, "the last deletion")
    assert mapi.fewest_usable >= 1
    assert_nothing_is_left(site)


@rolls
def test_it_stops_though_a_health_check_keeps_deleting_the_successor(site, mapi):
    outdated_set(mapi, flavor="too-large")
    mapi.health_check_delay = 0
    assert "No valid host was found" in roll(site, SET, code=1)
    mapi.health_check_delay = 5
    roll(site, SET, "--abort")
    eventually(lambda: len(mapi.of(SET)) == 2, "the successor to go")
    assert [node["metadata"]["name"] for node in site.kube.items("Node")] == ["worker-0", "worker-1"]


@rolls
def test_an_abort_removes_a_successor_that_is_still_starting(site, mapi):
    outdated_set(mapi)
    mapi.new_node = {"status": NOT_READY}
    running = Running(site, SET)
    running.says("The network is not ready")
    running.process.kill()
    running.ends(-9)
    roll(site, SET, "--abort")
    eventually(lambda: mapi.log == ["+worker-2", "-worker-2"], "the successor to go")
    assert_nothing_is_left(site)


@rolls
def test_a_successor_that_looks_outdated_ends_what_would_be_endless(site, mapi):
    outdated_set(mapi)
    mapi.mutation = {"keyName": "injected"}
    assert 'worker-2 looks outdated already (keyName: "injected" becomes nothing)' in roll(site, SET, code=1)
    assert "looks outdated already" in roll(site, SET, code=1) and mapi.log == ["+worker-2"]


@rolls
def test_a_full_quota_needs_no_surge(site, mapi):
    outdated_set(mapi)
    mapi.quota = 2
    assert "Quota exceeded" in roll(site, SET, code=1)
    roll(site, SET, "--abort")
    assert "needs --max-unavailable" in roll(site, SET, "--max-surge=0", code=2)
    roll(site, SET, "--max-surge=0", "--max-unavailable=1")
    assert (row(site)["upToDate"], mapi.most_servers, mapi.fewest_usable) == (2, 2, 1)


@rolls
def test_a_worker_that_would_lose_something_is_refused_by_name(site, mapi):
    outdated_set(mapi)
    skipped = {"annotations": {"machine.openshift.io/exclude-node-draining": ""}}
    site.kube.patch("Machine", "worker-0", MACHINE_API, metadata=skipped)
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["worker-1"]}]}
    volume = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": "/mnt/db"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        "claimRef": {"namespace": "shop", "name": "db"},
    }
    site.kube.create("PersistentVolume", "local-db", spec=volume, status={"phase": "Bound"})
    site.stack.callback(site.kube.purge, "PersistentVolume")
    for flags in ((), ("--dry-run",)):
        said = roll(site, SET, *flags, code=1)
        assert "worker-0" in said and "exclude-node-draining" in said and "--accept-loss" in said
        assert "Machine worker-1 holds local volumes" in said and "local-db of the claim shop/db" in said
    assert "local-db" in roll(site, SET, "--accept-loss=worker-0", code=1)
    assert not mapi.log and not site.changes_by_commands()
    roll(site, SET, "--accept-loss=worker-0,worker-1")
    assert row(site)["upToDate"] == 2


@rolls
@pytest.mark.parametrize("moment", ["while the roll waits", "while its deletion is on the way"])
def test_a_worker_that_loses_its_drain_meanwhile_is_not_deleted(site, mapi, moment):
    outdated_set(mapi, 1)
    mapi.new_node = {"status": NOT_READY}
    front = site.api_front()
    running = Running(site, SET, env=kubeconfig_through(site, front))
    running.says("The network is not ready")

    def skip_the_drain():
        skipped = {"annotations": {"machine.openshift.io/exclude-node-draining": ""}}
        site.kube.patch("Machine", "worker-0", MACHINE_API, metadata=skipped)

    if moment == "while the roll waits":
        skip_the_drain()
    else:
        front.intercept = lambda call: skip_the_drain() if call.method == "DELETE" else None
    site.kube.patch("Node", "worker-1", status=READY)
    assert "exclude-node-draining" in running.ends(1) and mapi.log == ["+worker-1"]


@rolls
def test_a_lease_that_another_roll_has_just_taken_stays(site, mapi):
    outdated_set(mapi, 1)
    front, name = site.api_front(), f"infracluster-roll-{SET}"

    def take_it(call):
        if call.method == "DELETE" and "/leases/" in call.path:
            site.kube.patch("Lease", name, MACHINE_API, spec={"holderIdentity": "another"})

    front.intercept = take_it
    roll(site, SET, env=kubeconfig_through(site, front))
    assert site.kube.get("Lease", name, MACHINE_API)["spec"]["holderIdentity"] == "another"


def test_the_control_plane_and_a_migrating_set_are_left_alone(site, mapi):
    outdated_set(mapi, 1)
    assert f"There is no worker set typo. `infracluster-controller workers` lists them: {SET}" in roll(
        site, "typo", code=1
    )
    site.kube.patch("MachineSet", SET, MACHINE_API, status={"authoritativeAPI": "Migrating"})
    assert "is being migrated" in roll(site, SET, code=1)
    site.kube.patch("MachineSet", SET, MACHINE_API, status={"authoritativeAPI": "MachineAPI"})
    site.kube.patch("Node", "worker-0", metadata={"labels": {"node-role.kubernetes.io/control-plane": ""}})
    assert "control plane" in roll(site, "--all", code=1)


@rolls
def test_one_machine_stays_until_a_successor_works_and_no_other_roll_takes_its_step_back(site, mapi):
    outdated_set(mapi, 1, "too-large")
    assert "has no Machine wroker-0" in roll(site, SET, "--machine=wroker-0", "--dry-run", code=1)
    roll(site, SET, "--machine=worker-0", code=1)
    for flags in (("--machine=wroker-0",), ()):
        assert f"Go on with `infracluster-controller roll {SET} --machine worker-0`" in roll(site, SET, *flags, code=1)
    assert row(site)["machines"][1]["remedy"].endswith("--machine worker-0")
    mapi.change(SET, flavor="m1.xlarge")
    roll(site, SET, "--machine=worker-0")
    assert (mapi.log[-1], mapi.fewest_usable, row(site)["ready"]) == ("-worker-0", 1, 1)


@rolls
def test_a_restart_of_all_goes_on_where_it_stopped_and_begins_anew_after_an_abort(site, mapi):
    mapi.add_set(SET, 1)
    mapi.add_set("pool-b", 1)
    mapi.change("pool-b", flavor="too-large")
    roll(site, "--all", "--restart", code=1)
    assert f"{SET} was finished by an earlier run" in roll(site, "--all", "--restart", code=1)
    assert [machine["metadata"]["name"] for machine in mapi.of(SET)] == ["worker-2"]
    roll(site, "pool-b", "--abort")
    eventually(lambda: len(mapi.of("pool-b")) == 1, "the successor to go")
    assert_nothing_is_left(site)
