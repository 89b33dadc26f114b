"""`status --must-gather`, on dumps that the real `oc` makes."""

import json
import os
import re
import shutil

import pytest

from helpers import checks, deploy, expected_spec, levels, make_ready, other_network, shell
from lab import tools, workers
from lab.kube import NAMESPACE
from lab.site import NAME


def gather(site, oc):
    """With the documented command."""
    [command] = re.findall(r"^kinds=[^`]*?^done$", (tools.ROOT / "docs/troubleshooting.md").read_text(), re.M)
    # `oc adm inspect` also looks for OpenShift's own kinds, which the lab lacks, and then exits with 1.
    done = shell(site, f"set +e; {command}", oc)
    assert (site.folder / "dump/timestamp").exists(), done.stderr
    return site.folder / "dump"


def offline(site, folder):
    done = site.command("status", "-ojson", f"--must-gather={folder}", env={"KUBECONFIG": "absent"})
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["well"] else 1)
    return report


@pytest.fixture
def dump(site, oc, generated):
    site.plane.use_crds(generated | workers.stand_ins())
    site.openstack()
    deploy(site)
    site.start()
    site.ready()
    make_ready(site)
    site.condition("Verified", "AsExpected")
    return gather(site, oc)


def test_the_documented_dump_says_what_the_cluster_says(site, dump):
    live = json.loads(site.command("status", "-ojson", "--skip-cloud").stdout)
    # As `oc adm must-gather` lays it out. Whoever opened a log here would hang.
    root = site.folder / "must-gather.local.1/an-image"
    shutil.move(dump, root)
    os.mkfifo(root / "namespaces" / NAMESPACE / "core/huge.yaml")
    report = offline(site, root.parent)
    assert (report["verdict"], levels(report), report["cluster"]) == ("well", levels(live), live["cluster"])
    assert {name for name, level in levels(report).items() if level != "ok"} == {
        "credentials",
        "cloud",
        "drift",
        "workers",
    }


def test_a_dump_carries_the_managers_verdict(site, oc):
    spec = expected_spec(site.openstack()) | {"network": {"id": other_network(site)}}
    site.kube.create("OpenStackCluster", NAME, spec=spec)
    site.start()
    site.condition("Verified", "WrongNetwork", "False")
    dump = gather(site, oc)
    # An ordinary must-gather may have no more than this.
    shutil.rmtree(dump / "namespaces")
    report = offline(site, dump)
    failed = {check["name"]: check["reason"] for check in report["checks"] if check["level"] == "fail"}
    assert (report["verdict"], failed) == ("unhealthy", {"operator": "WaitingForProvider", "verified": "WrongNetwork"})


def test_what_a_dump_lacks_is_never_missing_and_what_is_cut_short_is_named(site, dump):
    for name, pattern in (
        ("crds", "customresourcedefinitions*"),
        ("leader", "leases*"),
        ("manager", "deployments*"),
        ("gate", "featuregates*"),
        ("operator", "clusteroperators*"),
        ("workers", "machinesets.yaml"),
        ("infracluster", "openstackclusters*"),
        ("platform", "infrastructures*"),
    ):
        partial = site.folder / name
        shutil.copytree(dump, partial, ignore=shutil.ignore_patterns(pattern))
        report = offline(site, partial)
        assert checks(report, name)[0]["message"].startswith("not checked: the dump does not hold")
        assert report["verdict"] == "unknown" and "fail" not in levels(report).values()
        assert not any("does not exist" in check["message"] for check in report["checks"] if check["name"] != "workers")

    # Wherever the file of the conditions ends, short of the last one.
    [operator] = dump.rglob("clusteroperators/cluster-api.yaml")
    whole = operator.read_bytes()
    for length in range(0, whole.rindex(b"Verified") + 8, 37):
        operator.write_bytes(whole[:length])
        assert not offline(site, dump)["well"], whole[:length]
    operator.write_bytes(whole)

    for path in list(dump.rglob("infrastructures*")):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    damaged = dump / "cluster-scoped-resources/config.openshift.io/infrastructures.yaml"
    for content in (b"", b"apiVersion: v1\nitems:\n- metadata: {name: a}\n", b"a: [the-password", b"\xff\xfe", b"[]"):
        damaged.write_bytes(content)
        report = offline(site, dump)
        assert report["verdict"] == "unknown" and str(damaged) in report["checks"][0]["message"]
        assert "the-password" not in json.dumps(report)


def test_a_folder_that_is_not_one_dump_is_refused(site):
    for name in ("two/a/namespaces", "two/b/namespaces", "empty"):
        (site.folder / name).mkdir(parents=True)
    (site.folder / "dump.tar.gz").touch()
    for name, expected in (("two", "more than one"), ("empty", "is no must-gather"), ("dump.tar.gz", "unpacked")):
        done = site.command("status", "--must-gather", name)
        assert (done.returncode, done.stdout) == (1, "") and expected in done.stderr
