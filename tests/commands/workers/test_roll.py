"""`roll` on the Machine API's sets, when all goes well or something else acts beside it."""

import json
import os
import pty
import re
import signal
import subprocess

from helpers import timestamp
from lab.kubelets import READY
from lab.machine_api import MARK
from lab.process import eventually, repeating
from lab.site import MACHINE_API
from machinesets import killed_after_each_write, write_of
from rolling import NOT_READY, SET, Running, assert_nothing_is_left, kubeconfig_through, outdated_set, roll, rolls, row

pytestmark = rolls
ONE_BY_ONE = ["+worker-2", "-worker-0", "+worker-3", "-worker-1"]
MACHINE_CONFIG = "machineconfiguration.openshift.io"


def stored_set(site):
    return site.kube.get("MachineSet", SET, MACHINE_API)


def test_a_roll_adds_before_it_removes_and_never_writes_to_the_set(site, mapi):
    mapi.add_set("pool-b", 0)
    outdated_set(mapi)
    before = stored_set(site)
    said = roll(site, "--all")
    assert (mapi.log, mapi.fewest_usable, mapi.most_servers, stored_set(site)) == (ONE_BY_ONE, 2, 3, before)
    assert f"MachineSet {SET}: 2 of 2 replaced\n" in said and "pool-b has no worker to replace" in said
    reasons = [event["reason"] for event in site.kube.items("Event", MACHINE_API)]
    assert sorted(reasons) == ["RollFinished", "RollStarted", *["RollStep"] * 4]
    assert row(site)["upToDate"] == 2
    assert_nothing_is_left(site)
    assert "has no worker to replace" in roll(site, SET) and mapi.log == ONE_BY_ONE


def test_a_restart_that_is_killed_after_each_write_replaces_each_worker_once(site, mapi):
    mapi.add_set(SET, 2)
    writes = killed_after_each_write(site, SET, "--restart", command_name="roll")
    assert [write for write in writes if write != "PATCH nodes"] == ["PATCH machines", "DELETE machines"] * 2
    assert (mapi.log, mapi.fewest_usable) == (ONE_BY_ONE, 2)
    assert_nothing_is_left(site)


def test_lost_replies_and_watches_that_hang_change_nothing(site, mapi):
    outdated_set(mapi, 1)
    front, lost = site.api_front(), []

    def intercept(call):
        is_the_lease = call.method in ("POST", "PUT") and "leases" in call.path
        if "watch=true" in call.path and "machinesets" in call.path:
            return "hang"
        if write_of(call) or (is_the_lease and lost.count(call.method) < 2):
            lost.append(call.method)
            call.forward()
            return "reset"

    front.intercept = intercept
    roll(site, SET, env=kubeconfig_through(site, front))
    assert mapi.log == ["+worker-1", "-worker-0"] and {"POST", "PUT", "PATCH", "DELETE"} <= set(lost)
    assert_nothing_is_left(site)


def test_a_scale_holds_and_a_gitops_tool_has_nothing_to_put_back(site, mapi):
    outdated_set(mapi)
    mapi.new_node = {"status": NOT_READY}
    running = Running(site, SET)
    running.says("The network is not ready")
    mapi.new_node = {"status": READY}
    site.kube.patch("MachineSet", SET, MACHINE_API, spec={"replicas": 3})
    before = stored_set(site)
    with repeating(lambda: site.kube.patch("MachineSet", SET, MACHINE_API, spec={"replicas": 3})):
        site.kube.patch("Node", "worker-2", status=READY)
        running.ends()
    found = row(site)
    assert (found["replicas"], found["upToDate"], len(mapi.log), stored_set(site)) == (3, 3, 5, before)
    assert mapi.fewest_usable == 3


