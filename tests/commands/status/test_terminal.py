"""What `status` sends to a terminal."""

import json
import os
import pty
import subprocess
import time

from helpers import (
    LEASE,
    checks,
    status,
    timestamp,
)


def test_colour_only_on_a_terminal(site):
    def on_terminal(**env):
        ours, theirs = pty.openpty()
        subprocess.run([site.binary, "status"], stdout=theirs, env={"KUBECONFIG": site.plane.admin_kubeconfig, **env})
        os.close(theirs)
        with os.fdopen(ours) as terminal:
            return terminal.readline()

    piped = site.command("status").stdout
    assert piped.startswith("FAIL  platform") and "\x1b" not in piped
    assert on_terminal().startswith("\x1b[31mFAIL") and on_terminal(NO_COLOR="1") == piped


def test_other_peoples_escape_sequences_are_shown_and_not_obeyed(site):
    site.openstack()
    hostile, shown = "a\x1b]0;title\x07\x9b2J", r"a\u001b]0;title\u0007\u009b2J"
    degraded = {"type": "InfraClusterDegraded", "status": "True", "reason": hostile, "lastTransitionTime": timestamp(0)}
    site.kube.patch("ClusterOperator", "cluster-api", status={"conditions": [degraded]})
    site.kube.create("Lease", LEASE, spec={"holderIdentity": hostile, "leaseDurationSeconds": 999})
    console, structured = site.start("--zap-encoder=console"), site.start()
    for manager in (console, structured):
        manager.wait_for_log("held by")

    for text, escaped in ((site.command("status").stdout, shown), (console.log, r"a\x1b]0;title\x07\u{9b}2J")):
        assert escaped in text and text.replace("\n", "").isprintable()
    assert checks(status(site), "operator")[0]["reason"] == hostile
    assert f"The Lease is held by {hostile}" in [json.loads(line)["message"] for line in structured.log.splitlines()]


def test_a_slow_cloud_shows_progress_only_on_a_terminal(site):
    site.openstack()
    site.front.intercept = lambda call: time.sleep(2) if call.method == "POST" else None
    ours, theirs = pty.openpty()
    subprocess.run(
        [site.binary, "status"],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env={"KUBECONFIG": site.plane.admin_kubeconfig},
    )
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert shown.startswith(b"\rAsking the cluster and its cloud... 1 s") and shown.endswith(b"\r\x1b[K")
    assert site.command("status").stderr == ""
