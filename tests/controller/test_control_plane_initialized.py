"""--mark-control-plane-initialized"""

from helpers import (
    QUICK_ELECTION,
    checks,
    in_state,
    status,
    timestamp,
    unused_rules,
    use_the_rules_for_the_placeholder,
    writes,
)
from lab import crds, tools
from lab.process import eventually
from lab.site import NAME, with_components

KIND = "ControlPlaneInitialized"


def install(site):
    site.install(with_components(site.folder, tools.ROOT / "kustomize/default", "control-plane-initialized"))


def stuck(site):
    """As Cluster API leaves a Cluster that has no control-plane object."""
    common = {"lastTransitionTime": timestamp(-60), "reason": "Waiting", "message": "Waiting."}
    conditions = [{"type": "Other", "status": "True", **common}, {"type": KIND, "status": "False", **common}]
    return site.kube.patch("Cluster", NAME, status={"conditions": conditions})["status"]["conditions"]


def test_a_stuck_condition_is_named_and_the_component_mends_it(site, crd_set):
    site.openstack()
    for version in set(crds.served(crd_set, "Cluster")) & {"v1beta1", "v1beta2"}:
        site.plane.use_crds(installed := crds.only(crd_set, Cluster=version))
        site.kube.delete("Cluster", NAME)
        site.install()
        with site.start("--leader-elect=false") as manager:
            in_state(site, manager, "ready")
        assert "status" not in site.object("Cluster")
        other, _ = stuck(site)
        [check] = checks(status(site), "controlplane")
        assert check["level"] == "fail" and "--mark-control-plane-initialized" in check["message"]

        install(site)
        with site.start("--leader-elect=false") as manager:
            in_state(site, manager, "ready")
        stored = site.object("Cluster")["status"]
        assert stored["conditions"][0] == other
        lists = [stored["conditions"][1:]]
        [schema] = installed["clusters.cluster.x-k8s.io"]["spec"]["versions"]
        if version == "v1beta2":
            lists.append(stored["deprecated"]["v1beta1"]["conditions"])
        elif "v1beta2" in schema["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]:
            lists.append(stored["v1beta2"]["conditions"])
        assert [[(c["type"], c["status"]) for c in found] for found in lists] == [[(KIND, "True")]] * len(lists)
        assert checks(status(site), "controlplane")[0]["level"] == "ok"


def test_it_is_set_again_when_undone_and_its_rule_is_used(site):
    site.openstack()
    install(site)
    manager = site.start(*QUICK_ELECTION)
    in_state(site, manager, "ready")
    stuck(site)
    eventually(lambda: site.object("Cluster")["status"]["conditions"][1]["status"] == "True", "the condition")
    use_the_rules_for_the_placeholder(site)
    manager.terminate()
    assert unused_rules(site) == set()


def test_someone_elses_cluster_is_not_marked(site):
    site.openstack()
    install(site)
    site.kube.create("Cluster", NAME)
    stuck(site)
    in_state(site, site.start(), "ready")
    assert writes(site, "clusters") == []
    assert "label clusters.cluster.x-k8s.io" in checks(status(site), "controlplane")[0]["message"]
