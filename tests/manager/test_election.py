"""Leader election, judged by the Lease and the audit log."""

import signal
import time

import pytest

from helpers import (
    LEASE,
    QUICK_ELECTION,
    answer,
    checks,
    events,
    holder,
    in_state,
    leads,
    metrics,
    renewals,
    status,
    timestamp,
    writes,
)
from lab.process import eventually
from lab.site import NAME

SHARED = "infracluster-leader-election-capo"


def lease(site, name=LEASE):
    return site.kube.get("Lease", name)["spec"]


@pytest.mark.parametrize(("topology", "seconds"), [("HighlyAvailable", 137), ("SingleReplica", 270)])
def test_the_defaults_fit_the_topology(site, topology, seconds):
    site.infrastructure("Nutanix", {}, controlPlaneTopology=topology)
    # As a peer it gets none of the Deployment's flags, and so uses the default Lease.
    site.admit_peer()
    manager = site.start(peer=site.binary)
    leads(site, manager, SHARED)
    assert (lease(site, SHARED)["leaseDurationSeconds"], lease(site, SHARED)["leaseTransitions"]) == (seconds, 0)


@pytest.mark.parametrize("refused_until_it_leads", [False, True])
def test_a_single_node_gets_its_timings_however_late_it_is_known(site, refused_until_it_leads):
    site.infrastructure("Nutanix", {}, controlPlaneTopology="SingleReplica")
    api, refusal = site.api_front(), answer(403, {"kind": "Status"})
    api.intercept = lambda call: refusal if "/infrastructures" in call.path else None
    manager = site.start(server=api.url)
    manager.wait_for_log("Could not read Infrastructure")
    if refused_until_it_leads:
        leads(site, manager)
        assert lease(site)["leaseDurationSeconds"] == 137
    api.intercept = lambda _: None
    leads(site, manager)
    eventually(lambda: lease(site)["leaseDurationSeconds"] == 270, "the single node's timings")


def test_sigterm_hands_over_long_before_the_lease_expires(site):
    site.openstack()
    first = site.start()
    site.ready()
    second = site.start()
    in_state(site, second, "standby")
    assert second.probe("/readyz").status == 200
    gauge = f'leader_election_master_status{{name="{LEASE}"}}'
    assert (metrics(site, first)[gauge], metrics(site, second)[gauge]) == (1, 0)
    assert writes(site, "leases", "events", "clusteroperators", manager=second) == []

    identity = first.identity
    assert first.terminate() == 0
    leads(site, second, timeout=20)
    assert lease(site)["leaseTransitions"] == 1
    site.kube.delete("Cluster", NAME)
    site.object("Cluster")
    expected = {f"{identity} became leader", f"{identity} stopped leading", f"{second.identity} became leader"}
    eventually(lambda: {event["message"] for event in events(site, "LeaderElection")} == expected, "the Events")

    assert second.terminate() == 0
    assert (holder(site), lease(site)["leaseDurationSeconds"], lease(site)["leaseTransitions"]) == ("", 1, 1)


def test_a_standby_that_stops_leaves_the_lease_alone(site):
    site.kube.create("Lease", LEASE, spec={"holderIdentity": "other", "leaseDurationSeconds": 999})
    manager = site.start()
    manager.wait_for_log("held by other")
    assert (manager.terminate(), writes(site, "leases", "events")) == (0, [])


def test_a_leader_whose_lease_is_taken_exits_at_once(site):
    manager = site.start()
    leads(site, manager)
    site.kube.patch("Lease", LEASE, spec={"holderIdentity": "usurper"})
    assert (manager.popen.wait(20), holder(site)) == (1, "usurper")


def test_a_deleted_lease_is_put_back_by_its_holder(site):
    first = site.start()
    leads(site, first)
    second = site.start()
    second.wait_for_log("held by")
    site.kube.delete("Lease", LEASE)
    leads(site, first)
    assert writes(site, "leases", manager=second) == []


@pytest.mark.parametrize("skew", [-86400, 86400])
def test_timestamps_in_the_lease_change_nothing(site, skew):
    site.kube.create("Lease", LEASE, spec={"holderIdentity": "skewed", "leaseDurationSeconds": 5})
    manager = site.start(*QUICK_ELECTION)
    for n in range(16):
        site.kube.patch("Lease", LEASE, spec={"renewTime": timestamp(skew).replace("Z", f".{n:06}Z")})
        time.sleep(0.5)
    assert writes(site, "leases") == []
    leads(site, manager)