def test_an_old_worker_stays_until_its_successor_is_usable(site, mapi):
    outdated_set(mapi, 1)
    pool = {"configuration": {"name": "rendered-infra"}}
    site.kube.create("MachineConfigPool", "infra", spec=pool | {"nodeSelector": {"matchLabels": {"infra": ""}}})
    site.kube.call("PATCH", site.kube.path("MachineConfigPool", "infra"), {"status": pool})
    site.kube.patch("MachineSet", SET, MACHINE_API, spec={"minReadySeconds": 3600})

    def config(name):
        told = {"state": "Done", "currentConfig": name, "desiredConfig": name}
        return {"labels": {"infra": ""}, "annotations": {f"{MACHINE_CONFIG}/{key}": it for key, it in told.items()}}

    uninitialized = {"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"}
    spec = {"unschedulable": True, "taints": [uninitialized]}
    mapi.new_node = {"status": NOT_READY, "spec": spec, "metadata": config("rendered-worker")}
    running = Running(site, SET)
    ready = {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": timestamp(0)}]}
    for awaited, mend in (
        ("The network is not ready", {"status": ready}),
        ("is not initialized yet", {"spec": {"taints": None}}),
        ("is cordoned", {"spec": {"unschedulable": None}}),
        ("does not have the machine config of the pool infra", {"metadata": config("rendered-infra")}),
        ("has not been Ready for 3600 seconds", None),
    ):
        running.says(awaited)
        assert mapi.log == ["+worker-1"] and "deletionTimestamp" not in mapi.of(SET)[0]["metadata"]
        if mend:
            site.kube.patch("Node", "worker-1", **mend)

    old, new = site.kube.items("Node")
    assert "PreferNoSchedule" in str(old["spec"]["taints"]) and "taints" not in new["spec"]
    for node in (old, new):
        assert node["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/scale-down-disabled"] == "true"
    site.kube.patch("MachineSet", SET, MACHINE_API, spec={"minReadySeconds": 1})
    assert re.search(rf"MachineSet {SET}: 0 of 1 replaced, \d+m\d\ds\. ", running.ends())
    assert_nothing_is_left(site)


def test_the_autoscaler_may_take_a_worker_meanwhile(site, mapi):
    outdated_set(mapi, 3)
    mapi.new_node = {"status": NOT_READY}
    running = Running(site, SET)
    running.says("The network is not ready")
    mapi.new_node = {"status": READY}
    site.kube.patch("Machine", "worker-2", MACHINE_API, metadata={"annotations": {MARK: "yes"}})
    site.kube.patch("MachineSet", SET, MACHINE_API, spec={"replicas": 2})
    eventually(lambda: "-worker-2" in mapi.log, "the scale-down")
    site.kube.patch("Node", "worker-3", status=READY)
    running.ends()
    assert mapi.log == ["+worker-3", "-worker-2", "-worker-0", "+worker-4", "-worker-1"] and mapi.fewest_usable == 2


def test_a_worker_that_dies_meanwhile_goes_next(site, mapi):
    outdated_set(mapi, 3)
    mapi.new_node = {"status": NOT_READY}
    running = Running(site, SET)
    running.says("The network is not ready")
    mapi.new_node = {"status": READY}
    site.kube.delete("Node", "worker-2")
    site.kube.patch("Machine", "worker-2", MACHINE_API, status={"phase": "Failed", "nodeRef": None})
    site.kube.patch("Node", "worker-3", status=READY)
    running.ends()
    gone = [entry for entry in mapi.log if entry.startswith("-")]
    assert (gone[-1], len(mapi.log), row(site)["upToDate"]) == ("-worker-1", 6, 3) and mapi.fewest_usable >= 2


def test_it_waits_for_an_upgrade_and_for_the_pool_and_a_later_run_goes_on(site, mapi):
    outdated_set(mapi, 1)
    upgrade = {"type": "Progressing", "status": "True", "lastTransitionTime": timestamp(0)}
    site.kube.patch("ClusterVersion", "version", status={"conditions": [upgrade]})
    said = roll(site, SET, "--wait=2s", code=1)
    assert "error: The cluster is being upgraded" in said and "The time has run out" in said
    site.kube.patch("ClusterVersion", "version", status={"conditions": []})
    site.kube.create("MachineConfigPool", "worker", spec={"nodeSelector": {}, "configuration": {"name": "new"}})
    assert "error: MachineConfigPool worker is updating" in roll(site, SET, "--wait=2s", code=1)
    assert mapi.log == []
    site.kube.delete("MachineConfigPool", "worker")
    mapi.is_drain_blocked = True
    running = Running(site, SET)
    running.says("Cannot evict pod shop/db-0")
    running.process.send_signal(signal.SIGTERM)
    assert "The roll was interrupted" in running.ends(1) and mapi.log == ["+worker-1"]
    mapi.is_drain_blocked = False
    assert "1 of 1 replaced" in roll(site, SET) and mapi.log == ["+worker-1", "-worker-0"]


def test_the_lease_keeps_a_second_roll_off_and_workers_tells_of_the_first(site, mapi):
    outdated_set(mapi, 1)
    mapi.new_node = {"status": NOT_READY}
    running = Running(site, SET, "--max-surge=2")
    running.says("The network is not ready")
    found = row(site)["roll"]
    assert (found["state"], found["by"].partition("@")[0], found["total"]) == ("rolling", "admin", 1)
    assert f"{found['by']} is rolling MachineSet {SET}" in roll(site, SET, code=1)
    running.process.kill()
    running.ends(-9)
    long_ago = {"renewTime": "2020-01-01T00:00:00.000000Z", "holderIdentity": "someone@elsewhere:1"}
    site.kube.patch("Lease", f"infracluster-roll-{SET}", MACHINE_API, spec=long_ago)
    advice = f"abandoned by someone@elsewhere:1. To go on, run `infracluster-controller roll {SET} --max-surge 2`"
    assert advice in site.command("workers").stdout
    site.kube.patch("Node", "worker-1", status=READY)
    roll(site, SET)
    assert mapi.log == ["+worker-1", "-worker-0"]


def test_labels_and_taints_reach_the_nodes_and_only_an_evicting_taint_needs_a_server(site, mapi):
    mapi.add_set(SET, 1)
    site.kube.patch("Node", "worker-0", metadata={"labels": {"by": "hand"}})
    taint = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
    mapi.edit(SET, metadata={"labels": {"tier": "gold"}, "annotations": {"owner": "shop"}}, taints=[taint])
    assert "worker-0 updated in place" in roll(site, SET)
    node = site.kube.get("Node", "worker-0")
    assert node["metadata"]["labels"] == {"by": "hand", "tier": "gold"} and taint in node["spec"]["taints"]
    assert node["metadata"]["annotations"] == {"owner": "shop"}

    mapi.edit(SET, metadata={"labels": None, "annotations": None}, taints=None)
    killed_after_each_write(site, SET, command_name="roll")
    node = site.kube.get("Node", "worker-0")
    assert node["metadata"]["labels"] == {"by": "hand"} and "gpu" not in json.dumps(node["spec"])
    assert ("annotations" in node["metadata"], mapi.log, row(site)["upToDate"]) == (False, [], 1)

    mapi.edit(SET, taints=[taint | {"effect": "NoExecute"}])
    roll(site, SET)
    assert mapi.log == ["+worker-1", "-worker-0"]
    assert_nothing_is_left(site)


def test_a_dry_run_is_fit_for_a_ticket_and_one_machine_can_be_replaced(site, mapi):
    outdated_set(mapi)
    said = roll(site, SET, "--dry-run")
    assert 'flavor: "m1.large" becomes "m1.xlarge"' in said and "2 of 2 workers would be replaced" in said
    assert "worker-0" in said and "worker-1" in said and not site.changes_by_commands()
    assert "has no Machine worker-9" in roll(site, SET, "--machine=worker-9", code=1)
    roll(site, SET, "--machine=worker-1")
    assert mapi.log == ["+worker-2", "-worker-1"]
    assert_nothing_is_left(site)


def test_a_terminal_shows_one_live_line(site, mapi):
    outdated_set(mapi, 1)
    mapi.new_node = {"status": NOT_READY}
    screen, terminal = pty.openpty()
    site.stack.callback(os.close, screen)
    site.stack.callback(os.close, terminal)
    env = {"KUBECONFIG": str(site.plane.admin_kubeconfig)}
    command = subprocess.Popen([site.binary, "roll", SET], stdout=terminal, stderr=terminal, env=env)
    site.stack.callback(command.kill)
    shown = ""
    while shown.count("The network is not ready") < 3:
        shown += os.read(screen, 4096).decode()
    waiting = shown.partition("The network is not ready")[2]
    assert "\n" not in waiting and f"\r\x1b[K\x1b[?7lMachineSet {SET}: 0 of 1 replaced" in waiting


def test_while_it_waits_it_reads_nothing_of_other_sets(site, mapi):
    mapi.add_set("pool-b", 2)
    outdated_set(mapi, 1)
    mapi.new_node = {"status": NOT_READY}
    front, replies = site.api_front(), []
    running = Running(site, SET, env=kubeconfig_through(site, front))
    running.says("The network is not ready")
    front.rewrite = lambda reply: replies.append(reply.text) or reply
    site.kube.patch("Node", "worker-3", status={"conditions": [NOT_READY["conditions"][0] | {"message": "Soon"}]})
    running.says("Soon")
    assert "worker-3" in str(replies) and not re.search(r'pool-b|"worker-[01]"', "".join(replies))
