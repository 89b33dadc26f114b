"""`--create`: its checks, and that it never changes anything."""

import copy
import json

import pytest

from classes import VALUES, WRITTEN, apply_as_advised, crds_at, created, provide, refused, render, settings
from helpers import answer
from lab import crds
from lab.kube import CRD

KAMAJI = ("class", "openstack-kamaji")
CLUSTER = ("cluster", "blue", "--class=metal3", "--kubernetes-version=1.33.2", *settings(VALUES["metal3"]["required"]))
OLD = crds_at({}, "old")


def stored(site):
    kinds = [kind for kind in WRITTEN if crds.name_of(site.plane.crds, kind)]
    return {(k, o["metadata"]["name"]): o["metadata"] for k in kinds for o in site.kube.items(k, "")}


def test_it_can_be_repeated_and_reports_what_differs(site, crds_with_classes):
    site.plane.use_crds(crds_at(crds_with_classes, "new"))
    assert "Create it first" in refused(site, *CLUSTER, "--create")
    assert created(site, "class", "metal3", "--set=preKubeadmCommands=true") == ["created"] * 6
    assert created(site, *CLUSTER) == ["created"] * 3
    before = stored(site)
    assert created(site, "class", "metal3", "--set=preKubeadmCommands=true") == ["unchanged"] * 6
    assert created(site, *CLUSTER) == ["unchanged"] * 3
    said = refused(site, "class", "metal3", "--create")
    assert "ClusterClass default/metal3 exists and differs in spec.variables[preKubeadmCommands].schema" in said
    assert "another default for preKubeadmCommands" in site.command("class", "metal3").stderr
    said = refused(site, *CLUSTER, "--worker-replicas=9", "--label=cni=calico", "--create")
    assert "differs in spec.topology.workers.machineDeployments[workers].replicas, the label cni" in said
    assert stored(site) == before

    site.kube.delete("ClusterClass", "metal3", "default")
    assert created(site, "class", "metal3") == ["unchanged"] * 5 + ["created"]


def test_the_advised_apply_also_removes_what_was_created(site, crds_with_classes):
    site.plane.use_crds(crds_at(crds_with_classes, "new"))
    created(site, "class", "metal3", "--set=preKubeadmCommands=true")
    apply_as_advised(site, "class", "metal3")
    assert set(created(site, "class", "metal3")) == {"unchanged"}

    def manifests(*names):
        return json.dumps([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in names]).encode()

    addons = ("addons", "--name=shrinking", "--selector=a=b", "-")
    created(site, *addons, stdin=manifests("a", "b"))
    apply_as_advised(site, *addons, stdin=manifests("b"))
    assert list(site.kube.get("ConfigMap", "shrinking-1", "default")["data"]) == ["0001.yaml"]
    site.kube.delete("ConfigMap", "shrinking-1", "default")


@pytest.mark.parametrize("generation", ["old", "new"])
@pytest.mark.parametrize("kind", ["KubeadmControlPlaneTemplate", "KubeadmConfigTemplate", "Metal3MachineTemplate"])
def test_a_cluster_needs_every_provider_of_its_class(site, generation, kind):
    whole = crds_at({}, generation)
    site.plane.use_crds(whole)
    created(site, "class", "metal3")
    absent = crds.name_of(whole, kind)
    site.plane.use_crds({name: crd for name, crd in whole.items() if name != absent})
    assert f"The CRD {absent} is not installed" in refused(site, *CLUSTER, "--create")


def test_a_new_image_takes_nothing_from_the_default_one(site):
    site.plane.use_crds(OLD)
    created(site, "class", "metal3", "--set=image.url=http://a.invalid/a", "--set=image.checksum=sum-of-a")
    cluster = (*CLUSTER[:4], "--set=controlPlaneEndpoint.host=192.0.2.10")

    def image(setting):
        variables = render(site, *cluster, setting)[-1]["spec"]["topology"]["variables"]
        return next(variable["value"] for variable in variables if variable["name"] == "image")

    assert "image.checksum is required" in refused(site, *cluster, "--set=image.url=http://a.invalid/b")
    assert image("--set=image.url=oci://a.invalid/b") == {"url": "oci://a.invalid/b"}
    assert image("--set=image.format=raw") == {"url": "http://a.invalid/a", "checksum": "sum-of-a", "format": "raw"}