def test_a_lease_renewed_at_the_end_of_time_expires_like_any_other(site):
    site.openstack()
    end = "9999-12-31T23:59:59.999999Z"
    spec = {"holderIdentity": "other", "leaseDurationSeconds": 1, "acquireTime": end, "renewTime": end}
    site.kube.create("Lease", LEASE, metadata={"labels": {"theirs": "kept"}}, spec=spec)
    [check] = checks(status(site), "leader")
    assert check["level"] == "warn" and end in check["message"]
    leads(site, site.start())
    assert site.kube.get("Lease", LEASE)["metadata"]["labels"] == {"theirs": "kept"}


def test_a_lease_that_cannot_be_read_is_reported_and_left_alone(site, tmp_path):
    site.openstack()
    api = site.api_front()
    unreadable = {"metadata": {"name": LEASE}, "spec": {"leaseDurationSeconds": "long"}}
    listed = answer(200, {"metadata": {"resourceVersion": "1"}, "items": [unreadable]})
    api.intercept = lambda call: listed if "/leases" in call.path else None
    manager = site.start(server=api.url)
    manager.wait_for_log(f"{LEASE}: the object is malformed")
    kubeconfig = site.plane.kubeconfig(tmp_path / "front", {"token": site.kube.token}, api.url)
    [check] = checks(status(site, f"--kubeconfig={kubeconfig}"), "leader")
    assert (check["level"], check["reason"]) == ("fail", "ObjectMalformed")
    assert {call.method for call in api.calls if "/leases" in call.path} == {"GET"}
    api.intercept = lambda _: None
    leads(site, manager)


@pytest.mark.parametrize("fate", ["killed", "frozen", "cut off"])
def test_no_two_replicas_write_in_one_term(site, fate):
    site.openstack()
    link = site.api_link()
    first = site.start(*QUICK_ELECTION, server=link.url)
    site.ready()
    others = [site.start(*QUICK_ELECTION) for _ in range(2)]
    for other in others:
        in_state(site, other, "standby")
    if fate == "cut off":
        link.set("silent")
    else:
        first.popen.send_signal(signal.SIGKILL if fate == "killed" else signal.SIGSTOP)
    eventually(lambda: holder(site) in [other.identity for other in others], "a new leader")

    # The old leader wakes to work that waits for it.
    for _ in range(3):
        old = site.object("Cluster")
        site.kube.delete("Cluster", NAME)
        site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": []})
        link.set("open")
        first.popen.send_signal(signal.SIGCONT)
        site.object("Cluster", unlike=old)
    assert first.popen.wait(20) == (-signal.SIGKILL if fate == "killed" else 1)

    leader, terms = None, []
    everything = writes(site, "leases", "events", "clusters", "openstackclusters", "clusteroperators")
    for event in sorted(everything, key=lambda event: event["requestReceivedTimestamp"]):
        sender = next(manager for manager in site.managers if manager.sent(event))
        if event["objectRef"]["resource"] != "leases":
            assert sender is leader, event["requestURI"]
        elif event["responseStatus"]["code"] < 300 and sender is not leader:
            leader = sender
            terms.append(sender)
        elif len(terms) > 1:
            assert sender is not first
    assert len(terms) == 2 and terms[0] is first


def test_the_lease_is_shared_with_the_go_original_in_both_directions(site, peer):
    site.openstack()
    go = site.start("--leader-elect", peer=peer)
    go_identity = eventually(lambda: holder(site, SHARED), "the original to lead")
    ours = site.start(*QUICK_ELECTION, peer=site.binary)
    # Longer than the original's Lease, so only its renewals hold us back.
    renewals(site, 9, SHARED)
    assert holder(site, SHARED) == go_identity
    go.terminate()
    leads(site, ours, SHARED)

    go = site.start("--leader-elect", peer=peer)
    go.wait_for_log("attempting to acquire")
    renewals(site, 24, SHARED)
    assert holder(site, SHARED) == ours.identity
    assert ours.terminate() == 0
    eventually(lambda: holder(site, SHARED), "the original to lead again")
    assert lease(site, SHARED)["leaseTransitions"] == 2
