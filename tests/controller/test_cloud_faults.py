"""Keystone and Neutron misbehave at each call in turn. The outcome is the right object or none."""

import itertools
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import answer, expected_spec, logins, plan, reconciles, refusal, writes
from lab.process import eventually
from lab.site import MACHINE_API, SECRET
from lab.web import fetch

CALLS = ["/auth/tokens", "/ports?device_id", "/subnets", "/ports?network_id", "/routers", "/networks"]
FAULTS = {
    "reset": ("reset", "CloudUnreachable"),
    "half": ("half", "CloudUnreachable"),
    "500": (answer(500, {"NeutronError": {"type": "HTTPInternalServerError"}}), "CloudError"),
    "503": (answer(503, "<html>"), "CloudError"),
    "429": (answer(429, ""), "CloudError"),
    "html": (answer(200, "<html>Log in to the network</html>"), "CloudReplyInvalid"),
}


def at(site, part, verdict):
    site.front.intercept = lambda call: verdict if part in call.path else None


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_any_call_gives_no_answer(site, fault):
    verdict, reason = FAULTS[fault]
    facts = site.openstack()
    for part in CALLS:
        at(site, part, verdict)
        assert part.split("?")[0] in refusal(site, reason)
    at(site, "nothing", verdict)
    assert plan(site)[0] == expected_spec(facts)
    assert all(any(part in call.path for part in CALLS) for call in site.front.calls), "a call was left out"


def test_a_fault_on_a_later_page_is_not_the_end_of_the_list(site):
    site.openstack("multi-nic")
    site.front = site.cloud_front(site.cloud.paged_neutron)
    site.credentials()
    at(site, "marker=", answer(404, {"NeutronError": {"type": "PortNotFound"}}))
    refusal(site, "CloudError")


def test_a_hang_at_any_call_is_given_up(site):
    site.openstack()
    # Six commands at once, each of which meets the hang at another call. A token tells whose a call is.
    turns, hangs_at = iter(CALLS), {}

    def intercept(call):
        if call.method == "GET":
            return "hang" if hangs_at[call.headers["x-auth-token"]] in call.path else None
        if (part := next(turns)) in call.path:
            return "hang"
        reply = call.forward()
        hangs_at[reply.headers["x-subject-token"]] = part
        return reply

    site.front.intercept = intercept
    with ThreadPoolExecutor(len(CALLS)) as pool:
        assert all("no answer in 20s" in said for said in pool.map(lambda _: refusal(site, "CloudTimeout"), CALLS))


def test_a_token_that_expires_at_any_call_is_replaced(site):
    facts = site.openstack()
    for part in CALLS[1:]:
        site.front.calls.clear()
        site.front.intercept = lambda call, part=part: (
            fetch_with_bad_token(site, call) if part in call.path and len(logins(site)) == 1 else None
        )
        assert (plan(site)[0], len(logins(site))) == (expected_spec(facts), 2)


def fetch_with_bad_token(site, call):
    """Neutron's own answer to a token that is no longer good."""
    return fetch(site.front.route(call.path), headers={"X-Auth-Token": "expired"})


def test_the_manager_rides_out_a_fault_at_each_call(site):
    facts = site.openstack()
    schedule = zip(CALLS, itertools.cycle(FAULTS.values()))
    site.front.intercept = lambda _: "reset"
    site.start()
    for n, (part, (verdict, reason)) in enumerate(schedule):
        at(site, part, verdict)
        # New input, so that the test need not wait out the backoff.
        site.credentials(site.clouds_yaml() + f"# {n}")
        eventually(
            lambda p=part, r=reason: (
                (c := site.conditions().get("Progressing")) and c["reason"] == r and p.split("?")[0] in c["message"]
            ),
            reason,
        )
    assert writes(site, "openstackclusters") == []
    site.front.intercept = lambda _: None
    assert site.ready()["spec"] == expected_spec(facts)


def test_retries_back_off_whatever_else_happens_until_an_input_changes(site):
    facts = site.openstack()
    at(site, "/auth", answer(503, ""))
    site.start()
    noise = itertools.count()

    def fifth_try():
        labels = {"labels": {"noise": str(next(noise))}}
        for kind, name in (("ClusterOperator", "cluster-api"), ("Infrastructure", "cluster"), ("Secret", SECRET)):
            site.kube.patch(kind, name, metadata=labels)
        site.kube.patch("Machine", "master-0", MACHINE_API, status={"phase": str(next(noise))})
        return len(logins(site)) >= 5

    eventually(fifth_try, "five tries", timeout=90)
    times = [call.time for call in logins(site)]
    assert all(later - earlier >= 2**n for n, (earlier, later) in enumerate(itertools.pairwise(times)))

    # The next try is 16 s away. It comes early only because of the new Machine.
    reconciles(site, site.managers[0])
    at(site, "nothing", None)
    site.machine("master-3", providerID=f"openstack:///{uuid.uuid4()}")
    assert site.ready()["spec"] == expected_spec(facts)
    assert logins(site)[5].time - times[4] < 16


def test_a_hung_cloud_holds_up_neither_new_credentials_nor_shutdown(site):
    site.openstack()
    hung = site.front
    hung.intercept = lambda _: "hang"
    first = site.start()
    eventually(lambda: len(hung.calls) == 1, "a login")
    assert first.terminate() == 0
    second = site.start()
    eventually(lambda: len(hung.calls) == 2, "another login")
    site.front = site.cloud_front()
    site.credentials()
    site.ready()
    assert "CloudTimeout" not in first.log + second.log