def test_what_a_cluster_names_must_exist(site):
    site.plane.use_crds(OLD)
    created(site, *KAMAJI)
    cluster = ("cluster", "blue", "--class=openstack-kamaji", "--kubernetes-version=1.33.2", "--set=data_store=default")
    said = refused(site, *cluster, "--create")
    assert "no DataStore default. It has none" in said and "Secret default/openstack does not exist" in said
    assert "warning: Secret default/openstack does not exist" in site.command(*cluster).stderr
    provide(site)
    said = refused(site, *cluster, "--set=cloud_name=typo", "--create")
    assert "has no cloud typo. It has openstack" in said and "password" not in said
    assert "add --skip-cloud" in refused(site, *cluster, "--create")
    assert created(site, *cluster, "--skip-cloud") == ["created"]
    created(site, "class", "metal3")
    assert "Metal3DataTemplate default/typo does not" in refused(
        site, *CLUSTER, "--set=workerDataTemplate=typo", "--create"
    )


def test_an_object_that_has_more_than_the_flags_say_is_not_unchanged(site, crds_with_classes):
    site.plane.use_crds(crds_at(crds_with_classes, "new"))
    created(site, "class", "metal3")
    extras = ("--failure-domain=az1", "--label=cni=calico", "--set=workerHostLabels.rack=7")
    created(site, *CLUSTER, *extras)
    said = refused(site, *CLUSTER, "--create")
    assert (
        "variables[workerHostLabels], spec.topology.workers.machineDeployments[workers].failureDomain, the label cni"
        in said
    )
    assert "`cluster blue --update`" in said and "apply" not in said

    stdin = json.dumps({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}).encode()
    site.stack.callback(site.kube.delete, "ConfigMap", "wide-1", "default")
    created(site, "addons", "--name=wide", "--selector=a=b,c=d", "-", stdin=stdin)
    assert "matchLabels.c" in refused(site, "addons", "--name=wide", "--selector=a=b", "-", "--create", stdin=stdin)


def test_the_installed_crds_tell_of_providers_that_are_too_old(site):
    def machine(kind, **spec):
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": spec}
        for field in ("spec", "template", "spec"):
            schema = {"type": "object", "properties": {field: schema}}
        installed = copy.deepcopy(OLD)
        installed[crds.name_of(OLD, kind)]["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
        site.plane.use_crds(installed)

    text = {"type": "string"}
    machine("OpenStackMachineTemplate", flavor=text)
    assert "v0.10 marks the Cluster as failed" in refused(site, *KAMAJI, "--create")
    machine("OpenStackMachineTemplate", flavor=text, flavorID=text)
    created(site, *KAMAJI)

    oci = (*CLUSTER[:5], "--set=image.url=oci://a.invalid/b.raw")
    image = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    machine("Metal3MachineTemplate", image=image | {"required": ["url", "checksum"]})
    created(site, "class", "metal3")
    assert "needs the Metal3 provider v1.14" in refused(site, *oci, "--create")
    machine("Metal3MachineTemplate", image=image | {"required": ["url"]})
    created(site, *oci)


def test_a_cluster_is_checked_against_the_class_that_is_there(site):
    site.plane.use_crds(OLD)
    variable = {"name": "size", "required": True, "schema": {"openAPIV3Schema": {"type": "integer", "maximum": 5}}}
    site.kube.create("ClusterClass", "theirs", "default", spec={"variables": [variable]})
    theirs = ("cluster", "blue", "--class=theirs", "--kubernetes-version=v1.33.2")
    assert "size must be at most 5" in refused(site, *theirs, "--set=size=6")
    for flag in ("--worker-replicas=5", "--failure-domain=az1"):
        assert "has no worker class" in refused(site, *theirs, "--set=size=5", flag)
    [cluster] = render(site, *theirs, "--set=size=5")
    assert cluster["spec"]["topology"]["variables"] == [{"name": "size", "value": 5}]
    assert "has no ClusterClass thiers. It has theirs" in refused(site, *theirs, "--class=thiers")


def test_stock_openshift_is_told_what_it_lacks(site):
    said = refused(site, *KAMAJI, "--create")
    assert "kamajicontrolplanetemplates.controlplane.cluster.x-k8s.io is not installed. Install Kamaji" in said
    assert "Install Cluster API's kubeadm providers" in said
    printed = site.command(*KAMAJI)
    assert printed.returncode == 0 and "warning: The CRD clusterclasses.cluster.x-k8s.io is not" in printed.stderr


def test_a_stale_crd_is_found_in_templates_and_in_patches(site):
    def closed(**fields):
        return {"type": "object", "properties": fields}

    anything = {"x-kubernetes-preserve-unknown-fields": True}
    addons = closed(coreDNS=closed(), kubeProxy=closed(), konnectivity=closed(proxyPort=anything))
    spec = closed(
        addons=addons,
        **dict.fromkeys(("kubelet", "network", "controllerManager", "apiServer", "dataStoreName"), anything),
    )
    stale = copy.deepcopy(OLD)
    [version] = stale[crds.name_of(stale, "KamajiControlPlaneTemplate")]["spec"]["versions"]
    version["schema"] = {"openAPIV3Schema": closed(spec=closed(template=closed(spec=spec)))}
    site.plane.use_crds(stale)
    said = refused(site, *KAMAJI, "--create")
    assert (
        "lacks spec.template.spec.addons.coreDNS.dnsServiceIPs, spec.template.spec.addons.konnectivity.server." in said
    )
    assert "Helm never upgrades" in said
    assert "serves v1beta1 and not v1beta2" in refused(
        site, "class", "metal3", "--api-version=metal3=v1beta2", "--create"
    )
    assert not stored(site)


def test_bad_pairings_are_refused_unless_allowed(site):
    def new(*kinds):
        return crds_at({}, "new", {kind: WRITTEN[kind] for kind in kinds})

    site.plane.use_crds(OLD | new("KamajiControlPlaneTemplate"))
    assert "contract v1beta2, but Cluster API has v1beta1" in refused(site, *KAMAJI, "--create")
    site.plane.use_crds(OLD | new("Cluster", "Metal3ClusterTemplate"))
    labels = {"cluster.x-k8s.io/v1beta1": "v1beta2", "cluster.x-k8s.io/provider": "metal3"}
    site.kube.patch(CRD, crds.name_of(OLD, "Metal3ClusterTemplate"), metadata={"labels": labels})
    assert "Metal3ClusterTemplate keeps Cluster API's contract v1beta1" in refused(site, "class", "metal3", "--create")
    site.plane.use_crds(OLD | new("OpenStackClusterTemplate"))
    assert "Install the OpenStack provider v0.14" in refused(site, *KAMAJI, "--create")
    assert not stored(site)
    done = site.command(*KAMAJI, "--create", "--allow-bad-pairing")
    assert (done.returncode, len(stored(site))) == (0, 5)
    assert "warning: No cluster comes up until these CRDs are installed: kamajicontrolplanes." in done.stderr


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        ("spec: Forbidden: can be set only if the ClusterTopology feature flag is enabled", "ClusterTopology=true"),
        ("spec.infrastructureRef: Required value", "OpenShift's own webhook"),
    ],
)
def test_a_webhooks_refusal_comes_before_anything_is_created(site, tmp_path, refusal, advice):
    site.plane.use_crds(OLD)
    front = site.api_front()
    status = {"kind": "Status", "status": "Failure", "code": 403, "message": refusal}
    front.intercept = lambda call: answer(403, status) if call.method == "POST" and "classes" in call.path else None
    kubeconfig = site.plane.kubeconfig(tmp_path / "front", {"token": site.kube.token}, front.url)
    assert advice in refused(site, *KAMAJI, "--create", f"--kubeconfig={kubeconfig}")
    assert "Create the namespace" in refused(site, *KAMAJI, "--create", "--namespace=nowhere")
    assert not stored(site)


@pytest.mark.parametrize("same", [True, False])
def test_losing_a_race_is_success_only_to_the_same_class(site, tmp_path, same):
    site.plane.use_crds(OLD)
    front = site.api_front()

    def race(call):
        if call.method == "POST" and "classes" in call.path and "dryRun" not in call.path:
            site.kube.apply(json.loads(call.body) | ({} if same else {"spec": {}}))

    front.intercept = race
    kubeconfig = site.plane.kubeconfig(tmp_path / "front", {"token": site.kube.token}, front.url)
    done = site.command(*KAMAJI, "--create", f"--kubeconfig={kubeconfig}")
    assert (done.returncode, "exists and differs" in done.stderr) == ((0, False) if same else (1, True))
    assert {call.method for call in front.calls} == {"GET", "POST"}
